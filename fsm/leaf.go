package fsm

import (
	"cmp"
	"math"
	"unsafe"
)

// A leaf files a block on a branch, with the interval that its number must lie in.
// The leaves of a branch form a treap in order of low, in which each knows the highest high below it.
type leaf struct {
	left, right *leaf
	// A leaf with no block is the gate of its branch, which is for blocks that need more than the interval.
	block  *Block
	branch *branch
	// also is the same block's next leaf.
	also      *leaf
	low, high float64
	// With highestLeft, a search need not look left to learn that nothing is there.
	highest, highestLeft float64
	// The low bits of serial are the number of the leaf's group.
	serial uint64
}

// A block whose choices would multiply has a group of leaves for each. It is a candidate once a leaf of every group is reached.
const mostGroups = 8

func (l *leaf) group() uint8 { return 1 << (l.serial % mostGroups) }

func (l *leaf) address() uintptr { return uintptr(unsafe.Pointer(l)) }

func (l *leaf) before(other *leaf) bool {
	return cmp.Or(cmp.Compare(l.low, other.low), cmp.Compare(l.serial, other.serial)) < 0
}

func (l *leaf) outranks(other *leaf) bool {
	return mix(l.serial, l.serial) > mix(other.serial, other.serial)
}

func (l *leaf) refreshed() *leaf {
	l.highestLeft = l.left.highestBelow()
	l.highest = max(l.high, l.highestLeft, l.right.highestBelow())
	return l
}

func (l *leaf) highestBelow() float64 {
	if l == nil {
		return math.Inf(-1)
	}
	return l.highest
}

func (l *leaf) insert(added *leaf) *leaf {
	switch {
	case l == nil || added.outranks(l):
		added.left, added.right = l.split(added)
		return added.refreshed()
	case added.before(l):
		l.left, l.highestLeft = l.left.insert(added), max(l.highestLeft, added.high)
	default:
		l.right = l.right.insert(added)
	}
	l.highest = max(l.highest, added.high)
	return l
}

func (l *leaf) split(at *leaf) (before, after *leaf) {
	switch {
	case l == nil:
		return nil, nil
	case l.before(at):
		l.right, after = l.right.split(at)
		return l.refreshed(), after
	}
	before, l.left = l.left.split(at)
	return before, l.refreshed()
}

func (l *leaf) remove(gone *leaf) *leaf {
	switch {
	case l == gone:
		return merge(l.left, l.right)
	case gone.before(l):
		l.left = l.left.remove(gone)
	default:
		l.right = l.right.remove(gone)
	}
	return l.refreshed()
}

func merge(before, after *leaf) *leaf {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.outranks(after):
		before.right = merge(before.right, after)
		return before.refreshed()
	}
	after.left = merge(before, after.left)
	return after.refreshed()
}
