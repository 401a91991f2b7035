package replay

import (
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// NoteOutage tells an engine of the outage that a document's stamp may have.
// Before its first document it has no deadlines to hold, and several documents may have one stamp.
func NoteOutage(e *core.Engine, d *corpus.Document) {
	if o := d.Outage; o != nil && !e.Now().IsZero() && !e.Now().After(o.From) {
		e.SiteOutage(o.From, core.SiteOutage{Until: o.Until, Grace: o.Grace, Patience: core.ForGood})
	}
}
