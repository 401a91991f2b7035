package compose

import (
	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/compose/internal/reuse"
)

var assumedRate = reuse.Rate{PerSecond: 1, Assumed: true}

// rateOf returns the rate of a service: the known one, or else the estimate from its blocks.
func (c *Catalog) rateOf(service *entry, blocks reuse.BlockRates) reuse.Rate {
	if service.Rate != nil {
		return reuse.Rate{PerSecond: *service.Rate}
	}
	return blocks.Estimate(service.exact.Root)
}

// blockRates looks for a block's rate where it was written, then among
// the blocks of the pattern being planned, and then among the services.
func (c *Catalog) blockRates(planned *form.Pattern) reuse.BlockRates {
	own := map[string]float64{}
	planned.Root.Walk(func(n *form.Node) {
		if rate, ok := c.measured(n.Block); ok {
			own[n.Block.String()] = rate
		}
	})
	return func(b *form.Block) reuse.Rate {
		rate, ok := c.measured(b)
		if !ok {
			rate, ok = own[b.String()]
		}
		if !ok {
			return c.ceiling(b)
		}
		return reuse.Rate{PerSecond: rate}
	}
}

func (c *Catalog) measured(b *form.Block) (rate float64, ok bool) {
	if b == nil {
		return 0, false
	}
	if e := c.entries[b.Origin.Subscription.Name]; e != nil && e.compiled == b.Origin.Subscription && b.Origin.Index < len(e.BlockRates) {
		return e.BlockRates[b.Origin.Index], true
	}
	return 0, false
}

// ceiling returns the least known rate of the services that send all of a block's events. As in the paper, filters count for nothing.
func (c *Catalog) ceiling(b *form.Block) reuse.Rate {
	least, known := c.ceilings[b.String()]
	if known {
		return least
	}
	least = assumedRate
	for _, name := range c.exact.Covering(b) {
		if rate := c.entries[name].Rate; rate != nil && (least.Assumed || *rate < least.PerSecond) {
			least = reuse.Rate{PerSecond: *rate}
		}
	}
	if c.ceilings == nil {
		c.ceilings = map[string]reuse.Rate{}
	}
	c.ceilings[b.String()] = least
	return least
}
