// Package table holds a named set of XML documents, and finds their elements by value.
package table

import (
	"cmp"
	"strings"

	"github.com/tidwall/btree"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Table holds documents in order of key. The zero value is empty, and so is nil for reading.
type Table struct {
	entries btree.Map[string, *Entry]
	views   map[Field]*btree.BTreeG[posting]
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

// Field names values by local names: those of an Attribute or, if that is empty,
// of the Element itself. An empty Element stands for any, and b also for a.b.
type Field struct{ Element, Attribute string }

type posting struct {
	value, key string
	element    int32
	entry      *Entry
}

func (a posting) less(b posting) bool {
	if order := strings.Compare(a.value, b.value); order != 0 {
		return order < 0
	}
	return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.element, b.element)) < 0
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
	for field, view := range t.views {
		e.postings(field, func(p posting) { view.Set(p) })
	}
}

// Delete removes the entry under key, and reports whether there was one.
func (t *Table) Delete(key string) bool {
	e, found := t.entries.Delete(key)
	if found {
		for field, view := range t.views {
			e.postings(field, func(p posting) { view.Delete(p) })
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

// Find visits the elements whose field may equal a text, as 1.0 does 1, in order of key and then of document.
// The first call for a field indexes the whole table, and the index is kept up from then on.
func (t *Table) Find(field Field, text string, visit func(e *Entry, element int32)) {
	if t == nil {
		return
	}
	wanted := value.EqualityKey(text)
	t.view(field).Ascend(posting{value: wanted}, func(p posting) bool {
		if p.value != wanted {
			return false
		}
		visit(p.entry, p.element)
		return true
	})
}

// DropIndexes frees what Find has built. It builds again what is still wanted.
func (t *Table) DropIndexes() {
	if t != nil {
		t.views = nil
	}
}

func (t *Table) view(field Field) *btree.BTreeG[posting] {
	if view := t.views[field]; view != nil {
		return view
	}
	view := btree.NewBTreeGOptions(posting.less, btree.Options{NoLocks: true})
	t.From("", func(e *Entry) bool {
		e.postings(field, func(p posting) { view.Set(p) })
		return true
	})
	if t.views == nil {
		t.views = map[Field]*btree.BTreeG[posting]{}
	}
	t.views[field] = view
	return view
}

func (e *Entry) postings(field Field, visit func(posting)) {
	tree, dotted := e.Source.Tree, "."+field.Element
	for element := range int32(len(tree.Elements)) {
		if local := tree.Local(element); field.Element != "" && local != field.Element && !strings.HasSuffix(local, dotted) {
			continue
		}
		if field.Attribute == "" {
			visit(posting{value.EqualityKey(tree.Value(element)), e.Key, element, e})
			continue
		}
		for a := tree.Elements[element].Attr; a < tree.Elements[element].AttrEnd; a++ {
			if tree.AttrLocal(a) == field.Attribute {
				visit(posting{value.EqualityKey(tree.AttrValue(a)), e.Key, element, e})
			}
		}
	}
}
