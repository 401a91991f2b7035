package compose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/compose/internal/reuse"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Catalog holds event services, and the reuse forest of their patterns. It belongs to one goroutine at a time.
type Catalog struct {
	compiler *exmlql.Compiler
	entries  map[string]*entry
	// names is in order, or nil after a change.
	names []string
	// readers has, for each name, the entries whose forms depend on what is under it.
	readers map[string]map[*entry]bool
	// unplanted are the entries that have yet to be put in the forests, which only planning needs.
	unplanted    map[*entry]bool
	exact, loose *reuse.Forest
	// ceilings remembers, by a block's text, what ceiling has found since the last change.
	ceilings map[string]reuse.Rate
}

type entry struct {
	Service
	compiled *plan.Subscription
	// exact and loose are nil until they are needed.
	exact, loose *form.Pattern
}

// NewCatalog returns an empty catalog, which reads queries with compiler. A nil one has the default limits.
func NewCatalog(compiler *exmlql.Compiler) *Catalog {
	return &Catalog{
		compiler: cmp.Or(compiler, new(exmlql.Compiler)),
		entries:  map[string]*entry{}, readers: map[string]map[*entry]bool{}, unplanted: map[*entry]bool{},
		exact: reuse.NewForest(), loose: reuse.NewForest(),
	}
}

// Put adds a service, or replaces the one of that name. It is cheap if only the rates and labels have changed.
func (c *Catalog) Put(s Service) error {
	if err := checkService(s); err != nil {
		return err
	}
	s, c.ceilings = cloneService(s), nil
	if old := c.entries[s.Name]; old != nil && queryOf(old.Service) == queryOf(s) && old.Declared == s.Declared {
		old.Service = s
		return nil
	}
	compiled, err := c.compiler.ParseOne(s.Name, queryOf(s))
	if err != nil && s.Query == "" {
		return fmt.Errorf("%s: the type %q is no element name, so the service needs a query", s.Name, s.Type)
	} else if err != nil {
		return err
	}
	c.Remove(s.Name)
	e := &entry{Service: s, compiled: planOf(compiled)}
	c.entries[s.Name], c.unplanted[e], c.names = e, true, nil
	return nil
}

// Remove takes a service out, and reports whether it was there.
func (c *Catalog) Remove(name string) bool {
	for reader := range c.readers[name] {
		c.forgetForms(reader)
	}
	e := c.entries[name]
	if e == nil {
		return false
	}
	c.forgetForms(e)
	delete(c.entries, name)
	delete(c.unplanted, e)
	c.names, c.ceilings = nil, nil
	return true
}

// Names returns those of all the services, in order.
func (c *Catalog) Names() []string { return slices.Clone(c.sortedNames()) }

func (c *Catalog) sortedNames() []string {
	if c.names == nil {
		c.names = slices.Sorted(maps.Keys(c.entries))
	}
	return c.names
}

// resolve finds the sender of a chain. A declared service sends nothing to this server's subjects.
func (c *Catalog) resolve(name string) *plan.Subscription {
	if e := c.entries[name]; e != nil && !e.Declared {
		return e.compiled
	}
	return nil
}

// withForms returns e with its forms, which hold until something that it reads changes.
func (c *Catalog) withForms(e *entry) *entry {
	if e.exact != nil {
		return e
	}
	e.exact, e.loose = form.Exact(e.compiled, c.resolve), form.Loose(e.compiled, c.resolve)
	for _, name := range e.reads() {
		if c.readers[name] == nil {
			c.readers[name] = map[*entry]bool{}
		}
		c.readers[name][e] = true
	}
	return e
}

func (e *entry) reads() []string { return slices.Concat(e.exact.Reads, e.loose.Reads) }

func (c *Catalog) forgetForms(e *entry) {
	if e.exact == nil {
		return
	}
	for _, name := range e.reads() {
		if delete(c.readers[name], e); len(c.readers[name]) == 0 {
			delete(c.readers, name)
		}
	}
	if !c.unplanted[e] {
		c.exact.Remove(e.Name, e.exact)
		c.loose.Remove(e.Name, e.loose)
	}
	e.exact, e.loose, c.unplanted[e] = nil, nil, true
}

// plant brings the forests up to date.
func (c *Catalog) plant() {
	for e := range c.unplanted {
		c.withForms(e)
		c.exact.Add(e.Name, e.exact)
		c.loose.Add(e.Name, e.loose)
	}
	if len(c.unplanted) > 0 {
		c.unplanted = map[*entry]bool{} // A cleared map would keep its size, and be as slow to range over.
	}
}
