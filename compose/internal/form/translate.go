package form

import (
	"strconv"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A translator turns a plan into nodes and terms.
type translator struct {
	*plan.Subscription
	// variables is by plan.Var, and then has one for each block, which stands for its events.
	variables []*variable
	blocks    []*Block
}

func newTranslator(s *plan.Subscription) *translator {
	p := s.Plan
	return &translator{Subscription: s, variables: make([]*variable, len(p.Vars)+len(p.Blocks)), blocks: make([]*Block, len(p.Blocks))}
}

func (t *translator) variable(v plan.Var) *variable {
	if t.variables[v] == nil {
		key := int(v) < len(t.Plan.Vars) && t.Plan.Vars[v].Key
		t.variables[v] = &variable{key: key, shared: key}
	}
	return t.variables[v]
}

func (t *translator) read(v plan.Var) *term { return read(t.variable(v)) }

func (t *translator) eventsOf(block int) plan.Var { return plan.Var(len(t.Plan.Vars) + block) }

// tree returns the pattern. The blocks come last, when it is known which of their variables the rest reads.
func (t *translator) tree() *Node {
	leaves := map[*Node]int{}
	root := t.tail(t.node(t.Plan.Root, leaves))
	root.Walk(func(n *Node) { n.eachTerm(share) })
	root.Walk(func(n *Node) {
		if n.Op == plan.Leaf {
			n.Block = t.block(leaves[n]).use()
		}
	})
	return root
}

func share(t *term) { t.eachVariable(func(v *variable) { v.shared = true }) }

// tail adds what decides which of the composite's detections go out.
func (t *translator) tail(n *Node) *Node {
	p := t.Plan
	if p.PerDocument {
		n = above(opPerDocument, n)
		n.argument = newTerm(setTerm, "", mapped(p.By, t.read)...)
	}
	n = filtered(n, t.tests(p.Final...))
	if p.Having != nil {
		n = above(opHaving, n)
		n.tests = t.tests(p.Having)
	}
	if p.OncePer > 0 {
		n = above(opOncePer, n)
		n.text, n.argument = printDuration(p.OncePer), newTerm(setTerm, "", mapped(p.OnceBy, t.read)...)
	}
	return n
}

func (t *translator) node(p *plan.Node, leaves map[*Node]int) *Node {
	n := &Node{Op: p.Op, Count: p.Count, modes: modesOf(p), tests: t.tests(p.Predicates...)}
	switch p.Op {
	case plan.Leaf:
		leaves[n] = p.Block
	case plan.Silence, plan.Every, plan.Over:
		n.text = periodOf(p)
	case plan.Session:
		if p.Period != plan.Forever {
			n.text = " GAP " + printDuration(p.Period)
		}
		t.addRun(n, p.Run)
	}
	for _, test := range t.tests(p.After...) {
		n.tests = append(n.tests, newTerm(callTerm, "afterwards", test))
	}
	n.Operands = mapped(p.Operands, func(operand *plan.Node) *Node { return t.node(operand, leaves) })
	for _, g := range p.Guards {
		guard := above(opGuard, t.node(g.Operand, leaves))
		guard.Count, guard.text, guard.tests = int(g.Kind), gapOf(p, g), t.tests(g.Predicates...)
		if g.Run != nil {
			t.addRun(guard, g.Run)
		}
		if g.Until != nil {
			guard.argument = t.expression(g.Until)
		}
		n.Guards = append(n.Guards, guard)
	}
	return n
}

func periodOf(p *plan.Node) string {
	switch {
	case p.Schedule != nil:
		return printSchedule(p.Schedule)
	case p.Hop > 0 && p.Hop != p.Period:
		return printDuration(p.Hop) + " OVER " + printDuration(p.Period)
	}
	return printDuration(p.Period)
}

func printSchedule(s *value.Schedule) string {
	return s.String() + " ZONE " + strconv.Quote(s.Zone.String())
}

// addRun puts a WHILE in the text too, because a node without one is no wider.
func (t *translator) addRun(n *Node, r *plan.Run) {
	n.text = r.Sign() + n.text
	if r.Tests() != nil {
		n.text += " IN RUNS"
		n.tests = append(n.tests, newTerm(callTerm, "WHILE", mapped(r.Tests(), t.expression)...))
	}
}

func gapOf(n *plan.Node, g *plan.Guard) string {
	switch {
	case g.Early:
		return " FROM BEFORE THE WAIT"
	case g.ByWindow:
		return " UNTIL START + " + printDuration(n.Window)
	case g.Until != nil:
		return " UNTIL "
	case n.Op == plan.Deadline || n.Op == plan.Lookback:
		return " FOR " + printDuration(g.For)
	}
	return ""
}

// modesOf keeps of what a node has inherited only what it acts on, and one of the contexts that it treats alike.
func modesOf(p *plan.Node) modes {
	m := modes{p.Window, p.Last, p.Context}
	switch p.Op {
	case plan.Leaf, plan.Either, plan.Silence:
		m.last, m.context = 0, plan.Chronicle
	case plan.Lookback, plan.Every, plan.Session, plan.Over:
		m.context = plan.Chronicle
	case plan.Deadline:
		if m.context != plan.Recent {
			m.context = plan.Chronicle
		}
	case plan.Repeat:
		switch m.context {
		case plan.Recent, plan.Globe:
			m.context = plan.Continuous
		case plan.Cumulative:
			m.context = plan.Chronicle
		}
	default:
		if m.context == plan.Recent && p.Op != plan.Timing && len(p.Guards) == 0 {
			m.last = 0
		}
	}
	return m
}
