package replay

import (
	"slices"
	"time"
	"unsafe"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/core"
)

// A batch is large enough to hide the cost of handing it over, and small enough to stay in the cache.
const batchDocuments, batchBytes = 64, 64 << 10

func isBatch(documents, bytes int) bool { return documents >= batchDocuments || bytes >= batchBytes }

// batch is a run of documents. Its memory is used again and again.
type batch struct {
	items []item
	// text has the XML of all items.
	text []byte
	// latest is the greatest finish before it, and consumed how much of the inputs had been read by then.
	latest   time.Time
	consumed int64

	// desk is that of the goroutine that fills the batch. It lends a room to each item that is to be published.
	desk    *desk
	rooms   []*room
	scanned []*core.Scanned
	// isFound is set once those have been looked up in the index.
	isFound bool

	// Once the batch is matched, packed has an entry for each item. If that has Matches, which lie in matches, it is all
	// that the engine reads of the item. So what passes between cores is small, and in one piece.
	packed  []core.Coming
	matches []byte
	edition fsm.Edition
	// wasRead says that the engine read most of its last items whole.
	wasRead bool
	// helped is sent to when it is ready for the engine. It is nil if the engine's goroutine fills the batch.
	helped chan struct{}
}

func newReadersBatch(d *desk) *batch { return &batch{desk: d, helped: make(chan struct{}, 1)} }

func (b *batch) isOwn() bool { return b.helped == nil }

func (b *batch) isFull() bool { return isBatch(len(b.items), len(b.text)) }

func (b *batch) isLarge() bool { return len(b.text) > 4*batchBytes }

func (b *batch) isPacked(i int) bool { return i < len(b.packed) && b.packed[i].Matches != nil }

// vacant returns the item after the last.
func (b *batch) vacant() *item {
	b.items = slices.Grow(b.items, 1)
	return &b.items[:len(b.items)+1][len(b.items)]
}

// copyText returns a copy for the vacant item.
func (b *batch) copyText(xml []byte) []byte {
	b.text = slices.Grow(b.text, len(xml))
	return slices.Clip(append(b.text[len(b.text):], xml...))
}

// keep adds the vacant item, which has been filled.
func (b *batch) keep() {
	it := b.vacant()
	b.items, b.text = b.items[:len(b.items)+1], b.text[:len(b.text)+len(it.XML)]
	if it.isPublished() {
		b.rooms, b.scanned = append(b.rooms, b.desk.take()), append(b.scanned, it.scanned)
	}
}

func (b *batch) find(runner *core.Forerunner) {
	if !b.isFound {
		runner.Find(b.scanned)
		b.isFound = true
	}
}

func (b *batch) match(runner *core.Forerunner) {
	b.find(runner)
	runner.Advance(b.latest)
	runner.Match(b.scanned)
	b.packed = slices.Grow(b.packed, len(b.items))[:len(b.items)]
	for i := range b.items {
		b.pack(&b.packed[i], &b.items[i])
	}
}

func (b *batch) pack(packed *core.Coming, it *item) {
	matches := it.sufficientMatches()
	if matches == nil {
		*packed = core.Coming{}
		return
	}
	start := len(b.matches)
	b.matches, b.edition = append(b.matches, matches...), core.EditionOf(it.scanned)
	packed.Document, packed.Matches = *core.DocumentOf(it.scanned), slices.Clip(b.matches[start:])
}

// reclaimNext starts to take back, from the core that has read it, some memory that will soon be written.
func (b *batch) reclaimNext() {
	const usualMatches = 96
	last := len(b.items) - 1
	reclaim(b.packed, last, 1)
	reclaim(b.matches, last*usualMatches, usualMatches)
	if b.wasRead {
		size := min(len(b.items[last].XML), 1<<10)
		reclaim(b.items, last+3, 1)
		reclaim(b.text, len(b.text)+size, size)
		b.desk.reclaimNext()
	}
}

// reclaim is for count elements of an array, which may lie past its length.
func reclaim[T any](array []T, from, count int) {
	if from < cap(array) {
		prefetch.ToWrite(unsafe.Pointer(&array[:from+1][from]), count*int(unsafe.Sizeof(array[0])))
	}
}

// returnUnneededRooms gives back those of the packed items. It is for the goroutine whose desk it is.
func (b *batch) returnUnneededRooms() {
	lent, rest := b.rooms[:0], b.rooms
	for i := range b.items {
		if b.isPacked(i) {
			b.desk.spare, rest = append(b.desk.spare, rest[0]), rest[1:]
		} else if b.items[i].isPublished() {
			lent, rest = append(lent, rest[0]), rest[1:]
		}
	}
	clear(b.rooms[len(lent):])
	b.rooms = lent
}

// reset empties the batch. Its text and each room stay as large as the most that they have held, so now and then they are let go.
func (b *batch) reset() {
	const spareBytes = 2 << 20
	b.wasRead = 2*len(b.rooms) > len(b.items)
	b.desk.spare = append(b.desk.spare, b.rooms...)
	clear(b.rooms)
	clear(b.scanned)
	if max(b.desk.heldBytes(), cap(b.text)) > 2*len(b.text)+spareBytes {
		b.desk.spare, b.items, b.text, b.packed = nil, nil, nil, nil
	}
	b.items, b.text, b.rooms, b.scanned, b.isFound = b.items[:0], b.text[:0], b.rooms[:0], b.scanned[:0], false
	b.packed, b.matches = b.packed[:0], b.matches[:0]
}
