package check

import (
	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

func isAggregate(e *syntax.Expr) bool {
	_, named := syntax.Aggregates[e.Text]
	return named && e.Op == plan.Call
}

func (c *checker) aggregate(e *syntax.Expr, s site) *plan.Expr {
	if !s.aggregates {
		failMisplacedAggregate(e, s.clause)
	}
	compiled := c.newExpr(e.At, plan.Aggregated)
	a := &plan.Aggregate{Kind: syntax.Aggregates[e.Text], Distinct: e.Distinct, Block: -1}
	compiled.Aggregate = a
	s.clause, s.aggregates, s.previous = "another aggregate", false, false
	if a.Kind == plan.Join || a.Kind == plan.Percentile {
		checkArguments(e, 2, 2)
	} else {
		checkArguments(e, 1, 1)
	}
	switch arg := e.Args[0]; {
	case a.Kind == plan.Count && isBlock(arg):
		c.countEvents(a, arg.Word, s)
		return compiled
	case a.Kind == plan.Count && !a.Distinct:
		compiled.Args = []*plan.Expr{c.presence(arg, s)}
	default:
		compiled.Args = c.exprs(e.Args, s)
	}
	a.Once = c.operandIdentity(e.Args[0], s)
	return compiled
}

func failMisplacedAggregate(e *syntax.Expr, clause string) {
	advice := "aggregates are for HAVING and outputs"
	switch clause {
	case predicateClause:
		advice = "test it after HAVING"
	case rowOrderClause:
		advice = "this sorts rows, and groups are sorted by {EACH BY $x ORDER-BY … <element>}"
	}
	syntax.Fail(e.At, "the aggregate %s cannot be in %s; %s", e.Text, clause, advice)
}

func (c *checker) countEvents(a *plan.Aggregate, name syntax.Word, s site) {
	a.Kind, a.Distinct = plan.CountEvents, false
	if len(c.calls) == 0 && c.blockNamed(name).doubled {
		a.Block = c.blockNamed(name).index
	} else {
		a.Once = []plan.Identity{{Var: c.read(name, s, 0)}}
	}
}

// operandIdentity returns what tells apart the rows that each give an aggregate one value.
func (c *checker) operandIdentity(operand *syntax.Expr, s site) (once []plan.Identity) {
	var own, joinedOn []plan.Var
	for _, name := range namesIn(nil, operand, true) {
		v := c.read(name, s, 0)
		if own = append(own, v); !c.columns[v].Key {
			joinedOn = append(joinedOn, c.columns[v].joinedOn...)
		}
	}
	byNode := setOf(joinedOn...)
	for _, v := range byNode.union(own) {
		c.columns[v].keep(0)
		once = append(once, plan.Identity{Var: v, ByValue: c.columns[v].Key && !byNode.has(v)})
	}
	return once
}
