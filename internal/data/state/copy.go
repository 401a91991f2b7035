package state

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
)

// Copy fills some empty stores of a with the entries of as many stores of another account.
func (a *Account) Copy(stores []int, from *Account, theirs []int, convert func(*event.Occurrence) *event.Occurrence) {
	rings := map[*Entry]*Entry{}
	for i, number := range stores {
		s := &a.stores[number]
		for e := from.stores[theirs[i]].oldest; e != nil; e = e.newer {
			copied := a.space.newEntry()
			if e.IsEmpty() {
				copied.Extent = convert(&event.Occurrence{Extent: e.Extent}).Extent
			} else {
				a.space.arena.Pack(&copied.Packed, convert(e.Occurrence()), s.Vars)
			}
			s.link(copied, e.bucket.Key(), e.Due, e.order)
			a.space.order = max(a.space.order, e.order) // The other account may be of another space.
			if e.twin == nil {
				continue
			}
			if ring := rings[e.Primary()]; ring != nil {
				ring.Tie(copied)
			} else {
				rings[e.Primary()] = copied
			}
		}
	}
}

// Clear removes every entry.
func (s *Store) Clear() {
	for s.oldest != nil {
		s.oldest.Remove()
	}
}

// Equal reports whether some stores of a hold the same as some of another account, in the same order.
func (a *Account) Equal(stores []int, other *Account, theirs []int) bool {
	var ours, others []*Entry
	for i, number := range stores {
		x, y := a.stores[number].oldest, other.stores[theirs[i]].oldest
		for ; x != nil && y != nil; x, y = x.newer, y.newer {
			if x.Due != y.Due || string(x.bucket.Key()) != string(y.bucket.Key()) || !x.Equal(&y.Packed) {
				return false
			}
			ours, others = append(ours, x), append(others, y)
		}
		if x != nil || y != nil {
			return false
		}
	}
	// ANY goes by the order of entries across its stores.
	inOrder := make([]int, len(ours))
	for i := range inOrder {
		inOrder[i] = i
	}
	slices.SortFunc(inOrder, func(i, j int) int { return int(ours[i].order - ours[j].order) })
	return slices.IsSortedFunc(inOrder, func(i, j int) int { return int(others[i].order - others[j].order) })
}
