package core

import (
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

func orDefault(n, fallback int) int {
	if n <= 0 {
		return fallback
	}
	return n
}

func (l Limits) withDefaults() Limits {
	return Limits{
		DocumentBytes:   orDefault(l.DocumentBytes, xmlscan.DefaultBytes),
		Depth:           orDefault(l.Depth, xmlscan.DefaultDepth),
		Attributes:      orDefault(l.Attributes, xmlscan.DefaultAttributes),
		EntityExpansion: orDefault(l.EntityExpansion, xmlscan.DefaultExpansion),
		Rows:            orDefault(l.Rows, event.DefaultRows),
		Results:         orDefault(l.Results, 250_000),
		OutputBytes:     orDefault(l.OutputBytes, 128<<20),
		ResultBytes:     orDefault(l.ResultBytes, 8<<20),
		SubjectBytes:    orDefault(l.SubjectBytes, 1024),
		Stored:          orDefault(l.Stored, 2_000_000),
		StoredBytes:     orDefault(l.StoredBytes, 1<<30),
		QueryBytes:      orDefault(l.QueryBytes, 1<<20),
		QueryDepth:      orDefault(l.QueryDepth, 200),
	}
}

func (l *Limits) forScanner() xmlscan.Limits {
	return xmlscan.Limits{
		Bytes: orDefault(l.DocumentBytes, xmlscan.DefaultBytes), Depth: orDefault(l.Depth, xmlscan.DefaultDepth),
		Attributes: orDefault(l.Attributes, xmlscan.DefaultAttributes), Expansion: orDefault(l.EntityExpansion, xmlscan.DefaultExpansion),
	}
}

// fields lists the limits in the order in which a snapshot holds them.
func (l *Limits) fields() []*int {
	return []*int{
		&l.DocumentBytes, &l.Depth, &l.Attributes, &l.EntityExpansion, &l.Rows, &l.Results,
		&l.ResultBytes, &l.SubjectBytes, &l.Stored, &l.StoredBytes, &l.QueryBytes, &l.QueryDepth, &l.OutputBytes,
	}
}
