package match

// A count is how many rows something has, as far as the usual case cares.
type count uint8

const (
	none count = iota
	one
	several
)

// bindItems is the short way for a simple pattern. It writes to row, which is
// complete if there is just one, and gives up as soon as there may be more.
func (m *Matcher) bindItems(p *part, e int32, row []node) count {
	for _, it := range p.items {
		var rows count
		switch {
		case it.deferred == nil:
			rows = m.bindItem(it, e, row)
		case it.deferred.negated:
			return several
		default:
			if rows = m.bindItem(it.deferred.item, e, row); rows == none {
				for _, column := range it.deferred.binds {
					row[column] = missing
				}
				continue
			}
		}
		if rows != one {
			return rows
		}
	}
	return one
}

func (m *Matcher) bindItem(it *item, e int32, row []node) count {
	switch {
	case it.child != nil:
		return m.bindChild(it.child, e, row)
	case it.attr == nil:
		row[it.column] = m.nodeOf(e, it.form)
		return one
	}
	rows, element := none, &m.tree.Elements[e]
	for a, end := attributesFor(&it.attr.Name, m.tree, e); a < end && rows < several; a++ {
		if isAttributeNamed(&it.attr.Name, m.tree, a) {
			row[it.column] = nodeAt(e, a-element.Attr+1, asAttribute)
			rows++
		}
	}
	return rows
}

func (m *Matcher) bindChild(p *part, parent int32, row []node) count {
	rows := none
	if !p.path.isStep() {
		m.eachEnd(p, parent, func(e int32) bool {
			rows = m.bindEnd(p, e, row, rows)
			return rows < several
		})
		return rows
	}
	tree, step, seen := m.tree, &p.path.head[0], 0
	for e, end := parent+1, tree.Elements[parent].Next; e < end && rows < several; e = tree.Elements[e].Next {
		if step.Local != "" {
			var passed int
			e, passed = tree.SiblingNamed(e, end, step.Local)
			if seen += passed; e == end {
				break
			}
		}
		seen++
		if step.admits(tree, e) && m.passes(p, e) {
			rows = m.bindEnd(p, e, row, rows)
		}
	}
	m.budget.Try(seen)
	return rows
}

// bindEnd adds the rows of p at e to those found so far.
func (m *Matcher) bindEnd(p *part, e int32, row []node, found count) count {
	switch {
	case found == none:
		return m.bindItems(p, e, row)
	case m.hasItems(p, e):
		return several
	}
	return found
}
