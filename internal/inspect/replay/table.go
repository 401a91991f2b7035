package replay

import (
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// ChangeTable does what a document of a corpus says whose stamp names a table.
func ChangeTable(e *core.Engine, d *corpus.Document) error {
	NoteOutage(e, d)
	if !e.Now().IsZero() { // Time starts with the first document.
		e.Advance(d.Finish)
	}
	switch d.Table.Change {
	case corpus.DeleteEntry:
		e.DeleteEntry(d.Table.Name, d.Table.Key)
	case corpus.ClearTable:
		e.DeleteTable(d.Table.Name)
	default:
		return e.PutEntry(d.Table.Name, d.Table.Key, d.XML)
	}
	return nil
}

// changeTable leaves alone the tables that the job has loaded.
func (r *run) changeTable(d *corpus.Document) {
	if r.loaded[d.Table.Name] {
		return
	}
	r.filled[d.Table.Name] = true
	if err := ChangeTable(r.engine, d); err != nil {
		r.report.unreadable(&corpus.Error{Place: d.Place, Cause: err.Error()})
	}
	r.stepped()
}
