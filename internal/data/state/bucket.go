package state

import "unsafe"

// Bucket holds the entries of one store under one key. A nil Bucket is empty.
type Bucket struct {
	store *Store
	// chain links the buckets of one slot of the table.
	chain    *Bucket
	head     *Entry
	interest *interest
	hash     uint32
	count    int32
	// A short key lies in the bucket, which saves an allocation and a cache miss.
	extra    *extra
	short    [15]byte
	shortLen uint8
}

// isLong is the shortLen of a key that does not lie in the bucket.
const isLong = 255

// extra is what few buckets need.
type extra struct {
	longKey string
	cache   any
}

// Cache returns what SetCache was given, which goes with the bucket's last entry. It is not in snapshots.
func (b *Bucket) Cache() any {
	if b.extra == nil {
		return nil
	}
	return b.extra.cache
}

// SetCache keeps something that can be worked out again from the entries.
func (b *Bucket) SetCache(cache any) {
	if b.extra == nil {
		b.extra = new(extra)
	}
	b.extra.cache = cache
}

// Key returns the bucket's key, which the caller must not change.
func (b *Bucket) Key() []byte {
	if b.shortLen == isLong {
		return unsafe.Slice(unsafe.StringData(b.extra.longKey), len(b.extra.longKey))
	}
	return b.short[:b.shortLen]
}

func (b *Bucket) setKey(key []byte) {
	if len(key) <= len(b.short) {
		b.shortLen = uint8(copy(b.short[:], key))
		return
	}
	b.shortLen, b.extra = isLong, &extra{longKey: string(key)}
}

// Len returns the number of entries.
func (b *Bucket) Len() int {
	if b == nil {
		return 0
	}
	return int(b.count)
}

// Oldest returns the first entry, or nil.
func (b *Bucket) Oldest() *Entry {
	if b == nil {
		return nil
	}
	return b.head
}

// Newest returns the last entry, or nil.
func (b *Bucket) Newest() *Entry {
	if b == nil || b.head == nil {
		return nil
	}
	return b.head.prev
}

// Clear removes every entry.
func (b *Bucket) Clear() {
	for b.Len() > 0 {
		b.head.Remove()
	}
}

func (b *Bucket) push(e *Entry) {
	e.bucket = b
	b.count++
	if b.head == nil {
		b.head, e.prev = e, e
		return
	}
	e.prev = b.head.prev
	e.prev.next, b.head.prev = e, e
}

// remove leaves e.next as it is, so that a loop can go on from e.
func (b *Bucket) remove(e *Entry) {
	b.count--
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		b.head.prev = e.prev
	}
	if e == b.head {
		b.head = e.next
	} else {
		e.prev.next = e.next
	}
}

// table finds the buckets of all stores. Unlike a Go map it gives its memory back as it empties.
// Nothing walks it, so its random seed cannot reach a result.
type table struct {
	slots []*Bucket
	count int
}

const minSlots = 64

func (t *table) slot(hash uint32) **Bucket { return &t.slots[int(hash)&(len(t.slots)-1)] }

func (t *table) find(s *Store, key []byte, keyHash uint64) *Bucket {
	hash := uint32(keyHash) ^ s.salt
	for b := *t.slot(hash); b != nil; b = b.chain {
		if b.hash == hash && b.store == s && string(b.Key()) == string(key) {
			return b
		}
	}
	return nil
}

func (t *table) insert(b *Bucket) {
	const sparseSlots = 1 << 15 // Up to here, room is cheaper than the cache misses of a chain.
	if t.count++; t.count > len(t.slots) || len(t.slots) < sparseSlots && 4*t.count > len(t.slots) {
		t.resize(2 * len(t.slots))
	}
	slot := t.slot(b.hash)
	b.chain, *slot = *slot, b
}

func (t *table) remove(b *Bucket) {
	link := t.slot(b.hash)
	for *link != b {
		link = &(*link).chain
	}
	*link = b.chain
	if t.count--; t.count < len(t.slots)/32 && len(t.slots) >= 4*minSlots {
		t.resize(len(t.slots) / 4)
	}
}

func (t *table) resize(size int) {
	old := t.slots
	t.slots = make([]*Bucket, size)
	for _, b := range old {
		for b != nil {
			next, slot := b.chain, t.slot(b.hash)
			b.chain, *slot = *slot, b
			b = next
		}
	}
}
