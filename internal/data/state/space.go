package state

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
)

// Space holds the state of all the subscriptions of one engine.
type Space struct {
	// Arrival is the clock of every store that is not on document time.
	Arrival Clock
	// Count and Bytes total the accounts.
	Count, Bytes int
	// OnExpire, if set, is told of each entry whose time has run out.
	OnExpire func(*Entry)

	// held has the entries that Hold has taken off the arrival clock.
	held      Clock
	arena     *event.Arena
	seed      maphash.Seed
	buckets   table
	interests interests
	// order numbers entries as they are stored.
	order  uint64
	stores uint32
	freeze *Freeze
	// allowance is how many more bytes Add may copy.
	allowance, bulkAllowance int

	// What is removed is reused only after the input, as unpacked text points into it.
	retiredEntries, spareEntries []*Entry
	retiredBuckets, spareBuckets []*Bucket
}

// maxSpare bounds the memory that is kept for reuse.
const maxSpare = 512

// NewSpace returns an empty space that packs and unpacks with arena.
func NewSpace(arena *event.Arena) *Space {
	return &Space{arena: arena, allowance: math.MaxInt, bulkAllowance: math.MaxInt, seed: maphash.MakeSeed(), buckets: table{slots: make([]*Bucket, minSlots)}}
}

// Allow bounds the bytes that are stored from now on, however many of them are removed again.
// Of those, bulk may be what entries have beyond smallEntry.
func (s *Space) Allow(bytes, bulk int) { s.allowance, s.bulkAllowance = bytes, bulk }

const smallEntry = 1 << 10

func (s *Space) hash(key []byte) uint64 { return maphash.Bytes(s.seed, key) }

func (s *Space) nextOrder() uint64 {
	s.order++
	return s.order
}

func (s *Space) newEntry() *Entry { return reuse(&s.spareEntries) }

func reuse[T any](spare *[]*T) *T {
	n := len(*spare) - 1
	if n < 0 {
		return new(T)
	}
	item := (*spare)[n]
	(*spare)[n], *spare = nil, (*spare)[:n]
	return item
}

func (s *Space) bucketFor(store *Store, key []byte) *Bucket {
	hash := s.hash(key)
	if store.oldest != nil {
		if b := s.buckets.find(store, key, hash); b != nil {
			return b
		}
	}
	b := reuse(&s.spareBuckets)
	b.store, b.hash = store, uint32(hash)^store.salt
	b.setKey(key)
	s.buckets.insert(b)
	for _, topic := range store.topics {
		in := s.interests.add(topic.with(hash), store.account)
		in.also, b.interest = b.interest, in
	}
	return b
}

func (s *Space) retire(e *Entry) {
	if len(s.retiredEntries) < maxSpare {
		s.retiredEntries = append(s.retiredEntries, e)
	}
	b := e.bucket
	if b.head != nil {
		return
	}
	s.buckets.remove(b)
	for b.interest != nil {
		in := b.interest
		b.interest = in.also
		s.interests.remove(in)
	}
	if len(s.retiredBuckets) < maxSpare {
		s.retiredBuckets = append(s.retiredBuckets, b)
	}
}

// Release ends the life of every entry that has been removed.
func (s *Space) Release() {
	if s.isFrozen() {
		s.retiredEntries, s.retiredBuckets = slices.Delete(s.retiredEntries, 0, len(s.retiredEntries)), slices.Delete(s.retiredBuckets, 0, len(s.retiredBuckets))
	}
	for i, e := range s.retiredEntries {
		e.Clear()
		*e = Entry{Packed: e.Packed}
		if len(s.spareEntries) < maxSpare {
			s.spareEntries = append(s.spareEntries, e)
		}
		s.retiredEntries[i] = nil
	}
	for i, b := range s.retiredBuckets {
		*b = Bucket{}
		if len(s.spareBuckets) < maxSpare {
			s.spareBuckets = append(s.spareBuckets, b)
		}
		s.retiredBuckets[i] = nil
	}
	s.retiredEntries, s.retiredBuckets = s.retiredEntries[:0], s.retiredBuckets[:0]
}
