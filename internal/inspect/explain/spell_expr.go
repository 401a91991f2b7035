package explain

import (
	"regexp"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

type operator struct {
	text     string
	strength int
}

const (
	comparing = 4
	tightest  = 8
)

var operators = map[plan.ExprOp]operator{
	plan.Or: {"OR", 1}, plan.And: {"AND", 2}, plan.Not: {"NOT ", 3},
	plan.Equal: {"=", comparing}, plan.NotEqual: {"!=", comparing},
	plan.Less: {"<", comparing}, plan.LessOrEqual: {"<=", comparing},
	plan.Greater: {">", comparing}, plan.GreaterOrEqual: {">=", comparing},
	plan.In: {"IN", comparing}, plan.NotIn: {"NOT IN", comparing},
	plan.Add: {"+", 5}, plan.Subtract: {"-", 5},
	plan.Multiply: {"*", 6}, plan.Divide: {"/", 6}, plan.Remainder: {"%", 6}, plan.Negate: {"-", 7},
}

var functionNames = map[plan.ExprOp]string{
	plan.Exists: "exists", plan.Coalesce: "coalesce", plan.If: "if", plan.XPath: "xpath", plan.Raw: "raw", plan.Position: "position",
	plan.Previous: "previous",
	plan.Start:    "start", plan.Finish: "finish", plan.Received: "received", plan.Subject: "subject", plan.Header: "header",
}

var aggregateNames = map[plan.AggregateKind]string{
	plan.Count: "count", plan.Sum: "sum", plan.Avg: "avg", plan.Min: "min", plan.Max: "max",
	plan.First: "first", plan.Last: "last", plan.Join: "join", plan.Percentile: "percentile", plan.Deviation: "stddev", plan.CountEvents: "count",
}

// expr writes e as a query would have it.
func (q *query) expr(e *plan.Expr) string { return brief(q.operand(e, 0), longestCode) }

// operand puts e in parentheses if its operator is weaker than strength.
func (q *query) operand(e *plan.Expr, strength int) string {
	op, isOperator := operators[e.Op]
	var text string
	switch {
	case !isOperator:
		return q.primary(e)
	case e.Op == plan.Not || e.Op == plan.Negate:
		text = op.text + q.operand(e.Args[0], op.strength)
	case e.Op == plan.In || e.Op == plan.NotIn:
		text = q.operand(e.Args[0], comparing+1) + " " + op.text + " " + call("", q.operands(e.Args[1:], 0)...)
	default:
		all := append(q.operands(e.Args[:1], op.strength), q.operands(e.Args[1:], op.strength+1)...)
		text = strings.Join(all, " "+op.text+" ")
	}
	if op.strength < strength {
		return "(" + text + ")"
	}
	return text
}

func (q *query) operands(all []*plan.Expr, strength int) (texts []string) {
	for _, e := range all {
		texts = append(texts, q.operand(e, strength))
	}
	return texts
}

func call(name string, args ...string) string { return name + "(" + strings.Join(args, ", ") + ")" }

func (q *query) primary(e *plan.Expr) string {
	args := q.operands(e.Args, 0)
	switch e.Op {
	case plan.Constant:
		return q.constant(q.Params[e.Param], e.Pos)
	case plan.Literal:
		return q.constant(e.Value, e.Pos)
	case plan.Read:
		return q.variable(e.Var)
	case plan.Call:
		if last := len(args) - 1; e.Name == value.EscapedLike {
			return call("like", strings.Join(args[:last], ", ")+" ESCAPE "+args[last])
		}
		return call(e.Name, args...)
	case plan.Allen:
		return call(e.Relation.String(), q.span(e.Args[0], e.Args[1]), q.span(e.Args[2], e.Args[3]))
	case plan.Aggregated:
		return q.aggregate(e, args)
	case plan.XPath:
		args = []string{literal(e.Path.String())}
	}
	if e.Var != plan.NoVar {
		args = append([]string{q.variable(e.Var)}, args...)
	}
	return call(functionNames[e.Op], args...)
}

func (q *query) aggregate(e *plan.Expr, args []string) string {
	switch a := e.Aggregate; {
	case a.Kind == plan.CountEvents && a.Block >= 0:
		args = []string{q.blockName(a.Block)}
	case a.Kind == plan.CountEvents:
		args = []string{q.variable(a.Once[0].Var)}
	case a.Distinct:
		args[0] = "DISTINCT " + args[0]
	}
	return call(aggregateNames[e.Aggregate.Kind], args...)
}

func (q *query) span(from, to *plan.Expr) string {
	if from.Op == plan.Start && to.Op == plan.Finish && from.Var == to.Var && from.Var != plan.NoVar {
		return q.variable(from.Var)
	}
	return call("span", q.operand(from, 0), q.operand(to, 0))
}

// variable writes one that the compiler has made up as what it stands for.
func (q *query) variable(v plan.Var) string {
	if name := q.Plan.Vars[v].Name; name != "" {
		return name
	}
	for _, b := range q.Plan.Blocks {
		for _, step := range b.Steps {
			if step.Kind == plan.Let && step.Var == v {
				return q.operand(step.Expr, tightest)
			}
		}
	}
	return "the value"
}

var numberOrDuration = regexp.MustCompile(`^[0-9][0-9A-Za-z.]*`)

// constant takes a number from the query's text if it can, since 5m is only 300 in the plan.
func (q *query) constant(v value.Value, pos plan.Pos) string {
	if v.Kind() == value.Text {
		return literal(v.String())
	}
	if v.Kind() == value.Number && q.place(pos).Line > 0 {
		line := []rune(q.lines[pos.Line-1])
		written := numberOrDuration.FindString(string(line[min(int(pos.Column)-1, len(line)):]))
		if written != "" && !strings.HasSuffix(strings.ToLower(written), "e") {
			return written
		}
	}
	return v.String()
}

func literal(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

// startOf returns the position of e's first operand or operator.
func startOf(e *plan.Expr) plan.Pos {
	if _, isOperator := operators[e.Op]; isOperator && e.Op != plan.Not && e.Op != plan.Negate {
		return startOf(e.Args[0])
	}
	return e.Pos
}
