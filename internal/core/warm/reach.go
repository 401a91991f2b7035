package warm

import (
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Reach says how far back a subscription needs the log.
type Reach struct {
	// Length is the age of the oldest document that can still take part in a result. It is zero if Unbounded is set.
	Length time.Duration
	// Unbounded says why a document of any age can, or is empty.
	Unbounded string
}

// furthestAhead is how long before its own time a document may arrive.
const furthestAhead = time.Hour

// ReachOf returns the reach of s by itself. The tables and results that it reads must be as they were at that point.
func ReachOf(s *exmlql.Subscription) Reach { return ReachOfPlan((*plan.Handle)(s).Subscription()) }

// ReachOfPlan is ReachOf for a plan.
func ReachOfPlan(s *plan.Subscription) Reach {
	p := s.Plan
	detection := extentOf(p.Root, s.Params).total()
	if detection == plan.Forever {
		return Reach{Unbounded: "its composite has no WITHIN"}
	}
	// A detection that is over can still suppress others, hold a trigger open, or have an entry in a table.
	length := detection
	for _, output := range p.Outputs {
		switch isRecent := output.Context == plan.Recent; {
		case output.Kind == plan.Trigger && isRecent && p.Root.Window == plan.Forever:
			return Reach{Unbounded: "its TRIGGER keeps the newest target with no WITHIN"}
		case output.Kind == plan.Trigger && isRecent:
			length = max(length, p.Root.Window)
		case output.Kind == plan.Trigger && output.For == plan.Forever:
			return Reach{Unbounded: "its TRIGGER has no FOR"}
		case output.Kind == plan.Set && output.For == plan.Forever:
			return Reach{Unbounded: "its SET has no FOR"}
		case output.Kind == plan.Trigger || output.Kind == plan.Set:
			length = max(length, sum(detection, output.For))
		}
	}
	if length = sum(length, p.OncePer); p.DocumentTime {
		length = sum(length, sum(sum(p.Late, p.Span()), furthestAhead))
	}
	return Reach{Length: length}
}

// An extent bounds how long an occurrence lasts, and how long before its start it can look.
type extent struct{ lasts, looksBack time.Duration }

func (x extent) total() time.Duration { return sum(x.lasts, x.looksBack) }

func sum(a, b time.Duration) time.Duration { return time.Duration(interval.Time(a).Add(b)) }

// innerExtent is extentOf for a node under another. With too little history, one
// that collects from the past comes out shorter, and may then fit where it should not.
func innerExtent(n *plan.Node, params []value.Value) extent {
	x := extentOf(n, params)
	collects := n.Op == plan.Lookback && slices.ContainsFunc(n.Guards, func(g *plan.Guard) bool { return g.Kind != plan.None })
	if collects || n.Op == plan.Over || n.Op == plan.Every {
		x.looksBack = x.total()
	}
	return x
}

func extentOf(n *plan.Node, params []value.Value) (x extent) {
	for _, operand := range n.Operands {
		inner := innerExtent(operand, params)
		x = extent{max(x.lasts, inner.lasts), max(x.looksBack, inner.looksBack)}
	}
	operands := x.lasts
	for _, g := range n.Guards {
		// What a guard sees lies inside its gap, however long it could be otherwise.
		inner := innerExtent(g.Operand, params).looksBack
		switch {
		case n.Op == plan.Lookback && g.Kind == plan.None:
			inner = sum(inner, g.For)
		case g.Until != nil || g.ByWindow:
			x.lasts = plan.Forever
		default:
			x.lasts = max(x.lasts, sum(operands, g.For))
		}
		x.looksBack = max(x.looksBack, inner)
	}
	switch n.Op {
	case plan.Silence, plan.Every:
		return extent{n.Period, x.total()}
	case plan.Session:
		return extent{n.Window, sum(x.looksBack, min(n.Period, n.Window))}
	case plan.Over:
		x.lasts = sum(x.lasts, n.Period)
	case plan.Leaf, plan.Either, plan.Deadline, plan.Lookback:
	default:
		if n.HasLifetimes() {
			for _, l := range n.Lifetimes {
				x.lasts = max(x.lasts, sum(operands, l.Length(params)))
			}
		} else if len(n.Operands) > 1 && n.Op != plan.Any || n.Count > 1 {
			x.lasts = plan.Forever
		}
	}
	x.lasts = min(x.lasts, n.Window)
	return x
}
