package state

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/exmlql/exmlqld/internal/data/event"
)

// A Freeze lets another goroutine read accounts as they were at one moment, while their own goes on changing them.
//
// Freezing a store only notes its two ends. The reader then walks from one to the other, and an entry that is removed
// ahead of it is put by for it. A stored entry never changes, apart from its links, and until Thaw none is used again.
type Freeze struct {
	// mutex guards the fields of the frozen stores, and the links of the entries that the reader has yet to pass.
	mutex    sync.Mutex
	isThawed atomic.Bool
	stores   []*frozenStore
}

type frozenStore struct {
	freeze *Freeze
	number int
	// The reader has yet to pass the entries from next to last, unless next is nil.
	next, last *Entry
	entries    []*Entry
	removed    []*Entry
}

// Frozen is an account as it was.
type Frozen struct {
	layout *Layout
	stores []*frozenStore
}

// Freeze begins one, or returns nil while there is another.
func (s *Space) Freeze() *Freeze {
	if s.isFrozen() {
		return nil
	}
	s.freeze = new(Freeze)
	return s.freeze
}

func (s *Space) isFrozen() bool {
	if s.freeze != nil && s.freeze.isThawed.Load() {
		s.freeze = nil
	}
	return s.freeze != nil
}

// Thaw ends the freeze. It is for the reader.
func (f *Freeze) Thaw() {
	for _, s := range f.stores {
		f.mutex.Lock()
		s.next, s.last, s.entries, s.removed = nil, nil, nil, nil
		f.mutex.Unlock()
	}
	f.stores = nil
	f.isThawed.Store(true)
}

// Add freezes an account, which must not have changed since the freeze began.
func (f *Freeze) Add(a *Account) *Frozen {
	first := len(f.stores)
	for i := range a.stores {
		s := &a.stores[i]
		if s.oldest == nil {
			continue
		}
		frozen := &frozenStore{freeze: f, number: i}
		f.stores = append(f.stores, frozen)
		if !s.IsRevised {
			frozen.next, frozen.last, s.frozen = s.oldest, s.newest, frozen
			continue
		}
		for e := s.oldest; e != nil; e = e.newer {
			frozen.entries = append(frozen.entries, new(*e))
		}
	}
	return &Frozen{a.layout, slices.Clip(f.stores[first:])}
}

// unlinkFrozen takes an entry out of a store that the reader may not have finished with.
func (s *Store) unlinkFrozen(e *Entry) {
	f := s.frozen
	f.freeze.mutex.Lock()
	defer f.freeze.mutex.Unlock()
	switch {
	case f.next == nil:
		s.frozen = nil
	case e.order >= f.next.order && e.order <= f.last.order:
		f.removed = append(f.removed, e)
		switch e {
		case f.next:
			f.pass()
		case f.last:
			f.last = e.older
		}
	}
	s.unlink(e)
}

// pass moves next on. It never reads the link of the last, which is written with no lock as entries are added.
func (f *frozenStore) pass() {
	if f.next == f.last {
		f.next, f.last = nil, nil
	} else {
		f.next = f.next.newer
	}
}

// all returns the entries that the store had, oldest first.
func (f *frozenStore) all() []*Entry {
	const run = 1024
	for isDone := false; !isDone; {
		f.entries = slices.Grow(f.entries, min(len(f.entries), run))
		f.freeze.mutex.Lock()
		for n := 0; n < run && f.next != nil; n++ {
			f.entries = append(f.entries, f.next)
			f.pass()
		}
		isDone = f.next == nil
		f.freeze.mutex.Unlock()
	}
	if len(f.removed) > 0 {
		f.entries, f.removed = append(f.entries, f.removed...), nil
		slices.SortFunc(f.entries, func(a, b *Entry) int { return cmp.Compare(a.order, b.order) })
	}
	return f.entries
}

// Encode writes what Account.Encode would have.
func (a *Frozen) Encode(w *event.Encoder) {
	out := beginAccount(w, a.layout)
	for _, s := range a.stores {
		out.store(a.layout.Specs[s.number], slices.Values(s.all()))
	}
	out.end()
}
