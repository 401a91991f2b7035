package eventgraph

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Detector runs one composite over events that are plain Go values. It reads no clock, and belongs to
// one goroutine at a time. It stores what the composite's windows let it, with no limit of its own.
type Detector struct {
	graph     *Graph
	evaluator Evaluator
	space     *state.Space
	arena     event.Arena
	blocks    map[string]int
	key       plan.Var
	now       interval.Time
	steps     event.Step
}

// Event is one occurrence of a block.
type Event struct {
	// Block is the block's name, as in "#A".
	Block string
	// Events combine only with others of the same Key.
	Key string
	// ID stands for the event in detections.
	ID uint64
	// A Finish that goes back is raised to the last. With no Start, or a later one, the event is an instant.
	Start, Finish time.Time
}

// Detection is one occurrence of the composite.
type Detection struct {
	Key           string
	Start, Finish time.Time
	// Members are the IDs of its events, in the order in which they were taken.
	Members []uint64
}

var blockName = regexp.MustCompile(`#[\pL_][\pL\pN_]*`)

// NewDetector compiles a composite, such as "#A ; NOT #B FOR 5m". A mistake in it comes as an exmlql.ErrorList.
func NewDetector(composite string) (*Detector, error) {
	d := &Detector{blocks: map[string]int{}, now: interval.Earliest}
	// The composite gets a line of its own, in a query whose patterns are never matched.
	var head strings.Builder
	for _, name := range blockName.FindAllString(composite, -1) {
		if _, known := d.blocks[name]; !known {
			d.blocks[name] = len(d.blocks)
			fmt.Fprintf(&head, " <e key=$key/> %s,", name)
		}
	}
	if len(d.blocks) == 0 {
		return nil, errors.New("the composite names no block, such as #A")
	}
	compiled, err := new(exmlql.Compiler).ParseOne("composite", "WHERE"+head.String()+"\n"+composite+"\nBY $key")
	if mistakes, ok := errors.AsType[exmlql.ErrorList](err); ok {
		mistakes[0].Line = max(mistakes[0].Line-1, 1)
	}
	if err != nil {
		return nil, err
	}
	s := (*plan.Handle)(compiled).Subscription()
	p := s.Plan
	hasSteps := slices.ContainsFunc(p.Blocks, func(b *plan.Block) bool { return len(b.Steps) > 0 || b.Schedule != nil })
	if hasSteps || p.Having != nil || p.OncePer > 0 || len(p.Final) > 0 {
		return nil, errors.New("a Detector takes only a composite, with no pattern, predicate or option")
	}
	layout := &state.Layout{Plan: p}
	d.graph, d.space, d.key = Compile(layout), state.NewSpace(&d.arena), p.By[0]
	d.evaluator = Evaluator{
		Arena: &d.arena, Eval: &eval.Context{Arena: &d.arena, Params: s.Params}, Plan: p,
		Account: d.space.Open(layout, nil), MaxRows: event.DefaultRows,
	}
	return d, nil
}

// Step moves time to the event's Finish and takes the event. It returns what both of those detect, in order.
// An error says that the block is unknown, or that some work was given up as too much; the detections still hold.
func (d *Detector) Step(e Event) ([]Detection, error) {
	block, known := d.blocks[e.Block]
	if !known {
		return nil, fmt.Errorf("the composite has no block %q", e.Block)
	}
	found, early := d.Advance(e.Finish)
	d.steps++
	span := interval.At(d.now)
	if !e.Start.IsZero() {
		span.Start = min(d.now, interval.FromTime(e.Start))
	}
	row := d.arena.Row(len(d.evaluator.Plan.Vars))
	row[d.key] = event.Cell{Kind: value.Text, Text: e.Key, Node: uint64(d.steps)}
	o := &event.Occurrence{
		Extent: event.Extent{Span: span, First: d.steps, Last: d.steps, FirstTime: d.now, StartsAtInstant: span.IsInstant()},
		Rows:   []event.Row{row}, Members: []event.Member{{Step: d.steps, Sequence: e.ID, Block: int32(block)}},
	}
	d.beginTurn(&early)
	found = d.take(found, Step{Number: d.steps, Time: d.now, Occurrences: []*event.Occurrence{o}})
	return found, d.endTurn(early)
}

// Advance moves time forward, and returns what the timers on the way detect. Its errors are those of Step.
func (d *Detector) Advance(to time.Time) (found []Detection, err error) {
	t, clock := min(max(interval.FromTime(to), d.now, interval.Earliest+1), interval.Latest-1), &d.space.Arrival
	for alarm := clock.NextAlarm(); alarm.IsDue(t); alarm = clock.NextAlarm() {
		clock.Expire(alarm.Due)
		d.steps++
		d.beginTurn(&err)
		if step, detects := d.evaluator.Ring(alarm, d.steps); detects {
			found = d.take(found, step)
		}
		err = d.endTurn(err)
	}
	d.now = t
	clock.Expire(t)
	return found, err
}

func (d *Detector) take(found []Detection, step Step) []Detection {
	for _, o := range d.evaluator.Take(d.graph, step) {
		detection := Detection{Key: strings.Clone(o.Rows[0][d.key].Text), Start: o.Span.Start.UTC(), Finish: o.Span.Finish.UTC()}
		for _, m := range o.Members {
			detection.Members = append(detection.Members, m.Sequence)
		}
		found = append(found, detection)
	}
	return found
}

func (d *Detector) beginTurn(err *error) {
	d.evaluator.BeginTurn()
	d.space.Allow(math.MaxInt, math.MaxInt)
	d.evaluator.OnBadTime = func(_ *event.Occurrence, cause string) { *err = errors.New(cause) }
}

func (d *Detector) endTurn(err error) error {
	d.arena.Reset()
	d.space.Release()
	if overrun := d.evaluator.Overrun; overrun != "" {
		return fmt.Errorf("the composite %w", overrun)
	}
	return err
}
