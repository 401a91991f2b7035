package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// mention is one place where a source or a LET writes a variable.
type mention struct {
	syntax.Word
	form form
	// negated is set under NOT or !, where a variable joins but binds nothing.
	negated bool
}

// mentionsIn returns those of a source or a LET, in the order in which they are written.
func mentionsIn(b *syntax.Binding) []mention {
	all := []mention{{Word: b.Var, form: asComputed}, {Word: b.As, form: asElement}}
	if b.Pattern != nil {
		all = appendMentions(all, b.Pattern, b.Not)
	}
	all = slices.DeleteFunc(all, func(m mention) bool { return m.Text == "" })
	slices.SortFunc(all, func(x, y mention) int { return x.At - y.At })
	return all
}

func appendMentions(all []mention, p *syntax.Pattern, negated bool) []mention {
	negated = negated || p.Negated
	add := func(f form, names ...syntax.Word) {
		for _, name := range names {
			all = append(all, mention{name, f, negated})
		}
	}
	add(asName, p.Tag, p.IndexVar)
	for _, a := range p.Attrs {
		add(asName, a.NameVar)
		add(asAttribute, a.Var)
	}
	add(asContent, p.Content...)
	add(asContent, p.ContentAs...)
	add(asElement, p.Element...)
	for _, child := range p.Children {
		all = appendMentions(all, child, negated)
	}
	return all
}

// outermostPattern compiles the pattern of a source, whose variables have been declared.
func (c *checker) outermostPattern(b *binding, s site) *plan.Pattern {
	p := c.pattern(b.Pattern, s)
	seen := map[plan.Var]bool{}
	for _, m := range b.mentions {
		if v := c.find(m.Text, s.scope); !seen[v] {
			seen[v], p.Vars = true, append(p.Vars, v)
		}
	}
	return p
}

func (c *checker) pattern(p *syntax.Pattern, s site) *plan.Pattern {
	compiled := &plan.Pattern{
		Pos: c.pos(p.At), Path: c.path(p.Path), Root: p.Root, Optional: p.Optional, Negated: p.Negated,
		Tag: c.find(p.Tag.Text, s.scope), Index: p.Index, IndexVar: c.find(p.IndexVar.Text, s.scope),
		Equals: c.param(p.Equals, s.block),
	}
	c.warnOfCurlyQuotes(p.Equals)
	for _, a := range p.Attrs {
		if a.Name.Prefix == "xmlns" || a.Name.String() == "xmlns" {
			syntax.Fail(a.Name.At, `a pattern cannot match %s; write NAMESPACE p = "…" before the query, and <p:name> here`, a.Name)
		}
		if a.NameVar.Text != "" && a.NameVar.Text == a.Var.Text {
			syntax.Fail(a.Var.At, "an attribute's name and value need a variable each; compare the two with =")
		}
		compiled.Attrs = append(compiled.Attrs, plan.AttrPattern{
			Pos: c.pos(a.Name.At), Name: c.nameToMatch(a.Name), NameVar: c.find(a.NameVar.Text, s.scope), Optional: a.Optional,
			Equals: c.param(a.Equals, s.block), Var: c.find(a.Var.Text, s.scope),
		})
	}
	for _, name := range slices.Concat(p.Content, p.ContentAs) {
		compiled.Content = append(compiled.Content, c.find(name.Text, s.scope))
	}
	for _, name := range p.Element {
		compiled.Element = append(compiled.Element, c.find(name.Text, s.scope))
	}
	for _, child := range p.Children {
		compiled.Children = append(compiled.Children, c.pattern(child, s))
	}
	return compiled
}

func (c *checker) path(p *syntax.Path) *plan.Path {
	compiled := &plan.Path{Op: p.Op, Name: c.nameToMatch(p.Name), Dotted: p.Dotted}
	for _, part := range p.Parts {
		compiled.Parts = append(compiled.Parts, c.path(part))
	}
	return compiled
}

func (c *checker) nameToMatch(name syntax.Name) plan.Name {
	compiled := plan.Name{Local: strings.Clone(name.Local), Qualified: name.Prefix != ""}
	if compiled.Qualified {
		compiled.URI = c.namespace(name)
	}
	return compiled
}

// namespace returns the URI that is declared for a name's prefix.
func (c *checker) namespace(name syntax.Name) string {
	if name.Prefix == "xml" {
		return xmlNamespace
	}
	n := c.library.byPrefix[name.Prefix]
	if n == nil {
		if near := suggestion(name.Prefix, slices.Collect(maps.Keys(c.library.byPrefix))); near != "" {
			syntax.Fail(name.At, "the prefix %s is not declared%s", name.Prefix, near)
		}
		syntax.Fail(name.At, `the prefix %s is not declared; write NAMESPACE %[1]s = "…" before the query, or leave the prefix out`, name.Prefix)
	}
	return strings.Clone(n.URI)
}
