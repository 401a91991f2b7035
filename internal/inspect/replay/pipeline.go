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
	items []*item
	// scanned has that of each item.
	scanned      []*core.Scanned
	count, bytes int
}

func (b *batch) vacant() *item {
	if b.count == len(b.items) {
		it := new(item)
		b.items, b.scanned = append(b.items, it), append(b.scanned, &it.scanned)
	}
	return b.items[b.count]
}

// keep adds the vacant item, which has been filled.
func (b *batch) keep() { b.count, b.bytes = b.count+1, b.bytes+len(b.items[b.count].XML) }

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
	b.count, b.bytes = 0, 0
}

func (r *run) readInputs() error {
	if runtime.GOMAXPROCS(0) == 1 {
		return r.readInTurn()
	}
	return r.readAhead()
}

// readInTurn takes a few documents through each stage at a time, which keeps both them and the stage's code in the cache.
func (r *run) readInTurn() (err error) {
	var s *source
	var b batch
	var documents, bytes int
	find := r.engine.Finder()
	handleFew := func() {
		find(b.scanned[:b.count])
		r.handleAll(&b, false)
		documents, bytes = documents+b.count, bytes+b.bytes
		b.reset()
	}
	endBatch := func() {
		if handleFew(); err == nil && documents > 0 {
			err, documents, bytes = r.afterBatch(s), 0, 0
		}
	}
	s = r.openSource(b.vacant, endBatch)
	defer s.reader.Close()
	for err == nil && s.next() != nil {
		if b.keep(); isBatch(documents+b.count, bytes+b.bytes) {
			endBatch()
		} else if isBatch(4*b.count, 4*b.bytes) {
			handleFew()
		}
	}
	endBatch()
	return err
}

func (r *run) handleAll(b *batch, isFromOtherCore bool) {
	r.engine.AnticipateFirst(b.scanned[:b.count])
	for i, it := range b.items[:b.count] {
		if isFromOtherCore && i+6 < b.count {
			prefetch.Bytes(unsafe.Pointer(b.items[i+6]), int(unsafe.Sizeof(*it)))
		}
		if isFromOtherCore && i+1 < b.count {
			b.scanned[i+1].Prefetch()
		}
		r.engine.Anticipate(b.scanned[i+1 : b.count])
		r.handle(it)
	}
}

// readAhead has one goroutine read and scan, and another find candidates. It does not wait for them, as the first may be blocked on a pipe.
func (r *run) readAhead() error {
	p := &pipeline{stopped: make(chan struct{})}
	p.free, p.filled, p.searched = make(chan *batch, batches), make(chan *batch, batches), make(chan *batch, batches)
	defer close(p.stopped)
	for range batches {
		p.free <- new(batch)
	}
	s := r.openSource(p.vacant, p.send)
	go p.read(s)
	go p.search(r.engine.Finder())
	for b := range p.searched {
		r.handleAll(b, true)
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
	free, filled, searched chan *batch
	stopped                chan struct{}

	// These are the reading goroutine's.
	filling   *batch
	isStopped bool
}

func (p *pipeline) read(s *source) {
	defer close(p.filled)
	defer s.reader.Close()
	for s.next() != nil && !p.isStopped {
		if p.filling.keep(); isBatch(p.filling.count, p.filling.bytes) {
			p.send()
		}
	}
	p.send()
}

func (p *pipeline) search(find func([]*core.Scanned)) {
	defer close(p.searched)
	for b := range p.filled {
		find(b.scanned[:b.count])
		p.searched <- b
	}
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
