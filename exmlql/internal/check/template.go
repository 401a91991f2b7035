package check

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// place is where an item stands in a template.
type place struct {
	site
	// fixed are the variables that the items around it leave one node, or one value.
	fixed varSet
	// prefixes are those that the elements around it bind: with an xmlns of their own, or from NAMESPACE.
	ownPrefixes, declaredPrefixes set[string]
}

func (c *checker) item(written *syntax.Item, at place) *plan.Item {
	switch written.Kind {
	case plan.Element:
		return c.element(written, nil, at)
	case plan.Query:
		if written.Subquery == nil {
			return c.functionCall(written.Expr, at)
		}
		return c.subquery(written.At, written.Subquery, at)
	case plan.Each:
		each := &plan.Item{Pos: c.pos(written.At), Kind: plan.Each, Order: c.order(written.Keys, at.site), Limit: written.Limit}
		if written.Having != nil {
			each.Having = c.condition(written.Having, at.site)
		}
		if inner := written.Items[0]; inner.Kind == plan.Element {
			each.Items = []*plan.Item{c.element(inner, written.By, at)}
		} else {
			each.Items = []*plan.Item{c.item(inner, at)}
		}
		each.Items = append(each.Items, c.items(written.Items[1:], at)...)
		return each
	case plan.Value:
		return c.content(written, at)
	}
	return c.text(written, at.site)
}

func (c *checker) items(written []*syntax.Item, at place) (items []*plan.Item) {
	for _, item := range written {
		items = append(items, c.item(item, at))
	}
	return items
}

// series compiles the element of an output with the sub-blocks after it.
func (c *checker) series(first *plan.Item, written *syntax.Output, at place) *plan.Item {
	wantElements(append([]*syntax.Item{written.Item}, written.SubBlocks...))
	return &plan.Item{Pos: first.Pos, Kind: plan.Series, Items: append([]*plan.Item{first}, c.items(written.SubBlocks, at)...)}
}

func wantElements(items []*syntax.Item) {
	for i, item := range items {
		if i > 0 {
			wantElements(item.Subquery.Items)
		} else if item.Kind != plan.Element {
			syntax.Fail(item.At, "with sub-blocks, each CONSTRUCT builds results, so it takes an element such as <r ID=F($x)>…</>")
		}
	}
}

// content compiles a value between tags, where a variable may copy markup.
func (c *checker) content(written *syntax.Item, at place) *plan.Item {
	item := &plan.Item{Pos: c.pos(written.At), Kind: plan.Value, Param: plan.NoParam}
	if e := written.Expr; e.Op == plan.Read && !isBlock(e) {
		var need plan.Need
		forms := c.columns[c.admitted(e.Word, at.site)].forms
		if forms&asMarkup != 0 {
			need = plan.NeedCopy
		}
		if forms != asElement {
			need |= plan.NeedValue
		}
		item.Expr, item.IsElement = c.variable(e.Word, at.site, need), forms&asElement != 0
	} else {
		item.Expr = c.expr(e, at.site)
	}
	item.By = c.identify(variablesOf(nil, written), false, &at)
	return item
}

// text compiles a part of an attribute or a subject, which never repeats and never copies.
func (c *checker) text(written *syntax.Item, s site) *plan.Item {
	item := &plan.Item{Pos: c.pos(written.At), Kind: written.Kind, Param: c.param(written.Text, nil)}
	switch written.Kind {
	case plan.Value:
		item.Expr = c.expr(written.Expr, s)
	case plan.Skolem:
		item.Name, item.Items = nameToWrite(written.Name), c.texts(written.Items, s)
	}
	return item
}

func (c *checker) texts(written []*syntax.Item, s site) (items []*plan.Item) {
	for _, part := range written {
		items = append(items, c.text(part, s))
	}
	return items
}

// element compiles an element. groupBy is the list of an EACH BY before it.
func (c *checker) element(written *syntax.Item, groupBy []syntax.Word, at place) *plan.Item {
	e := &plan.Item{Pos: c.pos(written.At), Kind: plan.Element, Name: nameToWrite(written.Name), Param: plan.NoParam}
	if id := skolemID(written); id != nil {
		e.By = c.identify(variablesOf(slices.Clone(groupBy), id), true, &at)
	} else if len(groupBy) > 0 {
		e.By = c.identify(groupBy, true, &at)
	} else {
		e.By = c.identify(variablesOf(nil, written), false, &at)
	}
	if written.Expr != nil {
		e.Tag = c.expr(written.Expr, at.site)
	}
	e.Attrs = c.namespaceAttributes(written, &at)
	seen := map[plan.QName]bool{}
	for _, a := range written.Attrs {
		attr := plan.Attr{Name: nameToWrite(a.Name), Parts: c.texts(a.Parts, at.site)}
		if a.NameVar.Text != "" {
			attr.Named = c.variable(a.NameVar, at.site, plan.NeedValue)
		} else if seen[a.Name.QName] {
			syntax.Fail(a.Name.At, "the element already has the attribute %s", a.Name)
		}
		seen[a.Name.QName] = true
		e.Attrs = append(e.Attrs, attr)
	}
	e.Items = c.items(written.Items, at)
	return e
}

// skolemID returns the term in an element's ID=F(…), or nil.
func skolemID(e *syntax.Item) *syntax.Item {
	for _, a := range e.Attrs {
		if a.Name.QName == (plan.QName{Local: "ID"}) && len(a.Parts) == 1 && a.Parts[0].Kind == plan.Skolem {
			return a.Parts[0]
		}
	}
	return nil
}

// variablesOf appends those of an item: all that are written in it, except in what repeats by itself.
func variablesOf(names []syntax.Word, item *syntax.Item) []syntax.Word {
	if item.Kind == plan.Each || item.Kind == plan.Query || skolemID(item) != nil {
		return names
	}
	if item.Expr != nil {
		names = namesIn(names, item.Expr, false)
	}
	for _, a := range item.Attrs {
		if a.NameVar.Text != "" {
			names = append(names, a.NameVar)
		}
		for _, part := range a.Parts {
			names = variablesOf(names, part)
		}
	}
	for _, inner := range item.Items {
		names = variablesOf(names, inner)
	}
	return names
}

// identify returns what tells an item's instances apart, and fixes it for the items inside.
func (c *checker) identify(names []syntax.Word, byValue bool, at *place) (by []plan.Identity) {
	var need plan.Need
	if byValue {
		need = plan.NeedValue
	}
	var all []plan.Var
	for _, name := range names {
		if v := c.read(name, at.site, need); !at.fixed.has(v) {
			all = append(all, v)
		}
	}
	for _, v := range setOf(all...) {
		by = append(by, plan.Identity{Var: v, ByValue: byValue || c.columns[v].Key})
	}
	if len(all) > 0 {
		at.fixed = at.fixed.union(all)
	}
	return by
}

func nameToWrite(name syntax.Name) plan.QName {
	return plan.QName{Prefix: strings.Clone(name.Prefix), Local: strings.Clone(name.Local)}
}

// namespaceAttributes returns an xmlns for each prefix in an element's tag that nothing binds yet.
func (c *checker) namespaceAttributes(e *syntax.Item, at *place) (added []plan.Attr) {
	names := []syntax.Name{e.Name}
	var own []string
	for _, a := range e.Attrs {
		if a.Name.Prefix == "xmlns" {
			own = append(own, a.Name.Local)
		} else {
			names = append(names, a.Name)
		}
	}
	if len(own) > 0 {
		at.ownPrefixes, at.declaredPrefixes = at.ownPrefixes.union(own), at.declaredPrefixes.without(setOf(own...))
	}
	for _, name := range names {
		if prefix := name.Prefix; prefix != "" && prefix != "xml" && !at.ownPrefixes.has(prefix) && !at.declaredPrefixes.has(prefix) {
			uri := &plan.Item{Pos: c.pos(name.At), Kind: plan.Text, Param: c.impliedParam(c.namespaceToWrite(name))}
			added = append(added, plan.Attr{Name: plan.QName{Prefix: "xmlns", Local: strings.Clone(prefix)}, Parts: []*plan.Item{uri}})
			at.declaredPrefixes = at.declaredPrefixes.union(setOf(prefix))
		}
	}
	return added
}

func (c *checker) namespaceToWrite(name syntax.Name) string {
	uri := c.namespace(name)
	if uri == "" || uri == xmlNamespace || uri == xmlnsNamespace {
		syntax.Fail(name.At, "XML does not allow the prefix %s to stand for %q; leave the prefix out", name.Prefix, uri)
	}
	return uri
}
