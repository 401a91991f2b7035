package eventgraph

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Part is a node that stores something and sets no timer, with all that is under it.
// What it detects depends on nothing outside it, so one evaluation can serve many graphs.
type Part struct {
	Node *plan.Node
	// Path names it in its graph, from release to release.
	Path string
	// Stores are its own, in an order that equal parts agree on.
	Stores []int
	// Blocks are those under it, ascending. Private are those of them that stand nowhere else.
	Blocks, Private []int
	// IsDeferred says that the graph does better by itself, as it need not make all that the part detects.
	IsDeferred bool

	root *node
}

// mostParts bounds the work of comparing a large composite with others.
const mostParts = 16

// Parts lists the graph's parts, each before those under it.
func (g *Graph) Parts(layout *state.Layout) (parts []*Part) {
	all := g.root.blockUses(map[int]int{})
	g.root.visit(func(n *node) {
		if len(parts) == mostParts || n.Op == plan.Leaf || n.digest != nil || n.setsTimers() {
			return
		}
		p := &Part{Node: n.Node, Path: n.path, IsDeferred: n.isDeferred, root: n}
		isStored := false
		for number, spec := range layout.Specs {
			if !strings.HasPrefix(spec.Name, n.path+"/") {
				continue
			}
			isStored = true
			// A guard's history is named after its operand, and belongs to the node above.
			if _, g := ownerOf(spec); g == nil || g.operand != n {
				p.Stores = append(p.Stores, number)
			}
		}
		uses := n.blockUses(map[int]int{})
		for block := range layout.Plan.Blocks {
			if uses[block] > 0 {
				p.Blocks = append(p.Blocks, block)
			}
		}
		p.Private = slices.DeleteFunc(slices.Clone(p.Blocks), func(block int) bool { return uses[block] < all[block] })
		if isStored {
			parts = append(parts, p)
		}
	})
	return parts
}

func (n *node) visit(f func(*node)) {
	f(n)
	for _, operand := range n.operands {
		operand.visit(f)
	}
	for _, g := range n.guards {
		g.operand.visit(f)
	}
}

func (n *node) blockUses(uses map[int]int) map[int]int {
	n.visit(func(n *node) {
		if n.Op == plan.Leaf {
			uses[n.Block]++
		}
	})
	return uses
}

func (n *node) setsTimers() (sets bool) {
	n.visit(func(n *node) { sets = sets || n.WaitsForTimer() || n.Op == plan.Session || n.isScheduled })
	return sets
}

// TakePart takes a step in a part alone, and returns what that detects.
func (v *Evaluator) TakePart(p *Part, step Step) []*event.Occurrence {
	return v.Take(&Graph{root: p.root}, step)
}

// Feed is what a part that is evaluated elsewhere detects in one step.
type Feed struct {
	Part        *Part
	Occurrences []*event.Occurrence
}

func (s *Step) feedOf(n *node) *Feed {
	for i := range s.Feeds {
		if s.Feeds[i].Part.root == n {
			return &s.Feeds[i]
		}
	}
	return nil
}
