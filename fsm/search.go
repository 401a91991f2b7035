package fsm

import (
	"math"
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
)

// search takes the blocks at and below b whose atoms are facts.
func (f *Finder) search(b *branch) {
	m := f.marks.of(b.address())
	if m.visit >= f.visit {
		return
	}
	m.visit = f.visit
	if b.leaves != nil {
		f.prefetchLeaf(b.leaves.address())
		f.takeLeaves(b.leaves, 0)
	}
	if b.child == nil {
		return
	}
	for i := range f.facts {
		fact := &f.facts[i]
		if b.mask&fact.bits != fact.bits {
			continue
		}
		if math.IsNaN(fact.number) {
			f.takeAllOf(b, fact.probe)
			continue
		}
		switch c := f.childOf(b, fact.atom); {
		case c == nil:
		case fact.probe.kind == inRange:
			f.prefetchLeaf(c.leaves.address())
			f.takeAround(c.leaves, fact.number)
		default:
			f.search(c)
		}
	}
}

func (f *Finder) takeAllOf(b *branch, p *probe) {
	for c := b.child; c != nil; c = c.next {
		if c.probe == p {
			f.takeAll(c)
		}
	}
}

func (f *Finder) takeAll(b *branch) {
	m := f.marks.of(b.address())
	if m.visit > f.visit {
		return
	}
	m.visit = f.visit + 1
	f.takeLeaves(b.leaves, math.MaxUint8)
	for c := b.child; c != nil; c = c.next {
		f.takeAll(c)
	}
}

// takeLeaves counts the leaves for their own groups, and for those of also.
func (f *Finder) takeLeaves(l *leaf, also uint8) {
	for ; l != nil; l = l.right {
		f.takeLeaves(l.left, also)
		if l.block != nil {
			f.take(l.block, l.group()|also)
		}
	}
}

// takeAround takes the blocks whose interval holds n.
func (f *Finder) takeAround(l *leaf, n float64) {
	for l != nil && l.highest >= n {
		if l.low > n {
			l = l.left
			continue
		}
		if l.high >= n && l.block == nil {
			f.search(l.branch)
		} else if l.high >= n {
			f.prefetchLeaf(l.address())
			f.take(l.block, l.group())
		}
		if l.highestLeft >= n {
			f.takeAround(l.left, n)
		}
		l = l.right
	}
}

func (f *Finder) take(b *Block, groups uint8) {
	m := f.marks.of(uintptr(unsafe.Pointer(b)))
	if m.visit != f.visit {
		m.visit, m.lacking = f.visit, b.groups
	}
	lacked := m.lacking
	m.lacking &^= groups
	switch found := f.found; {
	case lacked == 0 || m.lacking != 0:
	case m.slot < 0:
		m.slot, found.elements = int32(len(found.candidates)), append(found.elements, f.element)
		found.candidates = append(found.candidates, Candidate{b, slices.Clip(found.elements[len(found.elements)-1:])})
	default:
		c := &found.candidates[m.slot]
		c.Elements = found.lists.Append(c.Elements, f.element)
	}
}

// childOf also asks for what the search will read below the child.
func (f *Finder) childOf(b *branch, atom uint64) *branch {
	if !b.isHashed {
		return f.index.childOf(b, atom)
	}
	e := f.index.edges.Get(b.edge(atom))
	f.prefetchEdge(e)
	return e.child
}

func (f *Finder) prefetchEdge(e edge) {
	if e.child != nil {
		// Its first child was most likely allocated right after it.
		prefetch.Bytes(unsafe.Pointer(e.child), 2*int(unsafe.Sizeof(*e.child)))
	}
	if e.leaf != 0 {
		f.prefetchLeaf(e.leaf)
	}
}

// searchedBytes is what a search reads of the block that a leaf most likely lies in. ownedBytes also covers the subscription
// that the engine puts after it, which a search on another core must leave alone.
const searchedBytes, ownedBytes = int(unsafe.Offsetof(Block{}.Owner)), 568

func (f *Finder) prefetchLeaf(at uintptr) { prefetch.At(at-unsafe.Offsetof(Block{}.first), f.reach) }
