package core

import "github.com/exmlql/exmlqld/fsm"

// These let a document's matches stand in for its scan on another core. They are functions, since Scanned's methods are public API.

// DocumentOf returns what was scanned. A change to it must be followed by ScanInPlace.
func DocumentOf(s *Scanned) *Document { return &s.document }

// ScanInPlace is Scan for the document that has been written there, and spares the copying of it.
func ScanInPlace(s *Scanned, limits *Limits) {
	s.charset = charsetOf(s.document.Header)
	s.scan(limits.forScanner())
}

// SufficientMatches returns a document's matches if they are all that the engine will read, and else nil. They last until the next Scan.
func SufficientMatches(s *Scanned) Matches {
	if len(s.matches) == 0 || s.needsTree || s.controls > 0 {
		return nil
	}
	return s.matches
}

// EditionOf returns that of the index in which a document was looked up.
func EditionOf(s *Scanned) fsm.Edition { return s.found.Edition() }

// StandIn has s take the place of another, from its SufficientMatches and its edition. If the index has changed by the
// document's turn, the engine scans it again.
func StandIn(s *Scanned, c *Coming, edition fsm.Edition, limits *Limits) {
	s.fill(&c.Document, c.Matches, limits)
	s.standsInFor = edition
}
