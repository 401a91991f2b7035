package compose

import (
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/compose/internal/reuse"
	"github.com/exmlql/exmlqld/internal/base/apitype"
)

// Plan tells how a subscription stands to the other services of a catalog.
// All of it keeps the detections as they are, except Reduced and Advice.
// It has Subscription, Canonical, Equivalents, Reuses, Reuse, Traffic, Composition, Reduced and Advice.
type Plan = apitype.Plan

// Reuse is a service that detects a part of a pattern.
// It has Service, Kind and Parent.
type Reuse = apitype.Reuse

// Plan returns the plan of the service with a name, if there is one.
func (c *Catalog) Plan(name string, method Method) (Plan, bool) {
	e := c.entries[name]
	if e == nil {
		return Plan{}, false
	}
	c.plant()
	above := c.exact.Above(e.exact)
	p := Plan{
		Subscription: name, Canonical: e.exact.Text, Reduced: e.loose.Text,
		Equivalents: without(c.exact.Find(e.exact).Names, name), Reuses: []string{}, Reuse: c.reuseOf(e, above),
		Traffic: trafficOf(c.blockRates(e.exact).Traffic(e.exact.Root)),
	}
	for _, r := range p.Reuse {
		p.Reuses = append(p.Reuses, r.Service)
	}
	if method == BySubstitution {
		above = c.exact.Substitutes(e.exact)
	}
	p.Composition, p.Advice = c.compose(e, e.exact, above), c.advise(e, &p)
	return p, true
}

func (c *Catalog) reuseOf(e *entry, above []reuse.Edge) []Reuse {
	byName := map[string]Reuse{}
	parents := reuse.Parents(above)
	for _, edge := range above {
		r := Reuse{Kind: "indirect", Parent: slices.ContainsFunc(parents, func(p reuse.Edge) bool { return p.Vertex == edge.Vertex })}
		if slices.ContainsFunc(edge.Matches, form.Match.IsDirect) {
			r.Kind = "direct"
		}
		for _, r.Service = range c.usableBy(e, edge.Names) {
			byName[r.Service] = r
		}
	}
	for _, name := range e.exact.Reads {
		if r, known := byName[name]; name != e.Name && c.resolve(name) != nil {
			byName[name] = Reuse{Service: name, Kind: "chained", Parent: r.Parent || !known}
		}
	}
	return sortedValues(byName)
}

// usableBy leaves out of some services e itself and those that read its results, since it would then wait for its own.
func (c *Catalog) usableBy(e *entry, names []string) []string {
	downstream := map[string]bool{}
	var follow func(name string)
	follow = func(name string) {
		if !downstream[name] {
			downstream[name] = true
			for reader := range c.readers[name] {
				follow(reader.Name)
			}
		}
	}
	follow(e.Name)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return downstream[name] })
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(append([]string{}, names...), func(other string) bool { return other == name })
}

func sortedValues[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
