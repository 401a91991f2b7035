// Package hashed maps numbers that are already good hashes to small values.
//
// Unlike a Go map it reads one cache line for a lookup, and gives its memory back as it empties.
package hashed

import (
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
)

// Table is ready at its zero value. It grows one shard at a time, so no change takes long.
type Table[T comparable] struct{ shards [256]shard[T] }

// A shard probes linearly, and is at most three quarters full.
type shard[T comparable] struct {
	slots []slot[T]
	count int
}

type slot[T comparable] struct {
	hash  uint64
	value T
}

func (s *slot[T]) isEmpty() bool {
	var zero T
	return s.value == zero
}

const minSlots = 8

// Get returns the value under hash, or the zero value.
func (t *Table[T]) Get(hash uint64) (value T) {
	s := &t.shards[hash>>56]
	if s.count == 0 {
		return value
	}
	return s.slots[s.find(hash)].value
}

// Prefetch starts to bring what Get will read into the cache.
func (t *Table[T]) Prefetch(hash uint64) {
	if s := &t.shards[hash>>56]; s.count > 0 {
		at := &s.slots[int(hash)&(len(s.slots)-1)]
		prefetch.Bytes(unsafe.Pointer(at), 2*int(unsafe.Sizeof(*at)))
	}
}

// Set stores a value that is not zero.
func (t *Table[T]) Set(hash uint64, value T) {
	s := &t.shards[hash>>56]
	if 4*(s.count+1) > 3*len(s.slots) {
		s.resize(max(minSlots, 2*len(s.slots)))
	}
	at := &s.slots[s.find(hash)]
	if at.isEmpty() {
		s.count++
	}
	at.hash, at.value = hash, value
}

// Delete removes the value under hash, which must have one.
func (t *Table[T]) Delete(hash uint64) {
	s := &t.shards[hash>>56]
	mask, hole := len(s.slots)-1, s.find(hash)
	// Whatever was pushed past the hole moves back into it.
	for at := (hole + 1) & mask; !s.slots[at].isEmpty(); at = (at + 1) & mask {
		if (at-int(s.slots[at].hash))&mask >= (at-hole)&mask {
			s.slots[hole], hole = s.slots[at], at
		}
	}
	s.slots[hole] = slot[T]{}
	if s.count--; s.count < len(s.slots)/16 && len(s.slots) >= 4*minSlots {
		s.resize(len(s.slots) / 4)
	}
}

// find returns the slot that holds hash, or the empty one where it would go.
func (s *shard[T]) find(hash uint64) int {
	mask := len(s.slots) - 1
	at := int(hash) & mask
	for !s.slots[at].isEmpty() && s.slots[at].hash != hash {
		at = (at + 1) & mask
	}
	return at
}

func (s *shard[T]) resize(size int) {
	old := s.slots
	s.slots = make([]slot[T], size)
	for _, kept := range old {
		if !kept.isEmpty() {
			s.slots[s.find(kept.hash)] = kept
		}
	}
}
