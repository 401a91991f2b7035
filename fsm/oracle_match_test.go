package fsm_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/antchfx/xmlquery"
	"golang.org/x/text/unicode/norm"
)

// A cell is what a variable is bound to.
type cell struct {
	value   string
	element *xmlquery.Node
	isWhole bool   // bound by ELEMENT_AS
	order   int    // of its node in the document
	node    string // tells nodes apart
	isNil   bool   // its element has no value; it keeps its order until the rows are sorted
	isOpen  bool   // it has no value, and a later optional part may give one
}

// A row lacks the variables that no part has tried to bind yet.
type row map[string]cell

// A match is a row and its main element.
type match struct {
	main *xmlquery.Node
	row  row
}

// An attempt is a row in the making, and the parts that it has yet to try.
type attempt struct {
	row      row
	deferred []deferredPart
}

// A deferredPart is an optional or negated child, or an optional attribute.
type deferredPart struct {
	at        *xmlquery.Node
	child     *pattern
	attribute attribute
}

type matcher struct {
	*subscription
	document *xmlquery.Node
	work     int
}

// tooMuchWork is the panic that gives up on a case whose rows multiply.
type tooMuchWork struct{}

func childElements(parent *xmlquery.Node) []*xmlquery.Node {
	var all []*xmlquery.Node
	for child := parent.FirstChild; child != nil; child = child.NextSibling {
		if child.Type == xmlquery.ElementNode {
			all = append(all, child)
		}
	}
	return all
}

func selfAndDescendants(nodes ...*xmlquery.Node) []*xmlquery.Node {
	var all []*xmlquery.Node
	for _, n := range nodes {
		all = append(append(all, n), selfAndDescendants(childElements(n)...)...)
	}
	return all
}

func numberOf(element *xmlquery.Node) int {
	n, _ := strconv.Atoi(element.SelectAttr("n"))
	return n
}

func inDocumentOrder(nodes []*xmlquery.Node) []*xmlquery.Node {
	byNumber := func(a, b *xmlquery.Node) int { return cmp.Compare(numberOf(a), numberOf(b)) }
	return slices.Compact(slices.SortedFunc(slices.Values(nodes), byNumber))
}

func (n name) matches(uri, local string) bool {
	return local == n.local && (n.prefix == "" || uri == namespaceP)
}

func isForeignTwin(element *xmlquery.Node) bool {
	home := element.Parent.NamespaceURI
	return element.NamespaceURI != home && slices.ContainsFunc(childElements(element.Parent), func(sibling *xmlquery.Node) bool {
		return sibling.Data == element.Data && sibling.NamespaceURI == home
	})
}

func isNil(element *xmlquery.Node) bool {
	return slices.ContainsFunc(element.Attr, func(a xmlquery.Attr) bool {
		return a.NamespaceURI == namespaceXSI && a.Name.Local == "nil" && (valueOf(a.Value) == "true" || a.Value == "1")
	})
}

// spelledOut writes a run of names as the choice of all the ways to read its dots.
func spelledOut(run []name) *path {
	first := &path{name: run[0]}
	if len(run) == 1 {
		return first
	}
	apart := &path{operator: "/", parts: []*path{first, spelledOut(run[1:])}}
	if run[1].prefix != "" {
		return apart
	}
	joined := name{run[0].prefix, run[0].local + "." + run[1].local}
	return &path{operator: "|", parts: []*path{apart, spelledOut(append([]name{joined}, run[2:]...))}}
}

// follow returns the ends of a path from any of some parents. The chosen element, if any, counts as no twin.
func (p *path) follow(parents []*xmlquery.Node, chosen ...*xmlquery.Node) []*xmlquery.Node {
	var ends []*xmlquery.Node
	switch p.operator {
	case "", "$":
		for _, parent := range parents {
			for _, child := range childElements(parent) {
				isHidden := p.name.prefix == "" && isForeignTwin(child) && !slices.Contains(chosen, child)
				if p.operator == "$" || p.name.matches(child.NamespaceURI, child.Data) && !isHidden {
					ends = append(ends, child)
				}
			}
		}
	case "run":
		ends = spelledOut(p.run).follow(parents, chosen...)
	case ".", "/":
		ends = p.parts[1].follow(p.parts[0].follow(parents, chosen...), chosen...)
	case "//":
		ends = p.parts[1].follow(selfAndDescendants(p.parts[0].follow(parents, chosen...)...), chosen...)
	case "|":
		ends = append(p.parts[0].follow(parents, chosen...), p.parts[1].follow(parents, chosen...)...)
	case "?":
		ends = append(p.parts[0].follow(parents, chosen...), parents...)
	case "*":
		ends = append((&path{operator: "+", parts: p.parts}).follow(parents, chosen...), parents...)
	case "+":
		for before := -1; len(ends) > before; {
			before = len(ends)
			ends = p.parts[0].follow(slices.Concat(parents, ends), chosen...)
		}
	}
	return inDocumentOrder(ends)
}

func valueOf(text string) string { return norm.NFC.String(strings.Trim(text, " \t\r\n")) }

// cellAt makes the cell for an element, or for its attribute with some number from 1.
func cellAt(element *xmlquery.Node, attribute int, value string) cell {
	order := 100*numberOf(element) + attribute
	return cell{value: value, element: element, order: order, node: strconv.Itoa(order)}
}

// bind returns the attempts that can take the cell in the slot.
func (m *matcher) bind(attempts []attempt, s slot, c cell) []attempt {
	var kept []attempt
	for _, a := range attempts {
		if m.work++; m.work > 5000 {
			panic(tooMuchWork{})
		}
		bound, isBound := a.row[s.variable]
		isBound = isBound && !bound.isOpen
		switch {
		case s.constant != 0 && (m.constant(s.constant) != c.value || c.isNil), isBound && (bound.value != c.value || !bound.hasValue() || c.isNil):
			continue
		case s.variable != "" && !isBound:
			a.row = a.row.with(s.variable, c)
		}
		kept = append(kept, a)
	}
	return kept
}

func (c cell) hasValue() bool { return !c.isNil && c.order != missing.order }

// mapped returns r with each cell changed.
func (r row) mapped(change func(variable string, c cell) cell) row {
	changed := row{}
	for variable, c := range r {
		changed[variable] = change(variable, c)
	}
	return changed
}

func (r row) with(variable string, c cell) row {
	r = maps.Clone(r)
	r[variable] = c
	return r
}

func (m *matcher) bindAttribute(attempts []attempt, a attribute, element *xmlquery.Node) []attempt {
	var all []attempt
	hasBare := slices.ContainsFunc(element.Attr, func(x xmlquery.Attr) bool { return x.NamespaceURI == "" && x.Name.Local == a.name.local })
	for i, actual := range element.Attr {
		isHidden := a.name.prefix == "" && hasBare && actual.NamespaceURI != ""
		if actual.Name.Space != "xmlns" && !isHidden && a.name.matches(actual.NamespaceURI, actual.Name.Local) {
			all = append(all, m.bind(attempts, a.slot, cellAt(element, i+1, valueOf(actual.Value)))...)
		}
	}
	return all
}

func positionOf(element *xmlquery.Node) int {
	position := 0
	for n := element.PrevSibling; n != nil; n = n.PrevSibling {
		if n.Type == xmlquery.ElementNode && n.Data == element.Data && n.NamespaceURI == element.NamespaceURI {
			position++
		}
	}
	return position
}

// required matches the required parts of p at an element, and defers the others.
func (m *matcher) required(attempts []attempt, p *pattern, element *xmlquery.Node) []attempt {
	attempts = m.bind(attempts, slot{variable: p.tagVariable}, cellAt(element, 0, element.Data))
	attempts = m.bind(attempts, p.index, cellAt(element, 0, strconv.Itoa(positionOf(element))))
	for _, a := range p.attributes {
		if a.isOptional {
			attempts = postpone(attempts, deferredPart{at: element, attribute: a})
		} else {
			attempts = m.bindAttribute(attempts, a, element)
		}
	}
	content := cellAt(element, 0, valueOf(element.InnerText()))
	content.isNil = isNil(element)
	attempts = m.bind(attempts, p.content, content)
	for _, child := range p.children {
		if child.isOptional || child.isNegated {
			attempts = postpone(attempts, deferredPart{at: element, child: child})
			continue
		}
		var all []attempt
		for _, end := range child.path.follow([]*xmlquery.Node{element}) {
			all = append(all, m.required(attempts, child, end)...)
		}
		attempts = all
	}
	attempts = m.bind(attempts, slot{variable: p.contentAs}, content)
	content.isWhole, content.isNil = true, false
	return m.bind(attempts, slot{variable: p.elementAs}, content)
}

func postpone(attempts []attempt, part deferredPart) []attempt {
	var all []attempt
	for _, a := range attempts {
		all = append(all, attempt{a.row, append(slices.Clone(a.deferred), part)})
	}
	return all
}

// whole matches all of p at an element: required parts, optional ones, then negated ones.
func (m *matcher) whole(r row, p *pattern, element *xmlquery.Node) []row {
	var all []row
	for _, a := range m.required([]attempt{{row: r}}, p, element) {
		rows := []row{a.row}
		for _, part := range a.deferred {
			if part.child == nil || part.child.isOptional {
				rows = flatMap(rows, func(r row) []row { return m.optionally(r, part) })
			}
		}
		for _, part := range a.deferred {
			if part.child != nil && part.child.isNegated {
				rows = slices.DeleteFunc(rows, func(r row) bool { return len(m.part(r.mapped(closed), part)) > 0 })
			}
		}
		all = append(all, rows...)
	}
	return all
}

func (m *matcher) part(r row, part deferredPart) []row {
	if part.child == nil {
		return flatMap(m.bindAttribute([]attempt{{row: r}}, part.attribute, part.at), func(a attempt) []row { return []row{a.row} })
	}
	ends := part.child.path.follow([]*xmlquery.Node{part.at})
	return flatMap(ends, func(end *xmlquery.Node) []row { return m.whole(r, part.child, end) })
}

// missing is the cell of an optional variable that nothing matched.
var missing = cell{order: math.MaxInt}

func closed(_ string, c cell) cell {
	c.isOpen = false
	return c
}

func (m *matcher) optionally(before row, part deferredPart) []row {
	return flatMap(m.partOrMissing(before, part), func(r row) []row {
		return []row{r.mapped(func(variable string, c cell) cell {
			earlier, wasBound := before[variable]
			c.isOpen = !c.hasValue() && (!wasBound || earlier.isOpen)
			return c
		})}
	})
}

func (m *matcher) partOrMissing(r row, part deferredPart) []row {
	if rows := m.part(r, part); len(rows) > 0 {
		return rows
	}
	variables := []string{part.attribute.variable}
	if part.child != nil {
		variables = part.child.variables()
	}
	return []row{r.withMissing(variables)}
}

func (r row) withMissing(variables []string) row {
	for _, variable := range variables {
		if _, ok := r[variable]; !ok {
			r = r.with(variable, missing)
		}
	}
	return r
}

// variables lists those that p binds, as written.
func (p *pattern) variables() []string {
	all := []string{p.tagVariable, p.index.variable}
	for _, a := range p.attributes {
		all = append(all, a.variable)
	}
	all = append(all, p.content.variable)
	for _, child := range p.children {
		if !child.isNegated {
			all = append(all, child.variables()...)
		}
	}
	return slices.DeleteFunc(append(all, p.elementAs, p.contentAs), func(s string) bool { return s == "" })
}

// rowsAt returns the distinct rows of p at a main element, in document order.
func (m *matcher) rowsAt(r row, p *pattern, main *xmlquery.Node) []row {
	rows, variables := m.whole(r, p, main), p.variables()
	slices.SortStableFunc(rows, func(a, b row) int {
		return slices.CompareFunc(variables, variables, func(v, _ string) int { return cmp.Compare(a[v].order, b[v].order) })
	})
	return flatMap(distinct(rows, variables), func(r row) []row { return []row{r.mapped(finished)} })
}

func finished(_ string, c cell) cell {
	if !c.hasValue() {
		return missing
	}
	return c
}

func (r row) nodes(variables []string) string {
	text := ""
	for _, v := range variables {
		text += r[v].node + ","
	}
	return text
}

func distinct(rows []row, variables []string) []row {
	groups := groupBy(rows, func(r row) string { return r.nodes(variables) })
	return flatMap(groups, func(group []row) []row { return group[:1] })
}

// mainElements lists where a source may match: in the document, or in what a variable is bound to.
func (m *matcher) mainElements(p *pattern, in cell) []*xmlquery.Node {
	var ends []*xmlquery.Node
	switch {
	case in.isWhole:
		inside := selfAndDescendants(in.element)
		ends = p.path.follow([]*xmlquery.Node{in.element.Parent, in.element}, in.element)
		ends = slices.DeleteFunc(ends, func(end *xmlquery.Node) bool { return !slices.Contains(inside, end) })
	case in.element != nil:
		ends = p.path.follow([]*xmlquery.Node{in.element})
	case in == missing:
	case p.isRoot:
		ends = p.path.follow([]*xmlquery.Node{m.document})
	default:
		ends = p.path.follow(selfAndDescendants(m.document))
	}
	return slices.DeleteFunc(ends, func(end *xmlquery.Node) bool { return end == m.document })
}

func (m *matcher) extend(r row, x extension) []row {
	if x.pattern == nil {
		return let(r, x)
	}
	mains := m.mainElements(x.pattern, r[x.in])
	rows := distinct(flatMap(mains, func(main *xmlquery.Node) []row { return m.rowsAt(r, x.pattern, main) }), x.pattern.variables())
	if len(rows) == 0 && x.pattern.isOptional {
		return []row{r.withMissing(x.pattern.variables())}
	}
	return rows
}

func let(r row, x extension) []row {
	from := r[x.argument]
	switch {
	case x.function == "split":
		var rows []row
		for i, part := range strings.Fields(from.value) {
			rows = append(rows, r.with(x.let, cell{value: part, node: fmt.Sprint(from.node, "/", i)}))
		}
		return rows
	case from == missing:
		return []row{r.with(x.let, missing)}
	case x.function == "lower":
		return []row{r.with(x.let, cell{value: strings.ToLower(from.value), node: from.node})}
	}
	return []row{r.with(x.let, cell{value: from.value + "1", node: from.node})}
}

func (m *matcher) matches() []match {
	var all []match
	for _, main := range m.mainElements(m.main, cell{}) {
		rows := m.rowsAt(row{}, m.main, main)
		for _, x := range m.extensions {
			if x.pattern == nil || !x.pattern.isNegated {
				rows = flatMap(rows, func(r row) []row { return m.extend(r, x) })
			}
		}
		for _, r := range rows {
			isExcluded := func(x extension) bool { return x.pattern != nil && x.pattern.isNegated && len(m.extend(r, x)) > 0 }
			fails := func(p *predicate) bool { return !m.holds(p, r) }
			if !slices.ContainsFunc(m.extensions, isExcluded) && !slices.ContainsFunc(m.predicates, fails) {
				all = append(all, match{main, r})
			}
		}
	}
	return all
}

func flatMap[A, B any](values []A, f func(A) []B) []B {
	var all []B
	for _, v := range values {
		all = append(all, f(v)...)
	}
	return all
}

// groupBy splits values into groups, in order of first appearance.
func groupBy[V any](values []V, keyOf func(V) string) [][]V {
	var groups [][]V
	positions := map[string]int{}
	for _, v := range values {
		key := keyOf(v)
		if _, ok := positions[key]; !ok {
			positions[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], v)
	}
	return groups
}
