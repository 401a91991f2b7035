package slab

import (
	"runtime"
	"slices"
	"testing"
	"weak"
)

func TestSlicesAreZeroAndDoNotOverlap(t *testing.T) {
	var s Slab[int]
	sizes := []int{1, 100, largestBlock / 2, largestBlock/2 + 1, 3 * largestBlock, 7, largestBlock, 5 * largestBlock, largestBlock / 3}
	for round := range 12 {
		var taken [][]int
		for i := range 40 {
			list := s.Take(sizes[(i+round/2)%len(sizes)])
			if slices.Max(list) != 0 || cap(list) != len(list) {
				t.Fatalf("round %d: slice %d is not fresh", round, i)
			}
			for j := range list {
				list[j] = i + 1
			}
			taken = append(taken, list)
		}
		for i, list := range taken {
			if slices.Min(list) != i+1 || slices.Max(list) != i+1 {
				t.Fatalf("round %d: slice %d has been written over", round, i)
			}
		}
		s.Reset()
		if round%5 == 4 {
			runtime.GC()
		}
	}
}

func TestALargeBlockIsUsedAgainUntilItIsCollected(t *testing.T) {
	var s Slab[int]
	first := weak.Make(&s.Take(largestBlock)[0])
	runtime.GC()
	pile := s.large.held
	s.Reset()
	if &s.Take(largestBlock)[0] != first.Value() {
		t.Error("the block is not used again")
	}
	runtime.KeepAlive(pile)
	s.Reset()
	runtime.GC()
	if first.Value() != nil {
		t.Error("the slab keeps the block")
	}
	runtime.KeepAlive(&s)
}

func TestOneDocumentKeepsOnlySoMuch(t *testing.T) {
	var s Slab[byte]
	s.Take(mostPiledBytes)
	beyond := weak.Make(&s.Take(largestBlock)[0])
	runtime.GC()
	if beyond.Value() != nil {
		t.Error("the slab keeps the block")
	}
	runtime.KeepAlive(&s)
}

func TestAHugeScratchListIsUsedAgainUntilItIsCollected(t *testing.T) {
	var s Scratch[int]
	s.Extend(2 * largestBlock)[1] = 7
	first := weak.Make(&s.Items[0])
	s.Truncate(0)
	left := s.left.Value()
	if again := s.Extend(2 * largestBlock); again[1] != 0 || left != nil && &again[0] != first.Value() {
		t.Error("the list is not used again, or is not fresh")
	}
	s.Truncate(0)
	runtime.GC()
	if first.Value() != nil {
		t.Error("the memory is kept")
	}
	runtime.KeepAlive(&s)
}
