package state

import (
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/data/event"
)

// Account holds the stores of one subscription, and counts what is in them.
type Account struct {
	// Owner is for whoever opened the account.
	Owner        any
	Count, Bytes int
	// ClockOf, if set, chooses the clock of each entry whose store is not OnArrival.
	ClockOf func(*Entry) *Clock

	space  *Space
	layout *Layout
	stores []Store
	// sources counts the uses of each large document, which is charged only once.
	sources map[*event.Source]int
	// only and topic are the memory of the usual account, with one store, which saves two cache misses.
	only  [1]Store
	topic [1]Topic
}

// Open returns an empty account whose stores follow the arrival clock.
func (s *Space) Open(layout *Layout, owner any) *Account {
	a := &Account{Owner: owner, space: s, layout: layout}
	if a.stores = a.only[:]; len(layout.Specs) != len(a.only) {
		a.stores = make([]Store, len(layout.Specs))
	}
	for i, spec := range layout.Specs {
		s.stores++
		a.stores[i] = Store{Spec: spec, account: a, salt: s.stores * 0x9e3779b1}
	}
	if len(a.stores) > 0 {
		a.stores[0].topics = a.topic[:0]
	}
	return a
}

// Vacate makes an empty account as it was when it was opened, but with no Owner. It reports whether it could.
func (a *Account) Vacate() bool {
	if a.Count != 0 || a.Bytes != 0 || !a.IsEmpty() || a.space.isFrozen() {
		return false
	}
	a.Owner, a.ClockOf = nil, nil
	for i := range a.stores {
		s := &a.stores[i]
		s.topics, s.frozen, s.lineEnd = s.topics[:0], nil, 0
	}
	return true
}

// Store returns the store with a number that Layout.Add gave.
func (a *Account) Store(number int) *Store { return &a.stores[number] }

// Entries calls visit for each counted entry, store by store and oldest first, until it returns false.
func (a *Account) Entries(visit func(*Entry) bool) {
	for i := range a.stores {
		for e := a.stores[i].oldest; e != nil && !a.stores[i].Uncounted; e = e.newer {
			if !visit(e) {
				return
			}
		}
	}
}

// Oldest returns the counted entry with the earliest last step, among the first of each store, or nil.
func (a *Account) Oldest() *Entry {
	var oldest *Entry
	for i := range a.stores {
		if s := &a.stores[i]; s.oldest != nil && !s.Uncounted && (oldest == nil || s.oldest.Last < oldest.Last) {
			oldest = s.oldest
		}
	}
	return oldest
}

// Clear removes everything.
func (a *Account) Clear() {
	for i := range a.stores {
		a.stores[i].Clear()
	}
}

// Charge adds bytes, or takes them away, for memory that the account causes elsewhere.
func (a *Account) Charge(bytes int) {
	a.Bytes += bytes
	a.space.Bytes += bytes
}

// entryOverhead is, to within a word, what an entry and its bucket take on a 64-bit machine. It is a
// constant, rather than measured, so that every machine evicts at the same place.
const entryOverhead = 232

// The overhead must be revised if the structures outgrow it.
var _ [entryOverhead + 8 - unsafe.Sizeof(Entry{}) - unsafe.Sizeof(Bucket{})]struct{}

func (a *Account) charge(e *Entry, sign int) {
	if e.Store().Uncounted {
		return
	}
	a.Count += sign
	a.space.Count += sign
	bytes := entryOverhead + len(e.bucket.Key()) + e.Size()
	for _, ref := range e.Refs() {
		bytes += a.sourceBytes(ref.Source, sign)
	}
	a.Charge(sign * bytes)
}

// sourceBytes returns what one more, or one fewer, use of s changes the account by.
func (a *Account) sourceBytes(s *event.Source, sign int) int {
	const large, refOverhead = 4 << 10, 48
	if len(s.Bytes) < large {
		return refOverhead + s.Size()
	}
	if a.sources == nil {
		a.sources = map[*event.Source]int{}
	}
	before := a.sources[s]
	if a.sources[s] += sign; before+sign == 0 {
		delete(a.sources, s)
	} else if before > 0 {
		return refOverhead
	}
	return refOverhead + s.Size()
}

// IsEmpty reports whether the account has no entries, counted or not.
func (a *Account) IsEmpty() bool {
	return !slices.ContainsFunc(a.stores, func(s Store) bool { return s.oldest != nil })
}
