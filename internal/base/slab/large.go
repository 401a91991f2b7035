package slab

import (
	"slices"
	"unsafe"
	"weak"
)

// mostPiledBytes bounds what a slab keeps from the garbage collector during one document.
const mostPiledBytes = 16 << 20

// largeBlocks lets a huge document use the memory of the one before it. Between documents, the garbage collector may have that.
type largeBlocks[T any] struct {
	held *pile[T]
	left weak.Pointer[pile[T]]
}

type pile[T any] struct {
	handedOut, free [][]T
	handedOutBytes  int
}

// hold keeps the pile until the next reset.
func (l *largeBlocks[T]) hold() *pile[T] {
	if l.held == nil {
		l.held = l.left.Value()
	}
	if l.held == nil {
		l.held = new(pile[T])
		l.left = weak.Make(l.held)
	}
	return l.held
}

// take returns n zero values, in a block with room for fewer than twice as many.
func (l *largeBlocks[T]) take(n int) []T {
	p := l.hold()
	i := slices.IndexFunc(p.free, func(block []T) bool { return n <= cap(block) && cap(block) < 2*n })
	if i < 0 {
		return make([]T, n)
	}
	block := p.free[i][:n]
	p.free = slices.Delete(p.free, i, i+1)
	clear(block)
	return block
}

// handOut notes a block that is free from the next reset.
func (l *largeBlocks[T]) handOut(block []T) {
	p := l.hold()
	if p.handedOutBytes += cap(block) * int(unsafe.Sizeof(block[0])); p.handedOutBytes <= mostPiledBytes {
		p.handedOut = append(p.handedOut, block)
	}
}

func (l *largeBlocks[T]) reset() {
	if l.held != nil {
		*l.held, l.held = pile[T]{free: l.held.handedOut}, nil
	}
}
