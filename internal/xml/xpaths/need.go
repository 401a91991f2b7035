package xpaths

import "slices"

// A Need is something that a document must have for an expression to be true or to select a node.
// An index can test it first. Nil is what every document has.
type Need struct {
	// Op is "and" or "or" of the Parts. Or else some node at the Location passes it: "exists", a comparison with
	// Number, or "is", "contains", "starts-with" or "ends-with" and Text.
	Op    string
	Parts []*Need
	Location
	Text   string
	Number float64
}

// A Location is where some nodes lie. It may hold more nodes than those, never fewer.
type Location struct {
	// Steps are local names, AnyElement and AnyDepth.
	Steps []string
	// Attribute is the local name of an attribute at the end of the steps, or "".
	Attribute string

	isAbsolute bool
	// isText is set for the text nodes at the end of the steps.
	isText bool
}

// The wildcards among the steps of a Location.
const (
	AnyElement = "*"
	AnyDepth   = "//"
)

// Need returns what x needs of a document, with each Location from its root.
func (x *Expr) Need() *Need { return x.whole.need }

func both(a, b *Need) *Need {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return &Need{Op: "and", Parts: []*Need{a, b}}
}

func either(a, b *Need) *Need {
	if a == nil || b == nil {
		return nil
	}
	return &Need{Op: "or", Parts: []*Need{a, b}}
}

// then returns where next lies, if it starts at l. Nil is unknown.
func (l *Location) then(next *Location) *Location {
	switch {
	case next == nil || next.isAbsolute:
		return next
	case l == nil || len(next.Steps) == 0 && next.Attribute == "" && !next.isText:
		return l
	case l.Attribute != "" || l.isText:
		return nil
	}
	return &Location{slices.Concat(l.Steps, next.Steps), next.Attribute, l.isAbsolute, next.isText}
}

// location returns where s leads from its origin, or nil.
func (s *step) location() *Location {
	var l Location
	switch {
	case s.axis == self:
		return &l
	case s.axis == attribute && s.hasLocal:
		return &Location{Attribute: s.local}
	case s.axis == descendantOrSelf && s.kind == anyNode:
		return &Location{Steps: []string{AnyDepth}}
	case s.axis == descendant:
		l.Steps = []string{AnyDepth}
	case s.axis != child:
		return nil
	}
	switch {
	case s.kind == textNode:
		l.isText = true
	case s.kind != elementNode:
		return nil
	case s.hasLocal:
		l.Steps = append(l.Steps, s.local)
	default:
		l.Steps = append(l.Steps, AnyElement)
	}
	return &l
}

// follow returns where steps lead from start, and what they need to lead to any node.
func follow(start term, steps []*step) (*Location, *Need) {
	at, need := start.at, start.need
	for _, s := range steps {
		at = at.then(s.location())
		for _, p := range slices.Concat(s.tests, s.counted) {
			need = both(need, p.need.from(at))
		}
	}
	return at, both(need, (&Need{Op: "exists"}).from(at))
}

// from returns what n needs where its context is a node at origin.
func (n *Need) from(origin *Location) *Need {
	switch {
	case n == nil:
		return nil
	case n.Op == "and":
		return both(n.Parts[0].from(origin), n.Parts[1].from(origin))
	case n.Op == "or":
		return either(n.Parts[0].from(origin), n.Parts[1].from(origin))
	}
	at := origin.then(&n.Location)
	if at == nil || at.isText && comparisons[n.Op] != nil {
		return nil
	}
	moved := *n
	moved.Location = *at
	if at.isText && n.Op != "exists" {
		moved.Op = "contains" // A text node is only a part of its element's text.
	}
	return &moved
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// needOfTest returns what a comparison, or a function such as contains, needs to be true.
func needOfTest(operator string, left, right term) *Need {
	switch {
	case left.isLiteral && right.nodes != nil && mirrored[operator] != "":
		return needOfTest(mirrored[operator], right, left)
	case left.nodes == nil || !right.isLiteral:
		return nil
	case operator == "!=":
		return left.need
	}
	n := &Need{Op: operator, Text: right.asText()(context{}), Number: right.asNumber()(context{})}
	if operator == "=" && right.text != nil {
		n.Op = "is"
	}
	if n.Text == "" && comparisons[operator] == nil {
		return nil // These functions take no node for the empty text.
	}
	return both(left.need, n.from(left.at))
}
