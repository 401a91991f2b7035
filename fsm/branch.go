package fsm

import (
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A branch holds the blocks that need all the atoms on the way to it.
type branch struct {
	parent, child, prev, next *branch
	probe                     *probe
	// gate is the leaf of its parent through which it is reached, if that holds intervals.
	leaves, gate *leaf
	// gram is that of a literal.
	atom, gram uint64
	// mask has the bits of the children's probes and atoms.
	mask uint64
	// Once a branch has had more than fewChildren, they are found through Index.edges.
	children uint32
	isHashed bool
}

const fewChildren = 3

// bitOf stands for an atom in the upper half of a mask.
func bitOf(atom uint64) uint64 { return 1 << (32 + atom%32) }

func (b *branch) entry() *entry { return b.probe.entry }

func (b *branch) address() uintptr { return uintptr(unsafe.Pointer(b)) }

func (b *branch) edge(atom uint64) uint64 { return edgeFrom(b.address(), atom) }

func edgeFrom(branch uintptr, atom uint64) uint64 { return mix(uint64(branch), atom) }

// An edge leads to one of many children.
type edge struct {
	child *branch
	// leaf is where the newest leaf below was, so that both cache misses can overlap. It is only ever prefetched.
	leaf uintptr
}

// leadTo notes a leaf in the nearest edge above it.
func (x *Index) leadTo(l *leaf) {
	for b := l.branch; b.parent != nil; b = b.parent {
		if b.gate != nil {
			return
		}
		if b.parent.isHashed {
			x.edges.Set(b.parent.edge(b.atom), edge{b, l.address()})
			return
		}
	}
}

func (x *Index) childOf(b *branch, atom uint64) *branch {
	if b.isHashed {
		return x.edges.Get(b.edge(atom)).child
	}
	c := b.child
	for c != nil && c.atom != atom {
		c = c.next
	}
	return c
}

// An end is where a way down has got to: a branch, and the interval on it if it tests a range.
type end struct {
	branch    *branch
	low, high float64
}

// grow returns the ends of all the ways on from some ends that meet a need.
func (x *Index) grow(ends []end, n need, params []value.Value) []end {
	switch {
	case n.place != nil:
		for i := range ends {
			ends[i] = end{x.sprout(x.past(ends[i]), &n.atom, params), n.low, n.high}
		}
	case n.isChoice:
		var further []end
		for _, part := range n.parts {
			further = append(further, x.grow(slices.Clone(ends), part, params)...)
		}
		return further
	default:
		for _, part := range n.parts {
			ends = x.grow(ends, part, params)
		}
	}
	return ends
}

// past returns the branch on which to go on from an end.
func (x *Index) past(e end) *branch {
	b := e.branch
	if b.probe.kind != inRange {
		return b
	}
	atom := maphash.Comparable(x.seed, [2]float64{e.low, e.high})
	if c := x.childOf(b, atom); c != nil {
		return c
	}
	c := x.addChild(b, b.probe, atom)
	x.serial++
	c.gate = &leaf{branch: c, low: e.low, high: e.high, serial: x.serial * mostGroups}
	b.leaves = b.leaves.insert(c.gate)
	return c
}

func (x *Index) sprout(b *branch, a *atom, params []value.Value) *branch {
	p := x.probeFor(b.entry(), a, params)
	atom := mix(p.salt, x.hashOf(a))
	if c := x.childOf(b, atom); c != nil {
		return c
	}
	c := x.addChild(b, p, atom)
	switch p.kind {
	case literal:
		c.gram = p.literals.add(a.text, atom)
	case inNetwork:
		p.addSize(a.network.Bits())
	case inRange:
		p.addSize(a.scale())
	}
	return c
}

func (x *Index) addChild(b *branch, p *probe, atom uint64) *branch {
	p.branches++
	c := &branch{parent: b, next: b.child, probe: p, atom: atom}
	if b.child != nil {
		b.child.prev = c
	}
	b.child, b.children, b.mask = c, b.children+1, b.mask|p.bit|bitOf(atom)
	if b.isHashed {
		p.hashedAt = b.address()
		x.edges.Set(b.edge(atom), edge{child: c})
	} else if b.isHashed = b.children > fewChildren; b.isHashed {
		for each := c; each != nil; each = each.next {
			x.edges.Set(b.edge(each.atom), edge{child: each})
		}
	}
	return c
}

// prune removes b, and those above it, as far as they lead to nothing.
func (x *Index) prune(b *branch) {
	for ; b.parent != nil && b.leaves == nil && b.child == nil; b = b.parent {
		if b.next != nil {
			b.next.prev = b.prev
		}
		if b.prev != nil {
			b.prev.next = b.next
		} else {
			b.parent.child = b.next
		}
		if b.parent.children--; b.parent.isHashed {
			x.edges.Delete(b.parent.edge(b.atom))
		}
		if b.gate != nil {
			b.parent.leaves = b.parent.leaves.remove(b.gate)
		} else if b.probe.kind == literal {
			b.probe.literals.remove(b.gram, b.atom)
		}
		b.probe.release()
	}
}
