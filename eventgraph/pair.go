package eventgraph

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// UnpackingWork is what it costs to read a stored occurrence, in rows tried.
const UnpackingWork = 4

// findPairs looks through what the other side of a binary node stores under the same key.
func (v *Evaluator) findPairs(o *offer) {
	n := o.node
	stored := v.store(n.stores[1-o.side]).Find(v.Key(o.new, n.keys))
	if stored == nil {
		v.note(trace.NoPartner, n, o.new, nil)
	}
	candidates := v.candidates(stored, n.equality, o.new, o.side)
	for e := candidates.next(); e != nil && !o.satisfied(); e = candidates.next() {
		v.budget.Try(1)
		x, y := &e.Extent, &o.new.Extent
		if o.side == 0 {
			x, y = y, x
		}
		if !related(n.Op, x, y) {
			if v.Trace != nil {
				v.note(trace.FailedRelation, n, e.Occurrence(), o.new)
			}
			continue
		}
		v.budget.Try(UnpackingWork)
		if left := n.operands[0]; n.isLink(e) {
			v.spell(left, e, e.Occurrence(), left.Vars, func(partial *event.Occurrence) { v.tryPair(o, e, partial) })
		} else {
			v.tryPair(o, e, e.Occurrence())
		}
	}
}

func (v *Evaluator) tryPair(o *offer, e *state.Entry, stored *event.Occurrence) {
	a, b := stored, o.new
	if o.side == 0 {
		a, b = b, a
	}
	if pair := v.pair(o.node, a, b); pair != nil {
		v.keepRows(len(pair.Rows))
		o.pairs, o.partners = v.Arena.Lists.Append(o.pairs, pair), append(o.partners, e)
	}
}

// related reports whether a and b stand in time as op demands.
func related(op plan.Op, a, b *event.Extent) bool {
	switch op {
	case plan.FollowedBy:
		return a.Last < b.First
	case plan.Sequence, plan.Timing:
		return a.Last < b.First && (a.Span.Finish < b.Span.Start || a.Span.Finish == b.Span.Start && b.StartsAtInstant)
	case plan.Concatenation:
		return a.Last < b.Last && a.Span.Start <= b.Span.Start && b.Span.Start <= a.Span.Finish && !related(plan.Sequence, a, b)
	case plan.Parallel:
		return a.Span.Intersects(b.Span)
	}
	return true
}

// pair returns the occurrence of a with b, or nil if they fail the node's predicates or guards.
// Both are inside the window, and so is their union: it ends now, and what started too early has lapsed.
// Only in a grace is that not so.
func (v *Evaluator) pair(n *node, a, b *event.Occurrence) *event.Occurrence {
	if event.SharesElement(a, b) {
		v.note(trace.SameElement, n, a, b)
		return nil
	}
	rows := v.Join(nil, a.Rows, b.Rows, n.Operands[1].Vars, n.Predicates)
	if len(rows) == 0 {
		v.noteFailure(n.Node, a, b)
		return nil
	}
	pair := v.Arena.Combine(rows, a, b)
	if v.Grace.IsOpen && !v.fits(n, pair) {
		return nil
	}
	if len(n.guards) == 0 {
		return pair
	}
	return v.applyGuards(n, pair, func(g *guard) gap {
		if g.Early {
			return stepsBetween(a.WaitedFrom, b.First)
		}
		return stepsBetween(a.Last, b.First)
	})
}

// enclose appends the detections of (a ⊥ b) c for one pair.
func (v *Evaluator) enclose(found []*event.Occurrence, n *node, pair *event.Occurrence) []*event.Occurrence {
	var all []*event.Occurrence
	for _, c := range v.inGap(n.inside, pair, stepsBetween(pair.First, pair.Last)) {
		if c.Span.Start < pair.Span.Start {
			v.note(trace.FailedRelation, n, c, pair)
		} else if rows := v.Join(nil, pair.Rows, c.Rows, n.Operands[2].Vars, n.After); len(rows) > 0 {
			v.keepRows(len(rows))
			all = v.Arena.Lists.Append(all, v.Arena.Combine(rows, pair, c))
		} else {
			v.noteFailure(n.Node, c, pair)
		}
	}
	switch {
	case len(all) == 0:
		v.note(trace.Unsatisfied, n, pair, nil)
	case n.Context == plan.Recent:
		all = all[len(all)-1:]
	case n.Context == plan.Cumulative:
		groups := v.Group(all, n.Keys)
		all = nil
		for _, group := range groups {
			merged := v.Concatenate(group)
			v.leftSlowest(merged.Rows, pair.Rows, common(n.Vars, n.Operands[0].Vars, n.Operands[1].Vars))
			all = append(all, merged)
		}
	}
	for _, o := range all {
		found = v.Arena.Lists.Append(found, o)
	}
	return found
}
