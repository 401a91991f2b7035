// Package shape writes a first subscription for some documents: a pattern with a variable
// for each of their values, samples of those in comments, and a template that lists them.
package shape

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// These keep a survey small whatever it reads, as where data is used for names.
const (
	mostRoots, mostPlaces = 50, 50_000
	deepest               = 24
	mostSamples           = 2
	longestSample         = 40
)

const schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"

// Survey is what some documents have in common, by the name of their root.
type Survey struct {
	// Documents counts those that could be read, and Others those of them that have one kind of root too many.
	Documents, Others int

	top    place
	places int
}

// A name is how a pattern calls an element or attribute. Unless it is qualified, its namespace does not matter.
type name struct {
	local, uri               string
	isQualified, isAttribute bool
}

// A place stands for all the elements or attributes that one path leads to.
type place struct {
	name
	prefix string
	parent *place
	// parts are its attributes and children, in the order in which they were first seen.
	parts  []*place
	byName map[name]*place
	// count is how many there were, and parents how many elements they were in. lastParent numbers the latest of those.
	count, parents, lastParent int
	// crowd is the most in one document, and run the number so far in the document lastDocument.
	crowd, run, lastDocument int
	samples                  []string
	// isMixed is set once text has stood beside child elements, and isCut if some of its parts are not surveyed.
	isMixed, isCut bool
}

func (p *place) repeats() bool    { return p.count > p.parents }
func (p *place) isOptional() bool { return p.parents < p.parent.count }

// Read adds the documents of a corpus, and reports each that cannot be read.
func (s *Survey) Read(reader *corpus.Reader, refused func(*corpus.Error)) {
	var tree xmlscan.Document
	for {
		d, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if fault, ok := errors.AsType[*corpus.Error](err); ok {
			refused(fault)
			continue
		}
		var charset string
		for header, values := range d.Header {
			if strings.EqualFold(header, wire.ContentType) {
				charset = max(charset, xmlscan.Charset(values[0]))
			}
		}
		if fault, ok := errors.AsType[*xmlscan.Error](tree.Scan(d.XML, charset, new(xmlscan.Limits))); ok {
			refused(&corpus.Error{Place: d.Locate(fault.Line, fault.Column), Cause: d.LocateCause(fault.Cause)})
			continue
		}
		s.add(&tree)
	}
}

func (s *Survey) add(tree *xmlscan.Document) {
	s.Documents++
	s.top.count++
	root := name{local: tree.Local(0)}
	if s.top.byName[root] == nil && (len(s.top.parts) == mostRoots || s.places == mostPlaces || !root.canBeWritten()) {
		s.Others++
		return
	}
	s.element(s.visit(&s.top, root, ""), tree, 0, 0)
}

func (s *Survey) element(p *place, tree *xmlscan.Document, e int32, depth int) {
	for a := tree.Elements[e].Attr; a < tree.Elements[e].AttrEnd; a++ {
		n := name{local: tree.AttrLocal(a), uri: tree.AttrURI(a), isQualified: tree.AttrURI(a) != "", isAttribute: true}
		if n.uri == schemaInstance && n.local != "type" {
			continue
		}
		if attribute := s.visit(p, n, tree.AttrPrefix(a)); attribute != nil {
			attribute.sample(tree.AttrValue(a))
		}
	}
	var hasText, hasChildren bool
	tree.EachChild(e, func(child int32, _ string) {
		if child < 0 {
			hasText = true
			return
		}
		n := name{local: tree.Local(child)}
		if tree.IsForeignTwin(child) {
			n.uri, n.isQualified = tree.URI(child), true
		}
		hasChildren = true
		if depth == deepest {
			p.isCut = true
		} else if inner := s.visit(p, n, tree.Prefix(child)); inner != nil {
			s.element(inner, tree, child, depth+1)
		}
	})
	p.isMixed = p.isMixed || hasText && hasChildren
	if hasText && len(p.samples) < mostSamples {
		p.sample(tree.Value(e))
	}
}

// visit counts a part of the latest element at parent. It returns nil if there is no room for it, or no way to name it.
func (s *Survey) visit(parent *place, n name, prefix string) *place {
	p := parent.byName[n]
	if p == nil {
		if s.places == mostPlaces || !n.canBeWritten() {
			parent.isCut = true
			return nil
		}
		if parent.byName == nil {
			parent.byName = map[name]*place{}
		}
		n.local, n.uri = strings.Clone(n.local), strings.Clone(n.uri)
		p = &place{name: n, prefix: strings.Clone(prefix), parent: parent}
		parent.byName[n], parent.parts, s.places = p, append(parent.parts, p), s.places+1
	}
	if p.lastParent != parent.count {
		p.parents, p.lastParent = p.parents+1, parent.count
	}
	if p.lastDocument != s.Documents {
		p.run, p.lastDocument = 0, s.Documents
	}
	p.count, p.run = p.count+1, p.run+1
	p.crowd = max(p.crowd, p.run)
	return p
}

func (n name) canBeWritten() bool {
	return !strings.Contains(n.local, ":") && words.Printable(n.uri) == n.uri
}

func (p *place) sample(value string) {
	if len(p.samples) == mostSamples || value == "" {
		return
	}
	if value = words.Cut(value, longestSample); !slices.Contains(p.samples, value) {
		p.samples = append(p.samples, strings.Clone(value))
	}
}
