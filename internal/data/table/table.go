// Package table holds a named set of XML documents, and finds their elements by value.
package table

import (
	"github.com/tidwall/btree"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
)

// Table holds documents in order of key. The zero value is empty, and so is nil for reading.
type Table struct {
	entries btree.Map[string, *Entry]
	views   map[Index]*view
}

// Entry is one document. Its Source has a Tree of its own.
type Entry struct {
	Key    string
	Source *event.Source
	// Claim is set while the entry counts as a subscription's state, or has a timer.
	Claim *state.Entry
}

// Size estimates the memory that e takes, alike on every machine.
func (e *Entry) Size() int {
	const overhead, perNode = 400, 44
	return overhead + len(e.Key) + 2*len(e.Source.Bytes) + perNode*(len(e.Source.Tree.Elements)+len(e.Source.Tree.Attrs))
}

// Len returns the number of entries.
func (t *Table) Len() int {
	if t == nil {
		return 0
	}
	return t.entries.Len()
}

// Get returns the entry under key, or nil.
func (t *Table) Get(key string) *Entry {
	if t == nil {
		return nil
	}
	e, _ := t.entries.Get(key)
	return e
}

// Put stores e in place of any entry with its key.
func (t *Table) Put(e *Entry) {
	t.Delete(e.Key)
	t.entries.Set(e.Key, e)
	for index, v := range t.views {
		index.postings(e, v.add)
	}
}

// Delete removes the entry under key, and reports whether there was one.
func (t *Table) Delete(key string) bool {
	e, found := t.entries.Delete(key)
	if found {
		for index, v := range t.views {
			index.postings(e, v.remove)
		}
	}
	return found
}

// From visits the entries from a key on, until visit returns false.
func (t *Table) From(key string, visit func(*Entry) bool) {
	if t != nil {
		t.entries.Ascend(key, func(_ string, e *Entry) bool { return visit(e) })
	}
}

// DropIndexes frees what Find has built. It builds again what is still wanted.
func (t *Table) DropIndexes() {
	if t != nil {
		t.views = nil
	}
}
