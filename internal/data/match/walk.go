package match

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A search is what the matcher has learned of one part with a deep path, in one document.
type search struct {
	// scanned counts the elements looked at. Once that passes the document's size,
	// all those that the part may match are listed, and nested searches share the list.
	scanned int
	listed  bool
	list    []int32
}

func (m *Matcher) endOf(parent int32) int32 {
	if parent == document {
		return int32(len(m.tree.Elements))
	}
	return m.tree.Elements[parent].Next
}

// eachEnd visits, in document order, the ends of p's path from parent that pass p's own tests.
// It stops, and returns false, when visit does or, if that is nil, at an end that has p's items.
func (m *Matcher) eachEnd(p *part, parent int32, visit func(e int32) bool) bool {
	if p.path.plain && !p.pinned {
		return m.followHead(p, p.path.head, parent, visit)
	}
	return m.runAutomaton(p, parent, initial, visit)
}

// visit spares exists a closure, which would be allocated, as that and eachEnd call each other.
func (m *Matcher) visit(p *part, e int32, visit func(int32) bool) (goesOn bool) {
	if visit == nil {
		return !m.hasItems(p, e)
	}
	return visit(e)
}

func (m *Matcher) followHead(p *part, head []name, at int32, visit func(int32) bool) bool {
	switch {
	case len(head) > 0:
	case p.path.deep:
		return m.searchBelow(p, at, visit)
	default:
		return !m.passes(p, at) || m.visit(p, at, visit)
	}
	for e, end := at+1, m.endOf(at); e < end; e = m.tree.Elements[e].Next {
		m.budget.Try(1)
		count := spelledFirst(head, m.tree.Local(e))
		if count > 0 && head[0].admits(m.tree, e) && !m.followHead(p, head[count:], e, visit) {
			return false
		}
	}
	return true
}

// searchBelow visits the elements at which p's tail ends, having begun at or below top.
func (m *Matcher) searchBelow(p *part, top int32, visit func(int32) bool) bool {
	s, first, end := &m.searches[p.search], max(top, 0), m.endOf(top)
	if s.scanned > len(m.tree.Elements) {
		list := m.listFor(p, s)
		from, _ := slices.BinarySearch(list, first)
		for ; from < len(list) && list[from] < end; from++ {
			m.budget.Try(1)
			if start, _ := ancestorBefore(p.path.tail, m.tree, list[from]); start >= top && !m.visit(p, list[from], visit) {
				return false
			}
		}
		return true
	}
	for e := first; e < end; e++ {
		s.scanned++
		m.budget.Try(1)
		if start, ok := ancestorBefore(p.path.tail, m.tree, e); ok && start >= top && m.passes(p, e) && !m.visit(p, e, visit) {
			return false
		}
	}
	return true
}

func (m *Matcher) listFor(p *part, s *search) []int32 {
	if !s.listed {
		m.budget.Try(len(m.tree.Elements))
		for e := range int32(len(m.tree.Elements)) {
			if _, ok := ancestorBefore(p.path.tail, m.tree, e); ok && m.passes(p, e) && m.hasItems(p, e) {
				s.list = m.elements.Append(s.list, e)
			}
		}
		s.listed = true
	}
	return s.list
}

// runAutomaton goes on from an element that the path has reached in the given states.
func (m *Matcher) runAutomaton(p *part, at int32, states uint64, visit func(int32) bool) bool {
	if states&p.path.accept != 0 && at != document && m.passes(p, at) && !m.visit(p, at, visit) {
		return false
	}
	successors := p.path.successors(states)
	if successors == 0 {
		return true
	}
	for e, end := at+1, m.endOf(at); e < end; e = m.tree.Elements[e].Next {
		if p.pinned {
			if e = m.nextPinned(at, e, end); e == end {
				break
			}
		}
		m.budget.Try(1)
		if next := p.path.enter(successors, m.tree, e, false); next != 0 && !m.runAutomaton(p, e, next, visit) {
			return false
		}
	}
	return true
}

// nextPinned returns the first child of parent, from e on, that is or holds a pin; or else end.
func (m *Matcher) nextPinned(parent, e, end int32) int32 {
	i, _ := slices.BinarySearch(m.pins, e)
	if i == len(m.pins) || m.pins[i] >= end {
		return end
	}
	for e = m.pins[i]; m.tree.Elements[e].Parent != parent; {
		e = m.tree.Elements[e].Parent
	}
	return e
}

// passes makes all of p's tests that involve no variable.
func (m *Matcher) passes(p *part, e int32) bool {
	for _, test := range p.tests {
		if !m.hasAttribute(test, e) {
			return false
		}
	}
	if p.Equals != plan.NoParam && (m.tree.Value(e) != m.constant(p.Equals) || m.tree.IsNil(e)) || p.Index >= 0 && m.position(e) != p.Index {
		return false
	}
	for _, child := range p.closed {
		if m.exists(child, e) == child.Negated {
			return false
		}
	}
	return true
}

func (m *Matcher) constant(p plan.Param) string { return m.Eval.Params[p].String() }

func (m *Matcher) hasAttribute(test *plan.AttrPattern, e int32) bool {
	if test.Equals != plan.NoParam && m.tree.LacksValue(e, m.constant(test.Equals)) {
		return false
	}
	for a, end := attributesFor(&test.Name, m.tree, e); a < end; a++ {
		if m.isAttribute(test, a) {
			return true
		}
	}
	return false
}

func (m *Matcher) isAttribute(test *plan.AttrPattern, a int32) bool {
	return isAttributeNamed(&test.Name, m.tree, a) && (test.Equals == plan.NoParam || m.tree.AttrValue(a) == m.constant(test.Equals))
}

// exists reports whether p could match under parent, if its variables were all different.
func (m *Matcher) exists(p *part, parent int32) bool {
	return !m.eachEnd(p, parent, nil)
}

func (m *Matcher) hasItems(p *part, e int32) bool {
	for _, it := range p.items {
		if it.attr != nil && !m.hasAttribute(it.attr, e) || it.child != nil && !m.exists(it.child, e) {
			return false
		}
	}
	return true
}
