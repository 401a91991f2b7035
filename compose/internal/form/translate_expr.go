package form

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

var (
	commutativeOperators = map[plan.ExprOp]string{
		plan.Or: "OR", plan.And: "AND", plan.Equal: "=", plan.NotEqual: "!=", plan.Add: "+", plan.Multiply: "*",
	}
	infixOperators = map[plan.ExprOp]string{
		plan.Less: "<", plan.LessOrEqual: "<=", plan.Greater: ">", plan.GreaterOrEqual: ">=",
		plan.In: "IN", plan.NotIn: "NOT IN", plan.Subtract: "-", plan.Divide: "/", plan.Remainder: "%",
	}
	mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<="}
	builtIns = map[plan.ExprOp]string{
		plan.Not: "NOT", plan.Negate: "-", plan.Exists: "exists", plan.Coalesce: "coalesce", plan.If: "if", plan.XPath: "xpath", plan.Raw: "raw", plan.Position: "position",
		plan.Previous: "previous",
		plan.Start:    "start", plan.Finish: "finish", plan.Received: "received", plan.Subject: "subject", plan.Header: "header",
	}
	aggregateNames = map[plan.AggregateKind]string{
		plan.Count: "count", plan.Sum: "sum", plan.Avg: "avg", plan.Min: "min", plan.Max: "max",
		plan.First: "first", plan.Last: "last", plan.Join: "join", plan.Percentile: "percentile", plan.Deviation: "stddev", plan.CountEvents: "count_events",
	}
)

// tests returns predicates as a list of which all must hold, and none follows from another.
func (t *translator) tests(all ...*plan.Expr) []*term {
	return simplify("AND", mapped(all, t.test))
}

// test is expression where only truth matters, so that missing and false are alike.
func (t *translator) test(e *plan.Expr) *term {
	switch {
	case e.Op == plan.And || e.Op == plan.Or:
		return connect(commutativeOperators[e.Op], mapped(e.Args, t.test))
	case e.Op == plan.In:
		return connect("OR", mapped(e.Args[1:], func(choice *plan.Expr) *term {
			return newTerm(commutativeTerm, "=", t.expression(e.Args[0]), t.expression(choice))
		}))
	case e.Op == plan.Not && e.Args[0].Op == plan.Not:
		return t.test(e.Args[0].Args[0])
	case e.Op == plan.Not:
		return newTerm(callTerm, "NOT", t.test(e.Args[0]))
	}
	return t.expression(e)
}

func connect(operator string, tests []*term) *term {
	if tests = simplify(operator, tests); len(tests) == 1 {
		return tests[0]
	}
	return newTerm(commutativeTerm, operator, tests...)
}

// simplify flattens the operands of AND or OR, and drops those that another makes needless.
func simplify(operator string, tests []*term) []*term {
	var flat []*term
	for _, test := range tests {
		if test.is(commutativeTerm, operator) {
			flat = append(flat, test.args...)
		} else {
			flat = append(flat, test)
		}
	}
	return withoutNeedless(flat, func(kept, other *term) bool {
		if operator == "OR" {
			return implies(other, kept)
		}
		return implies(kept, other)
	})
}

// withoutNeedless drops each item that another, which stays, makes needless.
func withoutNeedless[T any](all []T, replaces func(kept, other T) bool) []T {
	var kept []T
	for _, item := range all {
		if !slices.ContainsFunc(kept, func(k T) bool { return replaces(k, item) }) {
			kept = append(slices.DeleteFunc(kept, func(k T) bool { return replaces(item, k) }), item)
		}
	}
	return kept
}

// expression names the zone of the query's ZONE, which may change what any part of e means.
func (t *translator) expression(e *plan.Expr) *term {
	if e.Zone != 0 {
		return newTerm(callTerm, "ZONE", t.operation(e), constant(value.OfText(e.Zone.String())))
	}
	return t.operation(e)
}

func (t *translator) operation(e *plan.Expr) *term {
	args := mapped(e.Args, t.operation)
	switch e.Op {
	case plan.Constant:
		return constant(t.Params[e.Param])
	case plan.Literal:
		return constant(e.Value)
	case plan.Read:
		return t.read(e.Var)
	case plan.Call:
		return newTerm(callTerm, e.Name, args...)
	case plan.Allen:
		return newTerm(callTerm, e.Relation.String(), args...)
	case plan.Aggregated:
		return t.aggregate(e.Aggregate, args)
	case plan.In, plan.NotIn:
		args = []*term{args[0], newTerm(setTerm, "", args[1:]...)}
	case plan.XPath:
		args = []*term{{kind: constantTerm, text: printXPath(e.Path)}}
	}
	if operator, ok := commutativeOperators[e.Op]; ok {
		return newTerm(commutativeTerm, operator, args...)
	}
	if operator, ok := infixOperators[e.Op]; ok {
		return infix(operator, args[0], args[1])
	}
	if e.Var != plan.NoVar {
		args = slices.Insert(args, 0, t.read(e.Var))
	}
	return newTerm(callTerm, builtIns[e.Op], args...)
}

// infix turns a comparison so that a constant is on the right, or else so that it says "less".
func infix(operator string, a, b *term) *term {
	turn := a.kind == constantTerm
	if turn == (b.kind == constantTerm) {
		turn = operator[0] == '>'
	}
	if turn && mirrored[operator] != "" {
		operator, a, b = mirrored[operator], b, a
	}
	return newTerm(infixTerm, operator, a, b)
}

func (t *translator) aggregate(a *plan.Aggregate, args []*term) *term {
	call := newTerm(callTerm, aggregateNames[a.Kind], args...)
	switch {
	case a.Distinct:
		call.text += "_distinct"
	case a.Kind != plan.CountEvents:
	case a.Block >= 0:
		call.args = []*term{t.read(t.eventsOf(a.Block))}
	default:
		call.args = []*term{t.read(a.Once[0].Var)}
	}
	return call
}
