package fsm

import (
	"math"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A branch holds the blocks that need all the atoms on the way to it.
type branch struct {
	parent, child, prev, next *branch
	probe                     *probe
	leaves                    *leaf
	atom                      uint64
	// mask has the bits of the children's probes.
	mask uint64
	// visit is the last main element that reached it, plus one if all below was taken.
	visit uint64
	// Once a branch has had more than fewChildren, they are found through Index.edges.
	children uint32
	isHashed bool
}

const fewChildren = 3

func (b *branch) entry() *entry { return b.probe.entry }

func (b *branch) edge(atom uint64) uint64 { return mix(uint64(uintptr(unsafe.Pointer(b))), atom) }

// An edge leads to one of many children.
type edge struct {
	child *branch
	// leaf is where the newest leaf below was, so that both cache misses can overlap. It is only ever prefetched.
	leaf uintptr
}

// leadTo notes a leaf in the nearest edge above it.
func (x *Index) leadTo(l *leaf) {
	for b := l.branch; b.parent != nil; b = b.parent {
		if b.parent.isHashed {
			x.edges.Set(b.parent.edge(b.atom), edge{b, uintptr(unsafe.Pointer(l))})
			return
		}
	}
}

func (x *Index) childOf(b *branch, atom uint64) *branch {
	if b.isHashed {
		e := x.edges.Get(b.edge(atom))
		if e.child != nil {
			// Its first child was most likely allocated right after it.
			prefetch.Bytes(unsafe.Pointer(e.child), 2*int(unsafe.Sizeof(*e.child)))
		}
		if e.leaf != 0 {
			prefetch.At(e.leaf, leafBytes)
		}
		return e.child
	}
	c := b.child
	for c != nil && c.atom != atom {
		c = c.next
	}
	return c
}

// grow returns the ends of all the ways down that take one atom of each condition.
func (x *Index) grow(e *entry, conditions [][]atom, params []value.Value) []*branch {
	ends := []*branch{&e.root}
	for _, atoms := range conditions {
		if len(atoms) == 1 {
			for i, b := range ends {
				ends[i] = x.sprout(b, &atoms[0], params)
			}
			continue
		}
		var further []*branch
		for _, b := range ends {
			for i := range atoms {
				further = append(further, x.sprout(b, &atoms[i], params))
			}
		}
		ends = further
	}
	return ends
}

func (x *Index) sprout(b *branch, a *atom, params []value.Value) *branch {
	p := x.probeFor(b.entry(), a, params)
	atom := mix(p.salt, a.hash)
	if c := x.childOf(b, atom); c != nil {
		return c
	}
	p.branches, p.lengths = p.branches+1, p.lengths|1<<a.length
	c := &branch{parent: b, next: b.child, probe: p, atom: atom}
	if b.child != nil {
		b.child.prev = c
	}
	b.child, b.children, b.mask = c, b.children+1, b.mask|p.bit
	if b.isHashed {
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
		b.probe.release()
	}
}

// search takes the blocks at and below b whose atoms are facts.
func (x *Index) search(b *branch) {
	if b.visit >= x.visit {
		return
	}
	b.visit = x.visit
	if b.leaves != nil {
		b.leaves.prefetch()
		x.takeLeaves(b.leaves)
	}
	if b.child == nil {
		return
	}
	for i := range x.facts {
		f := &x.facts[i]
		if b.mask&f.probe.bit == 0 {
			continue
		}
		if math.IsNaN(f.number) {
			x.takeAllOf(b, f.probe)
			continue
		}
		switch c := x.childOf(b, f.atom); {
		case c == nil:
		case f.probe.kind == inRange:
			c.leaves.prefetch()
			x.takeAround(c.leaves, f.number)
		default:
			x.search(c)
		}
	}
}

func (x *Index) takeAllOf(b *branch, p *probe) {
	for c := b.child; c != nil; c = c.next {
		if c.probe == p {
			x.takeAll(c)
		}
	}
}

func (x *Index) takeAll(b *branch) {
	if b.visit > x.visit {
		return
	}
	b.visit = x.visit + 1
	x.takeLeaves(b.leaves)
	for c := b.child; c != nil; c = c.next {
		x.takeAll(c)
	}
}
