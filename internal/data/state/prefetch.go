package state

import (
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
)

// These start to bring into the cache what a turn is likely to read. Each needs what the one before has brought. The account may be nil.

// Prefetch is for the account itself.
func (a *Account) Prefetch() {
	if a != nil {
		prefetch.Bytes(unsafe.Pointer(a), int(unsafe.Sizeof(*a)))
	}
}

// PrefetchOldest is for the first entry of a store that has few, which is the likeliest partner.
func (a *Account) PrefetchOldest() {
	if e := a.likelyEntry(); e != nil {
		prefetch.Bytes(unsafe.Pointer(e), int(unsafe.Sizeof(*e)))
	}
}

// PrefetchContent is for that entry's key and values.
func (a *Account) PrefetchContent() {
	if e := a.likelyEntry(); e != nil {
		prefetch.Bytes(unsafe.Pointer(e.bucket), int(unsafe.Sizeof(*e.bucket)))
		e.Prefetch()
	}
}

func (a *Account) likelyEntry() *Entry {
	const few = 4
	if a == nil || a.only[0].count > few {
		return nil
	}
	return a.only[0].oldest
}
