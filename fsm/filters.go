package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
)

// Filters holds named filters, and finds those that a document passes. It belongs to one goroutine at a time.
type Filters struct {
	compiler exmlql.Compiler
	index    *Index
	// byName has each filter's block, whose Owner is the set of all its names.
	byName map[string]*Block
	shapes map[string]*sharedShape
	tree   xmlscan.Document
	arena  event.Arena
	xpath  xpaths.Evaluator
}

type sharedShape struct {
	*Shape
	users int
}

type names = map[string]bool

// Document is what filters are tried on.
type Document struct {
	Subject string
	XML     []byte
	// Received matters only to a filter that reads it, or that reads a time with no year.
	Received time.Time
}

// NewFilters returns an empty set of filters.
func NewFilters() *Filters {
	return &Filters{index: NewIndex(), byName: map[string]*Block{}, shapes: map[string]*sharedShape{}}
}

// Add adds a filter, in place of any of that name. Its text is a query with one block and
// nothing after the conditions. A mistake in it comes as an exmlql.ErrorList.
func (f *Filters) Add(name, text string) error {
	compiled, err := f.compiler.ParseOne(name, text)
	if err != nil {
		return err
	}
	s := (*plan.Handle)(compiled).Subscription()
	if p := s.Plan; !p.PerDocument || !p.Outputs[0].Implied || p.OncePer > 0 || len(p.Tables)+len(p.Final) > 0 {
		return fmt.Errorf("%s is no filter: that is one block with its predicates, and no table, composite, option or output", name)
	}
	f.Remove(name)
	shape := f.shapes[s.Plan.Shape]
	if shape == nil {
		shape = &sharedShape{Shape: Compile(s.Plan, 0)}
		f.shapes[s.Plan.Shape] = shape
	}
	shape.users++
	b := f.index.Add(shape.Shape, s.Params, func() *Block { return &Block{Owner: names{}} })
	b.Owner.(names)[name], f.byName[name] = true, b
	return nil
}

// Remove takes a filter out, and reports whether there was one.
func (f *Filters) Remove(name string) bool {
	b := f.byName[name]
	if b == nil {
		return false
	}
	delete(f.byName, name)
	delete(b.Owner.(names), name)
	if len(b.Owner.(names)) == 0 {
		f.index.Remove(b)
	}
	key := b.Shape.Block.Plan.Shape
	f.shapes[key].users--
	if f.shapes[key].users == 0 {
		delete(f.shapes, key)
	}
	return true
}

// Match returns the names of the filters that a document passes, in order. It fails if the document is
// malformed, or past the engine's default limits. A filter that meets a limit gives an error beside the other names.
func (f *Filters) Match(d Document) (passed []string, err error) {
	limits := xmlscan.Limits{Bytes: xmlscan.DefaultBytes, Depth: xmlscan.DefaultDepth, Attributes: xmlscan.DefaultAttributes, Expansion: xmlscan.DefaultExpansion}
	if err := f.tree.Scan(d.XML, "", &limits); err != nil {
		return nil, err
	}
	defer f.arena.Reset()
	defer f.xpath.Reset()
	source := &event.Source{Subject: d.Subject, Bytes: d.XML, Tree: &f.tree, Base: 1}
	if !d.Received.IsZero() {
		source.Span = interval.At(interval.FromTime(d.Received))
	}
	matcher := &match.Matcher{Arena: &f.arena, Eval: &eval.Context{Arena: &f.arena, XPath: &f.xpath}, MaxRows: event.DefaultRows}
	for _, c := range f.index.Find(source, strings.HasPrefix(d.Subject, wire.OutPrefix)) {
		var result match.Result
		matcher.Eval.Params = c.Block.Params
		overrun := event.CatchOverrun(func() { result = matcher.Match(c.Block.Shape.Block, source, c.Elements) })
		for _, name := range slices.Sorted(maps.Keys(c.Block.Owner.(names))) {
			if failure := cmp.Or(overrun, result.Err); failure != nil {
				err = errors.Join(err, fmt.Errorf("filter %s: %w", name, failure))
			} else if len(result.Occurrences) > 0 {
				passed = append(passed, name)
			}
		}
	}
	slices.Sort(passed)
	return passed, err
}
