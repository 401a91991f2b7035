package fsm

// A mark is what the search of one document has noted of a branch or a block.
type mark struct {
	address uintptr
	// visit is the last main element at which it was reached. A branch has one more if all below it was taken.
	visit uint64
	// slot is a block's place among the candidates, or -1. lacking has a bit for each of its groups that the visit has not reached.
	slot    int32
	lacking uint8
}

// marks is a hash table that is emptied in constant time: a mark from before the document's first visit counts as none.
type marks struct {
	table []mark
	// recent is the greatest count of late.
	count, recent int
	first         uint64
}

// forgetBefore starts on a document. Some time after a large one the table shrinks, so that it fits in the cache again.
func (ms *marks) forgetBefore(visit uint64) {
	const least = 64
	ms.recent = max(ms.count, ms.recent-ms.recent/32)
	if len(ms.table) > 32*max(least, ms.recent) || ms.table == nil {
		ms.table = make([]mark, max(least, len(ms.table)/4))
	}
	ms.count, ms.first = 0, visit
}

// of returns the mark of an address, which is valid until the next call. The caller must set the visit of a new one.
func (ms *marks) of(address uintptr) *mark {
	if 2*ms.count >= len(ms.table) {
		ms.grow()
	}
	m := ms.place(address)
	if m.visit < ms.first {
		*m = mark{address: address, slot: -1}
		ms.count++
	}
	return m
}

func (ms *marks) place(address uintptr) *mark {
	for at := uint64(address) * 0x9e3779b97f4a7c15 >> 32; ; at++ {
		if m := &ms.table[at&uint64(len(ms.table)-1)]; m.visit < ms.first || m.address == address {
			return m
		}
	}
}

func (ms *marks) grow() {
	old := ms.table
	ms.table = make([]mark, 4*len(old))
	for _, m := range old {
		if m.visit >= ms.first {
			*ms.place(m.address) = m
		}
	}
}
