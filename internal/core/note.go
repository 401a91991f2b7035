package core

import (
	"math"
	"strings"
)

// What commands have said of subscriptions and documents is noted in tables, so that every snapshot and copy has it.
// No query or request can spell their names.
const (
	notePrefix   = "."
	pausedTable  = notePrefix + "paused"
	retriedTable = notePrefix + "retried"
)

func isNoteTable(name string) bool { return strings.HasPrefix(name, notePrefix) }

func (e *Engine) note(table, key string) {
	limits := new(DefaultLimits()).forScanner()
	_, _ = e.put(table, key, []byte("<note/>"), &limits) // It is well-formed.
}

func (e *Engine) hasNote(table, key string) bool { return e.tables[table].Get(key) != nil }

// CopyNotes gives a new engine the pauses and the retries that another knows of.
func (e *Engine) CopyNotes(from *Engine) {
	for _, table := range [...]string{pausedTable, retriedTable} {
		for _, key := range from.Keys(table, "", math.MaxInt32) {
			e.note(table, key)
		}
	}
}

// SetPaused withholds the results of the subscription with a name, or stops doing so. All else goes on: it takes documents,
// changes tables, and is heard by those that read it. Were it to miss a document, it or they could report a false absence.
func (e *Engine) SetPaused(name string, isPaused bool) {
	if isPaused {
		e.note(pausedTable, name)
	} else {
		e.DeleteEntry(pausedTable, name)
	}
}

// IsPaused reports whether a subscription's results are withheld.
func (e *Engine) IsPaused(name string) bool { return len(e.tables) > 0 && e.hasNote(pausedTable, name) }

// MostRetries is how many retries are remembered. The lowest keys give way, and whatever lies below the rest then counts as retried.
const MostRetries = 1 << 16

// IsRetried reports whether a miss has been made up for.
func (e *Engine) IsRetried(key string) bool {
	return e.hasNote(retriedTable, key) || e.remembersMostRetries() && key < e.Keys(retriedTable, "", 1)[0]
}

func (e *Engine) remembersMostRetries() bool {
	t := e.tables[retriedTable]
	return t != nil && t.Len() >= MostRetries
}

// NoteRetry reports whether this is the first retry for a miss.
func (e *Engine) NoteRetry(key string) (isFirst bool) {
	if e.IsRetried(key) {
		return false
	}
	if e.remembersMostRetries() {
		e.DeleteEntry(retriedTable, e.Keys(retriedTable, "", 1)[0])
	}
	e.note(retriedTable, key)
	return true
}
