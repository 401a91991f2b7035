package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

var joints = map[plan.Op]string{
	plan.FollowedBy: "->", plan.Sequence: ";", plan.Concatenation: ":", plan.Parallel: "||", plan.Either: "|", plan.Any: "AND",
	plan.Deadline: ";", plan.Lookback: ";",
}

var contextNames = map[plan.Context]string{
	plan.Chronicle: "CHRONICLE", plan.Recent: "RECENT", plan.Continuous: "CONTINUOUS",
	plan.Cumulative: "CUMULATIVE", plan.Globe: "GLOBE", plan.Exclusive: "EXCLUSIVE",
}

// node writes n as a query would have it, without its window and context.
func (q *query) node(n *plan.Node) string {
	text, known := q.texts[n]
	if !known {
		text = brief(q.spellNode(n), longestCode)
		q.texts[n] = text
	}
	return text
}

func (q *query) spellNode(n *plan.Node) string {
	var operands, guards []string
	for i, operand := range n.Operands {
		if i == 0 && isChain(n) && isChain(operand) && n.Op != plan.Lookback {
			operands = append(operands, q.node(operand))
		} else {
			operands = append(operands, q.inner(operand))
		}
	}
	for _, g := range n.Guards {
		guards = append(guards, q.guard(n, g))
	}
	switch {
	case n.Op == plan.Leaf:
		return q.blockName(n.Block)
	case n.Op == plan.Any && !isAnd(n):
		return call("ANY", append([]string{fmt.Sprint(n.Count)}, operands...)...)
	case n.Op == plan.Timing:
		return fmt.Sprintf("(%s ⊥ %s) %s", operands[0], operands[1], operands[2])
	case n.Op == plan.Repeat:
		return fmt.Sprintf("%s{%d}", operands[0], n.Count)
	case n.Op == plan.Silence:
		return "NOT " + operands[0] + " FOR " + duration(n.Period)
	case n.Op == plan.Session && n.Period != plan.Forever:
		return operands[0] + q.run(n.Run) + " GAP " + duration(n.Period)
	case n.Op == plan.Session:
		return operands[0] + q.run(n.Run)
	case n.Schedule != nil:
		return operands[0] + "* EVERY " + n.Schedule.String()
	case n.Hop > 0:
		return operands[0] + "* OVER " + duration(n.Period) + " EVERY " + duration(n.Hop)
	case n.Op == plan.Every:
		return operands[0] + "* EVERY " + duration(n.Period)
	case n.Op == plan.Over:
		return operands[0] + "* OVER " + duration(n.Period)
	case n.Op == plan.Lookback:
		return strings.Join(append(guards, operands...), " ; ")
	}
	return strings.Join(slices.Concat(operands[:1], guards, operands[1:]), " "+joints[n.Op]+" ")
}

func isAnd(n *plan.Node) bool { return n.Op == plan.Any && n.Count == 2 && len(n.Operands) == 2 }

func isChain(n *plan.Node) bool {
	return slices.Contains([]plan.Op{plan.FollowedBy, plan.Sequence, plan.Concatenation, plan.Deadline, plan.Lookback}, n.Op)
}

// inner writes n so that it can stand inside something else.
func (q *query) inner(n *plan.Node) string {
	if n.Op == plan.Leaf || n.Op == plan.Repeat || n.Op == plan.Any && !isAnd(n) {
		return q.node(n)
	}
	return "(" + q.node(n) + ")"
}

func (q *query) guard(n *plan.Node, g *plan.Guard) string {
	text := q.inner(g.Operand)
	switch {
	case n.Op == plan.Timing:
		return q.node(n)
	case g.Kind == plan.None:
		text = "NOT " + text
	case g.Run != nil:
		text += q.run(g.Run)
	case g.Kind == plan.Collect:
		text += "*"
	default:
		text += "+"
	}
	switch {
	case g.Until != nil:
		text += " UNTIL " + q.expr(g.Until)
	case g.For > 0 && !g.ByWindow && (n.Op == plan.Deadline || n.Op == plan.Lookback):
		text += " FOR " + duration(g.For)
	}
	return text
}

func (q *query) run(r *plan.Run) string {
	if r.Tests() == nil {
		return r.Sign()
	}
	return r.Sign() + " WHILE " + strings.Join(q.operands(r.Tests(), operators[plan.And].strength), " AND ")
}

func within(n *plan.Node) string { return "WITHIN " + duration(n.Window) }

func (q *query) trigger(o *plan.Output) string {
	text := "TRIGGER " + q.blockName(o.Blocks[0]) + " " + contextNames[o.Context]
	if o.For != plan.Forever && o.Context != plan.Recent {
		text += " FOR " + duration(o.For)
	}
	return text
}
