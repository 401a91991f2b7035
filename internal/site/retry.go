package site

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// takeRetry sends a retried document the way of one that was published here, so that it meets its detector wherever that is.
// It reports false for a repetition, which only the log need hear of.
func (s *Site) takeRetry(entry *journal.Entry) (isFirst bool) {
	retried := s.Homes.Retried
	at, found := slices.BinarySearch(retried, entry.Key)
	if found || at == 0 && len(retried) == core.MostRetries {
		return false
	}
	retried = slices.Insert(retried, at, entry.Key)
	s.Homes.Retried = retried[max(len(retried)-core.MostRetries, 0):]
	s.route(&journal.Travelling{
		Origin: s.Name(), Finish: s.Now, Sequence: entry.Sequence, Subject: entry.Document.Subject, Header: entry.RetryHeader(), XML: entry.Document.XML,
	}, nil)
	return true
}

// isRetriedForOther reports whether a document is for one subscription only, whose home is not the site with a name.
func isRetriedForOther(d *journal.Travelling, site string) bool {
	return d.Origin != site && d.Header.Get(wire.RetryFor) != ""
}

// forLog returns a document as this site's log is to have it, or nil. A retry counts as one only at its origin.
func (s *Site) forLog(d *journal.Travelling) *journal.Travelling {
	switch {
	case d.Origin == s.Name():
		return d
	case isRetriedForOther(d, s.Name()):
		return nil
	}
	plain := *d
	plain.Header = journal.WithoutRetry(d.Header)
	return &plain
}
