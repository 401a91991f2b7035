package match

import "slices"

const noColumn = -1

// A joint says how to join rows on the right to rows on the left.
type joint struct {
	// equal pairs a left column with a right one that must have the same value.
	equal [][2]int
	// same must hold the same node on both sides, unless it is noColumn.
	same int
	// adds are the columns that the right rows bring.
	adds []int
}

func planJoint(left, right []int, wanted [][2]int) joint {
	j := joint{same: noColumn}
	for _, column := range right {
		if slices.Contains(left, column) {
			j.equal = append(j.equal, [2]int{column, column})
		} else {
			j.adds = append(j.adds, column)
		}
	}
	for _, pair := range wanted {
		if slices.Contains(left, pair[1]) {
			pair[0], pair[1] = pair[1], pair[0]
		}
		if slices.Contains(left, pair[0]) && slices.Contains(j.adds, pair[1]) {
			j.equal = append(j.equal, pair)
		}
	}
	return j
}

// planItem plans the joins inside it, and returns the columns that it binds.
func (c *patternCompiler) planItem(it *item, equal [][2]int) []int {
	if it.attr != nil && it.attr.IsAny() {
		return []int{it.nameColumn, it.column}
	}
	if it.child == nil {
		return []int{it.column}
	}
	var bound []int
	for _, inner := range it.child.items {
		inner.joint = planJoint(bound, c.planItem(inner, equal), equal)
		bound = append(bound, inner.joint.adds...)
	}
	return bound
}

// planScope plans the joins of s for rows that bind outer, and returns what they bind afterwards.
// The settled columns are those of outer that are given, or that a scope around s requires.
func (c *patternCompiler) planScope(s *scope, outer, settled []int, equal [][2]int) []int {
	if s.negated {
		settled = outer
	}
	var firm []int
	for _, column := range c.planItem(s.item, equal) {
		if slices.Contains(outer, column) && !slices.Contains(settled, column) {
			s.open = append(s.open, column)
		} else {
			firm = append(firm, column)
		}
	}
	settled = slices.Concat(settled, firm, s.open)
	s.joint = planJoint(outer, firm, equal)
	s.joint.same = s.anchor
	bound := slices.Concat(outer, s.joint.adds)
	slices.SortStableFunc(s.inner, func(a, b *scope) int { return rank(a) - rank(b) })
	for _, inner := range s.inner {
		if after := c.planScope(inner, bound, settled, nil); !inner.negated {
			bound = after
		}
	}
	if s.binds = bound[len(outer):]; s.negated && len(s.inner) == 0 {
		s.joint.adds = nil
	}
	return bound
}

// rank puts optional items before negated ones.
func rank(s *scope) int {
	if s.negated {
		return 1
	}
	return 0
}
