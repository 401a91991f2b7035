package eventgraph

import (
	"time"

	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Losing most occurrences can only lose detections. Losing one that a NOT looks for, or that is counted
// or gathered with others, can make a false one, and so can losing a part of such an occurrence.

// Sway says which detections can be false if an entry is lost: those that
// start at most Margin after the entry's time, and finish at most Lasts after that.
type Sway struct {
	Margin, Lasts time.Duration
	// FromFinish makes the entry's time its finish, and not its Due.
	FromFinish bool
}

// Bounds returns the latest start and finish of a detection that the loss of e can make false.
func (s Sway) Bounds(e *state.Entry) (start, finish interval.Time) {
	start = e.Due
	if s.FromFinish {
		start = e.Span.Finish
	}
	start = start.Add(s.Margin)
	return start, start.Add(s.Lasts)
}

// Sways are those of the stores, and of the blocks, whose losses can make a detection false.
type Sways struct{ Stores, Blocks map[int]Sway }

// Sways works them out for the graph.
func (g *Graph) Sways() Sways {
	w := swayWalk{Sways{map[int]Sway{}, map[int]Sway{}}, g.root.Window}
	if g.root.Op == plan.Every || g.root.Op == plan.Silence {
		w.lasts = g.root.Period
	}
	w.node(g.root, false, 0)
	// These detect at the very step that reads the store.
	var direct []int
	if g.root.Op == plan.Over {
		direct = g.root.stores
	}
	for _, guard := range g.root.guards {
		if g.root.Op == plan.Lookback {
			direct = append(direct, guard.history)
		}
	}
	for _, store := range direct {
		w.Stores[store] = Sway{}
	}
	return w.Sways
}

type swayWalk struct {
	Sways
	lasts time.Duration
}

// node is told whether the lack of one of n's occurrences can make a detection false, and for how long after it.
func (w swayWalk) node(n *node, matters bool, margin time.Duration) {
	if n.Op == plan.Leaf && matters {
		w.Blocks[n.Block] = Sway{Margin: max(margin, w.Blocks[n.Block].Margin), Lasts: w.lasts, FromFinish: true}
	}
	accumulates := n.Context == plan.Cumulative && n.pairsOrRepeats() && n.Op != plan.Repeat
	matters = matters || accumulates || n.Op == plan.Over || n.Op == plan.Every || n.Op == plan.Session
	for _, store := range n.stores {
		if matters {
			w.Stores[store] = Sway{Margin: margin, Lasts: w.lasts, FromFinish: n.Op == plan.Every}
		}
		if n.Op == plan.Session { // What is left of it starts later.
			w.Stores[store] = Sway{Margin: plus(margin, n.Window), Lasts: w.lasts, FromFinish: true}
		}
	}
	if n.barriers != noStore {
		w.Stores[n.barriers] = Sway{Margin: margin, Lasts: w.lasts}
	}
	if n.inside != nil && matters {
		w.Stores[n.inside.history] = Sway{Margin: margin, Lasts: w.lasts, FromFinish: true}
	}
	for _, g := range n.guards {
		// Any other gap lies inside the detection.
		looksBack, kept := n.Op == plan.Lookback, margin
		if looksBack {
			kept = plus(margin, g.retention)
		} else if matters {
			kept = plus(margin, n.keepsFor())
		}
		if g.history != noStore && looksBack {
			w.Stores[g.history] = Sway{Margin: margin, Lasts: w.lasts}
		} else if g.history != noStore {
			w.Stores[g.history] = Sway{Margin: kept, Lasts: w.lasts, FromFinish: true}
		}
		w.node(g.operand, true, kept)
	}
	if matters {
		margin = plus(margin, n.keepsFor())
	}
	for _, operand := range n.operands {
		w.node(operand, matters || n.Op == plan.Silence, margin)
	}
}

// keepsFor bounds how long after an occurrence of an operand n can start to detect with it.
func (n *node) keepsFor() time.Duration {
	switch n.Op {
	case plan.Leaf, plan.Either, plan.Lookback, plan.Every:
		return 0
	case plan.Over, plan.Silence:
		return n.Period
	}
	return n.Window
}

func plus(a, b time.Duration) time.Duration { return time.Duration(interval.Time(a).Add(b)) }
