package eventgraph

import (
	"cmp"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// fillSession detects the sessions and runs that an event ends, and sets the timers for the others.
func (v *Evaluator) fillSession(n *node) (found []*event.Occurrence) {
	end := func(timer *state.Entry) {
		if o := v.endSession(n, timer, v.step.Time); o != nil {
			found = v.Arena.Lists.Append(found, o)
		}
		timer.Remove()
	}
	timers := v.store(n.periods)
	for _, x := range v.detect(n.operands[0]) {
		if !v.fits(n, x) {
			continue
		}
		timer := timers.Find(v.Key(x, n.keys)).Oldest()
		if timer != nil && !v.joinsSession(n, x) {
			end(timer)
			timer = nil
		}
		extent := x.Extent
		if timer != nil {
			extent.Cover(&timer.Extent)
			timer.Remove()
		} else if !v.joinsSession(n, x) {
			continue
		}
		e := v.put(n, 0, x, interval.Latest)
		due := max(x.Span.Finish, min(x.Span.Finish.Add(n.Period), extent.Span.Start.Add(n.Window)))
		if n.Period == plan.Forever && n.Window == plan.Forever {
			due = interval.Latest
		}
		timer = timers.Mark(v.Key(x, n.keys), &extent, due)
		v.noteUntil(trace.Waiting, n, x, due)
		v.limit(n, e, n.Last, x)
		if e.Bucket().Len() == n.Run.Most {
			end(timer)
		}
	}
	return found
}

// joinsSession reports whether x passes the WHILE of n, after what that stores for its key.
func (v *Evaluator) joinsSession(n *node, x *event.Occurrence) (joins bool) {
	if len(n.Run.While)+len(n.Run.Follows) == 0 {
		return true
	}
	v.attempt(n, func() {
		var previous event.Row
		rows := x.Rows
		if stored := v.store(n.stores[0]).Find(v.Key(x, n.keys)); stored != nil {
			previous = stored.Newest().Occurrence().Rows[0]
			if hasAggregate(n.Run) {
				rows = append(slices.Clip(v.gather(stored).Rows), rows...)
			}
		}
		joins = v.continues(n.Run, previous, x.Rows[0], rows)
	})
	if !joins && v.Trace != nil && v.failed != nil {
		v.Trace(trace.Event{Kind: trace.FailedWhile, Node: n.Node, Occurrence: x, Expr: v.failed})
	}
	return joins
}

func hasAggregate(run *plan.Run) (has bool) {
	for _, test := range run.Tests() {
		test.Visit(func(e *plan.Expr) { has = has || e.Op == plan.Aggregated })
	}
	return has
}

// endSession takes out what a timer stands for, and returns it if that is enough.
func (v *Evaluator) endSession(n *node, timer *state.Entry, finish interval.Time) *event.Occurrence {
	gathered := v.store(n.stores[0]).Find(timer.Bucket().Key())
	if gathered.Len() < max(n.Run.Least, 1) {
		for gathered.Len() > 0 {
			e := gathered.Oldest()
			if v.Trace != nil {
				v.noteUntil(trace.Expired, n, e.Occurrence(), finish)
			}
			e.Remove()
		}
		return nil
	}
	all := v.Concatenate(v.unpack(gathered))
	gathered.Clear()
	all.Span.Finish, all.Last = max(finish, all.Span.Finish), v.step.Number
	return all
}

// continues tests a row against a WHILE. The rows are those of the run with it, and previous is nil at the start.
func (v *Evaluator) continues(run *plan.Run, previous, row event.Row, rows []event.Row) bool {
	defer v.Eval.ForgetSkips(v.Eval.Skips())
	v.Eval.Previous, v.Eval.Known = previous, nil
	fails := func(test *plan.Expr) bool {
		v.failed = test
		return !v.Eval.True(test, row, rows)
	}
	return !slices.ContainsFunc(run.While, fails) && (previous == nil || !slices.ContainsFunc(run.Follows, fails))
}

// chooseRun returns those of the events in a gap that a guard with {n,m} or WHILE collects, or false if it is not satisfied.
// One that fails the WHILE starts a run afresh if the guard looks back, ends it if the guard waits, and else spoils the pair.
func (v *Evaluator) chooseRun(g *guard, o *event.Occurrence, candidates []*event.Occurrence) (run []*event.Occurrence, ok bool) {
	var previous event.Row
	var rows []event.Row
	for _, x := range candidates {
		own := v.Join(nil, o.Rows, x.Rows, g.Operand.Vars, g.Predicates)
		if len(own) == 0 {
			continue
		}
		rows = append(rows, own...)
		v.holdRows(len(rows))
		passes := v.continues(g.Run, previous, own[0], rows)
		if !passes && g.node.Op == plan.Deadline {
			break
		} else if !passes && g.node.Op != plan.Lookback {
			return nil, false
		}
		if !passes && previous != nil {
			run, rows = nil, slices.Clip(own)
			passes = v.continues(g.Run, nil, own[0], rows)
		}
		if passes {
			run, previous = append(run, x), own[0]
		} else {
			previous, rows = nil, nil
		}
	}
	count := min(len(run), cmp.Or(g.Run.Most, len(run)))
	if g.node.Op == plan.Lookback {
		run = run[len(run)-count:]
	}
	return run[:count], count >= g.Run.Least
}
