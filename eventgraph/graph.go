// Package eventgraph detects composite events: it runs the operators, parameter
// contexts and timers of one subscription over the occurrences of its blocks.
//
// Programs use [Detector]. The other names serve the engine, and may change.
package eventgraph

import (
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Graph is the compiled composite of a plan. It holds no state, so all subscriptions with that plan share it.
type Graph struct {
	root *node
	// silences are those that count from the subscription's start.
	silences []*node
	passive  map[int]Passive
}

// Passive describes a block whose occurrences do nothing unless Store holds their Keys.
type Passive struct {
	Store int
	Keys  []plan.Var
}

const noStore = -1

type node struct {
	*plan.Node
	path     string
	number   int
	operands []*node
	guards   []*guard
	// keys are those by which the node stores.
	keys []plan.Var
	// stores has a store for each operand that is stored.
	stores []int
	// barriers holds the step of the last EXCLUSIVE detection of each key.
	barriers int
	// periods holds the timers of EVERY, or one for each session, with its extent.
	periods int
	// inside holds the c of (a ⊥ b) c.
	inside *guard
	// digest is set on an OVER whose outputs need only aggregates.
	digest *digest
	// atomic nodes detect in a single step.
	atomic bool
	// isScheduled marks the leaf of a SCHEDULE.
	isScheduled bool
	// equality, if set, finds the partners.
	equality *equality
	// isDeferred says that its parent keeps its partial matches as shared prefixes.
	isDeferred bool
}

type compiler struct {
	graph  *Graph
	layout *state.Layout
	uses   map[int]int
	nodes  int
}

// Compile builds the graph of the layout's plan, and adds its stores to the layout.
func Compile(layout *state.Layout) *Graph {
	c := compiler{graph: &Graph{passive: map[int]Passive{}}, layout: layout, uses: map[int]int{}}
	c.graph.root = c.node(layout.Plan.Root, "")
	c.graph.root.digest = digestOf(layout.Plan)
	holdInOutages(layout)
	for block, uses := range c.uses {
		if uses > 1 || layout.Plan.DocumentTime {
			delete(c.graph.passive, block)
		}
	}
	return c.graph
}

// Passive reports whether a block is passive, and how.
func (g *Graph) Passive(block int) (Passive, bool) {
	p, ok := g.passive[block]
	return p, ok
}

// Reach returns how long before its end a detection's first step can be.
func (g *Graph) Reach() time.Duration { return g.root.reach() }

func (n *node) reach() time.Duration {
	if n.atomic {
		return 0
	}
	return n.Window
}

// node compiles p. Its stores are named after path, the operand numbers that lead to it.
func (c *compiler) node(p *plan.Node, path string) *node {
	n := &node{Node: p, path: path, number: c.nodes, barriers: noStore, periods: noStore}
	c.nodes++
	for i, operand := range p.Operands {
		n.operands = append(n.operands, c.node(operand, fmt.Sprintf("%s/%d", path, i)))
	}
	switch p.Op {
	case plan.Leaf:
		n.atomic, n.isScheduled = true, c.layout.Plan.Blocks[p.Block].Schedule != nil
		c.uses[p.Block]++
	case plan.Either:
		n.atomic = allAtomic(n.operands)
	case plan.FollowedBy, plan.Sequence, plan.Concatenation, plan.Timing:
		n.keys = common(p.Operands[0].Keys, p.Operands[1].Keys)
		c.store(n, path, 1, state.Lapse)
		c.markPassive(n.operands[1], n.stores[0], n.keys)
	case plan.Parallel, plan.Any:
		n.keys = p.Operands[0].Keys
		for _, operand := range p.Operands {
			n.keys = common(n.keys, operand.Keys)
		}
		c.store(n, path, len(p.Operands), state.Lapse)
	case plan.Repeat, plan.Over:
		n.keys = p.Operands[0].Keys
		c.store(n, path, 1, state.Lapse)
	case plan.Every, plan.Session:
		n.keys = p.Operands[0].Keys
		c.store(n, path, 1, state.Lapse)
		timers := state.Spec{Name: path + "/periods", MarkKeys: n.keys, Phase: state.PeriodEnd, Uncounted: true, Role: n}
		if p.Op == plan.Session {
			timers.Phase = state.Deadline
		}
		n.periods = c.layout.Add(timers)
	case plan.Deadline, plan.Silence:
		n.keys = p.Operands[0].Keys
		c.store(n, path, 1, state.Deadline)
	case plan.Lookback:
		n.atomic = n.operands[0].atomic && !slices.ContainsFunc(p.Guards, func(g *plan.Guard) bool { return g.Kind != plan.None })
	}
	c.finish(n, path)
	return n
}

func (c *compiler) finish(n *node, path string) {
	for i, g := range n.Guards {
		c.guard(n, g, fmt.Sprintf("%s/guard%d", path, i))
	}
	if n.pairsOrRepeats() && n.Op != plan.Repeat && (n.Op != plan.Any || len(n.operands) == 2) {
		n.equality = equalityOf(n.Predicates, n.operands[0].Vars, n.operands[1].Vars)
	}
	if n.defersLeft() {
		n.operands[0].isDeferred = true
	}
	switch n.Op {
	case plan.Timing:
		c.inside(n, path+"/inside")
	case plan.Silence:
		c.layout.Specs[n.stores[0]].Vars = n.Vars
		if len(n.keys) == 0 && !c.layout.Plan.DocumentTime {
			c.graph.silences = append(c.graph.silences, n)
		}
	}
	if n.Context == plan.Exclusive && n.pairsOrRepeats() && !allAtomic(n.operands[:len(n.stores)]) {
		n.barriers = c.layout.Add(state.Spec{Name: path + "/barriers", MarkKeys: n.keys, Role: n})
	}
}

func (n *node) pairsOrRepeats() bool {
	switch n.Op {
	case plan.FollowedBy, plan.Sequence, plan.Concatenation, plan.Timing, plan.Parallel, plan.Any, plan.Repeat:
		return true
	}
	return false
}

// store gives n a store for each of its first operands.
func (c *compiler) store(n *node, path string, operands int, phase state.Phase) {
	for i, operand := range n.operands[:operands] {
		spec := state.Spec{Name: fmt.Sprintf("%s/%d", path, i), Vars: operand.Vars, Phase: phase, Role: n}
		n.stores = append(n.stores, c.layout.Add(spec))
	}
}

func (c *compiler) markPassive(operand *node, store int, keys []plan.Var) {
	if operand.Op == plan.Leaf {
		c.graph.passive[operand.Block] = Passive{Store: store, Keys: keys}
	}
}

func allAtomic(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !n.atomic })
}

// common returns the variables of a that are also in any of the others.
func common(a []plan.Var, others ...[]plan.Var) []plan.Var {
	all := slices.Concat(others...)
	return slices.DeleteFunc(slices.Clone(a), func(v plan.Var) bool { return !slices.Contains(all, v) })
}
