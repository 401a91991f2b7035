package reuse

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// maxSubsetOperands bounds the parallel nodes whose every subset of operands is tried.
const maxSubsetOperands = 12

// Substitutes is the search of the paper's Algorithm 2, which has no index. It compares each subtree of q, and
// each run, subset or factor of one, with every pattern. It finds no reuse that needs a filter.
func (f *Forest) Substitutes(q *form.Pattern) (edges []Edge) {
	var parts []form.Part
	q.Root.Walk(func(n *form.Node) { parts = append(parts, partsOf(n)...) })
	for _, v := range f.vertices {
		var matches []form.Match
		for _, part := range parts {
			if m, ok := v.Pattern.Substitutes(part); ok {
				matches = append(matches, m)
			}
		}
		if matches != nil && reusable(v.Pattern, q) != nil {
			edges = append(edges, Edge{v, matches})
		}
	}
	slices.SortFunc(edges, func(a, b Edge) int { return strings.Compare(a.Pattern.Text, b.Pattern.Text) })
	return edges
}

func partsOf(n *form.Node) []form.Part {
	parts, size := []form.Part{{Node: n}}, len(n.Operands)
	switch {
	case n.IsChain():
		for from := 0; from == 0 || from < size && n.Regroups(); from++ {
			for length := 2; from+length <= size && length < size; length++ {
				parts = append(parts, form.Part{Node: n, Operands: form.Positions(from, length)})
			}
		}
	case !n.Regroups():
	case n.Op == plan.Repeat:
		for _, factor := range factors(n.Count) {
			parts = append(parts, form.Part{Node: n, Count: factor})
		}
	case (n.IsConjunction() || n.Op == plan.Either) && size <= maxSubsetOperands:
		for set := uint(1); set < 1<<size-1; set++ {
			if bits.OnesCount(set) > 1 {
				operands := slices.DeleteFunc(form.Positions(0, size), func(i int) bool { return set>>i&1 == 0 })
				parts = append(parts, form.Part{Node: n, Operands: operands})
			}
		}
	}
	return parts
}

// factors returns those of n other than 1 and n.
func factors(n int) (all []int) {
	for f := 2; f*f <= n; f++ {
		if n%f == 0 {
			all = append(all, f, n/f)
		}
	}
	return slices.Compact(all)
}
