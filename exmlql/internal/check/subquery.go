package check

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

func (c *checker) subquery(offset int, written *syntax.Subquery, at place) *plan.Item {
	if len(written.Composites) > 0 {
		syntax.Fail(written.Composites[0].At, "a subquery cannot have a composite; it works on the rows of one detection")
	}
	for _, b := range written.Bindings {
		switch {
		case b.Schedule != nil:
			syntax.Fail(b.At, "a SCHEDULE is a kind of event, so it cannot be in a subquery")
		case b.Block.Text != "":
			syntax.Fail(b.Block.At, "a subquery's pattern is not an event, so it cannot have a name")
		case b.Let == nil && b.Viewed == nil && b.In.Text == "" && b.Table.Text == "":
			syntax.Fail(b.At, "a subquery's pattern must say where to look; write IN $v or IN TABLE t after it")
		}
	}
	firstOwn := plan.Var(len(c.columns))
	at.scope = newScope(at.scope)
	bindings := c.declareAll(written.Bindings, at.scope)
	var own []plan.Var
	for _, b := range bindings {
		for _, m := range b.mentions {
			if v := c.find(m.Text, at.scope); v < firstOwn {
				c.read(m.Word, at.site, plan.NeedValue)
			} else {
				own = append(own, v)
			}
		}
	}
	conditions := at.site
	conditions.aggregates = false
	isOwn := setOf(own...).has
	return &plan.Item{
		Pos: c.pos(offset), Kind: plan.Query, Param: plan.NoParam,
		Steps: c.steps(bindings, conjuncts(nil, written.Predicates), conditions, func(v plan.Var) bool { return !isOwn(v) }),
		Order: c.rowOrder(written.Keys, at.site), Limit: written.Limit,
		Items: c.items(written.Items, at),
	}
}

// functionCall compiles a FUNCTION in place. An argument that is
// a variable keeps its column, and any other is computed by a LET.
func (c *checker) functionCall(call *syntax.Expr, at place) *plan.Item {
	f := c.functionNamed(call.Word)
	checkArguments(call, len(f.Params), len(f.Params))
	if len(c.calls) == maxCallDepth {
		syntax.Fail(call.At, "calls of functions can nest at most %d deep", maxCallDepth)
	}
	s := at.site
	s.clause, s.aggregates = "the argument of a FUNCTION", false
	var arguments []plan.Var
	var lets []*plan.Step
	for _, arg := range call.Args {
		if arg.Op == plan.Read && !isBlock(arg) {
			arguments = append(arguments, c.admitted(arg.Word, s))
			continue
		}
		let := &plan.Step{Pos: c.pos(arg.At), Kind: plan.Let, Expr: c.expr(arg, s), Var: c.newColumn(syntax.Word{At: arg.At})}
		let.Reads = readsOf(let.Expr)
		col := c.columns[let.Var]
		col.forms, col.lets = asComputed, []*plan.Step{let}
		arguments, lets = append(arguments, let.Var), append(lets, let)
	}
	if c.library.callsItself(f) {
		return &plan.Item{Pos: c.pos(call.At), Kind: plan.Query, Param: plan.NoParam, Steps: lets, Items: []*plan.Item{c.invocation(f, arguments, at)}}
	}
	body := c.functionBody(f, arguments, at)
	body.Steps = append(lets, body.Steps...)
	return body
}

// invocation compiles a call of a function that calls itself. Only the outermost compiles the body.
func (c *checker) invocation(f *syntax.Function, arguments []plan.Var, at place) *plan.Item {
	call := &plan.Item{Pos: c.pos(f.Name.At), Kind: plan.Invoke, Name: plan.QName{Local: strings.Clone(f.Name.Text)}, Param: plan.NoParam}
	if !slices.Contains(c.calls, f) {
		c.parameters[f] = nil
		for _, name := range f.Params {
			v := c.newColumn(name)
			c.columns[v].forms, c.columns[v].repeated = asMarkup, true
			c.parameters[f] = append(c.parameters[f], v)
		}
		at.fixed, at.declaredPrefixes = c.parameters[f], nil
		call.Items = []*plan.Item{c.functionBody(f, c.parameters[f], at)}
	}
	for i, v := range arguments {
		parameter := c.columns[c.parameters[f][i]]
		parameter.arguments = append(parameter.arguments, v)
		call.By = append(call.By, plan.Identity{Var: v, ByValue: c.columns[v].Key})
		call.Passed = append(call.Passed, plan.Pass{Argument: v, Parameter: parameter.id})
	}
	return call
}

func (c *checker) functionBody(f *syntax.Function, arguments []plan.Var, at place) *plan.Item {
	at.scope, at.ownPrefixes = scopeOf(f, arguments), nil
	c.calls = append(c.calls, f)
	body := c.subquery(f.Name.At, f.Body, at)
	c.calls = c.calls[:len(c.calls)-1]
	return body
}

func scopeOf(f *syntax.Function, arguments []plan.Var) *scope {
	s := newScope(nil)
	for i, name := range f.Params {
		s.names[name.Text] = arguments[i]
	}
	return s
}
