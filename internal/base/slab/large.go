package slab

import (
	"slices"
	"unsafe"
	"weak"
)

// largeBlocks lets a huge document use the memory of the one before it, without keeping that from the garbage collector.
type largeBlocks[T any] struct{ handedOut, free []weakBlock[T] }

type weakBlock[T any] struct {
	first  weak.Pointer[T]
	length int
}

// take returns n zero values, in a block with room for fewer than twice as many.
func (l *largeBlocks[T]) take(n int) []T {
	for i, b := range slices.Backward(l.free) {
		if b.length < n || b.length >= 2*n {
			continue
		}
		l.free = slices.Delete(l.free, i, i+1)
		if first := b.first.Value(); first != nil {
			block := unsafe.Slice(first, b.length)[:n]
			clear(block)
			return block
		}
	}
	return make([]T, n)
}

// handOut notes a block that is free from the next reset.
func (l *largeBlocks[T]) handOut(block []T) {
	l.handedOut = append(l.handedOut, weakBlock[T]{weak.Make(&block[0]), cap(block)})
}

func (l *largeBlocks[T]) reset() {
	if len(l.handedOut) > 0 {
		l.free, l.handedOut = l.handedOut, nil
	}
}
