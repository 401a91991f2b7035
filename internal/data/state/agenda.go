package state

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/interval"
)

type item struct {
	due interval.Time
	// rank is the phase, then the order of storing.
	rank  uint64
	entry *Entry
}

func newItem(e *Entry, phase Phase) item { return item{e.Due, uint64(phase)<<60 | e.order, e} }

func (a *item) before(b *item) bool { return a.due < b.due || a.due == b.due && a.rank < b.rank }

// An agenda keeps entries in order. An entry's place is its index in the heap, or the complement of its number in the queue.
type agenda struct {
	heap heap
	// queue takes those that come in order, once the heap is large enough to miss the cache.
	queue *queue
}

const smallHeap = 32

func (a *agenda) top() *Entry {
	if q := a.queue; q != nil && len(q.items) > 0 && (len(a.heap) == 0 || q.items[q.first].before(&a.heap[0])) {
		return q.items[q.first].entry
	}
	if len(a.heap) == 0 {
		return nil
	}
	return a.heap[0].entry
}

func (a *agenda) push(e *Entry, phase Phase) {
	if a.queue == nil && len(a.heap) >= smallHeap {
		a.queue = new(queue)
	}
	if it := newItem(e, phase); a.queue == nil || !a.queue.push(it) {
		a.heap.push(it)
	}
}

func (a *agenda) remove(e *Entry) {
	if e.place >= 0 {
		a.heap.remove(int(e.place))
	} else {
		a.queue.remove(^e.place)
	}
}

// entries are in no order.
func (a *agenda) entries() (all []*Entry) {
	items := a.heap
	if a.queue != nil {
		items = slices.Concat(items, a.queue.items)
	}
	for _, it := range items {
		if it.entry != nil {
			all = append(all, it.entry)
		}
	}
	return all
}

// A queue has items in order, with holes where some were removed. Unless it is empty, those at first and at its end are no holes.
type queue struct {
	items        []item
	first, holes int
	// base is the number of items[0]. Numbers wrap around.
	base int32
}

// push reports whether it has taken the item.
func (q *queue) push(it item) bool {
	if n := len(q.items); n > 0 && it.before(&q.items[n-1]) {
		return false
	}
	it.entry.place = q.placeAt(len(q.items))
	q.items = append(q.items, it)
	return true
}

func (q *queue) placeAt(index int) int32 { return ^((q.base + int32(index)) & math.MaxInt32) }

func (q *queue) remove(number int32) {
	q.items[(number-q.base)&math.MaxInt32].entry = nil
	q.holes++
	for n := len(q.items); n > q.first && q.items[n-1].entry == nil; n-- {
		q.items, q.holes = q.items[:n-1], q.holes-1
	}
	for q.first < len(q.items) && q.items[q.first].entry == nil {
		q.first, q.holes = q.first+1, q.holes-1
	}
	if live := len(q.items) - q.first - q.holes; len(q.items) > 2*live+smallHeap || live == 0 {
		q.compact()
	}
}

// compact renumbers only the items that come after a hole.
func (q *queue) compact() {
	kept := q.items[:0]
	q.base += int32(q.first)
	for i, it := range q.items[q.first:] {
		if it.entry == nil {
			continue
		}
		if i != len(kept) {
			it.entry.place = q.placeAt(len(kept))
		}
		kept = append(kept, it)
	}
	clear(q.items[len(kept):])
	if cap(kept) > 4*maxSpare && len(kept) < cap(kept)/8 {
		kept = slices.Clone(kept)
	}
	q.items, q.first, q.holes = kept, 0, 0
}

// heap has four children to a node, which halves the cache misses of a binary one.
type heap []item

func (h *heap) push(it item) {
	*h = append(*h, item{})
	h.place(len(*h)-1, it)
}

func (h *heap) remove(at int) {
	n := len(*h) - 1
	last := (*h)[n]
	(*h)[n], *h = item{}, (*h)[:n]
	if at < n {
		h.place(at, last)
	}
	if cap(*h) > 4*maxSpare && n < cap(*h)/8 {
		*h = append(make(heap, 0, 2*n), *h...)
	}
}

// place puts it in the hole at, or as far up or down from there as the order demands.
func (h heap) place(at int, it item) {
	for at > 0 && it.before(&h[(at-1)/4]) {
		at = h.fill(at, (at-1)/4)
	}
	for first := 4*at + 1; first < len(h); first = 4*at + 1 {
		least := first
		for child := first + 1; child < min(first+4, len(h)); child++ {
			if h[child].before(&h[least]) {
				least = child
			}
		}
		if !h[least].before(&it) {
			break
		}
		at = h.fill(at, least)
	}
	h[at], it.entry.place = it, int32(at)
}

// fill moves an item into the hole, and returns the new hole.
func (h heap) fill(hole, from int) int {
	h[hole] = h[from]
	h[hole].entry.place = int32(hole)
	return from
}
