package reuse

import (
	"cmp"
	"slices"
)

// maxPackSteps bounds the search for the best partition of one node's operands. The first that it tries is the greedy one.
const maxPackSteps = 10_000

// A bid is an offer for some operands, with the traffic that it saves.
type bid struct {
	Offer
	saving float64
}

type packer struct {
	bids          []bid
	isTaken       []bool
	current, best []Offer
	bestSaving    float64
	steps         int
}

// pack returns the offers for disjoint sets of operands that save most. The offers come cheapest first.
func pack(offers []Offer, alone []choice) []Offer {
	p := packer{isTaken: make([]bool, len(alone)), bestSaving: -1}
	for _, offer := range offers {
		b := bid{offer, -offer.Rate.PerSecond}
		for _, i := range offer.Operands {
			b.saving += alone[i].traffic
		}
		isOutbid := func(other bid) bool { return slices.Equal(other.Operands, b.Operands) }
		if offer.Operands != nil && b.saving >= 0 && !slices.ContainsFunc(p.bids, isOutbid) {
			p.bids = append(p.bids, b)
		}
	}
	slices.SortStableFunc(p.bids, func(a, b bid) int { return cmp.Compare(b.saving, a.saving) })
	p.extend(0, 0)
	return p.best
}

func (p *packer) extend(from int, saving float64) {
	for i := from; i < len(p.bids) && p.steps < maxPackSteps; i++ {
		b := p.bids[i]
		if p.steps++; slices.ContainsFunc(b.Operands, func(operand int) bool { return p.isTaken[operand] }) {
			continue
		}
		p.mark(b, true)
		p.current = append(p.current, b.Offer)
		p.extend(i+1, saving+b.saving)
		p.current = p.current[:len(p.current)-1]
		p.mark(b, false)
	}
	if saving > p.bestSaving {
		p.best, p.bestSaving = slices.Clone(p.current), saving
	}
}

func (p *packer) mark(b bid, isTaken bool) {
	for _, operand := range b.Operands {
		p.isTaken[operand] = isTaken
	}
}
