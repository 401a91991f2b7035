package state

import "math"

// Order returns e's number. Those of a space rise as entries are stored.
func (e *Entry) Order() uint64 { return e.order }

// Order returns the number of the entry that was stored last.
func (s *Space) Order() uint64 { return s.order }

// LowestOrder returns the number of the account's oldest entry, counted or not. A nil account has none.
func (a *Account) LowestOrder() uint64 {
	lowest := uint64(math.MaxUint64)
	for i := 0; a != nil && i < len(a.stores); i++ {
		if e := a.stores[i].oldest; e != nil {
			lowest = min(lowest, e.order)
		}
	}
	return lowest
}

// IsStored reports whether e has not been removed.
func (e *Entry) IsStored() bool { return e.bucket != nil && !e.removed }
