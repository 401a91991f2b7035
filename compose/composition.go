package compose

import (
	"slices"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/compose/internal/reuse"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
)

// Method is a way to find the services that a pattern can be built from.
type Method int

const (
	// ByIndex asks the reuse forest.
	ByIndex Method = iota
	// BySubstitution compares every part of the pattern with every service. It finds none whose results need a filter.
	BySubstitution
)

// Composition is a way to detect a pattern.
// It has Pattern, Uses and Traffic.
type Composition = apitype.Composition

// Traffic is an estimate of the events that a detector takes in.
// It has PerSecond and Assumed.
type Traffic = apitype.Traffic

func trafficOf(rate reuse.Rate) Traffic { return Traffic(rate) }

// Compose returns the composition with the least traffic for a query, which it does not add to the catalog.
func (c *Catalog) Compose(query *exmlql.Subscription, method Method) Composition {
	c.plant()
	return c.composeQuery(query, form.Exact(planOf(query), c.resolve), method)
}

// ComposeReduced is Compose on the [Reduced] forms, so its composition may detect other events than the query does.
func (c *Catalog) ComposeReduced(query *exmlql.Subscription, method Method) Composition {
	c.plant()
	return c.composeQuery(query, form.Loose(planOf(query), c.resolve), method)
}

func (c *Catalog) composeQuery(query *exmlql.Subscription, p *form.Pattern, method Method) Composition {
	search := c.forestOf(p).Above
	if method == BySubstitution {
		search = c.forestOf(p).Substitutes
	}
	return c.compose(&entry{Service: Service{Name: query.Name()}}, p, search(p))
}

func (c *Catalog) forestOf(p *form.Pattern) *reuse.Forest {
	if p.Loose {
		return c.loose
	}
	return c.exact
}

// compose chooses among the services at the ends of some edges, and those with e's own pattern.
func (c *Catalog) compose(e *entry, p *form.Pattern, edges []reuse.Edge) Composition {
	var offers []reuse.Offer
	blocks := c.blockRates(p)
	offer := func(names []string, matches ...form.Match) {
		for _, name := range c.usableBy(e, names) {
			rate := c.rateOf(c.entries[name], blocks)
			for _, m := range matches {
				offers = append(offers, reuse.Offer{Binding: form.Binding{Match: m, Service: name}, Rate: rate})
			}
		}
	}
	for _, edge := range edges {
		offer(edge.Names, edge.Matches...)
	}
	if same := c.forestOf(p).Find(p); same != nil {
		offer(c.seniorTo(e, same.Names), form.Match{Part: form.Part{Node: p.Root}})
	}
	chosen := reuse.Compose(p, offers, blocks)
	return Composition{Pattern: chosen.Root.String(), Uses: append([]string{}, chosen.Uses...), Traffic: trafficOf(chosen.Traffic)}
}

// seniorTo returns the equivalents that e may use. One of them has to do the work: a declared one, or else the first by name.
func (c *Catalog) seniorTo(e *entry, equivalents []string) []string {
	if c.entries[e.Name] != e {
		return equivalents
	}
	return slices.DeleteFunc(slices.Clone(equivalents), func(name string) bool {
		if other := c.entries[name]; other.Declared != e.Declared {
			return e.Declared
		}
		return name > e.Name && !slices.Contains(e.exact.Reads, name)
	})
}
