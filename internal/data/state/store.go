// Package state keeps what outlives an input: occurrences by key, with their timers and expiry.
//
// Everything is an Entry in a Store, so one mechanism counts it, expires it, evicts it and
// writes it to a snapshot. A key with no entries leaves nothing behind.
package state

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Spec describes one store of every subscription that has the same plan.
type Spec struct {
	// Name identifies the store in snapshots, so it never changes.
	Name string
	// Vars are the columns that its entries keep.
	Vars []plan.Var
	// MarkKeys are the variables that begin the key of a mark which is no twin of an occurrence.
	MarkKeys []plan.Var
	// Phase says what happens when an entry's time comes.
	Phase Phase
	// OnArrival puts the store on the arrival clock even if its subscription is on document time.
	OnArrival bool
	// Uncounted entries only index others. They are not counted as stored, nor evicted.
	Uncounted bool
	// IsHeld keeps its entries from ringing or lapsing until the grace after an outage has ended.
	IsHeld bool
	// IsRevised allows the extents of its entries, which are few, to be changed.
	IsRevised bool
	// Trims lists stores with the same keys whose entries matter only if
	// their first step is after the last step of some entry here.
	Trims []int
	// Role is for whoever made the store.
	Role any
}

// Layout lists the stores of a plan.
type Layout struct {
	Plan  *plan.Plan
	Specs []*Spec
}

// Add appends a store and returns its number.
func (l *Layout) Add(spec Spec) int {
	l.Specs = append(l.Specs, &spec)
	return len(l.Specs) - 1
}

// Store holds entries by key, oldest first.
type Store struct {
	*Spec
	account        *Account
	oldest, newest *Entry
	// line is the first of the entries that came in order of Due. Only it is in the clock's heap.
	line    *Entry
	lineEnd interval.Time
	// topics are where the store announces the keys that it holds.
	topics []Topic
	frozen *frozenStore
	salt   uint32
	count  int32
}

// Entry is a stored occurrence, or a bare mark with only an extent.
// Once removed it can be read until Space.Release.
type Entry struct {
	event.Packed
	// Due is when its alarm rings, or the last time at which it is kept.
	Due    interval.Time
	bucket *Bucket
	clock  *Clock
	// The oldest entry of a bucket has the newest as its prev.
	prev, next   *Entry
	older, newer *Entry
	// twin is a ring of entries that are removed together.
	twin    *Entry
	order   uint64
	place   int32
	inLine  bool
	removed bool
}

// Account returns the account that s belongs to.
func (s *Store) Account() *Account { return s.account }

// Oldest returns the oldest entry under any key, or nil.
func (s *Store) Oldest() *Entry { return s.oldest }

// Len returns the number of entries under all keys.
func (s *Store) Len() int { return int(s.count) }

// Find returns the entries under key, or nil if there are none.
func (s *Store) Find(key []byte) *Bucket {
	if s.oldest == nil {
		return nil
	}
	space := s.account.space
	return space.buckets.find(s, key, space.hash(key))
}

// Add stores o under key. Past what Space.Allow allows, it panics with an event.Overrun instead.
func (s *Store) Add(key []byte, o *event.Occurrence, due interval.Time) *Entry {
	space := s.account.space
	if space.allowance < 0 || space.bulkAllowance < 0 {
		panic(event.Overrun("stores more for one input than the limit on stored bytes allows"))
	}
	e := space.newEntry()
	space.arena.Pack(&e.Packed, o, s.Vars)
	bytes := len(key) + e.Size() + e.CopiedBytes()
	space.allowance, space.bulkAllowance = space.allowance-bytes, space.bulkAllowance-max(bytes-smallEntry, 0)
	s.link(e, key, due, space.nextOrder())
	return e
}

// Mark stores an entry that has only an extent.
func (s *Store) Mark(key []byte, x *event.Extent, due interval.Time) *Entry {
	space := s.account.space
	e := space.newEntry()
	e.Extent = *x
	s.link(e, key, due, space.nextOrder())
	return e
}

func (s *Store) link(e *Entry, key []byte, due interval.Time, order uint64) {
	s.account.space.bucketFor(s, key).push(e)
	if e.older = s.newest; s.newest == nil {
		s.oldest = e
	} else {
		s.newest.newer = e
	}
	s.newest = e
	s.count++
	e.Due, e.order = due, order
	s.schedule(e)
	s.account.charge(e, 1)
}

// Store returns the store that holds e.
func (e *Entry) Store() *Store { return e.bucket.store }

// Bucket returns the entries that share e's key.
func (e *Entry) Bucket() *Bucket { return e.bucket }

// Next returns the next newer entry under the same key, or nil.
func (e *Entry) Next() *Entry { return e.next }

// Previous returns the next older entry under the same key, or nil.
func (e *Entry) Previous() *Entry {
	if e == e.bucket.head {
		return nil
	}
	return e.prev
}

// Newer returns the next newer entry of the store, under any key, or nil.
func (e *Entry) Newer() *Entry { return e.newer }

// Before reports whether e was stored before other.
func (e *Entry) Before(other *Entry) bool { return e.order < other.order }

// Occurrence unpacks e. It lasts as long as the current input.
func (e *Entry) Occurrence() *event.Occurrence {
	s := e.bucket.store
	return s.account.space.arena.Unpack(&e.Packed, s.Vars, len(s.account.layout.Plan.Vars))
}

// Tie makes the new entry twin share e's fate.
func (e *Entry) Tie(twin *Entry) {
	if e.twin == nil {
		e.twin = e
	}
	twin.twin, e.twin = e.twin, twin
}

// Primary returns the entry of e's ring that holds the occurrence.
func (e *Entry) Primary() *Entry {
	for e.Store().Uncounted {
		e = e.twin
	}
	return e
}

// Remove takes e and its twins out of their stores. Removing an entry again does nothing.
func (e *Entry) Remove() {
	if e.removed {
		return
	}
	e.removed = true
	b := e.bucket
	s, wasOldest := b.store, b.head == e
	s.unschedule(e)
	if s.frozen != nil {
		s.unlinkFrozen(e)
	} else {
		s.unlink(e)
	}
	s.account.charge(e, -1)
	b.remove(e)
	s.account.space.retire(e)
	if wasOldest {
		for _, trimmed := range s.Trims {
			s.account.stores[trimmed].trim(b)
		}
	}
	if e.twin != nil {
		e.twin.Remove()
	}
}

func (s *Store) unlink(e *Entry) {
	s.count--
	if e.older == nil {
		s.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		s.newest = e.older
	} else {
		e.newer.older = e.older
	}
}

// trim drops the entries that started too early for any of the watchers that remain.
func (s *Store) trim(watchers *Bucket) {
	b := s.Find(watchers.Key())
	for e := b.Oldest(); e != nil && (watchers.head == nil || e.First <= watchers.head.Last); e = b.Oldest() {
		e.Remove()
	}
}
