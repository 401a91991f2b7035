package site

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/site/placement"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
)

// A demand is a filter of a link or of a detector or, with neither, of a subscription that stays in the server's engine.
type demand struct {
	filter   placement.Filter
	link     *link
	detector *detector
	// reader names the detector's block for the meter.
	reader string
}

// A sieve finds who wants a document, with the engine's own index and matcher.
type sieve struct {
	demands []demand
	// index is nil until the first document after a change.
	index    *fsm.Index
	compiled map[string]compiledFilter
	shapes   map[shapeKey]*fsm.Shape

	tree  xmlscan.Document
	arena event.Arena
	xpath xpaths.Evaluator
	seen  map[string]bool
}

type compiledFilter struct {
	shape  *fsm.Shape
	params []value.Value
}

type shapeKey struct {
	plan  string
	block int
}

// A finding is what the sieve makes of a document. A malformed one has none.
type finding struct {
	kinds     []placement.Advertisement
	links     []*link
	detectors []*detector
	// readers are the blocks of those detectors that can move.
	readers []string
	isKept  bool
}

func (v *sieve) replace(demands []demand) { v.demands, v.index = demands, nil }

func (v *sieve) build() {
	known, shapes := v.compiled, v.shapes
	v.index, v.compiled, v.shapes = fsm.NewIndex(), map[string]compiledFilter{}, map[shapeKey]*fsm.Shape{}
	for _, d := range v.demands {
		text := d.filter.String()
		c, ok := known[text]
		if !ok {
			s, number := compileFilter(d.filter)
			key := shapeKey{s.Plan.Shape, number}
			if c = (compiledFilter{v.shapes[key], s.Params}); c.shape == nil {
				c.shape = shapes[key]
			}
			if c.shape == nil {
				c.shape = fsm.Compile(s.Plan, number)
			}
		}
		v.compiled[text], v.shapes[shapeKey{c.shape.Block.Plan.Shape, c.shape.Block.Number}] = c, c.shape
		b := v.index.Add(c.shape, c.params, func() *fsm.Block { return &fsm.Block{Owner: new([]demand)} })
		owners := b.Owner.(*[]demand)
		*owners = append(*owners, d)
	}
}

func (v *sieve) sift(d *journal.Travelling, limits core.Limits) (found finding) {
	entry := d.Entry(0)
	source := event.Source{
		Subject: d.Subject, Header: entry.Document.Header, Bytes: d.XML, Charset: charsetOf(d.Header),
		Span: interval.At(interval.Time(d.Finish)), Tree: &v.tree,
	}
	scanning := xmlscan.Limits{Bytes: limits.DocumentBytes, Depth: limits.Depth, Attributes: limits.Attributes, Expansion: limits.EntityExpansion}
	if !entry.IsUsable() || v.tree.Scan(d.XML, source.Charset, &scanning) != nil {
		return found
	}
	if start := entry.Document.Start; !start.IsZero() {
		source.Span.Start = min(source.Span.Finish, interval.FromTime(start))
	}
	if v.index == nil {
		v.build()
	}
	found.kinds = v.kindsOf(d.Subject)
	for _, c := range v.index.Find(&source, false) {
		if v.matches(c, &source, limits.Rows) {
			found.add(*c.Block.Owner.(*[]demand))
		}
	}
	v.xpath.Reset()
	v.arena.Reset()
	return found
}

func (f *finding) add(demands []demand) {
	for _, d := range demands {
		if d.detector != nil && !d.detector.IsReplica {
			f.readers = append(f.readers, d.reader)
		}
		switch {
		case d.link == nil && d.detector == nil:
			f.isKept = true
		case d.link != nil && !slices.Contains(f.links, d.link):
			f.links = append(f.links, d.link)
		case d.detector != nil && !slices.Contains(f.detectors, d.detector):
			f.detectors = append(f.detectors, d.detector)
		}
	}
}

// kindsOf names every element, since a main element matches at any depth.
func (v *sieve) kindsOf(subject string) (all []placement.Advertisement) {
	if v.seen == nil || len(v.seen) > mostKinds {
		v.seen = map[string]bool{}
	}
	clear(v.seen)
	for e := range v.tree.Elements {
		if name := v.tree.Local(int32(e)); !v.seen[name] {
			v.seen[name], all = true, append(all, placement.Advertisement{Subject: subject, Element: name})
		}
	}
	return all
}

// matches says yes if it cannot tell: tables are the subscriber's, and so is the report of a failure or a bad value.
func (v *sieve) matches(c fsm.Candidate, source *event.Source, maxRows int) (matches bool) {
	block := c.Block.Shape.Block
	if slices.ContainsFunc(block.Steps, func(s *plan.Step) bool { return s.Kind == plan.InTable }) {
		return true
	}
	defer func() { matches = recover() != nil || matches }()
	hasFault := false
	context := eval.Context{Arena: &v.arena, XPath: &v.xpath, Params: c.Block.Params, OnFault: func(*plan.Expr, string, string) { hasFault = true }}
	matcher := match.Matcher{Arena: &v.arena, Eval: &context, MaxRows: maxRows}
	result := matcher.Match(block, source, c.Elements)
	return hasFault || result.Err != nil || len(result.Occurrences)+len(result.BadTimes) > 0
}

// charsetOf takes the least of several spellings of the header, as the engine does.
func charsetOf(header map[string][]string) string {
	var spelling, contentType string
	for name, values := range header {
		if strings.EqualFold(name, wire.ContentType) && len(values) > 0 && (spelling == "" || name < spelling) {
			spelling, contentType = name, values[0]
		}
	}
	return xmlscan.Charset(contentType)
}
