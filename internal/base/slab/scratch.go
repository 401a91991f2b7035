package slab

import (
	"slices"
	"weak"
)

// Scratch is a list that is filled and emptied many times. If a huge input has grown it, the garbage collector may have its
// memory whenever it is empty. Until then that is used again.
type Scratch[T any] struct {
	Items []T
	left  weak.Pointer[[]T]
}

// Push adds an item.
func (s *Scratch[T]) Push(item T) { s.Items = append(s.Items, item) }

// Grow makes room for n more items.
func (s *Scratch[T]) Grow(n int) {
	if len(s.Items) == 0 && n > largestBlock {
		if left := s.left.Value(); left != nil {
			s.Items, s.left = *left, weak.Pointer[[]T]{}
		}
	}
	s.Items = slices.Grow(s.Items, n)
}

// Extend adds n zero values, and returns them.
func (s *Scratch[T]) Extend(n int) []T {
	s.Grow(n)
	s.Items = s.Items[:len(s.Items)+n]
	added := s.Items[len(s.Items)-n:]
	clear(added)
	return added
}

// Truncate keeps the first n items.
func (s *Scratch[T]) Truncate(n int) {
	if s.Items = s.Items[:n]; n == 0 && cap(s.Items) > largestBlock {
		s.left, s.Items = weak.Make(new(s.Items)), nil
	}
}
