package form

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// reduceLoosely is the paper's Algorithm 1: every lift and merge, from the leaves up.
func (p *Pattern) reduceLoosely(n *Node) *Node {
	for i, operand := range n.Operands {
		n.Operands[i] = p.reduceLoosely(operand)
	}
	for i, guard := range n.Guards {
		n.Guards[i] = p.reduceLoosely(guard)
	}
	return p.reduceTop(n)
}

// reduceTop reduces a node whose operands are reduced.
func (p *Pattern) reduceTop(n *Node) *Node {
	switch {
	case n.IsChain():
		p.lift(n, SequentialLift, func(i int, inner *Node) bool { return i > 0 && inner.IsChain() })
		p.lift(n, LeadingLift, func(i int, inner *Node) bool { return i == 0 && inner.IsChain() })
		n.Operands = p.mergeRepeats(n.Op, n.Operands)
	case n.IsConjunction():
		p.lift(n, ParallelLift, func(_ int, inner *Node) bool { return inner.IsConjunction() })
		n.Operands = withoutNeedless(n.Operands, func(kept, other *Node) bool { return p.absorbs(other, kept) || p.outnumbers(kept, other) })
		n.Count = len(n.Operands)
	case n.Op == plan.Either:
		p.lift(n, ParallelLift, func(_ int, inner *Node) bool { return len(inner.tests) == 0 })
		n.Operands = withoutNeedless(n.Operands, p.absorbs)
	case n.Op == plan.Repeat && n.Operands[0].Op == plan.Repeat:
		if p.multiply(n); p.Rules&SequentialMerge != 0 {
			p.Rules |= RepetitionalMerge
		}
		return n.rehash()
	default:
		return n.rehash()
	}
	if len(n.Operands) == 1 {
		n.Op, n.Count = plan.Either, 0
		n = p.liftOnlyOperand(n)
	}
	return n.rehash()
}

// absorbs reports whether one parallel operand is the same as another, or the same with wider filters.
func (p *Pattern) absorbs(wide, narrow *Node) bool {
	if wide.hash == narrow.hash {
		p.Rules |= ParallelMerge
		return true
	}
	if wide.skeleton != narrow.skeleton {
		return false
	}
	s := nodeSearch{search: search{isFixed: func(v *variable) bool { return v.shared }}, loose: true}
	if !s.node(wide, narrow, true, done) {
		return false
	}
	p.Rules |= Covering
	return true
}

func (p *Pattern) outnumbers(a, b *Node) bool {
	if a.Op != plan.Repeat || b.Op != plan.Repeat || a.Count <= b.Count || a.Operands[0].hash != b.Operands[0].hash {
		return false
	}
	p.Rules |= Covering
	return true
}

// mergeRepeats is the sequential merge. The paper expands repetitions to find what recurs. Here each is
// instead moved as far left as it goes, and then takes in the copies of its body that follow it.
func (p *Pattern) mergeRepeats(op plan.Op, chain []*Node) []*Node {
	m := merger{p, op}
	for changed := true; changed; {
		changed = false
		for i := 0; i < len(chain); i++ {
			if chain[i].Op == plan.Repeat {
				var moved, grown bool
				chain, i, moved = m.rollLeft(chain, i)
				chain, grown = m.grow(chain, i)
				changed = changed || moved || grown
			}
		}
		if !changed {
			chain, changed = m.foldShortestRepeats(chain)
		}
		if changed {
			p.Rules |= SequentialMerge
		}
	}
	return chain
}

type merger struct {
	*Pattern
	op plan.Op
}

// body returns what a repetition repeats, as a chain.
func (m merger) body(repeat *Node) []*Node {
	if repeat.Op != plan.Repeat {
		return nil
	}
	if inner := repeat.Operands[0]; inner.Op == m.op && inner.IsChain() && len(inner.tests) == 0 {
		return inner.Operands
	}
	return repeat.Operands
}

func (m merger) repeat(body []*Node, count int) *Node {
	inner := body[0]
	if len(body) > 1 {
		inner = above(m.op, slices.Clone(body)...)
		inner.regroups = true
		inner = m.reduceTop(inner)
	}
	n := above(plan.Repeat, inner)
	n.Count, n.regroups = count, true
	return m.reduceTop(n)
}

// rollLeft writes b ; (a ; b){n} as (b ; a){n} ; b, and returns where the repetition ends up.
func (m merger) rollLeft(chain []*Node, at int) (_ []*Node, _ int, moved bool) {
	for ; at > 0; at-- {
		body, before := m.body(chain[at]), chain[at-1]
		if body[len(body)-1].hash != before.hash {
			break
		}
		rolled := append([]*Node{before}, body[:len(body)-1]...)
		chain[at-1], chain[at], moved = m.repeat(rolled, chain[at].Count), before, true
	}
	return chain, at, moved
}

// grow adds to a repetition the copies and repetitions of its body that follow it.
func (m merger) grow(chain []*Node, at int) (_ []*Node, grown bool) {
	body, count, end := m.body(chain[at]), chain[at].Count, at+1
	for end < len(chain) && count < math.MaxInt32/2 {
		if sameNodes(body, chain[end:min(end+len(body), len(chain))]) {
			count, end = count+1, end+len(body)
		} else if sameNodes(body, m.body(chain[end])) {
			count, end = count+chain[end].Count, end+1
		} else {
			break
		}
	}
	if end == at+1 {
		return chain, false
	}
	return slices.Replace(chain, at, end, m.repeat(body, count)), true
}

// foldShortestRepeats makes a repetition of each run that is followed by a copy of itself, for the least length that has one.
func (m merger) foldShortestRepeats(chain []*Node) (_ []*Node, folded bool) {
	for length := 1; 2*length <= len(chain) && !folded; length++ {
		for at := 0; at+2*length <= len(chain); at++ {
			run, end := chain[at:at+length], at+length
			for end+length <= len(chain) && sameNodes(run, chain[end:end+length]) {
				end += length
			}
			if count := (end - at) / length; count > 1 {
				chain, folded = slices.Replace(chain, at, end, m.repeat(run, count)), true
			}
		}
	}
	return chain, folded
}

func sameNodes(a, b []*Node) bool {
	return slices.EqualFunc(a, b, func(x, y *Node) bool { return x.hash == y.hash })
}

// rehash sets the hashes of a node whose children have theirs.
func (n *Node) rehash() *Node {
	var terms uint64
	for _, t := range n.terms() {
		terms += hashText(t.String())
	}
	if n.Block != nil {
		terms += hashText(n.Block.text)
	}
	n.hash = mix(n.combine(func(child *Node) uint64 { return child.hash }), terms)
	n.ownSkeleton()
	return n
}

func (n *Node) setSkeleton() {
	for _, operand := range n.Operands {
		operand.setSkeleton()
	}
	for _, guard := range n.Guards {
		guard.setSkeleton()
	}
	n.ownSkeleton()
}

func (n *Node) ownSkeleton() {
	if n.Block != nil {
		n.skeleton = hashText(n.Block.main().text)
	} else {
		n.skeleton = n.combine(func(child *Node) uint64 { return child.skeleton })
	}
}

func (n *Node) combine(hashOf func(*Node) uint64) uint64 {
	var operands, guards uint64
	for _, operand := range n.Operands {
		if n.isParallel() {
			operands += mix(hashOf(operand))
		} else {
			operands = mix(operands, hashOf(operand))
		}
	}
	for _, guard := range n.Guards {
		guards += mix(hashOf(guard))
	}
	return mix(n.label(), operands, guards)
}
