// Package construct builds the XML of results from the templates of CONSTRUCT, SPLIT and SET.
//
// A template is compiled once, into the bytes that never change and the holes between
// them. Building fills the holes from the rows of a detection: an item is built once
// for each distinct combination of its variables, and the items inside it from the rows
// of that combination. Whatever the rows hold, a result is well-formed XML in UTF-8 that
// declares every prefix it uses.
//
// Programs use [Parse] and [Template]. The other names serve the engine, and may change.
package construct

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Program is a compiled item of a plan. It is immutable, and holds none of its subscription's constants.
type Program struct {
	// root is an element, whose by tells the instances apart.
	root part
	// bare is the ELEMENT_AS variable that stands alone at the top, if one does. An element that it holds is not wrapped.
	bare plan.Var
	// fuses is set if two elements that it builds side by side may have one Skolem term.
	fuses bool
}

// part is a compiled plan.Item.
type part struct {
	source *plan.Item
	kind   plan.ItemKind
	by     []plan.Identity
	// param is a Text's, and expr a Value's or the tag of an element that has no name of its own.
	param plan.Param
	expr  *plan.Expr
	// open and shut stand around the inside: "<a" and "</a>" for an element, "F(" and ")" for a Skolem term.
	open, shut string
	attributes []attribute
	inside     []part
	// hasValues is whether it has values to write, at any depth but not under an Each or a Query.
	hasValues bool
	// id is the number of its attribute ID=F(…), or -1.
	id int
	// mayClash is whether two attributes have the same local name, so that their namespaces must differ.
	mayClash bool
}

type attribute struct {
	name plan.QName
	// named, if set, gives the name, in place of name and open.
	named *plan.Expr
	// open is ` name="`.
	open  string
	parts []part
	// lone is whether it is just one value, and so is left out if that is missing.
	lone bool
	// declares is whether it binds a namespace to prefix, which is empty for the default.
	declares bool
	prefix   string
}

// Compile prepares an item for building. Subscriptions that share a plan can share the template.
func Compile(item *plan.Item) *Program {
	t := &Program{root: compile(item), bare: plan.NoVar}
	t.fuses = item.Kind == plan.Series || mayFuse(item, map[string]bool{}, false)
	if item.Kind == plan.Element || item.Kind == plan.Series {
		return t
	}
	if item.IsElement {
		t.bare = item.Expr.Var
	}
	wrapped := t.root
	wrapped.by = nil
	t.root = part{kind: plan.Element, id: -1, by: item.By, open: "<result", shut: "</result>", inside: []part{wrapped}}
	return t
}

func compile(item *plan.Item) part {
	p := part{source: item, kind: item.Kind, by: item.By, inside: compileAll(item.Items)}
	switch item.Kind {
	case plan.Text:
		p.param = item.Param
	case plan.Value:
		p.expr, p.hasValues = item.Expr, true
	case plan.Skolem:
		p.open, p.shut, p.hasValues = item.Name.Local+"(", ")", anyHasValues(p.inside)
	case plan.Element:
		p.open, p.shut, p.expr = "<"+item.Name.String(), "</"+item.Name.String()+">", item.Tag
		p.hasValues = item.Tag != nil || anyHasValues(p.inside)
		p.id = slices.IndexFunc(item.Attrs, isSkolemID)
		p.addAttributes(item.Attrs)
	}
	return p
}

func compileAll(items []*plan.Item) []part {
	parts := make([]part, len(items))
	for i, item := range items {
		parts[i] = compile(item)
	}
	return parts
}

func (p *part) addAttributes(attrs []plan.Attr) {
	locals := make(map[string]bool, len(attrs))
	for _, attr := range attrs {
		a := attribute{name: attr.Name, open: " " + attr.Name.String() + `="`, parts: compileAll(attr.Parts)}
		a.named = attr.Named
		a.lone = len(a.parts) == 1 && a.parts[0].kind == plan.Value
		switch {
		case a.name.Prefix == "xmlns":
			a.declares, a.prefix = true, a.name.Local
		case a.name == plan.QName{Local: "xmlns"}:
			a.declares = true
		}
		p.attributes = append(p.attributes, a)
		p.hasValues = p.hasValues || a.named != nil || anyHasValues(a.parts)
		p.mayClash = p.mayClash || a.named != nil || locals[a.name.Local]
		locals[a.name.Local] = true
	}
}

func anyHasValues(parts []part) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return p.hasValues })
}
