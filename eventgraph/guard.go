package eventgraph

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// gap lies strictly between two steps, and between two times inclusive.
type gap struct {
	after, before event.Step
	from, until   interval.Time
}

func stepsBetween(after, before event.Step) gap {
	return gap{after: after, before: before, from: interval.Earliest, until: interval.Latest}
}

func (p *gap) holds(x *event.Extent) bool {
	return x.First > p.after && x.Last < p.before && x.FirstTime >= p.from && x.Span.Finish <= p.until
}

// nextInGap returns the newest entry in the gap that a cursor has yet to give, or nil.
func (v *Evaluator) nextInGap(c *cursor, p *gap) *state.Entry {
	for e := c.next(); e != nil && e.Last > p.after && e.Span.Finish >= p.from; e = c.next() {
		if v.budget.Try(1); p.holds(&e.Extent) {
			return e
		}
	}
	return nil
}

// inGap returns the occurrences of g's operand that have o's keys and fall in a gap, oldest first.
func (v *Evaluator) inGap(g *guard, o *event.Occurrence, p gap) []*event.Occurrence {
	var all []*event.Occurrence
	history := v.newestCandidates(g, o)
	for e := v.nextInGap(&history, &p); e != nil; e = v.nextInGap(&history, &p) {
		// Under document time a deadline is tried before what it has passed is dropped.
		if x := e.Occurrence(); e.Due >= v.step.Time && !event.SharesElement(x, o) {
			all = v.Arena.Lists.Append(all, x)
		}
	}
	slices.Reverse(all)
	return all
}

// applyGuards returns o with what n's guards collect, or nil if one of them fails.
func (v *Evaluator) applyGuards(n *node, o *event.Occurrence, gapOf func(*guard) gap) *event.Occurrence {
	for _, g := range n.guards {
		if g.Kind == plan.None && !g.eager && v.isSpoiled(g, o, gapOf(g)) {
			return nil
		}
	}
	all := o
	for _, g := range n.guards {
		if g.Kind == plan.None {
			continue
		}
		candidates, isSatisfied := v.inGap(g, o, gapOf(g)), true
		if g.Run != nil {
			candidates, isSatisfied = v.chooseRun(g, o, candidates)
		}
		if isSatisfied {
			all = v.collect(g, all, candidates)
		}
		if all == nil || !isSatisfied {
			if v.Trace != nil {
				v.Trace(trace.Event{Kind: trace.Unsatisfied, Node: n.Node, Guard: g.Guard, Occurrence: o})
			}
			return nil
		}
	}
	if !v.fits(n, all) {
		return nil
	}
	return v.Filter(all, n.After)
}

func (v *Evaluator) isSpoiled(g *guard, o *event.Occurrence, p gap) bool {
	history := v.newestCandidates(g, o)
	for e := v.nextInGap(&history, &p); e != nil; e = v.nextInGap(&history, &p) {
		if x := e.Occurrence(); !event.SharesElement(x, o) && v.counts(g, o, x) {
			v.noteGuard(trace.Spoiled, g, o, x)
			return true
		}
	}
	return false
}

// counts reports whether some row of x, with some row of o, passes g's predicates.
func (v *Evaluator) counts(g *guard, o, x *event.Occurrence) bool {
	if g.plain {
		return true
	}
	for i := range o.Rows {
		if len(v.Join(nil, o.Rows[i:i+1], x.Rows, g.Operand.Vars, g.Predicates)) > 0 {
			return true
		}
	}
	v.noteFailure(g.node.Node, x, o)
	return false
}

func (v *Evaluator) noteGuard(kind trace.Kind, g *guard, o, other *event.Occurrence) {
	if v.Trace != nil {
		v.Trace(trace.Event{Kind: kind, Node: g.node.Node, Guard: g.Guard, Occurrence: o, Other: other})
	}
}

// collect joins the candidates to each row of o. If none passes, * leaves o as it is.
func (v *Evaluator) collect(g *guard, o *event.Occurrence, candidates []*event.Occurrence) *event.Occurrence {
	var rows []event.Row
	parts := v.Arena.Lists.Take(1 + len(candidates))
	parts[0] = o
	for i := range o.Rows {
		for j, x := range candidates {
			before := len(rows)
			if rows = v.Join(rows, o.Rows[i:i+1], x.Rows, g.Operand.Vars, g.Predicates); len(rows) > before {
				parts[1+j] = x
			}
		}
	}
	for j := 0; v.Trace != nil && j < len(candidates); j++ {
		if parts[1+j] == nil {
			v.noteGuard(trace.FailedPredicate, g, candidates[j], o)
		}
	}
	if len(rows) == 0 && g.Kind == plan.Collect {
		return o
	}
	if len(rows) == 0 {
		return nil
	}
	return v.Arena.Combine(rows, slices.DeleteFunc(parts, func(x *event.Occurrence) bool { return x == nil })...)
}

// lookBack detects NOT x FOR d ; b at b.
func (v *Evaluator) lookBack(n *node) []*event.Occurrence {
	var found []*event.Occurrence
	for _, b := range v.detect(n.operands[0]) {
		var passed *event.Occurrence
		v.attempt(n, func() {
			passed = v.applyGuards(n, b, func(g *guard) gap {
				return gap{before: b.First, from: b.FirstTime.Add(-g.For), until: interval.Latest}
			})
		})
		if passed != nil {
			found = v.Arena.Lists.Append(found, passed)
		}
	}
	v.observeGuards(n)
	return found
}

// awaitDeadline sets a timer for each a of a ; NOT x FOR d.
func (v *Evaluator) awaitDeadline(n *node) {
	v.observeGuards(n)
	for _, a := range v.detect(n.operands[0]) {
		if !v.fits(n, a) {
			continue
		}
		deadline := v.lastDeadline(n, a)
		if deadline == unreadable {
			v.OnBadTime(a, "the time of UNTIL is missing, cannot be read or is before the year 1678")
			continue
		}
		// One whose deadline lies past the window still replaces others while the window lasts.
		e := v.put(n, 0, a, min(deadline, a.Span.Start.Add(n.Window)))
		v.noteUntil(trace.Waiting, n, a, deadline)
		v.replaceWaiting(n, e, n.capacity(), a)
	}
}

const unreadable = interval.Latest

func (v *Evaluator) lastDeadline(n *node, a *event.Occurrence) interval.Time {
	last := interval.Earliest
	for _, g := range n.guards {
		last = max(last, v.deadlineOf(g, a))
	}
	return last
}

func (v *Evaluator) deadlineOf(g *guard, a *event.Occurrence) interval.Time {
	deadline := a.Span.Finish.Add(g.For)
	switch {
	case g.Until != nil:
		until, ok := v.Eval.Value(g.Until, a.Rows[0], nil).AsTime()
		if !ok || until == interval.Earliest {
			return unreadable
		}
		deadline = max(until, a.Span.Finish)
	case g.ByWindow:
		deadline = a.Span.Start.Add(g.node.Window)
	}
	return min(deadline, unreadable-1)
}

func (v *Evaluator) passDeadline(n *node, alarm *state.Entry) *event.Occurrence {
	a := alarm.Occurrence()
	if v.lastDeadline(n, a) > alarm.Due {
		v.noteUntil(trace.Expired, n, a, alarm.Due)
		return nil
	}
	passed := v.applyGuards(n, a, func(g *guard) gap {
		return gap{after: a.Last, before: math.MaxUint64, from: interval.Earliest, until: v.deadlineOf(g, a)}
	})
	if passed == nil {
		return nil
	}
	detected := v.Arena.Occurrences.New()
	*detected = *passed
	detected.Span = interval.Interval{Start: a.Span.Start, Finish: alarm.Due}
	detected.Last, detected.WaitedFrom = v.step.Number, a.Last
	return detected
}
