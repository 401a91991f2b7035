package form

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// rewrite applies the paper's lifts where they keep the detections. If anyOrder
// is set, nothing above n depends on the order of what it detects in one step.
func (p *Pattern) rewrite(n *Node, anyOrder bool) *Node {
	for i, operand := range n.Operands {
		n.Operands[i] = p.rewrite(operand, anyOrder && n.ignoresOrder())
	}
	for _, guard := range n.Guards {
		guard.Operands[0] = p.rewrite(guard.Operands[0], false)
	}
	if n.passesAllOn() {
		n.Op, n.Count, n.modes = plan.Either, 0, modes{window: n.window}
	}
	n.dropIdleWindows()
	switch {
	case n.Op == plan.Either:
		n.regroups = true
		p.lift(n, ParallelLift, func(_ int, inner *Node) bool { return len(inner.tests) == 0 && inner.window >= n.window })
		return p.liftOnlyOperand(n)
	case n.IsChain():
		n.regroups = anyOrder && n.isTransparent()
		p.lift(n, SequentialLift, func(i int, inner *Node) bool {
			return inner.IsChain() && inner.modes == n.modes && (n.regroups || i == 0 && len(inner.tests) == 0)
		})
	case n.IsConjunction():
		n.regroups = anyOrder && n.isTransparent() || n.countsInStep()
		p.lift(n, ParallelLift, func(_ int, inner *Node) bool {
			return n.regroups && inner.regroups && inner.IsConjunction() && inner.modes == n.modes
		})
		n.Count = len(n.Operands)
	case n.Op == plan.Repeat:
		inner := n.Operands[0]
		if n.modes == noModes && inner.Op == plan.Repeat && inner.regroups {
			p.multiply(n)
		}
		n.regroups = n.modes == noModes && n.Operands[0].Op == plan.Leaf
	}
	return n
}

func (n *Node) ignoresOrder() bool { return n.isTransparent() || n.Op == opHaving }

// passesAllOn is true of a{1} and ANY(1, …), unless they would treat two occurrences of one step as one.
func (n *Node) passesAllOn() bool {
	if n.Count != 1 || n.context == plan.Exclusive {
		return false
	}
	return n.Op == plan.Repeat || n.Op == plan.Any && !anyOverlap(mapped(n.Operands, (*Node).triggers))
}

// countsInStep reports whether a conjunction joins the i-th occurrences of its operands for each key, however it is grouped.
func (n *Node) countsInStep() bool {
	if n.modes != noModes || len(n.tests) > 0 || anyOverlap(mapped(n.Operands, (*Node).blocks)) {
		return false
	}
	all := len(n.keys())
	return !n.has(func(leaf *Node) bool { return leaf.Block != nil && len(leaf.Block.keys()) != all })
}

// dropIdleWindows takes a window off a node that only passes occurrences on, if the node above or those below test as much.
func (n *Node) dropIdleWindows() {
	if n.Op == plan.Either && !slices.ContainsFunc(n.Operands, func(o *Node) bool { return o.window > n.window || !o.testsWindow() }) {
		n.window = plan.Forever
	}
	for i, operand := range n.Operands {
		isTested := n.testsWindow() && i < 2 || n.isParallel() || n.IsChain()
		if (operand.Op == plan.Leaf || operand.Op == plan.Either) && isTested && operand.window >= n.window {
			operand.window = plan.Forever
		}
	}
}

// testsWindow reports whether all that n takes in, and all that it detects, is inside its window.
func (n *Node) testsWindow() bool {
	return n.Op <= plan.Repeat && n.Op != plan.Timing && len(n.Guards) == 0
}

// lift puts the operands of each inner node with n's operator in its place, where allowed.
func (p *Pattern) lift(n *Node, rule Rule, allowed func(i int, inner *Node) bool) {
	if !slices.ContainsFunc(n.Operands, func(inner *Node) bool { return inner.Op == n.Op }) {
		return
	}
	var operands []*Node
	for i, inner := range n.Operands {
		if inner.Op != n.Op || !allowed(i, inner) {
			operands = append(operands, inner)
			continue
		}
		operands, n.tests = append(operands, inner.Operands...), simplify("AND", append(n.tests, inner.tests...))
		p.Rules |= rule
	}
	n.Operands = operands
}

// liftOnlyOperand is the special lift.
func (p *Pattern) liftOnlyOperand(n *Node) *Node {
	only := n.Operands[0]
	if len(n.Operands) > 1 || len(n.tests) > 0 || n.window != plan.Forever && only.Op != plan.Leaf {
		return n
	}
	p.Rules |= SpecialLift
	only.window = min(only.window, n.window)
	return only
}

// multiply is the repetitional lift, unless the count would be out of all measure.
func (p *Pattern) multiply(n *Node) {
	if inner := n.Operands[0]; inner.Count <= math.MaxInt32/n.Count {
		n.Count, n.Operands = n.Count*inner.Count, inner.Operands
		p.Rules |= RepetitionalLift
	}
}

// rankOperands keeps the written order among parallel operands that can detect in the
// same step, since the right one is then taken first. All others get equal ranks.
func (p *Pattern) rankOperands(n *Node, anyOrder bool) {
	anyOrder = anyOrder && n.ignoresOrder()
	if n.isParallel() && !anyOrder {
		triggers := mapped(n.Operands, (*Node).triggers)
		for i, operand := range n.Operands {
			for j, earlier := range n.Operands[:i] {
				if earlier.rank >= operand.rank && overlap(triggers[i], triggers[j]) {
					operand.rank, p.Ordered = earlier.rank+1, true
				}
			}
		}
	}
	for _, operand := range n.Operands {
		p.rankOperands(operand, anyOrder)
	}
	for _, guard := range n.Guards {
		p.rankOperands(guard, false)
	}
}

// triggers returns the blocks whose events can make n detect or set a timer. A nil stands for the subscription's start.
func (n *Node) triggers() []*Block { return n.appendTriggers(nil) }

func (n *Node) appendTriggers(all []*Block) []*Block {
	operands := n.Operands
	switch n.Op {
	case plan.Leaf:
		return withBlock(all, n.Block)
	case plan.Silence:
		all = withBlock(all, nil)
	case plan.Sequence, plan.FollowedBy, plan.Concatenation:
		if !n.has((*Node).setsTimers) {
			operands = operands[len(operands)-1:]
		}
	}
	for _, operand := range operands {
		all = operand.appendTriggers(all)
	}
	return all
}

func (n *Node) setsTimers() bool {
	return n.Op == plan.Deadline || n.Op == plan.Silence || n.Op == plan.Every || n.Op == plan.Session
}

func (n *Node) blocks() (all []*Block) {
	n.Walk(func(n *Node) {
		if n.Block != nil || n.Op == plan.Silence {
			all = withBlock(all, n.Block)
		}
	})
	return all
}

func withBlock(all []*Block, b *Block) []*Block {
	if slices.Contains(all, b) {
		return all
	}
	return append(all, b)
}

func overlap(some, others []*Block) bool {
	for _, a := range some {
		for _, b := range others {
			if a == b || a != nil && b != nil && !a.excludes(b) {
				return true
			}
		}
	}
	return false
}

func anyOverlap(sets [][]*Block) bool {
	for i, set := range sets {
		if slices.ContainsFunc(sets[:i], func(earlier []*Block) bool { return overlap(set, earlier) }) {
			return true
		}
	}
	return false
}
