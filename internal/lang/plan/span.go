package plan

import (
	"cmp"
	"slices"
	"time"
)

// CommonKeys returns the keys that every block binds, ascending.
func (p *Plan) CommonKeys() []Var {
	keys := slices.Clone(p.Blocks[0].Keys)
	for _, b := range p.Blocks[1:] {
		keys = common(keys, b.Keys)
	}
	return keys
}

// Span is how far one key may lag behind the others on document time:
// the longest duration in the composite, or an hour if it has none.
func (p *Plan) Span() time.Duration { return cmp.Or(p.Root.longestDuration(), time.Hour) }

func (n *Node) longestDuration() (longest time.Duration) {
	durations := []time.Duration{n.Window, n.Period}
	for _, operand := range n.Operands {
		durations = append(durations, operand.longestDuration())
	}
	for _, g := range n.Guards {
		durations = append(durations, g.For, g.Operand.longestDuration())
	}
	for _, d := range durations {
		if d != Forever {
			longest = max(longest, d)
		}
	}
	return longest
}
