package eventgraph

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Under GLOBE, the partial matches of a ; b ; c ; … multiply with each step, although they are made of few events.
// So they are kept as shared prefixes, as in CORE (Bucchi and others, VLDB 2022).
//
// The node a ; b is deferred: it makes no pairs. Its parent stores each b once, as a link, which stands for that b
// after every a that the node stores before it. Those may be links too. Only an occurrence that completes the
// chain spells the partial matches out, in the order in which they would have been stored.
//
// A link lapses with the last of the entries that it follows, so every way back from it reaches the start of the chain,
// and spelling costs in proportion to what it gives. A store may hold whole partial matches among its links: those of
// format 1, and those made while tracing. They differ in having more than one step.

// defersLeft reports whether the left operand of n can be deferred.
func (n *node) defersLeft() bool {
	if !n.isPlainGlobe() {
		return false
	}
	left := n.operands[0]
	// A predicate has to run, and report its faults, when its pair is made.
	if !left.isPlainGlobe() || len(left.Predicates) > 0 || left.Window != n.Window || left.setsTimers() {
		return false
	}
	// A link is found by what its own event binds.
	link := left.operands[1]
	if n.equality != nil && slices.Contains(left.operands[0].Vars, n.equality.columns[0]) {
		return false
	}
	return link.atomic && len(common(n.keys, link.Keys)) == len(n.keys)
}

func (n *node) isPlainGlobe() bool {
	return (n.Op == plan.Sequence || n.Op == plan.FollowedBy) && n.Context == plan.Globe && n.Last == 0 && len(n.guards) == 0
}

// defers reports whether a node makes no pairs in this step. An explanation wants to see each, and a shared part has made them.
func (v *Evaluator) defers(n *node) bool {
	return n.isDeferred && v.Trace == nil && v.step.feedOf(n) == nil
}

// extend takes the step in the deferred left operand of parent.
func (v *Evaluator) extend(parent *node) {
	n := parent.operands[0]
	for _, o := range v.detect(n.operands[1]) {
		if v.fits(n, o) {
			v.attempt(n, func() { v.link(parent, o) })
		}
	}
	if v.defers(n.operands[0]) {
		v.extend(n)
		return
	}
	for _, o := range v.detect(n.operands[0]) {
		if v.fits(n, o) {
			v.attempt(n, func() { v.put(n, 0, o, v.lastChance(n, 0, o)) })
		}
	}
}

// link stores o for as long as some partial match that it extends is inside the window.
func (v *Evaluator) link(parent *node, o *event.Occurrence) {
	n := parent.operands[0]
	due := interval.Earliest
	// Entries finish in order, and none outlasts its finish by more than the window.
	for e := v.leftOf(n, o).Newest(); e != nil && due < e.Span.Finish.Add(n.Window); e = e.Previous() {
		v.budget.Try(1)
		if related(n.Op, &e.Extent, &o.Extent) {
			due = max(due, e.Due)
		}
	}
	if due > interval.Earliest {
		v.put(parent, 0, o, min(due, v.lastChance(parent, 0, o)))
	}
}

func (v *Evaluator) leftOf(n *node, right *event.Occurrence) *state.Bucket {
	return v.store(n.stores[0]).Find(v.Key(right, n.keys))
}

// isLink reports whether an entry on the left of n stands for several partial matches.
func (n *node) isLink(e *state.Entry) bool { return n.operands[0].isDeferred && e.First == e.Last }

// spell visits the partial matches of the deferred node n that end in a link. The suffix is the
// link's event with those after it, which are joined from the right so that shared ends are joined once.
func (v *Evaluator) spell(n *node, link *state.Entry, suffix *event.Occurrence, vars []plan.Var, visit func(*event.Occurrence)) {
	isOrphan := true
	for e := v.leftOf(n, suffix).Oldest(); e != nil && e.Last < link.First; e = e.Next() {
		v.budget.Try(1)
		if !related(n.Op, &e.Extent, &link.Extent) {
			continue
		}
		v.budget.Try(UnpackingWork)
		before := e.Occurrence()
		if rows := v.Join(nil, before.Rows, suffix.Rows, vars, nil); len(rows) > 0 {
			v.keepRows(len(rows))
			longer := v.Arena.Combine(rows, before, suffix)
			if n.isLink(e) {
				v.spell(n.operands[0], e, longer, vars, visit)
			} else {
				visit(longer)
			}
		}
		isOrphan = isOrphan && !e.IsStored()
	}
	// Only an eviction leaves one. No later search need try it.
	if isOrphan {
		link.Remove()
	}
}
