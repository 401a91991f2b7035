// Package slab hands out short-lived slices from large blocks, so that handling a
// document allocates nothing once the blocks have grown to fit.
package slab

const (
	smallestBlock = 64
	// largestBlock bounds what one huge document leaves allocated.
	largestBlock = 1 << 14
)

// Slab is a source of zeroed slices that stay valid until Reset. The zero value is ready.
type Slab[T any] struct {
	block []T
	used  int
	// spilled counts the values handed out from elsewhere than block.
	spilled int
	large   *largeBlocks[T]
}

// Take returns n zero values.
func (s *Slab[T]) Take(n int) []T {
	if s.used+n > len(s.block) {
		return s.takeFromNewBlock(n)
	}
	s.used += n
	return s.block[s.used-n : s.used : s.used]
}

// takeFromNewBlock leaves the full block to the garbage collector, as slices still point into it.
func (s *Slab[T]) takeFromNewBlock(n int) []T {
	isOwnBlock, isLargest := n > largestBlock/2, len(s.block) == largestBlock
	if s.large == nil && (isOwnBlock || isLargest) {
		s.large = new(largeBlocks[T])
	}
	switch {
	case isOwnBlock:
		block := s.large.take(n)
		s.large.handOut(block)
		s.spilled += n
		return block[:n:n]
	case isLargest:
		s.large.handOut(s.block)
		s.block = s.large.take(largestBlock)
	default:
		s.block = make([]T, min(largestBlock, max(smallestBlock, 2*len(s.block), 2*n)))
	}
	s.used, s.spilled = n, s.spilled+s.used
	return s.block[:n:n]
}

// New returns one zero value.
func (s *Slab[T]) New() *T { return &s.Take(1)[0] }

// Append is the built-in append, growing list from the slab.
func (s *Slab[T]) Append(list []T, item T) []T {
	if cap(list) == 0 {
		list = s.Take(1)[:0]
	} else if len(list) == cap(list) {
		grown := s.Take(2 * len(list))
		list = grown[:copy(grown, list)]
	}
	return append(list, item)
}

// Grow is slices.Grow, from the slab.
func (s *Slab[T]) Grow(list []T, n int) []T {
	if len(list)+n <= cap(list) {
		return list
	}
	grown := s.Take(len(list) + max(len(list), n))
	return grown[:copy(grown, list)]
}

// Spilled counts the values that were handed out since Reset, apart from those of the block in use.
func (s *Slab[T]) Spilled() int { return s.spilled }

// Shed leaves the block in use to the garbage collector. What was handed out stays valid.
func (s *Slab[T]) Shed() { *s = Slab[T]{} }

// Reset takes back everything that was handed out.
func (s *Slab[T]) Reset() {
	if s.used > 0 {
		clear(s.block[:s.used])
		s.used, s.spilled = 0, 0
	}
	if s.large != nil {
		s.large.reset()
	}
}
