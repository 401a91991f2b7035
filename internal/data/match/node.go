package match

import (
	"math"
	"strconv"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// document is the parent of the root element.
const document int32 = -1

// A node is an element, an attribute's number on it, and a form. Nodes sort in document order.
type node uint64

// missing sorts last, and equals no value.
const missing node = math.MaxUint64

// A form says which value of an element a node stands for.
type form uint8

const (
	asContent form = iota
	asElement
	asName
	asPosition
	asAttribute
	// asAnchor is a place to try something at, and has no value.
	asAnchor
	// asGiven is a value from outside. Its element is an index of Matcher.given.
	asGiven
	// asNil is the content of an element with xsi:nil. It is also the form of missing.
	asNil

	formBits = 3
)

func nodeAt(e, attribute int32, f form) node {
	return node(e)<<32 | node(attribute)<<formBits | node(f)
}

func (n node) element() int32   { return int32(n >> 32) }
func (n node) attribute() int32 { return int32(uint32(n) >> formBits) }
func (n node) form() form       { return form(n & (1<<formBits - 1)) }
func (n node) hasValue() bool   { return n.form() != asNil }

func (m *Matcher) nodeOf(e int32, f form) node {
	if f == asContent && m.tree.IsNil(e) && (!m.isEditing || m.tree.Value(e) == "" && m.tree.Elements[e].Next == e+1) {
		f = asNil
	}
	return nodeAt(e, 0, f)
}

// place leaves out the form.
func (n node) place() node { return n >> formBits }

func (m *Matcher) value(n node) string {
	switch e := n.element(); n.form() {
	case asAttribute:
		return m.tree.AttrValue(m.tree.Elements[e].Attr + n.attribute() - 1)
	case asName:
		if n.attribute() > 0 {
			return value.Normalized(m.tree.AttrLocal(m.tree.Elements[e].Attr + n.attribute() - 1)).String()
		}
		return value.Normalized(m.tree.Local(e)).String()
	case asPosition:
		return strconv.Itoa(m.position(e))
	case asGiven:
		return m.given[e]
	default:
		return m.tree.Value(e)
	}
}

// setCell binds a variable to n, and reads no more of the document than its uses need.
func (m *Matcher) setCell(cell *event.Cell, n node, v *plan.Variable) {
	if !n.hasValue() {
		return
	}
	e, needs := n.element(), v.Needs
	cell.Kind, cell.Node = value.Text, m.source.Node(e, int(n.attribute()))
	refers, form := needs&plan.NeedDocument != 0, event.AsValue
	switch n.form() {
	case asElement:
		refers, form = needs&^plan.NeedValue != 0, event.AsElement
	case asContent:
		hasMarkup := m.tree.Elements[e].Next > e+1
		refers, form = refers || needs&plan.NeedSearch != 0 || hasMarkup && needs&plan.NeedCopy != 0, event.AsContent
	}
	if refers {
		cell.Ref = m.Arena.Refs.New()
		cell.Ref.Source, cell.Ref.Element, cell.Ref.Form, cell.Ref.Needs = m.source, e, form, v.KeptNeeds
	} else if needs&plan.NeedEnvelope != 0 {
		cell.Ref = m.Arena.Refs.New()
		cell.Ref.Source, cell.Ref.Needs = m.source, plan.NeedEnvelope
	}
	if needs&plan.NeedValue != 0 || needs&plan.NeedCopy != 0 && (!refers || form == event.AsValue) {
		cell.Text = m.value(n)
	}
}

// position counts the earlier siblings that have e's name.
func (m *Matcher) position(e int32) int {
	const fewSiblings = 32
	elements, position := m.tree.Elements, 0
	for sibling, seen := elements[e].Parent+1, 0; seen < fewSiblings; sibling, seen = elements[sibling].Next, seen+1 {
		if sibling == e {
			return position
		}
		if m.tree.Local(sibling) == m.tree.Local(e) && m.tree.URI(sibling) == m.tree.URI(e) {
			position++
		}
	}
	if _, known := m.positions[e]; !known {
		m.numberChildren(elements[e].Parent)
	}
	return m.positions[e]
}

func (m *Matcher) numberChildren(parent int32) {
	if m.positions == nil {
		m.positions = map[int32]int{}
	}
	counts := map[[2]string]int{}
	for e := parent + 1; e < m.tree.Elements[parent].Next; e = m.tree.Elements[e].Next {
		name := [2]string{m.tree.URI(e), m.tree.Local(e)}
		m.positions[e] = counts[name]
		counts[name]++
	}
}
