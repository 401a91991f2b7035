package core

import (
	"cmp"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Limits bound what one document or one subscription can cost. A field that is zero has its default.
// They count work and bytes, never time, so a replay meets them at the same place.
type Limits struct {
	// DocumentBytes, Depth, Attributes (on one element) and EntityExpansion (in bytes) refuse a document.
	DocumentBytes   int
	Depth           int
	Attributes      int
	EntityExpansion int
	// Rows bounds the rows that one block gets from a document, and the rows of one detection.
	Rows int
	// Results bounds what one subscription sends for one document or timer.
	Results int
	// OutputBytes bounds the bytes of those results together, and of all that it sends for the results of others that one leads to.
	OutputBytes  int
	ResultBytes  int
	SubjectBytes int
	// Stored and StoredBytes bound each subscription's state. Past them its oldest occurrences are evicted.
	Stored      int
	StoredBytes int
	// QueryBytes and QueryDepth bound the size and nesting of the text given to Subscribe.
	QueryBytes int
	QueryDepth int
}

// DefaultLimits returns the limits that apply where none are given.
func DefaultLimits() Limits { return Limits{}.withDefaults() }

func (l Limits) withDefaults() Limits {
	or := func(n, fallback int) int { return cmp.Or(max(n, 0), fallback) }
	return Limits{
		DocumentBytes:   or(l.DocumentBytes, xmlscan.DefaultBytes),
		Depth:           or(l.Depth, xmlscan.DefaultDepth),
		Attributes:      or(l.Attributes, xmlscan.DefaultAttributes),
		EntityExpansion: or(l.EntityExpansion, xmlscan.DefaultExpansion),
		Rows:            or(l.Rows, event.DefaultRows),
		Results:         or(l.Results, 250_000),
		OutputBytes:     or(l.OutputBytes, 128<<20),
		ResultBytes:     or(l.ResultBytes, 8<<20),
		SubjectBytes:    or(l.SubjectBytes, 1024),
		Stored:          or(l.Stored, 2_000_000),
		StoredBytes:     or(l.StoredBytes, 1<<30),
		QueryBytes:      or(l.QueryBytes, 1<<20),
		QueryDepth:      or(l.QueryDepth, 200),
	}
}

func (l *Limits) forScanner() xmlscan.Limits {
	return xmlscan.Limits{Bytes: l.DocumentBytes, Depth: l.Depth, Attributes: l.Attributes, Expansion: l.EntityExpansion}
}

// fields lists the limits in the order in which a snapshot holds them.
func (l *Limits) fields() []*int {
	return []*int{
		&l.DocumentBytes, &l.Depth, &l.Attributes, &l.EntityExpansion, &l.Rows, &l.Results,
		&l.ResultBytes, &l.SubjectBytes, &l.Stored, &l.StoredBytes, &l.QueryBytes, &l.QueryDepth, &l.OutputBytes,
	}
}
