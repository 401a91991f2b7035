package replay

import (
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/core"
)

// A batch is large enough to hide the cost of handing it over, and small enough to stay in the cache.
const batchDocuments, batchBytes = 128, 128 << 10

func isBatch(documents, bytes int) bool { return documents >= batchDocuments || bytes >= batchBytes }

// batch is a run of documents. Its items, with their memory, are used again and again.
type batch struct {
	items        []*item
	count, bytes int
	// scanned has that of each item which is to be published. The first found have been looked up in the index.
	scanned []*core.Scanned
	found   int
	// helped is sent to when a helper has done with it.
	helped chan struct{}
}

func (b *batch) vacant() *item {
	if b.count == len(b.items) {
		b.items = append(b.items, new(item))
	}
	return b.items[b.count]
}

// keep adds the vacant item, which has been filled.
func (b *batch) keep() {
	it := b.items[b.count]
	if b.count, b.bytes = b.count+1, b.bytes+len(it.XML); it.isPublished() {
		b.scanned = append(b.scanned, &it.scanned)
	}
}

// find looks up the documents that have not been, and returns those.
func (b *batch) find(runner *core.Forerunner) []*core.Scanned {
	rest := b.scanned[b.found:]
	if b.found = len(b.scanned); len(rest) > 0 {
		runner.Find(rest)
	}
	return rest
}

// reclaimNext starts to take the next items back from the core that has last read them.
func (b *batch) reclaimNext() {
	if next := b.items[b.count:]; len(next) > 4 {
		prefetch.ToWrite(unsafe.Pointer(next[4]), int(unsafe.Sizeof(item{})))
		core.Reclaim(&next[2].scanned)
	}
}

func (it *item) prefetch() {
	prefetch.Bytes(unsafe.Pointer(it), int(unsafe.Offsetof(it.scanned)))
	core.PrefetchHead(&it.scanned)
}

// reset empties the batch. Each item stays as large as the largest document that it
// has held, so now and then they are let go.
func (b *batch) reset() {
	held := 0
	for _, it := range b.items {
		held += cap(it.buffer)
	}
	if held > 2*b.bytes+16*batchBytes {
		b.items, b.scanned = nil, nil
	}
	b.count, b.bytes, b.scanned, b.found = 0, 0, b.scanned[:0], 0
}
