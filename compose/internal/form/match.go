package form

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Part is a node of a pattern, or some of it.
type Part struct {
	Node *Node
	// Operands are the positions of those that the part has, or nil for all.
	Operands []int
	// Count, if not zero, is fewer repetitions than the node has, and divides them.
	Count int
}

// Match is a part of one pattern that another detects.
type Match struct {
	Part
	// Filtered is set if the other detects more, so that its results need a filter.
	Filtered bool
	// Rekeyed is set if the part has keys that the other lacks. Only loose patterns match so, or a lone block.
	Rekeyed bool
}

// IsDirect reports whether the other pattern is a subtree as it stands. The start of a sequence is one.
func (m Match) IsDirect() bool {
	return !m.Filtered && m.Count == 0 && (m.Operands == nil || m.Node.IsChain() && m.Operands[0] == 0)
}

// MatchesIn returns the parts of q that can reuse p. Both are exact, or both loose.
func (p *Pattern) MatchesIn(q *Pattern) (all []Match) {
	own := p.detector()
	q.Root.Walk(func(n *Node) {
		for _, part := range partsLike(own, n) {
			m, ok := p.match(part, false)
			if !ok {
				m, ok = p.match(part, true)
			}
			if ok {
				all = append(all, m)
			}
		}
	})
	return all
}

// Substitutes reports whether p is the same as a part of another pattern.
func (p *Pattern) Substitutes(part Part) (Match, bool) {
	own, size := p.detector(), len(part.Operands)
	if part.Operands == nil {
		size = len(part.Node.Operands)
	}
	if own.Op != part.Node.Op || len(own.Operands) != size {
		return Match{}, false
	}
	return p.match(part, false)
}

// partsLike returns the parts of n that have the build of own. For a parallel node
// that is one part with all its operands, among which the search chooses.
func partsLike(own, n *Node) (parts []Part) {
	size := len(own.Operands)
	switch {
	case own.Op != n.Op:
	case own.skeleton == n.skeleton:
		return []Part{{Node: n}}
	case slices.ContainsFunc(own.Operands, n.lacksOperandLike):
	case n.Op == plan.Repeat && n.regroups && n.Count%own.Count == 0:
		return []Part{{Node: n, Count: own.Count}}
	case !own.isDivisible() || !n.isDivisible() || size >= len(n.Operands):
	case n.IsChain():
		for from := 0; from+size <= len(n.Operands) && (from == 0 || n.regroups); from++ {
			parts = append(parts, Part{Node: n, Operands: Positions(from, size)})
		}
	case n.regroups:
		return []Part{{Node: n, Operands: Positions(0, len(n.Operands))}}
	}
	return parts
}

func (n *Node) lacksOperandLike(other *Node) bool {
	return !slices.ContainsFunc(n.Operands, func(operand *Node) bool { return operand.skeleton == other.skeleton })
}

// Positions counts up from a position.
func Positions(from, count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = from + i
	}
	return all
}

// match compares p with a part. If wider is set p may detect more, provided that a filter can take that out again.
func (p *Pattern) match(part Part, wider bool) (Match, bool) {
	own := p.detector()
	if p.DocumentTime && !p.Loose {
		return Match{}, false // The clock follows all of a subscription's blocks, so a part of it is late at other times.
	}
	s := nodeSearch{loose: p.Loose, root: own}
	wider = wider && (p.Loose || own.Op == opHaving || !own.has(func(n *Node) bool { return !n.isTransparent() }))
	m := Match{Part: part, Filtered: wider}
	agrees := func() (ok bool) {
		m.Rekeyed, ok = s.compareKeys()
		return ok
	}
	switch n := part.Node; {
	case part.Count != 0:
		return m, own.Count == part.Count && own.modes == n.modes && s.node(own.Operands[0], n.Operands[0], wider, agrees)
	case part.Operands == nil:
		return m, s.node(own, n, wider, agrees)
	}
	var ok bool
	m.Operands, ok = s.someOperands(own, part, wider, agrees)
	return m, ok
}

// A nodeSearch is a search over nodes.
type nodeSearch struct {
	search
	loose bool
	root  *Node
	// blocks are those that have been matched, unless neither has variables.
	blocks []blockPair
}

type blockPair struct{ wide, narrow *Block }

func (s *nodeSearch) node(a, b *Node, wider bool, next func() bool) bool {
	if a.skeleton != b.skeleton || a.Op != b.Op || !a.admits(b.modes, wider) || len(a.Guards) != len(b.Guards) || s.isSpent() {
		return false
	}
	if a.Op == plan.Leaf {
		return s.block(a.Block, b.Block, wider, next)
	}
	conditions := func() bool {
		return oneEach(a.Guards, b.Guards, make([]bool, len(b.Guards)), s.operand(false), func() bool { return s.conditions(a, b, wider, next) })
	}
	// A wider x makes fewer silences, and one under HAVING changes the aggregates.
	operand := s.operand(wider && a.Op != plan.Silence && a.Op != plan.Session && a.Op < opGuard)
	if a.isParallel() {
		return oneEach(a.Operands, b.Operands, make([]bool, len(b.Operands)), operand, conditions)
	}
	return inOrder(a.Operands, b.Operands, operand, conditions)
}

func (s *nodeSearch) operand(wider bool) matcher[*Node] {
	return func(a, b *Node, next func() bool) bool { return a.rank == b.rank && s.node(a, b, wider, next) }
}

func (m modes) admits(narrow modes, wider bool) bool {
	if wider && m.window > narrow.window {
		m.window = narrow.window
	}
	return m == narrow
}

func (s *nodeSearch) conditions(a, b *Node, wider bool, next func() bool) bool {
	tests := func() bool {
		if wider {
			return someEach(a.tests, b.tests, s.coverTest, next)
		}
		return len(a.tests) == len(b.tests) && oneEach(a.tests, b.tests, make([]bool, len(b.tests)), s.same, next)
	}
	if a.argument == nil || b.argument == nil {
		return a.argument == b.argument && tests()
	}
	return s.same(a.argument, b.argument, tests)
}

// someOperands matches a node with fewer operands than the part's node has, and returns the positions of those it took.
func (s *nodeSearch) someOperands(a *Node, part Part, wider bool, next func() bool) (took []int, ok bool) {
	n := part.Node
	own := n.modes
	if n.Op == plan.Either {
		own.window = a.window // The node keeps its own window, so any that is no shorter will do.
	}
	if !a.isDivisible() || !a.admits(own, wider) || a.window < n.window || !n.regroups && len(a.tests) > 0 {
		return nil, false
	}
	chosen := mapped(part.Operands, func(i int) *Node { return n.Operands[i] })
	tests := func() bool { return someEach(a.tests, n.tests, s.coverTest, next) }
	if n.IsChain() {
		return part.Operands, inOrder(a.Operands, chosen, s.operand(wider), tests)
	}
	taken := make([]bool, len(chosen))
	if slices.ContainsFunc(a.Operands, func(o *Node) bool { return o.rank > 0 }) || !oneEach(a.Operands, chosen, taken, s.operand(wider), tests) {
		return nil, false
	}
	for i, position := range part.Operands {
		if taken[i] {
			took = append(took, position)
		}
	}
	return took, true
}

func (s *nodeSearch) block(a, b *Block, wider bool, next func() bool) bool {
	switch {
	case a.ground && b.ground && a.text == b.text:
		return next()
	case !wider && a.String() != b.String():
		return false
	}
	s.blocks = append(s.blocks, blockPair{a, b})
	found := s.cover(a.term, b.term, next)
	s.blocks = s.blocks[:len(s.blocks)-1]
	return found
}

// compareKeys checks a finished match. Each key of the wide pattern must be one of the narrow
// pattern. That may have more, which changes nothing if they neither join nor split occurrences.
func (s *nodeSearch) compareKeys() (rekeyed, ok bool) {
	if s.root.Op == plan.Leaf {
		return false, true // The reader matches the element again, with keys of its own.
	}
	if slices.ContainsFunc(s.pairs, func(p variablePair) bool { return p.wide.key && !p.narrow.key }) {
		return false, false
	}
	uses, added := map[*variable]int{}, []*variable(nil)
	for _, b := range s.blocks {
		own := b.wide.keys()
		for _, key := range b.narrow.keys() {
			uses[key]++
			if !slices.ContainsFunc(own, func(v *variable) bool { return slices.Contains(s.pairs, variablePair{v, key}) }) {
				added, rekeyed = append(added, key), rekeyed || !b.narrow.bindsOnce(key) || s.root.has((*Node).groupsByKeys)
			}
		}
	}
	rekeyed = rekeyed || slices.ContainsFunc(added, func(key *variable) bool { return uses[key] > 1 })
	return rekeyed, s.loose || !rekeyed
}
