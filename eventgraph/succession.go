package eventgraph

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// CanFollow reports whether g's windows let it go on from what an old graph stores, which is otherwise the same.
// A wider one must not need what the old one has dropped, and what is stored must be true under a narrower one.
func (g *Graph) CanFollow(old *Graph) bool {
	s := succession{root: g.root, sways: g.Sways().Stores}
	return s.allows(g.root, old.root, true)
}

type succession struct {
	root  *node
	sways map[int]Sway
}

// allows is told whether n has the window of all the nodes above it, which then check it for what they store.
func (s succession) allows(n, old *node, hasRootWindow bool) bool {
	hasRootWindow = hasRootWindow && n.Window == s.root.Window
	isWider := n.Window > old.Window
	missesSome := slices.ContainsFunc(append([]int{n.barriers}, n.stores...), func(store int) bool {
		_, matters := s.sways[store]
		return matters
	})
	switch {
	case n.Window < old.Window && !hasRootWindow:
		return false
	case missesSome && (isWider && n.Op != plan.Every || n.Period > old.Period):
		return false
	case n != s.root && n.Period != old.Period, old.isDeferred && !n.isDeferred:
		return false
	}
	for i, g := range n.guards {
		if !s.allowsGuard(g, old.guards[i]) || !s.allows(g.operand, old.guards[i].operand, hasRootWindow) {
			return false
		}
	}
	for i, operand := range n.operands {
		if !s.allows(operand, old.operands[i], hasRootWindow) {
			return false
		}
	}
	return true
}

func (s succession) allowsGuard(g, old *guard) bool {
	n := g.node
	isMoved := g.For != old.For || g.ByWindow && n.Window != old.node.Window
	switch {
	case isMoved && n != s.root:
		return false // What it has detected was for the old gap.
	case n.Op == plan.Lookback:
		return g.retention <= old.retention && (g.Kind == plan.None || n.Window <= old.node.Window)
	case n.Op == plan.Deadline && len(n.guards) > 1:
		return !isMoved // Each has stopped looking at its own deadline.
	}
	return true
}

// StoredBlocks returns the blocks whose members can be stored.
func (g *Graph) StoredBlocks() map[int]int {
	blocks := map[int]int{}
	g.root.visit(func(n *node) {
		for _, operand := range n.operands[:len(n.stores)] {
			operand.blockUses(blocks)
		}
		for _, guard := range n.guards {
			guard.operand.blockUses(blocks)
		}
		if n.inside != nil {
			n.inside.operand.blockUses(blocks)
		}
	})
	return blocks
}

// DueOf returns the Due that the graph would have given an entry which was stored under other windows.
func (v *Evaluator) DueOf(e *state.Entry) interval.Time {
	n, g := ownerOf(e.Store().Spec)
	switch {
	case n == nil || e.Store().Uncounted || n.Op == plan.Every || n.Op == plan.Session:
		return e.Due
	case g != nil:
		return g.dueOf(&e.Extent)
	case e.IsEmpty(): // a barrier
		return e.Span.Finish.Add(n.Window)
	case n.Op == plan.Silence:
		return e.Span.Finish.Add(n.Period)
	case n.Op == plan.Over:
		return min(e.Span.Finish.Add(n.Period), e.Span.Start.Add(n.Window))
	case n.Op == plan.Deadline:
		return min(v.lastDeadline(n, e.Occurrence()), e.Span.Start.Add(n.Window))
	case n.Lifetimes != nil:
		side := slices.IndexFunc(n.stores, func(store int) bool { return v.store(store) == e.Store() })
		return v.lastChance(n, side, e.Occurrence())
	}
	return e.Span.Start.Add(n.Window)
}
