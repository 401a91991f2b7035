package fsm_test

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// Small alphabets make matches common.
var (
	locals          = []string{"a", "b", "a", "b", "c"}
	dottedLocals    = []string{"a.b", "a.b", "b.a", "a.a", "b.b", "a.b.a", "a.c"}
	attributeLocals = []string{"k", "k", "m"}
	texts           = []string{"1", "1", "1", "2", "a", "a", "0", "01", "1.0", "10", "ab", "A", "", "\u00e9", "1 a", "1.00", "1,0", "PT1S", "10.0.0.1"}
	numbers         = []string{"1", "2", "0", "1.0", "10", "1.5", "-1"}
	positions       = []string{"0", "1", "0", "2"}
	subjects        = []string{"xml.a", "xml.a", "xml.b", "xml.a.b"}
	subjectFilters  = []string{"xml.a", "xml.*", "xml.>", "*.a", ">", "xml.b", "xml.*.b", "xml.a.>"}

	literals = map[string][]string{
		"like":    {"*1*", "a*", "*B", "?", "1*0", "*.?", "*", "\u00c9"},
		"matches": {"1", "^1", "(?i)a$", "^(a|1)+$", `1[.,]0`, "a?b", `\d\d`},
		"in_cidr": {"10.0.0.0/8", "10.0.0.1", "10.1.0.0/16"},
	}

	// These are other ways for a document to spell the texts.
	spellings = []string{" 1 ", "&#49;", "e\u0301", "\na\t", "1  2"}
)

type shapeGenerator struct {
	proptest.Dice
	*shape
	count    int
	certain  []string // the variables that every row so far binds
	visible  []string // those, and the optional ones
	open     []string // those that optional parts of the source at hand have brought in
	elements []string // the visible ones that IN can search
}

func generateShape(d proptest.Dice) *shape {
	g := &shapeGenerator{Dice: d, shape: &shape{isNamed: d.OneIn(2)}}
	g.main = g.source("", false)
	if g.OneIn(3) {
		g.subject = g.constant(subjectFilters)
	}
	for range proptest.Pick(d, 0, 0, 0, 1, 1, 2) {
		g.extensions = append(g.extensions, g.extension())
	}
	// It may stand anywhere, as it is matched last.
	if g.OneIn(6) {
		x := extension{in: g.searchable()}
		x.pattern = g.source(x.in, true)
		position := len(g.extensions)
		if x.in == "" {
			position = g.Between(0, position)
		}
		g.extensions = slices.Insert(g.extensions, position, x)
	}
	if len(g.visible) == 0 {
		return g.shape
	}
	for range proptest.Pick(d, 0, 0, 1, 1, 2) {
		g.predicates = append(g.predicates, g.predicate())
	}
	if g.OneIn(10) {
		g.by = g.anyVariable()
	}
	for _, variable := range g.visible {
		if !g.OneIn(5) {
			showsNumber := variable != g.by && slices.Contains(g.elements, variable) && g.OneIn(2)
			g.columns = append(g.columns, column{variable, showsNumber})
		}
	}
	return g.shape
}

func generateSubscription(d proptest.Dice, s *shape, name string) *subscription {
	sub := &subscription{shape: s, name: name}
	for _, choices := range s.choices {
		sub.constants = append(sub.constants, proptest.Pick(d, choices...))
	}
	return sub
}

func (g *shapeGenerator) constant(choices []string) constant {
	g.choices = append(g.choices, choices)
	return constant(len(g.choices))
}

func (g *shapeGenerator) anyVariable() string { return proptest.Pick(g.Dice, g.visible...) }

// A scope is the place in a pattern where a variable is written.
type scope struct {
	isOptional, isNegated bool
	local                 *[]string // the certain variables of the part that is optional or negated
}

func (s scope) enter(p *pattern) scope {
	if p.isOptional || p.isNegated {
		var outer []string
		if s.local != nil {
			outer = slices.Clone(*s.local)
		}
		s.local = &outer
	}
	return scope{s.isOptional || p.isOptional, s.isNegated || p.isNegated, s.local}
}

func (g *shapeGenerator) newVariable(s scope, isElement bool) string {
	g.count++
	variable := fmt.Sprint("v", g.count)
	if s.local != nil {
		*s.local = append(*s.local, variable)
	} else {
		g.certain = append(g.certain, variable)
	}
	if !s.isNegated {
		g.visible = append(g.visible, variable)
		if s.isOptional {
			g.open = append(g.open, variable)
		}
		if isElement {
			g.elements = append(g.elements, variable)
		}
	}
	return variable
}

// variable is a new one, or now and then a join with an earlier one.
func (g *shapeGenerator) variable(s scope, isElement bool) string {
	earlier := g.certain
	if s.isNegated && !s.isOptional {
		earlier = g.visible
	}
	if s.local != nil {
		earlier = slices.Concat(earlier, *s.local)
	}
	if s.isOptional && !s.isNegated && len(g.open) > 0 && g.OneIn(2) {
		earlier = g.open
	}
	if len(earlier) > 0 && (g.OneIn(5) || s.isNegated && g.OneIn(2)) {
		return proptest.Pick(g.Dice, earlier...)
	}
	return g.newVariable(s, isElement)
}

func (g *shapeGenerator) slot(s scope, choices []string, isElement bool) slot {
	if g.OneIn(4) {
		return slot{constant: g.constant(choices)}
	}
	return slot{variable: g.variable(s, isElement)}
}

func (g *shapeGenerator) name(choices []string) name {
	return name{when(g.OneIn(10), "p"), proptest.Pick(g.Dice, choices...)}
}

func (g *shapeGenerator) path(depth int) *path {
	if depth == 0 || !g.OneIn(3) {
		if g.OneIn(5) {
			return &path{operator: "$"}
		}
		return &path{name: g.name(locals)}
	}
	if g.OneIn(4) {
		p := &path{operator: "run"}
		for range proptest.Pick(g.Dice, 2, 2, 3) {
			p.run = append(p.run, g.name(locals))
		}
		return p
	}
	p := &path{operator: proptest.Pick(g.Dice, "|", ".", "/", "//", "*", "+", "?"), parts: []*path{g.path(depth - 1)}}
	if p.operator != "*" && p.operator != "+" && p.operator != "?" {
		p.parts = append(p.parts, g.path(depth-1))
	}
	if p.operator == "." && p.parts[0].operator == "" && p.parts[1].operator == "" {
		return &path{operator: "run", run: []name{p.parts[0].name, p.parts[1].name}}
	}
	return p
}

func (g *shapeGenerator) source(in string, isNegated bool) *pattern {
	g.open = nil
	return g.fill(&pattern{isRoot: in == "" && g.OneIn(8), isNegated: isNegated}, scope{}, g.Between(0, 2))
}

func (g *shapeGenerator) fill(p *pattern, s scope, depth int) *pattern {
	s = s.enter(p)
	if p.path = g.path(3); g.OneIn(10) {
		p.path, p.tagVariable = &path{operator: "$"}, g.variable(s, false)
	} else if p.path.operator == "" && g.OneIn(8) {
		p.index = g.slot(s, positions, false)
	}
	for _, local := range []string{"k", "m"} {
		if g.OneIn(5) {
			p.attributes = append(p.attributes, g.attribute(s, local))
		}
	}
	switch {
	case depth > 0 && !g.OneIn(4):
		for range proptest.Pick(g.Dice, 1, 1, 2, 2, 3) {
			kind := proptest.Pick(g.Dice, "", "", "", "", "?", "?", "!")
			child := &pattern{isOptional: kind == "?", isNegated: kind == "!"}
			p.children = append(p.children, g.fill(child, s, g.Between(0, depth-1)))
		}
	case !g.OneIn(4):
		p.content = g.slot(s, texts, true)
	}
	if !s.isNegated && g.OneIn(5) {
		p.elementAs = g.newVariable(s, true)
	} else if !s.isNegated && g.OneIn(10) {
		p.contentAs = g.newVariable(s, true)
	}
	return p
}

func (g *shapeGenerator) attribute(s scope, local string) attribute {
	a := attribute{name: g.name([]string{local}), isOptional: g.OneIn(4)}
	if a.isOptional {
		a.variable = g.variable(s.enter(&pattern{isOptional: true}), false)
	} else {
		a.slot = g.slot(s, texts, false)
	}
	return a
}

func (g *shapeGenerator) searchable() string {
	if len(g.elements) == 0 || g.OneIn(2) {
		return ""
	}
	return proptest.Pick(g.Dice, g.elements...)
}

func (g *shapeGenerator) extension() extension {
	if len(g.visible) == 0 || !g.OneIn(3) {
		x := extension{in: g.searchable()}
		x.pattern, x.repeatsSubject = g.source(x.in, false), x.in == "" && g.OneIn(3)
		x.pattern.isOptional = g.OneIn(3)
		return x
	}
	x := extension{function: proptest.Pick(g.Dice, "lower", "concat", "split"), argument: g.anyVariable()}
	var s scope
	if !slices.Contains(g.certain, x.argument) {
		s = s.enter(&pattern{isOptional: true})
	}
	x.let = g.newVariable(s, false)
	return x
}

func (g *shapeGenerator) predicate() *predicate {
	p := &predicate{variable: g.anyVariable(), operator: proptest.Pick(g.Dice,
		"=", "=", "!=", "<", "<=", ">", ">=", "IN", "NOT IN", "starts_with", "ends_with", "contains", "like", "matches", "in_cidr", "exists", "AND", "OR", "NOT")}
	count := 1
	switch p.operator {
	case "AND", "OR":
		p.parts, count = []*predicate{g.predicate(), g.predicate()}, 0
	case "NOT":
		p.parts, count = []*predicate{g.predicate()}, 0
	case "exists":
		count = 0
	case "IN", "NOT IN":
		p.isNumeric, count = p.operator == "IN" && g.OneIn(2), g.Between(1, 3)
	case "starts_with", "ends_with", "contains":
	case "like", "matches", "in_cidr":
		p.constants, count = []constant{g.constant(literals[p.operator])}, 0
	default:
		if p.isReversed = g.OneIn(4); g.OneIn(3) {
			p.other, count = g.anyVariable(), 0
		} else {
			p.isNumeric = g.OneIn(2)
		}
	}
	for range count {
		if p.isNumeric {
			p.constants = append(p.constants, g.constant(numbers))
		} else {
			p.constants = append(p.constants, g.constant(texts))
		}
	}
	return p
}

// generateDocument writes a document whose elements are numbered by the attribute n.
func generateDocument(d proptest.Dice) string {
	g := documentGenerator{Dice: d, hasNamespaces: d.OneIn(2)}
	return g.element(3, when(g.hasNamespaces, fmt.Sprintf(` xmlns:x=%q xmlns:p=%q xmlns:i=%q`, namespaceP, namespaceQ, namespaceXSI)))
}

type documentGenerator struct {
	proptest.Dice
	hasNamespaces bool
	count         int
}

func (g *documentGenerator) prefix() string {
	if !g.hasNamespaces {
		return ""
	}
	return proptest.Pick(g.Dice, "", "", "x:", "x:", "", "p:")
}

func (g *documentGenerator) text() string {
	if g.OneIn(8) {
		return proptest.Pick(g.Dice, spellings...)
	}
	return proptest.Pick(g.Dice, texts...)
}

func (g *documentGenerator) element(depth int, declarations string) string {
	g.count++
	tag := g.prefix() + proptest.Pick(g.Dice, locals...)
	if g.OneIn(8) {
		tag = g.prefix() + proptest.Pick(g.Dice, dottedLocals...)
	}
	text := fmt.Sprintf(`<%s n="%d"%s`, tag, g.count, declarations)
	if g.hasNamespaces && g.OneIn(4) {
		text += proptest.Pick(g.Dice, ` i:nil="true"`, ` i:nil="1"`, ` i:nil=" true "`, ` i:nil="false"`, ` x:nil="true"`, ` nil="true"`)
	}
	if g.hasNamespaces && g.OneIn(8) {
		text += fmt.Sprintf(" xmlns=%q", proptest.Pick(g.Dice, namespaceP, namespaceQ, ""))
	}
	var names []string
	for range g.Between(0, 3) {
		if name := g.prefix() + proptest.Pick(g.Dice, attributeLocals...); !slices.Contains(names, name) {
			names = append(names, name)
			text += fmt.Sprintf(` %s="%s"`, name, proptest.Pick(g.Dice, texts...))
		}
	}
	text += ">"
	if depth == 0 || depth < 3 && g.OneIn(3) {
		return text + g.text() + "</" + tag + ">"
	}
	for range g.Between(1, 4) {
		if g.OneIn(8) {
			text += proptest.Pick(g.Dice, " ", "1", "<!--1-->", "<![CDATA[a]]>")
		}
		text += g.element(depth-1, "")
	}
	return text + "</" + tag + ">"
}
