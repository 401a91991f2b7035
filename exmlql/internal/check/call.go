package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
)

const anyNumber = -1

// checkArguments checks how many a call has, and that only an aggregate has DISTINCT.
func checkArguments(call *syntax.Expr, least, most int) {
	if call.Distinct && !isAggregate(call) {
		syntax.Fail(call.At, "%s cannot have DISTINCT; only an aggregate such as count can", call.Text)
	}
	if n := len(call.Args); n >= least && (n <= most || most == anyNumber) {
		return
	}
	wanted := fmt.Sprint(least)
	switch {
	case most == anyNumber:
		wanted = "at least " + wanted
	case most == least+1:
		wanted += fmt.Sprint(" or ", most)
	case most > least:
		wanted += fmt.Sprint(" to ", most)
	}
	noun := "arguments"
	if max(least, most) == 1 {
		noun = "argument"
	}
	syntax.Fail(call.At, "%s takes %s %s, not %d", call.Text, wanted, noun, len(call.Args))
}

func (c *checker) call(e *syntax.Expr, s site) *plan.Expr {
	if f, ok := value.Lookup(e.Text); ok {
		checkArguments(e, f.MinArgs, f.MaxArgs)
		return c.function(f, e, s)
	}
	if op, ok := syntax.Forms[e.Text]; ok {
		return c.form(op, e, s)
	}
	if relation, ok := interval.RelationNamed(e.Text); ok {
		return c.allen(relation, e, s)
	}
	switch {
	case isAggregate(e):
		return c.aggregate(e, s)
	case e.Text == "split":
		syntax.Fail(e.At, "split gives several values, so it stands only in LET $part IN split(…)")
	case e.Text == "span":
		syntax.Fail(e.At, "span gives an interval, so it stands only in a relation such as during(#A, span(…))")
	}
	c.functionNamed(e.Word)
	syntax.Fail(e.At, "the FUNCTION %s builds XML and gives no value; call it alone in braces, in the content of an element", e.Text)
	return nil
}

func (c *checker) functionNamed(name syntax.Word) *syntax.Function {
	f := c.library.byName[foldName(name.Text)]
	if f == nil {
		known := slices.Concat(value.Names(), slices.Collect(maps.Keys(syntax.Forms)), slices.Collect(maps.Keys(syntax.Aggregates)))
		syntax.Fail(name.At, "there is no function %s%s", name.Text, suggestion(name.Text, slices.AppendSeq(known, maps.Keys(c.library.byName))))
	}
	return f
}

// function compiles a call of a text, number or time function.
func (c *checker) function(f *value.Function, e *syntax.Expr, s site) *plan.Expr {
	call := c.newExpr(e.At, plan.Call, c.exprs(e.Args, s)...)
	literals := make([]value.Value, len(e.Args))
	for i, arg := range call.Args {
		literals[i] = arg.Value
	}
	if len(literals) == 3 && (f.Name == "time" || f.Name == "format_time") {
		literals[2] = c.unabbreviated(literals[2], e.Args[2].At)
	}
	if f.Name == "time" && len(literals) > 1 && s.block == nil {
		lacksYear, _ := value.LayoutOmits(literals[1].String())
		c.needsArrivals = c.needsArrivals || lacksYear || literals[1].IsMissing() || len(literals) == 3
	}
	fn, bad, err := f.Prepare(literals, c.zone)
	if err != nil {
		syntax.Fail(e.Args[bad].At, "%v", err)
	}
	call.Name, call.Func = f.Name, fn
	return call
}

// unabbreviated refuses a zone such as "PST", which seems to follow summer time and does not.
func (c *checker) unabbreviated(zone value.Value, at int) value.Value {
	offset, isAbbreviation := value.AbbreviatedOffset(zone.String())
	if !isAbbreviation {
		return zone
	}
	_, err := value.ParseZone(zone.String())
	c.refuse(at, "%v", err)
	return value.OfText(offset)
}

// form compiles a function that is an operator of the plan.
func (c *checker) form(op plan.ExprOp, e *syntax.Expr, s site) *plan.Expr {
	switch op {
	case plan.Exists:
		checkArguments(e, 1, 1)
		return c.newExpr(e.At, op, c.presence(e.Args[0], s))
	case plan.Coalesce:
		checkArguments(e, 1, anyNumber)
		return c.newExpr(e.At, op, c.exprs(e.Args, s)...)
	case plan.If:
		checkArguments(e, 3, 3)
		return c.newExpr(e.At, op, c.condition(e.Args[0], s), c.expr(e.Args[1], s), c.expr(e.Args[2], s))
	case plan.XPath:
		return c.xpathCall(e, s)
	case plan.Previous:
		checkArguments(e, 1, 1)
		if !s.previous {
			syntax.Fail(e.At, "previous cannot be in %s; it stands directly in a WHILE, as in #A+ WHILE $x > previous($x)", s.clause)
		}
		s.clause, s.aggregates, s.previous = "another previous", false, false
		return c.newExpr(e.At, op, c.expr(e.Args[0], s))
	case plan.Raw:
		return c.rawCall(e, s)
	case plan.Position:
		checkArguments(e, 1, 1)
		if !c.isNode(e.Args[0], s) {
			syntax.Fail(startOf(e.Args[0]), "position takes a variable that a pattern binds, as with ELEMENT_AS $e")
		}
		return c.inDocument(c.readExpr(e.At, op, c.admitted(e.Args[0].Word, s)), e, s)
	case plan.Header:
		checkArguments(e, 2, 2)
		header := c.envelope(op, e.At, blockArgument(e), s)
		header.Args = c.exprs(e.Args[1:], s)
		return header
	case plan.Start, plan.Finish:
		if checkArguments(e, 0, 1); len(e.Args) == 0 {
			if !s.detection {
				syntax.Fail(e.At, "%s() is the detection's, which %s cannot know; name a block, as in %[1]s(#A)", e.Text, s.clause)
			}
			return c.newExpr(e.At, op)
		}
	}
	checkArguments(e, 1, 1)
	return c.envelope(op, e.At, blockArgument(e), s)
}

func isBlock(e *syntax.Expr) bool { return e.Op == plan.Read && e.Text[0] == '#' }

func blockArgument(call *syntax.Expr) syntax.Word {
	if !isBlock(call.Args[0]) {
		syntax.Fail(startOf(call.Args[0]), "%s takes a block such as #A here", call.Text)
	}
	return call.Args[0].Word
}

// envelope compiles a function of a block's event.
func (c *checker) envelope(op plan.ExprOp, at int, name syntax.Word, s site) *plan.Expr {
	return c.readExpr(at, op, c.read(name, s, plan.NeedEnvelope))
}

func (c *checker) allen(relation interval.Relation, e *syntax.Expr, s site) *plan.Expr {
	checkArguments(e, 2, 2)
	test := c.newExpr(e.At, plan.Allen)
	test.Relation = relation
	for _, arg := range e.Args {
		switch {
		case isBlock(arg):
			test.Args = append(test.Args, c.envelope(plan.Start, arg.At, arg.Word, s), c.envelope(plan.Finish, arg.At, arg.Word, s))
		case arg.Op == plan.Call && arg.Text == "span":
			checkArguments(arg, 2, 2)
			test.Args = append(test.Args, c.exprs(arg.Args, s)...)
		default:
			syntax.Fail(startOf(arg), "%s compares intervals; write a block such as #A, or span($from, $to)", e.Text)
		}
	}
	return test
}

func (c *checker) xpathCall(e *syntax.Expr, s site) *plan.Expr {
	checkArguments(e, 2, 2)
	start, path := e.Args[0], e.Args[1]
	if !c.isNode(start, s) {
		syntax.Fail(startOf(start), "xpath starts from a variable that a pattern binds, as with ELEMENT_AS $e")
	}
	if path.Op != plan.Constant || path.Constant.Use != syntax.UseString {
		syntax.Fail(startOf(path), `xpath takes its expression in quotes, as in xpath(%s, "@id")`, start.Text)
	}
	call := c.readExpr(e.At, plan.XPath, c.admitted(start.Word, s))
	call.Path = c.xpath(path.Word)
	return c.inDocument(call, e, s)
}

func (c *checker) rawCall(e *syntax.Expr, s site) *plan.Expr {
	checkArguments(e, 1, 1)
	if !c.isNode(e.Args[0], s) {
		syntax.Fail(startOf(e.Args[0]), "raw takes a variable that a pattern binds; a computed value is never trimmed")
	}
	call := c.readExpr(e.At, plan.Raw, c.admitted(e.Args[0].Word, s))
	if c.columns[call.Var].forms == asName {
		return c.expr(e.Args[0], s)
	}
	c.columns[call.Var].Needs |= plan.NeedValue
	return c.inDocument(call, e, s)
}

// isNode reports whether e is a variable that a pattern binds.
func (c *checker) isNode(e *syntax.Expr, s site) bool {
	return e.Op == plan.Read && !isBlock(e) && c.columns[c.admitted(e.Word, s)].forms != asComputed
}

// inDocument sees to it that a call can read the document around its first argument.
func (c *checker) inDocument(call *plan.Expr, e *syntax.Expr, s site) *plan.Expr {
	// Which block's node a key has is not known until the detection.
	if col := c.columns[call.Var]; s.block != nil || len(col.binders) == 0 || col.Key {
		c.read(e.Args[0].Word, s, plan.NeedDocument)
		return call
	}
	return c.readExpr(e.At, plan.Read, c.hoist(call, e.At))
}

// hoist has an xpath(), a raw() or a position() computed by the block that binds its variable, so that the document need not be kept for it.
func (c *checker) hoist(call *plan.Expr, at int) plan.Var {
	start := c.columns[call.Var]
	b := c.blocks[start.binders[0]]
	for _, step := range b.hoisted {
		if step.Expr.Var == call.Var && step.Expr.Op == call.Op && (call.Path == nil || step.Expr.Path.String() == call.Path.String()) {
			return step.Var
		}
	}
	start.Needs |= plan.NeedDocument
	v := c.addToBlock(b, syntax.Word{At: at}, asComputed)
	c.columns[v].keep(plan.NeedValue)
	b.hoisted = append(b.hoisted, &plan.Step{Pos: call.Pos, Kind: plan.Let, Expr: call, Var: v, Reads: []plan.Var{call.Var}})
	return v
}

func (c *checker) xpath(source syntax.Word) *xpaths.Expr {
	namespaces := map[string]string{}
	for _, prefix := range syntax.PrefixesIn(source.Text) {
		if n := c.library.byPrefix[prefix]; n != nil {
			namespaces[strings.Clone(prefix)] = strings.Clone(n.URI)
		}
	}
	compiled, err := xpaths.Compile(strings.Clone(source.Text), namespaces)
	if err != nil {
		syntax.Fail(source.At, "this XPath is wrong: %v", err)
	}
	if misuse := compiled.Misuse(); misuse != nil {
		c.refuse(source.At, "this XPath is wrong: %v", misuse)
	}
	return compiled
}
