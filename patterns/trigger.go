package patterns

import (
	"cmp"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// A trigger lets a detection release the documents of a block outside the composite.
type trigger struct {
	target *plan.Block
	// keys are those that the target shares with the detection.
	keys []plan.Var
	// past holds the targets that a later detection may release, for as long as reach says.
	past  int
	reach time.Duration
	// open holds the detections that release later targets, and sent what GLOBE has released.
	open, sent int
}

func (c *clause) compileTrigger(layout *state.Layout, graph *eventgraph.Graph, name string) {
	p := layout.Plan
	c.target, c.reach = p.Blocks[c.Blocks[0]], p.Root.Window
	c.keys = slices.DeleteFunc(slices.Clone(c.target.Keys), func(v plan.Var) bool { return !slices.Contains(p.Root.Vars, v) })
	if c.Context != plan.Exclusive {
		c.past = layout.Add(state.Spec{Name: name + "/past", Vars: c.target.Keep, IsHeld: graph.HasDeadlines()})
	}
	if c.Context != plan.Recent {
		c.open = layout.Add(state.Spec{Name: name + "/open", Vars: p.Root.Vars})
	}
	if c.Context == plan.Globe {
		c.sent, c.reach = layout.Add(state.Spec{Name: name + "/sent"}), graph.Reach()
	}
}

// Observe takes the targets among a step's occurrences. It comes before that step's detections.
func (s *Sender) Observe(occurrences []*event.Occurrence) {
	for _, c := range s.outputs.triggers {
		for _, o := range occurrences {
			if int(o.Members[0].Block) == c.Blocks[0] {
				s.observe(c, o)
			}
		}
	}
}

func (s *Sender) observe(c *clause, target *event.Occurrence) {
	account := s.graph.Account
	if c.Context != plan.Recent {
		open := account.Store(c.open).Find(s.graph.Key(target, c.keys))
		if open == nil {
			s.noteTrigger(trace.NoPartner, c, target, nil, 0)
		}
		for e := open.Oldest(); e != nil; e = e.Next() {
			d := e.Occurrence()
			s.graph.Eval.Budget.Try(eventgraph.UnpackingWork * len(d.Rows))
			s.graph.Eval.Span, s.graph.Eval.Members = d.Span, d.Members
			s.release(c, d, d.Rows, target)
		}
	}
	if c.Context == plan.Exclusive {
		return
	}
	past, key, until := account.Store(c.past), s.graph.Key(target, c.keys), target.Span.Finish.Add(c.reach)
	if c.Context == plan.Recent {
		if older := past.Find(key); older != nil && s.graph.Trace != nil {
			s.noteTrigger(trace.Replaced, c, older.Oldest().Occurrence(), target, 0)
		}
		past.Find(key).Clear()
		until = target.Span.Start.Add(c.reach)
	}
	past.Add(key, target, until)
	s.noteTrigger(trace.Stored, c, target, nil, until)
}

// pull releases the targets that came before a detection, and opens the trigger for those that come after.
func (s *Sender) pull(c *clause, d *event.Occurrence, rows []event.Row) {
	var targets []*event.Occurrence
	for _, group := range s.graph.Arena.Group(rows, c.keys) {
		part := s.graph.Arena.Occurrences.New()
		part.Extent, part.Rows = d.Extent, group
		if c.Context != plan.Exclusive {
			targets = s.appendPast(targets, c, part)
		}
		if c.Context != plan.Recent {
			s.openFor(c, part)
		}
	}
	if len(targets) == 0 && c.Context != plan.Exclusive {
		s.noteTrigger(trace.NoPartner, c, d, nil, 0)
	}
	slices.SortStableFunc(targets, func(a, b *event.Occurrence) int { return cmp.Compare(a.First, b.First) })
	for _, target := range targets {
		s.release(c, d, rows, target)
	}
}

func (s *Sender) appendPast(targets []*event.Occurrence, c *clause, d *event.Occurrence) []*event.Occurrence {
	start := len(targets)
	for e := s.graph.Account.Store(c.past).Find(s.graph.Key(d, c.keys)).Newest(); e != nil; e = e.Previous() {
		if e.Due < d.Span.Finish || c.Context == plan.Globe && e.First < d.First {
			break
		}
		s.graph.Eval.Budget.Try(eventgraph.UnpackingWork)
		targets = s.graph.Arena.Lists.Append(targets, e.Occurrence())
	}
	slices.Reverse(targets[start:])
	return targets
}

func (c *clause) keepsEveryDetection() bool { return len(c.Predicates)+len(c.To)+len(c.Edits) > 0 }

func (s *Sender) openFor(c *clause, d *event.Occurrence) {
	open, key := s.graph.Account.Store(c.open), s.graph.Key(d, c.keys)
	if !c.keepsEveryDetection() {
		// The newest stays open longest, and releases all that the others would.
		open.Find(key).Clear()
		d.Rows = d.Rows[:1]
	}
	s.noteTrigger(trace.Opened, c, d, nil, open.Add(key, d, d.Span.Finish.Add(c.For)).Due)
}

// release forwards a target if it agrees with some row of a detection.
func (s *Sender) release(c *clause, d *event.Occurrence, rows []event.Row, target *event.Occurrence) {
	joined := s.graph.Join(nil, rows, target.Rows, c.target.Keep, c.Predicates)
	if len(joined) == 0 {
		s.noteTrigger(trace.FailedPredicate, c, target, d, 0)
		return
	}
	s.noteTrigger(trace.Triggered, c, target, d, 0)
	to, edits := s.subjectAndEdits(c, joined)
	if c.Context == plan.Globe {
		until := s.graph.Eval.Span.Finish
		if until = max(until, target.Span.Finish); s.cause.Base != 0 {
			until = max(until, s.cause.Until)
		}
		if !markOnce(s.graph.Account.Store(c.sent), s.keyOf(target.Members[0].Ref.Source.Base, to), target.Last, until.Add(c.reach)) {
			return
		}
	}
	s.forward(to, edits, d, target.Members)
}

func (s *Sender) noteTrigger(kind trace.Kind, c *clause, o, other *event.Occurrence, until interval.Time) {
	if s.graph.Trace != nil {
		s.graph.Trace(trace.Event{Kind: kind, Output: c.Output, Occurrence: o, Other: other, Until: until})
	}
}
