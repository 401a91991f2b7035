package match

import (
	"cmp"
	"slices"
)

// itemRows appends the rows of an item at e, as far as what it requires decides them.
func (m *Matcher) itemRows(rows relation, it *item, e int32) relation {
	switch {
	case it.child != nil:
		start := len(rows)
		m.eachEnd(it.child, e, func(end int32) bool {
			for _, row := range m.partRows(it.child, end) {
				rows = m.add(rows, row)
			}
			return true
		})
		if it.child.mayRepeat {
			rows = rows[:start+len(withoutRepeats(rows[start:]))]
		}
	case it.attr != nil:
		element := &m.tree.Elements[e]
		for a, end := attributesFor(&it.attr.Name, m.tree, e); a < end; a++ {
			if !m.isAttribute(it.attr, a) {
				continue
			}
			row := m.rowWith(it.column, nodeAt(e, a-element.Attr+1, asAttribute))
			if it.attr.IsAny() {
				row[it.nameColumn] = nodeAt(e, a-element.Attr+1, asName)
			}
			rows = m.add(rows, row)
		}
	default:
		rows = m.add(rows, m.rowWith(it.column, m.nodeOf(e, it.form)))
	}
	return rows
}

func (m *Matcher) rowWith(column int, n node) []node {
	row := m.newRow()
	row[column] = n
	return row
}

// partRows joins the items of p at an element that has passed its tests.
func (m *Matcher) partRows(p *part, e int32) relation {
	switch {
	case len(p.items) == 0:
		return m.add(nil, m.newRow())
	case len(p.items) > 2 && !m.hasItems(p, e):
		return nil // Joining the first two might cost much, for nothing.
	}
	rows := m.itemRows(nil, p.items[0], e)
	for _, it := range p.items[1:] {
		if len(rows) == 0 {
			break
		}
		rows = m.join(rows, m.itemRows(nil, it, e), &it.joint)
	}
	return rows
}

// mainRows appends the rows of the pattern at a main element that has passed its tests.
func (m *Matcher) mainRows(rows relation, e int32) relation {
	for _, row := range m.partRows(m.pattern.root, e) {
		row[mainColumn] = nodeAt(e, 0, asAnchor)
		rows = m.add(rows, row)
	}
	return rows
}

// tryInner applies the optional and negated items of s to its rows.
func (m *Matcher) tryInner(s *scope, rows relation) relation {
	for _, inner := range s.inner {
		if len(rows) > 0 {
			rows = m.try(inner, rows)
		}
	}
	return rows
}

func (m *Matcher) try(s *scope, rows relation) relation {
	anchors := m.nodes.Take(len(rows))
	for i, row := range rows {
		row[s.origin], anchors[i] = node(i), row[s.anchor]
	}
	slices.Sort(anchors)
	var found relation
	for _, anchor := range slices.Compact(anchors) {
		start := len(found)
		found = m.itemRows(found, s.item, anchor.element())
		for _, row := range found[start:] {
			row[s.anchor] = anchor
		}
	}
	result := m.tryInner(s, m.joinOpen(rows, found, &s.joint, s.open))
	matched := m.elements.Take(len(rows))
	for _, row := range result {
		matched[row[s.origin]] = 1
	}
	if s.negated {
		result = nil
	}
	for i, row := range rows {
		if matched[i] == 0 {
			for _, column := range s.binds {
				row[column] = missing
			}
			result = m.add(result, row)
		}
	}
	return result
}

// joinOpen joins on each open column where the left row has a value there, and fills it where that has none.
func (m *Matcher) joinOpen(left, right relation, j *joint, open []int) relation {
	if len(open) == 0 || len(left) == 0 {
		return m.join(left, right, j)
	}
	column := open[0]
	var valued, lacking relation
	for _, row := range left {
		if row[column].hasValue() {
			valued = m.add(valued, row)
		} else {
			lacking = m.add(lacking, row)
		}
	}
	testing, filling := *j, *j
	testing.equal = append(slices.Clip(j.equal), [2]int{column, column})
	filling.adds = append(slices.Clip(j.adds), column)
	joined := m.joinOpen(valued, right, &testing, open[1:])
	for _, row := range m.joinOpen(lacking, right, &filling, open[1:]) {
		joined = m.add(joined, row)
	}
	return joined
}

// inOrder sorts rows by question, main element and variables, and drops those that repeat.
func (p *pattern) inOrder(rows relation) relation {
	compare := func(a, b []node) int {
		return cmp.Or(slices.Compare(a[:firstVariable], b[:firstVariable]), compareColumns(a, b, p.bound))
	}
	slices.SortStableFunc(rows, compare)
	return slices.CompactFunc(rows, func(a, b []node) bool { return compare(a, b) == 0 })
}

// onceEach keeps, of the rows that differ only in their main element, the first.
func (p *pattern) onceEach(rows relation) relation {
	compare := func(a, b []node) int {
		return cmp.Or(cmp.Compare(a[questionColumn], b[questionColumn]), compareColumns(a, b, p.bound))
	}
	slices.SortStableFunc(rows, func(a, b []node) int { return cmp.Or(compare(a, b), cmp.Compare(a[mainColumn], b[mainColumn])) })
	return slices.CompactFunc(rows, func(a, b []node) bool { return compare(a, b) == 0 })
}
