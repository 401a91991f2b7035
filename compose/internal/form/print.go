package form

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

var (
	contextNames = [...]string{"CHRONICLE", "RECENT", "CONTINUOUS", "CUMULATIVE", "GLOBE", "EXCLUSIVE"}
	joints       = map[plan.Op]string{
		plan.FollowedBy: " -> ", plan.Sequence: " ; ", plan.Concatenation: " : ", plan.Parallel: " || ", plan.Any: " AND ",
		plan.Either: " | ", plan.Deadline: " ; ", plan.Lookback: " ; ",
	}
	// affixes stand around the operand of a node that has one, and before its text.
	affixes = map[plan.Op][2]string{
		plan.Silence: {"NOT ", " FOR "}, plan.Every: {"", "* EVERY "}, plan.Over: {"", "* OVER "},
		opPerDocument: {"", " PER DOCUMENT"}, opHaving: {}, opOncePer: {"", " ONCE PER "},
	}
	guardAffixes = [...][2]string{plan.None: {"NOT ", ""}, plan.Collect: {"", "*"}, plan.Some: {"", "+"}}
)

// String returns n much as EXML-QL would have it, with each block in its place and the modes of each node its own.
func (n *Node) String() string {
	var w printer
	w.node(n)
	return w.String()
}

// Tests returns the predicates of n.
func (n *Node) Tests() []string { return mapped(n.tests, (*term).String) }

// Modes returns the window of n, or plan.Forever; its LAST, or zero; and its context.
func (n *Node) Modes() (window time.Duration, last int, context string) {
	return n.window, n.last, contextNames[n.context]
}

type printer struct{ strings.Builder }

func (w *printer) write(texts ...string) {
	for _, text := range texts {
		w.WriteString(text)
	}
}

func (w *printer) node(n *Node) {
	w.operator(n)
	if a := n.argument; a != nil && a.kind != setTerm {
		w.operandTerm(a)
	} else if a != nil && len(a.args) > 0 {
		w.write(" BY ")
		w.terms(a.args, ", ", w.term)
	}
	if len(n.tests) > 0 {
		switch {
		case n.Op == opHaving:
			w.write(" HAVING ")
		case n.Op == plan.Either && len(n.Operands) == 1:
			w.write(" THEN WHERE ")
		default:
			w.write(" WHERE ")
		}
		w.terms(n.tests, ", ", w.term)
	}
	w.write(n.modes.String())
}

func (w *printer) operator(n *Node) {
	switch {
	case n.Op == plan.Leaf:
		w.write(n.Block.text)
	case n.Op == opService:
		w.write(n.text)
	case n.Op == plan.Repeat:
		w.operand(n.Operands[0])
		w.write("{", strconv.Itoa(n.Count), "}")
	case n.Op == plan.Timing:
		w.write("(")
		w.operands(n.Operands[:2], " _|_ ")
		w.write(") ")
		w.operand(n.Operands[2])
	case n.Op == plan.Any && (!n.IsConjunction() || n.Count != 2 && !n.regroups):
		w.write("ANY(", strconv.Itoa(n.Count), ", ")
		w.operands(n.Operands, ", ")
		w.write(")")
	case n.Op == plan.Lookback:
		w.operands(slices.Concat(n.Guards, n.Operands), joints[n.Op])
	case len(n.Guards) > 0:
		w.operands(slices.Concat(n.Operands[:1], n.Guards, n.Operands[1:]), joints[n.Op])
	case joints[n.Op] != "":
		w.operands(n.Operands, joints[n.Op])
	default:
		around := affixes[n.Op]
		if n.Op == opGuard {
			around = guardAffixes[n.Count]
		}
		w.write(around[0])
		w.operand(n.Operands[0])
		w.write(around[1], n.text)
	}
}

func (w *printer) operands(all []*Node, joint string) {
	for i, n := range all {
		if i > 0 {
			w.write(joint)
		}
		w.operand(n)
	}
}

func (w *printer) operand(n *Node) {
	opening, closing := "(", ")"
	switch isPlain := n.modes == noModes && len(n.tests) == 0; {
	case isPlain && (n.Op == plan.Leaf || n.Op == plan.Repeat || n.Op == opGuard || n.Op == opService):
		opening, closing = "", ""
	case n.Op == opGuard:
		opening, closing = "{", "}" // In parentheses it would be a guard that stands alone.
	}
	w.write(opening)
	w.node(n)
	w.write(closing)
}

// String is empty for the defaults, and otherwise starts with a space.
func (m modes) String() (text string) {
	if m.window != plan.Forever {
		text = " WITHIN " + printDuration(m.window)
	}
	if m.last != 0 {
		text += " LAST " + strconv.Itoa(m.last)
	}
	if m.context != plan.Chronicle {
		text += " " + contextNames[m.context]
	}
	return text
}

func printDuration(d time.Duration) (text string) {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.length {
			text, d = fmt.Sprintf("%s%d%s", text, d/unit.length, unit.name), d%unit.length
		}
	}
	if d > 0 || text == "" {
		text += strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s"
	}
	return text
}

func listOr(items []string, none string) string {
	if len(items) == 0 {
		return none
	}
	slices.Sort(items)
	return strings.Join(slices.Compact(items), " and ")
}
