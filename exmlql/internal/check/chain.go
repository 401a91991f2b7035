package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

var joints = map[string]plan.Op{";": plan.Sequence, "->": plan.FollowedBy, ":": plan.Concatenation}

// chain makes the nodes of a chain, from the left. What a guard means depends on what stands around it.
func (c *checker) chain(links []*syntax.Link) (left *node) {
	if len(links) == 1 {
		return c.loneGuard(links[0])
	}
	var guards []*guard
	for _, link := range links {
		if link.Joint.Text == ":" && (link.IsGuard || len(guards) > 0) {
			syntax.Fail(link.Joint.At, "a guard needs a gap to look at, and : leaves none; write ; or -> beside it")
		}
		if link.IsGuard {
			guards = append(guards, c.guard(link))
			continue
		}
		if operand := c.composite(link.Operand); left == nil {
			left = c.lookback(guards, operand)
		} else {
			left = c.join(left, guards, link.Joint, operand)
		}
		guards = nil
	}
	if left == nil {
		syntax.Fail(links[0].At, "a series cannot be guards alone; write an event before or after them, as in #A ; %s FOR 5m", syntax.Brief(links[0].Text))
	}
	return c.deadline(left, guards)
}

func (c *checker) guard(link *syntax.Link) *guard {
	if limit := link.Limit; limit.Text == "EVERY" || limit.Text == "OVER" || limit.Text == "GAP" {
		syntax.Fail(limit.At, "%s is for a collection that stands alone; write (%s %[1]s %[3]s) in parentheses, or FOR to collect after an event",
			limit.Text, syntax.Brief(link.Text), cmp.Or(link.Length, &syntax.Duration{Word: syntax.Word{Text: "SCHEDULE …"}}).Text)
	}
	g := &guard{Guard: &plan.Guard{Pos: c.pos(link.At), Kind: link.Guard}, link: link, operand: c.composite(link.Operand)}
	if g.Operand = g.operand.Node; link.Length != nil {
		g.For = link.Length.Length
	}
	return g
}

func (c *checker) loneGuard(link *syntax.Link) *node {
	var op plan.Op
	switch limit, text := link.Limit.Text, syntax.Brief(link.Text); {
	case link.Guard == plan.None && limit == "FOR":
		op = plan.Silence
	case link.Guard == plan.None:
		syntax.Fail(link.At, "%s needs a time to look at; write #A ; %[1]s FOR 5m for none after an event, %[1]s FOR 5m ; #A for none before it, or %[1]s FOR 5m for a silence", text)
	case limit == "GAP" || limit == "" && isRun(link):
		op = plan.Session
	case isRun(link) && (limit == "EVERY" || limit == "OVER"):
		syntax.Fail(link.Limit.At, "%s takes all the events of its time, so it goes with * and no WHILE; test what it has collected after HAVING", limit)
	case limit == "EVERY" || link.Hop != nil:
		op = plan.Every
	case limit == "OVER":
		op = plan.Over
	default:
		syntax.Fail(link.At, "%s needs a time to collect in; write %[1]s EVERY 1m for fixed periods, %[1]s OVER 1m for a sliding one, or #A ; %[1]s FOR 1m", text)
	}
	n := c.newNode(op, syntax.Word{At: link.At}, []*node{c.composite(link.Operand)}, nil)
	n.link, n.Period = link, plan.Forever
	if link.Length != nil {
		n.Period = link.Length.Length
	}
	if link.Schedule != nil {
		n.Schedule = c.schedule(*link.Schedule)
		n.Period = n.Schedule.Longest()
	}
	if link.Hop != nil {
		n.Hop = hopOf(link)
	}
	return n
}

func isRun(link *syntax.Link) bool { return link.IsCounted || link.While != nil }

func (c *checker) schedule(text syntax.Word) *value.Schedule {
	schedule, err := value.ParseSchedule(text.Text, c.zone)
	if err != nil {
		syntax.Fail(text.At, "%v", err)
	}
	return schedule
}

func hopOf(link *syntax.Link) time.Duration {
	const mostWindows = 100_000
	switch hop, length := link.Hop, link.Length; {
	case hop.Length == 0:
		syntax.Fail(hop.At, "EVERY needs a duration that is more than zero")
	case hop.Length > length.Length:
		syntax.Fail(hop.At, "EVERY %s is longer than OVER %s, so some events would be in no window; write the longer one first", hop.Text, length.Text)
	case length.Length/hop.Length > mostWindows:
		syntax.Fail(hop.At, "each event would be in more than %d windows; write a longer EVERY", mostWindows)
	}
	return link.Hop.Length
}

// compileRuns compiles the {n,m} and WHILE of n and of its guards.
func (c *checker) compileRuns(n *node) {
	var around reach
	for _, operand := range n.operands {
		around = around.union(operand.carries)
	}
	if n.Op == plan.Session {
		n.Run = c.runOf(n.link, around)
	}
	for _, g := range n.guards {
		if isRun(g.link) {
			g.Run = c.runOf(g.link, around.union(g.operand.carries))
		}
	}
}

func (c *checker) runOf(link *syntax.Link, known reach) *plan.Run {
	run := &plan.Run{Least: link.Least, Most: link.Most}
	if link.Guard == plan.Some {
		run.Least = max(run.Least, 1)
	}
	if link.While == nil {
		return run
	}
	admit := func(name syntax.Word, col *column) {
		if !known.has(col) {
			syntax.Fail(name.At, "WHILE reads what it collects and the events around its gap, which do not bind %s", name.Text)
		}
		c.refuseDoubled(name, col)
	}
	s := site{scope: c.top, clause: "WHILE", aggregates: true, previous: true, admit: admit}
	for _, part := range conjuncts(nil, []*syntax.Expr{link.While}) {
		for _, name := range namesIn(nil, part, true) {
			c.admitted(name, s)
		}
		if contains(part, func(e *syntax.Expr) bool { return e.Op == plan.Call && e.Text == "previous" }) {
			run.Follows = append(run.Follows, c.condition(part, s))
		} else {
			run.While = append(run.While, c.condition(part, s))
		}
	}
	return run
}

// lookback puts the guards that start a chain before its first operand.
func (c *checker) lookback(guards []*guard, b *node) *node {
	if len(guards) == 0 {
		return b
	}
	for _, g := range guards {
		if g.link.Until != nil {
			syntax.Fail(g.link.Limit.At, "UNTIL needs an event before the guard to read its deadline from; to look back from an event, write %s FOR 5m", syntax.Brief(g.link.Text))
		}
	}
	return c.newNode(plan.Lookback, syntax.Word{At: guards[0].link.At}, []*node{b}, guards)
}

// deadline makes a wait for the guards that end a chain, or that have an end of their own.
func (c *checker) deadline(a *node, guards []*guard) *node {
	if len(guards) == 0 {
		return a
	}
	return c.newNode(plan.Deadline, syntax.Word{At: guards[0].link.At}, []*node{a}, guards)
}

// join pairs a with b. Of the guards between them, those with an end are waited for first.
func (c *checker) join(a *node, guards []*guard, joint syntax.Word, b *node) *node {
	timed := slices.DeleteFunc(slices.Clone(guards), func(g *guard) bool { return g.link.Limit.Text == "" })
	between := slices.DeleteFunc(guards, func(g *guard) bool { return g.link.Limit.Text != "" })
	for _, g := range between {
		g.Early = len(timed) > 0
	}
	return c.newNode(joints[joint.Text], joint, []*node{c.deadline(a, timed), b}, between)
}

func (c *checker) compileUntils(n *node) {
	for _, g := range n.guards {
		if g.link.Until == nil {
			continue
		}
		g.Until = c.expr(g.link.Until, site{scope: c.top, clause: "UNTIL", admit: func(name syntax.Word, col *column) {
			if !n.operands[0].carries.has(col) {
				syntax.Fail(name.At, "UNTIL reads its deadline from the event before the guard, which does not bind %s", name.Text)
			}
			c.refuseDoubled(name, col)
		}})
	}
}
