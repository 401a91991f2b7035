package reuse

import (
	"slices"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Rate is in events a second.
type Rate struct {
	PerSecond float64
	// Assumed is set if it rests on a rate that nobody measured or declared.
	Assumed bool
}

func (r Rate) plus(other Rate) Rate {
	return Rate{r.PerSecond + other.PerSecond, r.Assumed || other.Assumed}
}

// BlockRates gives the rate of a primitive event.
type BlockRates func(*form.Block) Rate

// Estimate is the paper's Equation 1. An operator that the paper lacks detects at most once for each
// occurrence of its slowest operand, except for ANY, which uses up Count of whichever come.
func (rateOf BlockRates) Estimate(n *form.Node) Rate {
	if n.Op == plan.Leaf {
		return rateOf(n.Block)
	}
	var sum Rate
	var each []float64
	for _, operand := range n.Operands {
		rate := rateOf.Estimate(operand)
		sum, each = sum.plus(rate), append(each, rate.PerSecond)
	}
	switch {
	case n.Op == plan.Either:
	case n.Op == plan.Repeat || n.Op == plan.Any && !n.IsConjunction():
		sum.PerSecond /= float64(n.Count)
	default:
		sum.PerSecond = slices.Min(each)
	}
	return sum
}

// Traffic adds up the rates of the blocks that n reads. One that stands in several places is sent once.
func (rateOf BlockRates) Traffic(n *form.Node) (sum Rate) {
	seen := map[string]bool{}
	n.Walk(func(n *form.Node) {
		if n.Block != nil && !seen[n.Block.String()] {
			seen[n.Block.String()], sum = true, sum.plus(rateOf(n.Block))
		}
	})
	return sum
}
