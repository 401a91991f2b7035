package core

import (
	"strings"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Scanned is a document whose XML has been checked, which other goroutines can
// do ahead of the engine. The zero value is ready, and reuses its memory.
type Scanned struct {
	document Document
	charset  string
	limits   xmlscan.Limits
	err      error
	matches  Matches
	// isUnread is set if the matches stand in for the scan. The tree is then that of some other document.
	isUnread bool
	// standsInFor is set if such matches hold only for one edition of the index.
	standsInFor fsm.Edition
	// needsTree is set if the engine will read the tree, even with the matches.
	needsTree bool
	controls  int
	// firstBlocks are those of the first matches or candidates, once Anticipate has looked them up. They are only for prefetching.
	firstBlocks [mostAnticipated]*fsm.Block
	found       fsm.Found
	tree        xmlscan.Document
}

// Scan checks a document, whose XML and Header must then stay unchanged until it is published.
func (s *Scanned) Scan(d Document, limits Limits) {
	s.document = d
	ScanInPlace(s, &limits)
}

// IsSound reports whether the document is well-formed and within the limits.
func (s *Scanned) IsSound() bool { return s.err == nil }

// Controls counts the control characters in the document that were read as U+FFFD.
func (s *Scanned) Controls() int { return s.controls }

func (s *Scanned) scan(limits xmlscan.Limits) {
	if s.isUnread {
		s.matches = nil // They are not its own, to be written over.
	}
	s.limits, s.matches, s.isUnread = limits, s.matches[:0], false
	s.found.Forget()
	clear(s.firstBlocks[:])
	s.err = s.tree.Scan(s.document.XML, s.charset, &s.limits)
	s.controls = s.tree.Controls
}

// fill scans a document unless it has matches. Whatever then needs its tree has the arena scan it.
func (s *Scanned) fill(d *Document, matches Matches, limits *Limits) {
	s.document, s.charset = *d, charsetOf(d.Header)
	if matches == nil {
		s.scan(limits.forScanner())
		return
	}
	s.limits, s.err, s.matches, s.isUnread, s.controls = limits.forScanner(), nil, matches, true, 0
	s.standsInFor = fsm.Edition{}
	s.found.Forget()
	clear(s.firstBlocks[:])
}

func (s *Scanned) dropMatches() {
	if s.isUnread {
		s.scan(s.limits)
	}
	s.matches = s.matches[:0]
}

func (s *Scanned) treeIfRead() *xmlscan.Document {
	if s.isUnread {
		return nil
	}
	return &s.tree
}

func (s *Scanned) elements() int {
	if len(s.matches) > 0 {
		return s.matches.elements()
	}
	return len(s.tree.Elements)
}

func charsetOf(header map[string][]string) string {
	if len(header) == 0 {
		return ""
	}
	// Of several spellings the least is taken, so that the map's order does not matter.
	var spelling, contentType string
	for name, values := range header {
		if strings.EqualFold(name, wire.ContentType) && len(values) > 0 && (spelling == "" || name < spelling) {
			spelling, contentType = name, values[0]
		}
	}
	return xmlscan.Charset(contentType)
}
