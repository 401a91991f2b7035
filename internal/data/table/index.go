package table

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Field names values by local names: those of an Attribute or, if that is empty,
// of the Element itself. An empty Element stands for any, and b also for a.b.
type Field struct{ Element, Attribute string }

// A Test relates a field to the value that is looked up. Those that are likely to pass less come first.
type Test uint8

// The field is equal to the value, as 1.0 is to 1; a network that holds it; its prefix or suffix; a text that starts with
// it; a latitude that the area spans; the low end of a range that holds it; or a number that is at most or at least the value.
const (
	Equal Test = iota
	Network
	Prefix
	Suffix
	Extends
	Latitude
	Between
	AtMost
	AtLeast
)

// Index says how elements are to be found.
type Index struct {
	Field
	Test Test
	// Case names a function, "lower" or "upper", of whose value the test is.
	Case string
	// High is the other end for Between. With IsKeyed, Key must also equal a value.
	High, Key Neighbour
	IsKeyed   bool
}

// A Neighbour is a field that lies inside the element which is Levels above an index's own.
type Neighbour struct {
	Field
	Levels int
}

func (n Neighbour) top(tree *xmlscan.Document, element int32) int32 {
	for range n.Levels {
		element = max(0, tree.Elements[element].Parent)
	}
	return element
}

// A view is a sorted list of postings. Most tests become a search for the values that are prefixes of a text:
// a network is the bits that its addresses start with, and a range lies in at most three such runs of a number's bits.
// What cannot be read has the empty value, so it is always found, and the exact test reports the fault.
// In a keyed index, each value comes after the name of a section.
type view struct {
	*btree.BTreeG[posting]
	// For a search of prefixes, counts has the hashes of the values, and lengths all that they have had, in order.
	counts  map[uint64]int
	lengths []int
}

type posting struct {
	value, key string
	element    int32
	entry      *Entry
}

func (a posting) less(b posting) bool {
	if order := strings.Compare(a.value, b.value); order != 0 {
		return order < 0
	}
	return a.inTableOrder(b) < 0
}

func (a posting) inTableOrder(b posting) int {
	return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.element, b.element))
}

var seed = maphash.MakeSeed()

func (v *view) add(p posting) {
	_, isRepeated := v.Set(p)
	if isRepeated || v.counts == nil {
		return
	}
	v.counts[maphash.String(seed, p.value)]++
	if i, isKnown := slices.BinarySearch(v.lengths, len(p.value)); !isKnown {
		v.lengths = slices.Insert(v.lengths, i, len(p.value))
	}
}

func (v *view) remove(p posting) {
	_, wasThere := v.Delete(p)
	if !wasThere || v.counts == nil {
		return
	}
	hash := maphash.String(seed, p.value)
	v.counts[hash]--
	if v.counts[hash] == 0 {
		delete(v.counts, hash)
	}
}

// Find visits the elements whose field may pass the test with a text, in order of key and then of document.
// The first call for an index reads the whole table, and the index is kept up from then on.
func (t *Table) Find(index Index, key, text string, visit func(e *Entry, element int32)) {
	if t == nil {
		return
	}
	v, found := t.view(index), make([]posting, 0, 8)
	if index.IsKeyed {
		found = index.search(section{v, sectionFor(key)}, text, found)
		found = index.search(section{v, manyKeys}, text, found)
	} else {
		found = index.search(section{v, ""}, text, found)
	}
	slices.SortFunc(found, posting.inTableOrder)
	for _, p := range found {
		visit(p.entry, p.element)
	}
}

func (t *Table) view(index Index) *view {
	if v := t.views[index]; v != nil {
		return v
	}
	v := &view{BTreeG: btree.NewBTreeGOptions(posting.less, btree.Options{NoLocks: true})}
	if index.Test != Equal && index.Test != Extends {
		v.counts = map[uint64]int{}
	}
	t.From("", func(e *Entry) bool {
		index.postings(e, v.add)
		return true
	})
	if t.views == nil {
		t.views = map[Index]*view{}
	}
	t.views[index] = v
	return v
}
