package eventgraph

import (
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// guard keeps the occurrences of an operand x for as long as they can fall in a gap.
//
// Where a gap opens at a stored occurrence, that occurrence is a watcher: an x is kept only
// while a watcher with its keys is older than it. Elsewhere x is kept for a fixed time.
type guard struct {
	*plan.Guard
	node    *node
	operand *node
	// keys are those that x shares with the operands around the gap, and watchKeys those with the left one.
	keys, watchKeys []plan.Var
	// history is by keys. If the watchKeys differ, byWatchKeys indexes it by them.
	history, byWatchKeys, watchers int
	retention                      time.Duration
	// plain says that any x with the right keys counts, so its rows need no look.
	plain bool
	// eager says that an x can spoil the watchers as it arrives, and needs no history.
	eager bool
	// last is how many are kept for each key, or zero for all.
	last int
	// equality, if set, is between the operands around the gap and x.
	equality *equality
}

func (c *compiler) guard(n *node, p *plan.Guard, path string) {
	g := c.newGuard(n, p, c.node(p.Operand, path), n.operands)
	n.guards = append(n.guards, g)
	closer := n.operands[len(n.operands)-1]
	switch {
	case n.Op == plan.Lookback:
		g.retention = time.Duration(interval.Time(p.For).Add(min(n.Window, closer.reach())))
	case p.Early:
		g.retention = n.Window
	default:
		c.watch(g, path)
		g.eager = p.Kind == plan.None && (n.Op == plan.Deadline || closer.atomic && n.Last == 0 && g.ignoresRight())
	}
	if p.Kind != plan.None {
		g.last = n.Last
	} else if g.plain && g.operand.atomic && closer.atomic {
		// The newest x is in the gap if any is.
		g.last = 1
	}
	c.keepHistory(g, path)
}

func (c *compiler) inside(n *node, path string) {
	g := c.newGuard(n, &plan.Guard{Pos: n.Operands[2].Pos, Kind: plan.Some, Operand: n.Operands[2]}, n.operands[2], n.operands[:2])
	n.inside, g.last, g.retention = g, n.Last, n.Window
	// The gap opens at a's first step, when a longer a is not yet stored.
	if n.operands[0].atomic {
		c.watch(g, path)
	}
	c.keepHistory(g, path)
}

func (c *compiler) newGuard(n *node, p *plan.Guard, operand *node, around []*node) *guard {
	var keys, vars []plan.Var
	for _, o := range around {
		keys, vars = append(keys, o.Keys...), append(vars, o.Vars...)
	}
	g := &guard{Guard: p, node: n, operand: operand, history: noStore, byWatchKeys: noStore, watchers: noStore}
	g.keys, g.watchKeys = common(operand.Keys, keys), common(operand.Keys, around[0].Keys)
	g.equality = equalityOf(p.Predicates, vars, operand.Vars)
	g.plain = len(p.Predicates) == 0 && !slices.ContainsFunc(common(operand.Vars, vars), func(v plan.Var) bool {
		return c.layout.Plan.Vars[v].Key && !slices.Contains(g.keys, v)
	})
	return g
}

// ignoresRight reports whether the guard's verdict on an x is the same for every right operand.
func (g *guard) ignoresRight() bool {
	if len(g.keys) != len(g.watchKeys) || !g.plain && len(g.node.Predicates) > 0 {
		return false
	}
	left, right := g.node.Operands[0], g.node.Operands[1]
	ignores := !slices.ContainsFunc(common(g.Operand.Vars, right.Vars), func(v plan.Var) bool {
		return !slices.Contains(left.Keys, v) && !g.plain && slices.Contains(g.Operand.Keys, v)
	})
	for _, predicate := range g.Predicates {
		predicate.Visit(func(e *plan.Expr) {
			if v := e.Var; reads(e) && slices.Contains(right.Vars, v) && !slices.Contains(left.Keys, v) && !slices.Contains(g.Operand.Vars, v) {
				ignores = false
			}
		})
	}
	return ignores
}

func reads(e *plan.Expr) bool {
	return e.Op == plan.Read || e.Op >= plan.XPath && e.Op <= plan.Header && e.Var != plan.NoVar
}

func (c *compiler) watch(g *guard, path string) {
	g.watchers, g.retention = g.node.stores[0], plan.Forever
	if !slices.Equal(g.watchKeys, g.node.keys) {
		g.watchers = c.layout.Add(state.Spec{Name: path + "/watchers", Uncounted: true, Role: g})
	}
	c.markPassive(g.operand, g.watchers, g.watchKeys)
}

func (c *compiler) keepHistory(g *guard, path string) {
	if g.eager {
		return
	}
	g.history = c.layout.Add(state.Spec{Name: path + "/history", Vars: g.Operand.Vars, Role: g})
	if g.watchers == noStore {
		return
	}
	trimmed := g.history
	if len(g.keys) != len(g.watchKeys) {
		g.byWatchKeys = c.layout.Add(state.Spec{Name: path + "/watched", Uncounted: true, Role: g})
		trimmed = g.byWatchKeys
	}
	watchers := c.layout.Specs[g.watchers]
	watchers.Trims = append(watchers.Trims, trimmed)
}

// put stores an occurrence on one side of n. On the left it also watches for n's guards.
func (v *Evaluator) put(n *node, side int, o *event.Occurrence, due interval.Time) *state.Entry {
	e := v.store(n.stores[side]).Add(v.Key(o, n.keys), o, due)
	for _, g := range n.guards {
		v.watch(g, e, o)
	}
	if n.inside != nil {
		v.watch(n.inside, e, o)
	}
	return e
}

func (v *Evaluator) watch(g *guard, e *state.Entry, o *event.Occurrence) {
	if g.watchers != noStore && g.watchers != g.node.stores[0] {
		e.Tie(v.store(g.watchers).Mark(v.Key(o, g.watchKeys), &o.Extent, interval.Latest))
	}
}

func (v *Evaluator) observeGuards(n *node) {
	for _, g := range slices.Backward(n.guards) {
		v.observe(g)
	}
}

// observe takes the occurrences of g's operand in this step.
func (v *Evaluator) observe(g *guard) {
	for _, x := range v.detect(g.operand) {
		if g.watchers == noStore {
			v.remember(g, x)
			continue
		}
		switch first := v.store(g.watchers).Find(v.Key(x, g.watchKeys)).Oldest(); {
		case first == nil || x.First <= first.Last:
			v.noteGuard(trace.NoPartner, g, x, nil)
		case g.eager:
			v.attempt(g.node, func() { v.spoil(g, first.Bucket(), x) })
		default:
			v.remember(g, x)
		}
	}
}

// dueOf returns until when x can fall in a gap.
func (g *guard) dueOf(x *event.Extent) interval.Time {
	due := interval.Latest
	if g.retention != plan.Forever {
		due = x.FirstTime.Add(g.retention)
	}
	if g.Kind != plan.None {
		due = min(due, x.Span.Start.Add(g.node.Window))
	}
	return due
}

func (v *Evaluator) remember(g *guard, x *event.Occurrence) {
	due := g.dueOf(&x.Extent)
	isForDeadline := g.node.Op == plan.Deadline
	if due < v.step.Time && (!isForDeadline || due < v.sentAt(x)) {
		v.noteGuard(trace.TooLong, g, x, nil)
		return
	}
	e := v.store(g.history).Add(v.Key(x, g.keys), x, due)
	if isForDeadline {
		// Its gap reads the finish only to compare it with the deadline, and the detection has an interval of its own.
		e.Span.Finish = v.sentAt(x)
	}
	if g.byWatchKeys != noStore {
		e.Tie(v.store(g.byWatchKeys).Mark(v.Key(x, g.watchKeys), &x.Extent, interval.Latest))
	}
	if v.Trace != nil {
		v.Trace(trace.Event{Kind: trace.Stored, Node: g.node.Node, Guard: g.Guard, Occurrence: x, Until: due})
	}
	v.limit(g.node, e, g.last, x)
}

// spoil drops the watchers in whose gap x falls.
func (v *Evaluator) spoil(g *guard, watchers *state.Bucket, x *event.Occurrence) {
	// Of several guards after an occurrence, each looks only up to its own deadline.
	mayHaveEnded := g.node.Op == plan.Deadline && (len(g.node.guards) > 1 || v.Grace.IsOpen)
	candidates := v.candidates(watchers, g.equality, x, 1)
	for e := candidates.next(); e != nil && e.Last < x.First; e = candidates.next() {
		if !g.plain || mayHaveEnded || v.Trace != nil {
			v.budget.Try(1)
			a := e.Primary().Occurrence()
			if mayHaveEnded && v.sentAt(x) > v.deadlineOf(g, a) {
				v.noteGuard(trace.FailedRelation, g, x, a)
				continue
			}
			if !v.counts(g, a, x) {
				continue
			}
			v.noteGuard(trace.Spoiled, g, a, x)
		}
		e.Remove()
	}
}
