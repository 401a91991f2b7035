package replay

import (
	"runtime"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/core"
)

// A batch is large enough to hide the cost of handing it over, and small enough to stay in the cache.
const (
	batchDocuments = 128
	batchBytes     = 128 << 10
	// batches is enough for no stage to wait while the other is off its core.
	batches = 8
)

func isBatch(documents, bytes int) bool { return documents >= batchDocuments || bytes >= batchBytes }

// batch is a run of documents. Its items, with their memory, are used again and again.
type batch struct {
	items        []*item
	count, bytes int
}

func (b *batch) vacant() *item {
	if b.count == len(b.items) {
		b.items = append(b.items, new(item))
	}
	return b.items[b.count]
}

// reset empties the batch. Each item stays as large as the largest document that it
// has held, so now and then they are let go.
func (b *batch) reset() {
	held := 0
	for _, it := range b.items {
		held += cap(it.buffer)
	}
	if held > 2*b.bytes+16*batchBytes {
		b.items = nil
	}
	b.count, b.bytes = 0, 0
}

func (r *run) readInputs() error {
	if runtime.GOMAXPROCS(0) == 1 {
		return r.readInTurn()
	}
	return r.readAhead()
}

// readInTurn handles each document as soon as it is scanned, while it is in the cache.
func (r *run) readInTurn() (err error) {
	var s *source
	var only item
	var documents, bytes int
	endBatch := func() {
		if err == nil && documents > 0 {
			err, documents, bytes = r.afterBatch(s), 0, 0
		}
	}
	s = r.openSource(func() *item { return &only }, endBatch)
	defer s.reader.Close()
	for err == nil && s.next() != nil {
		r.handle(&only)
		documents, bytes = documents+1, bytes+len(only.XML)
		if isBatch(documents, bytes) {
			endBatch()
		}
	}
	endBatch()
	return err
}

// readAhead reads, scans and finds candidates on another goroutine. It does not wait for that, which may be blocked on a pipe.
func (r *run) readAhead() error {
	p := &pipeline{free: make(chan *batch, batches), filled: make(chan *batch, batches), stopped: make(chan struct{})}
	defer close(p.stopped)
	for range batches {
		p.free <- new(batch)
	}
	s := r.openSource(p.vacant, p.send)
	go p.read(s, r.engine.Finder())
	for b := range p.filled {
		for i, it := range b.items[:b.count] {
			if i+2 < b.count {
				prefetch.Bytes(unsafe.Pointer(b.items[i+2]), int(unsafe.Sizeof(*it)))
				b.items[i+1].scanned.Prefetch()
			}
			r.handle(it)
		}
		if err := r.afterBatch(s); err != nil {
			return err
		}
		b.reset()
		p.free <- b
	}
	return nil
}

func (r *run) afterBatch(s *source) error {
	if r.AfterBatch == nil {
		return nil
	}
	return r.AfterBatch(s.reader.Consumed())
}

// A pipeline has a fixed number of batches go round, which bounds its memory.
type pipeline struct {
	free, filled chan *batch
	stopped      chan struct{}

	// These are the reading goroutine's.
	filling   *batch
	isStopped bool
}

func (p *pipeline) read(s *source, find func(*core.Scanned)) {
	defer close(p.filled)
	defer s.reader.Close()
	for it := s.next(); it != nil && !p.isStopped; it = s.next() {
		// The search of the index goes to whichever side has time for it.
		if it.fault == nil && len(p.filled) > 0 {
			find(&it.scanned)
		}
		b := p.filling
		b.count, b.bytes = b.count+1, b.bytes+len(it.XML)
		if isBatch(b.count, b.bytes) {
			p.send()
		}
	}
	p.send()
}

func (p *pipeline) vacant() *item {
	if p.filling == nil {
		select {
		case p.filling = <-p.free:
		case <-p.stopped:
			p.filling, p.isStopped = new(batch), true
		}
	}
	return p.filling.vacant()
}

// send never blocks, as the channel has room for all the batches.
func (p *pipeline) send() {
	if p.filling != nil && p.filling.count > 0 {
		p.filled <- p.filling
		p.filling = nil
	}
}
