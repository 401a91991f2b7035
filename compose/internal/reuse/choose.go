package reuse

import (
	"cmp"
	"slices"

	"github.com/exmlql/exmlqld/compose/internal/form"
)

// Offer is a service that can stand in for a part of a pattern.
type Offer struct {
	form.Binding
	Rate Rate
}

// Composition is a pattern with services in place of some of its parts.
type Composition struct {
	Root *form.Node
	// Uses names those services, in order.
	Uses    []string
	Traffic Rate
}

// Compose takes the offers that leave a pattern with the least traffic. Where the traffic is equal, it prefers to reuse.
func Compose(q *form.Pattern, offers []Offer, rates BlockRates) Composition {
	c := chooser{rates: rates, offers: map[*form.Node][]Offer{}}
	for _, offer := range offers {
		c.offers[offer.Node] = append(c.offers[offer.Node], offer)
	}
	chosen := c.cheapest(q.Root).offers
	var bindings []form.Binding
	var result Composition
	for _, offer := range chosen {
		if bindings = append(bindings, offer.Binding); !slices.Contains(result.Uses, offer.Service) {
			result.Uses, result.Traffic = append(result.Uses, offer.Service), result.Traffic.plus(offer.Rate)
		}
	}
	slices.Sort(result.Uses)
	result.Root = q.Root.Bound(bindings)
	result.Traffic = result.Traffic.plus(rates.Traffic(result.Root))
	// The choice counts a block at each of its places, so it can lose where one that it replaces is still read elsewhere.
	if alone := rates.Traffic(q.Root); alone.PerSecond < result.Traffic.PerSecond {
		return Composition{Root: q.Root, Traffic: alone}
	}
	return result
}

type chooser struct {
	rates  BlockRates
	offers map[*form.Node][]Offer
}

// A choice is a way to feed a subtree.
type choice struct {
	traffic float64
	offers  []Offer
}

func (c *choice) add(other choice) {
	c.traffic, c.offers = c.traffic+other.traffic, append(c.offers, other.offers...)
}

func taking(o Offer) choice { return choice{o.Rate.PerSecond, []Offer{o}} }

func (c *chooser) cheapest(n *form.Node) choice {
	offers := c.offers[n]
	slices.SortStableFunc(offers, compareOffers)
	best := c.fromOperands(n, offers)
	if i := slices.IndexFunc(offers, func(o Offer) bool { return o.Operands == nil }); i >= 0 && offers[i].Rate.PerSecond <= best.traffic {
		return taking(offers[i])
	}
	return best
}

func compareOffers(a, b Offer) int {
	if c := cmp.Compare(a.Rate.PerSecond, b.Rate.PerSecond); c != 0 || a.Filtered == b.Filtered {
		return cmp.Or(c, cmp.Compare(a.Service, b.Service))
	}
	if a.Filtered {
		return 1
	}
	return -1
}

// fromOperands feeds n's operands, each by itself or several from one service.
func (c *chooser) fromOperands(n *form.Node, offers []Offer) (total choice) {
	if n.Block != nil {
		return choice{traffic: c.rates(n.Block).PerSecond}
	}
	alone := make([]choice, len(n.Operands))
	for i, operand := range n.Operands {
		alone[i] = c.cheapest(operand)
	}
	for _, offer := range pack(offers, alone) {
		total.add(taking(offer))
		for _, i := range offer.Operands {
			alone[i] = choice{}
		}
	}
	for _, own := range alone {
		total.add(own)
	}
	for _, guard := range n.Guards {
		total.add(c.cheapest(guard))
	}
	return total
}
