package explain

import (
	"fmt"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

func (q *query) name(n plan.Name) string {
	if n.Qualified {
		return q.prefixes[n.URI] + ":" + n.Local
	}
	return n.Local
}

var repetitions = map[plan.PathOp]string{plan.ZeroOrMore: "*", plan.OneOrMore: "+", plan.ZeroOrOne: "?"}

func (q *query) path(p *plan.Path) string {
	var parts []string
	for _, part := range p.Parts {
		if text := q.path(part); part.Op == plan.Choice || part.Op == plan.Concat && p.Op != plan.Concat {
			parts = append(parts, "("+text+")")
		} else {
			parts = append(parts, text)
		}
	}
	switch p.Op {
	case plan.Named:
		return q.name(p.Name)
	case plan.AnyName:
		return "$"
	case plan.Concat:
		text := parts[0]
		for i, part := range parts[1:] {
			joint := "/"
			if p.Parts[i+1].Dotted {
				joint = "."
			}
			text += joint + part
		}
		return strings.ReplaceAll(text, "/$*/", "//")
	case plan.Choice:
		return strings.Join(parts, "|")
	}
	return parts[0] + repetitions[p.Op]
}

// head writes what stands in p's tag before the attributes.
func (q *query) head(p *plan.Pattern) string {
	text := q.path(p.Path)
	if p.Root {
		text = "^" + text
	}
	if p.Tag != plan.NoVar {
		text = strings.TrimSuffix(text, "$") + q.variable(p.Tag)
	}
	if p.Index >= 0 {
		text += fmt.Sprintf("[%d]", p.Index)
	} else if p.IndexVar != plan.NoVar {
		text += "[" + q.variable(p.IndexVar) + "]"
	}
	return text
}

func (q *query) tag(p *plan.Pattern) string { return "<" + q.head(p) + ">" }

func (q *query) pattern(p *plan.Pattern) string {
	text, inner, after := "<"+q.head(p), "", ""
	for _, a := range p.Attrs {
		text += " " + q.attribute(a)
	}
	if p.Equals != plan.NoParam {
		inner = q.Params[p.Equals].String()
	}
	for _, child := range p.Children {
		inner += q.pattern(child)
	}
	for _, v := range p.Content {
		if inner == "" {
			inner = q.variable(v)
		} else {
			after += " CONTENT_AS " + q.variable(v)
		}
	}
	for _, v := range p.Element {
		after += " ELEMENT_AS " + q.variable(v)
	}
	if inner == "" && p.Equals == plan.NoParam {
		text += "/>" + after
	} else {
		text += ">" + inner + "</>" + after
	}
	if p.Negated {
		text = "!" + text
	}
	if p.Optional {
		text += "?"
	}
	return text
}

func (q *query) attribute(a plan.AttrPattern) string {
	text := q.name(a.Name)
	if a.IsAny() {
		text = q.variable(a.NameVar)
	}
	if a.Var != plan.NoVar {
		text += "=" + q.variable(a.Var)
	} else if a.Equals != plan.NoParam {
		text += "=" + literal(q.Params[a.Equals].String())
	}
	if a.Optional {
		text += "?"
	}
	return text
}

func (q *query) source(b *plan.Block) string {
	if b.Schedule != nil {
		return b.Schedule.String()
	}
	if b.XPath != nil {
		return "XPATH " + literal(b.XPath.String())
	}
	return q.pattern(b.Pattern)
}

func (q *query) step(s *plan.Step) string {
	switch s.Kind {
	case plan.Filter:
		return q.expr(s.Expr)
	case plan.Let:
		return "LET " + q.variable(s.Var) + " = " + q.expr(s.Expr)
	case plan.LetEach:
		args := []string{q.expr(s.Expr)}
		if s.Separator != nil {
			args = append(args, q.expr(s.Separator))
		}
		return "LET " + q.variable(s.Var) + " IN " + call("split", args...)
	}
	text := q.pattern(s.Pattern)
	if s.Not {
		text = "NOT " + text
	}
	switch s.Kind {
	case plan.InVariable:
		text += " IN " + q.variable(s.Var)
	case plan.InView:
		text += " IN " + call(string(s.View), q.expr(s.Expr))
	case plan.InTable:
		text += " IN TABLE " + s.Table
	}
	return text
}
