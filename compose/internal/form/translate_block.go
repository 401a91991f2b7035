package form

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
)

func (t *translator) block(index int) *Block {
	if t.blocks[index] != nil {
		return t.blocks[index]
	}
	b := t.Plan.Blocks[index]
	parts := []*term{t.source(b)}
	for _, step := range b.Steps {
		parts = append(parts, t.step(step)...)
	}
	rankBinders(parts)
	if b.From != nil {
		at := newTerm(atTerm, printDuration(t.Plan.Late), t.expression(b.From))
		if b.To != nil {
			at.args = append(at.args, t.expression(b.To))
		}
		parts = append(parts, at)
	}
	parts = t.bind(parts, bindsEvent, b.Var, t.eventsOf(index))
	t.blocks[index] = newBlock(newTerm(blockTerm, "", parts...), Origin{t.Subscription, index})
	return t.blocks[index]
}

func (t *translator) bind(parts []*term, what string, vars ...plan.Var) []*term {
	for _, v := range vars {
		if v != plan.NoVar {
			parts = append(parts, newTerm(bindingTerm, what, t.read(v)))
		}
	}
	return parts
}

func (t *translator) source(b *plan.Block) *term {
	source := newTerm(sourceTerm, "")
	if b.Subject != plan.NoParam {
		source.text = t.Params[b.Subject].String()
	}
	if b.Schedule != nil {
		source.args = []*term{newTerm(elementTerm, printSchedule(b.Schedule))}
	} else if b.XPath != nil {
		source.args = []*term{newTerm(xpathTerm, printXPath(b.XPath), t.bind(nil, bindsElement, b.XPathAs)...)}
	} else {
		source.args = []*term{t.outermost(b.Pattern)}
	}
	return source
}

func printXPath(x *xpaths.Expr) string {
	text := strconv.Quote(x.String())
	for _, declaration := range x.Namespaces() {
		text += " WITH " + strconv.Quote(declaration)
	}
	return text
}

func (t *translator) step(s *plan.Step) []*term {
	switch s.Kind {
	case plan.Filter:
		return t.tests(s.Expr)
	case plan.Let:
		return []*term{newTerm(letTerm, "=", t.read(s.Var), t.expression(s.Expr))}
	case plan.LetEach:
		split := newTerm(callTerm, "split", t.expression(s.Expr))
		if s.Separator != nil {
			split.args = append(split.args, t.expression(s.Separator))
		}
		return []*term{newTerm(letTerm, "IN", t.read(s.Var), split)}
	}
	extension := newTerm(extensionTerm, s.Table, t.outermost(s.Pattern))
	if s.Not {
		extension.args[0] = newTerm(negatedTerm, "", extension.args[0])
	}
	if s.Kind == plan.InVariable {
		extension.args = append(extension.args, t.read(s.Var))
	}
	if s.Kind == plan.InView {
		extension.args = append(extension.args, newTerm(callTerm, string(s.View), t.expression(s.Expr)))
	}
	return []*term{extension}
}

func (t *translator) outermost(p *plan.Pattern) *term {
	element := modified(p, t.element(p, p.Path))
	rankOptionals(element)
	return element
}

// child writes <a/b> as <a><b></></>, which matches the same inside an element. A dotted run stays whole.
func (t *translator) child(p *plan.Pattern) *term {
	steps := flatPath(p.Path, plan.Concat)
	if slices.ContainsFunc(steps, func(step *plan.Path) bool { return step.Op != plan.Named && step.Op != plan.AnyName }) {
		return modified(p, t.element(p, p.Path))
	}
	var runs []*plan.Path
	for _, step := range steps {
		if !step.Dotted {
			runs = append(runs, &plan.Path{Op: plan.Concat})
		}
		run := runs[len(runs)-1]
		run.Parts = append(run.Parts, step)
	}
	element := t.element(p, runs[len(runs)-1])
	for _, run := range slices.Backward(runs[:len(runs)-1]) {
		element = newTerm(elementTerm, printPath(run), element)
	}
	return modified(p, element)
}

func modified(p *plan.Pattern, element *term) *term {
	if p.Negated {
		element = newTerm(negatedTerm, "", element)
	}
	if p.Optional {
		element = newTerm(optionalTerm, "", element)
	}
	return element
}

func (t *translator) element(p *plan.Pattern, path *plan.Path) *term {
	tag := printPath(path)
	if p.Root {
		tag = "^" + tag
	}
	if p.Index >= 0 {
		tag += fmt.Sprintf("[%d]", p.Index)
	}
	parts := mapped(p.Attrs, t.attribute)
	if p.Equals != plan.NoParam {
		parts = append(parts, newTerm(equalsTerm, "", t.text(p.Equals)))
	}
	parts = t.bind(t.bind(parts, bindsName, p.Tag), bindsIndex, p.IndexVar)
	parts = t.bind(t.bind(parts, bindsContent, p.Content...), bindsElement, p.Element...)
	return newTerm(elementTerm, tag, append(parts, mapped(p.Children, t.child)...)...)
}

func (t *translator) attribute(a plan.AttrPattern) *term {
	attribute := newTerm(attributeTerm, printName(a.Name))
	switch {
	case a.IsAny():
		// An element can have several that match, so it stands as a child does.
		attribute = newTerm(elementTerm, "@$", t.bind(t.bind(nil, bindsName, a.NameVar), bindsContent, a.Var)...)
		if a.Equals != plan.NoParam {
			attribute.args = append(attribute.args, newTerm(equalsTerm, "", t.text(a.Equals)))
		}
	case a.Equals != plan.NoParam:
		attribute.args = []*term{t.text(a.Equals)}
	case a.Var != plan.NoVar:
		attribute.args = []*term{t.read(a.Var)}
	}
	if a.Optional {
		return newTerm(optionalTerm, "", attribute)
	}
	return attribute
}

func (t *translator) text(p plan.Param) *term { return constant(value.OfText(t.Params[p].String())) }

// flatPath returns the operands of a nest of one operator.
func flatPath(p *plan.Path, op plan.PathOp) (parts []*plan.Path) {
	if p.Op != op {
		return []*plan.Path{p}
	}
	for _, part := range p.Parts {
		parts = append(parts, flatPath(part, op)...)
	}
	return parts
}

var pathSuffixes = map[plan.PathOp]string{plan.ZeroOrMore: "*", plan.OneOrMore: "+", plan.ZeroOrOne: "?"}

func printPath(p *plan.Path) string {
	switch p.Op {
	case plan.Named:
		return printName(p.Name)
	case plan.AnyName:
		return "$"
	case plan.Concat:
		return strings.Join(mapped(flatPath(p, plan.Concat), printJoined), "")[1:]
	case plan.Choice:
		choices := mapped(flatPath(p, plan.Choice), printPath)
		slices.Sort(choices)
		return "(" + strings.Join(slices.Compact(choices), "|") + ")"
	}
	if p.Parts[0].Op == plan.Concat {
		return "(" + printPath(p.Parts[0]) + ")" + pathSuffixes[p.Op]
	}
	return printPath(p.Parts[0]) + pathSuffixes[p.Op]
}

// printJoined prints a step after its joint.
func printJoined(step *plan.Path) string {
	if step.Dotted {
		return "." + printPath(step)
	}
	return "/" + printPath(step)
}

func printName(n plan.Name) string {
	local := n.Local
	if strings.ContainsAny(local, pathPunctuation+" <>=") {
		local = strconv.Quote(local)
	}
	if n.Qualified {
		return strconv.Quote(n.URI) + ":" + local
	}
	return local
}

// pathPunctuation is what a printed path has unless it is a plain name.
const pathPunctuation = `./|*+?()$^[]:"`

// rankOptionals numbers the optional parts that share a variable, since the first to match decides its value.
func rankOptionals(pattern *term) {
	var optionals []*term
	var find func(*term)
	find = func(t *term) {
		if t.kind == optionalTerm {
			optionals = append(optionals, t)
		}
		for _, arg := range t.args {
			find(arg)
		}
	}
	find(pattern)
	required := map[*variable]bool{}
	eachRequired(pattern, "", func(_ string, t *term) { required[t.variable] = true })
	rankBy(optionals, func(v *variable) bool { return !required[v] })
}

// rankBinders numbers the steps that write a variable which one of them computes or may leave missing.
func rankBinders(parts []*term) {
	binders := slices.DeleteFunc(slices.Clone(parts), func(t *term) bool { return t.isExpression() || t.args[0].kind == negatedTerm })
	uncertain := map[*variable]bool{}
	for _, binder := range binders {
		required := map[*variable]bool{}
		eachRequired(binder.args[0], "", func(_ string, t *term) { required[t.variable] = true })
		binder.args[0].eachVariable(func(v *variable) { uncertain[v] = uncertain[v] || !required[v] })
	}
	rankBy(binders, func(v *variable) bool { return uncertain[v] })
}

// rankBy puts each part after the earlier ones whose first argument has a contested variable in common with its own.
func rankBy(parts []*term, isContested func(*variable) bool) {
	next := map[*variable]int{}
	for _, part := range parts {
		contested := slices.DeleteFunc(part.args[0].variables(), func(v *variable) bool { return !isContested(v) })
		for _, v := range contested {
			part.rank = max(part.rank, next[v])
		}
		for _, v := range contested {
			next[v] = part.rank + 1
		}
	}
}
