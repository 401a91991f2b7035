package check

import (
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A predicate such as finish(#B) - finish(#A) <= 60 says that no later #B can pair with a stored #A once 60 seconds have
// passed, because a new event finishes now. Only what could never pair is given a lifetime, so no result changes.

// deriveLifetimes gives n those that its predicates imply.
func (c *checker) deriveLifetimes(n *node) {
	if !n.canExpire() {
		return
	}
	for _, test := range n.Predicates {
		for _, pair := range inequalities(test) {
			var difference sum
			if !c.addTerms(&difference, pair[0], true) || !c.addTerms(&difference, pair[1], false) || len(difference.later) != 1 || len(difference.earlier) != 1 {
				continue
			}
			l := plan.Lifetime{From: difference.earlier[0], Plus: difference.plus, Minus: difference.minus}
			for l.Side = range n.storedSides() {
				if n.operands[l.Side].joins.has(c.columns[l.From.Var]) && c.isNow(difference.later[0], n.operands[1-l.Side]) {
					c.addLifetime(n, l)
				}
			}
		}
	}
}

// canExpire is false under LAST, where an entry that went early would leave room for an older one to stay.
func (n *node) canExpire() bool {
	return n.pairs() && len(n.operands) == 2 && n.Last == 0 && (n.Op != plan.Any || n.Count == 2)
}

func (n *node) storedSides() int {
	if n.Op == plan.Any || n.Op == plan.Parallel {
		return 2
	}
	return 1
}

// addLifetime passes l down to a GLOBE node, which uses nothing up, so that a partial match that can only fail need not be made.
func (c *checker) addLifetime(n *node, l plan.Lifetime) {
	n.Lifetimes = append(n.Lifetimes, l)
	inner := n.operands[l.Side]
	if n.storedSides() > 1 || n.Context == plan.Recent || !inner.canExpire() || inner.Context != plan.Globe {
		return
	}
	for l.Side = range inner.storedSides() {
		if inner.operands[l.Side].joins.has(c.columns[l.From.Var]) {
			c.addLifetime(inner, l)
		}
	}
}

// isNow reports whether a start or finish is always the time of the step in which n detects.
func (c *checker) isNow(e *plan.Expr, n *node) bool {
	switch n.Op {
	case plan.Leaf:
		b := c.blocks[n.Block]
		return e.Var == b.Var && (e.Op == plan.Finish || b.Schedule != nil || b.From != nil && b.To == nil)
	case plan.Sequence, plan.FollowedBy, plan.Concatenation, plan.Lookback:
		return c.isNow(e, n.operands[len(n.operands)-1])
	}
	return false
}

// allenBounds has, for each relation of a to b, the pairs among a.s, a.f, b.s and b.f of which the first is at most the second.
var allenBounds = map[string][][2]int{
	"before": {{1, 2}}, "after": {{3, 0}}, "meets": {{1, 2}, {2, 1}}, "met_by": {{3, 0}, {0, 3}},
	"overlaps": {{1, 3}, {2, 1}}, "overlapped_by": {{3, 1}, {0, 3}}, "starts": {{1, 3}, {2, 0}}, "started_by": {{3, 1}, {0, 2}},
	"during": {{1, 3}, {2, 0}}, "includes": {{3, 1}, {0, 2}},
	"finishes": {{1, 3}, {3, 1}}, "finished_by": {{1, 3}, {3, 1}}, "equals": {{1, 3}, {3, 1}},
}

// inequalities returns pairs of which the first is at most the second, wherever a test holds.
func inequalities(test *plan.Expr) (all [][2]*plan.Expr) {
	var places [][2]int
	switch test.Op {
	case plan.Less, plan.LessOrEqual:
		places = [][2]int{{0, 1}}
	case plan.Greater, plan.GreaterOrEqual:
		places = [][2]int{{1, 0}}
	case plan.Equal:
		places = [][2]int{{0, 1}, {1, 0}}
	case plan.Allen:
		places = allenBounds[test.Relation.String()]
	}
	for _, place := range places {
		low, high := test.Args[place[0]], test.Args[place[1]]
		if low.Op == plan.Call && low.Name == "abs" {
			negated := &plan.Expr{Op: plan.Negate, Args: low.Args}
			all = append(all, [2]*plan.Expr{low.Args[0], high}, [2]*plan.Expr{negated, high})
		} else {
			all = append(all, [2]*plan.Expr{low, high})
		}
	}
	return all
}

// A sum is an inequality in the form later <= earlier + plus - minus, where the first two are times and the others numbers.
type sum struct{ later, earlier, plus, minus []*plan.Expr }

// addTerms adds an expression on the lower or the higher side, and reports whether it has only such terms.
func (c *checker) addTerms(s *sum, e *plan.Expr, isLower bool) bool {
	times, numbers := &s.earlier, &s.plus
	if isLower {
		times, numbers = &s.later, &s.minus
	}
	switch e.Op {
	case plan.Add, plan.Subtract:
		return c.addTerms(s, e.Args[0], isLower) && c.addTerms(s, e.Args[1], isLower == (e.Op == plan.Add))
	case plan.Negate:
		return c.addTerms(s, e.Args[0], !isLower)
	case plan.Start, plan.Finish:
		*times = append(*times, e)
		return e.Var != plan.NoVar
	case plan.Constant:
		*numbers = append(*numbers, e)
		return c.kinds[e.Param] == value.Number
	}
	return false
}
