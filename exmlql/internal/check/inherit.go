package check

import (
	"time"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// modifiers are the WITHIN, LAST and context in force.
type modifiers struct {
	window time.Duration
	// windowText is the window as it was written.
	windowText string
	last       int
	context    plan.Context
}

func (m modifiers) overriddenBy(written *syntax.Composite) modifiers {
	if written == nil {
		return m
	}
	if written.Within != nil {
		m.window, m.windowText = written.Within.Length, written.Within.Text
	}
	if written.Last != 0 {
		m.last = written.Last
	}
	if written.Context != nil {
		m.context = written.Context.Kind
	}
	return m
}

// inherit gives n and the nodes under it their modifiers, and the guards that have no end the window's.
func (c *checker) inherit(n *node, outer modifiers) {
	m := outer.overriddenBy(n.written)
	n.Window, n.Last, n.Context = m.window, m.last, m.context
	if n.Op == plan.Leaf && (n.written == nil || n.written.Within == nil) {
		n.Window = plan.Forever
	}
	if n.link != nil {
		checkPeriod(n, m)
	}
	// EXCLUSIVE goes only to the topmost pairing or repeating nodes, which choose among all partial matches.
	below := m
	if m.context == plan.Exclusive {
		below.context = plan.Continuous
	}
	for _, operand := range n.operands {
		if n.Op == plan.Either || n.Op == plan.Deadline || n.Op == plan.Lookback {
			c.inherit(operand, m)
		} else {
			c.inherit(operand, below)
		}
	}
	for _, g := range n.guards {
		c.inherit(g.operand, below)
		if n.Op == plan.Deadline || n.Op == plan.Lookback {
			endGap(n, g, m)
		}
	}
}

func endGap(n *node, g *guard, m modifiers) {
	switch {
	case g.link.Length != nil:
		checkLength(g.link, m)
	case g.link.Until != nil:
	case m.window == plan.Forever:
		syntax.Fail(g.link.At, "%s has no end here; write %[1]s FOR 5m, or end the composite with WITHIN 5m", syntax.Brief(g.link.Text))
	case n.Op == plan.Lookback:
		g.For = m.window
	default:
		g.ByWindow = true
	}
}

func checkPeriod(n *node, m modifiers) {
	switch link := n.link; {
	case link.Length != nil:
		checkLength(link, m)
	case link.Schedule != nil && n.Period > m.window:
		syntax.Fail(link.Schedule.At, "a period of this schedule can last %v, which is longer than the window of %s; write a longer WITHIN", n.Period, m.windowText)
	case link.Schedule == nil && link.While == nil && m.window == plan.Forever:
		syntax.Fail(link.At, "%s needs to know when no more will come; write %[1]s GAP 30s, or end the composite with WITHIN 5m", syntax.Brief(link.Text))
	}
}

func checkLength(link *syntax.Link, m modifiers) {
	switch limit, length := link.Limit.Text, link.Length; {
	case length.Length == 0:
		syntax.Fail(length.At, "%s needs a duration that is more than zero", limit)
	case length.Length > m.window && (limit != "OVER" || link.Hop != nil):
		syntax.Fail(length.At, "%s %s is longer than the window of %s; write WITHIN %[2]s or more, or a shorter %[1]s", limit, length.Text, m.windowText)
	}
}
