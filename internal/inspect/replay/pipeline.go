package replay

import (
	"errors"
	"io"
	"iter"
	"runtime"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// A batch is large enough to hide the cost of handing it over, and small enough to stay in the cache.
const (
	batchDocuments = 128
	batchBytes     = 128 << 10
	// maxScanners is more than one engine can keep up with.
	maxScanners = 8
)

// item is a document, or the reason why one could not be read.
type item struct {
	corpus.Document
	sequence uint64
	fault    *corpus.Error
	scanned  core.Scanned
	buffer   []byte
}

// batch is a run of documents. Its items, with their memory, are used again and again.
type batch struct {
	items   []*item
	spare   []*item // all that it has ever had; items is the start of it
	bytes   int
	scanned chan struct{}
}

func (b *batch) add(document *corpus.Document) *item {
	if len(b.items) == len(b.spare) {
		b.spare = append(b.spare, new(item))
	}
	b.items = b.spare[:len(b.items)+1]
	it := b.items[len(b.items)-1]
	it.buffer = append(it.buffer[:0], document.XML...)
	it.Document, it.fault = *document, nil
	it.XML = it.buffer
	b.bytes += len(it.XML)
	return it
}

func (b *batch) full() bool { return len(b.items) == batchDocuments || b.bytes >= batchBytes }

// reset empties the batch. Each item stays as large as the largest document that it
// has held, so now and then they are let go.
func (b *batch) reset() {
	held := 0
	for _, it := range b.spare {
		held += cap(it.buffer)
	}
	if held > 2*b.bytes+16*batchBytes {
		b.spare = nil
	}
	b.items, b.bytes = nil, 0
}

// pipeline reads on one goroutine and scans on several. A fixed number of batches
// go round, which bounds its memory.
type pipeline struct {
	reader *corpus.Reader
	limits core.Limits

	free, unscanned, inOrder chan *batch
	stopped                  chan struct{}
	filling                  *batch // the reading goroutine's
}

func startPipeline(sources []corpus.Source, reading corpus.Options, limits core.Limits, now time.Time) *pipeline {
	scanners := min(runtime.GOMAXPROCS(0), maxScanners)
	// Enough for no stage to wait while another is off its core.
	batches := 4 * scanners
	p := &pipeline{
		limits: limits, stopped: make(chan struct{}),
		free: make(chan *batch, batches), unscanned: make(chan *batch, batches), inOrder: make(chan *batch, batches),
	}
	reading.MaxBytes, reading.BeforeWait = limits.DocumentBytes, p.send
	p.reader = corpus.NewReader(sources, reading)
	for range batches {
		p.free <- &batch{scanned: make(chan struct{}, 1)}
	}
	for range scanners {
		go p.scan()
	}
	go p.read(now)
	return p
}

// stop does not wait for the reader, which may be blocked on a pipe.
func (p *pipeline) stop() { close(p.stopped) }

// batches yields the scanned batches in order. Each is valid until the next.
func (p *pipeline) batches() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for b := range p.inOrder {
			if <-b.scanned; !yield(b) {
				return
			}
			b.reset()
			p.free <- b
		}
	}
}

func (p *pipeline) read(previous time.Time) {
	defer close(p.inOrder)
	defer close(p.unscanned)
	defer p.reader.Close()
	for sequence := uint64(1); ; sequence++ {
		document, err := p.reader.Next()
		if errors.Is(err, io.EOF) {
			p.send()
			return
		}
		if p.filling == nil {
			select {
			case p.filling = <-p.free:
			case <-p.stopped:
				return
			}
		}
		it := p.filling.add(document)
		it.Stamp, it.sequence = it.WithDefaults(previous), sequence
		it.fault, _ = errors.AsType[*corpus.Error](err)
		previous = it.Finish
		if p.filling.full() {
			p.send()
		}
	}
}

// send never blocks, as each channel has room for all the batches.
func (p *pipeline) send() {
	if p.filling != nil {
		p.unscanned <- p.filling
		p.inOrder <- p.filling
		p.filling = nil
	}
}

func (p *pipeline) scan() {
	for b := range p.unscanned {
		for _, it := range b.items {
			if it.fault == nil {
				it.scanned.Scan(core.Document{
					Subject: it.Subject, Header: it.Header, XML: it.XML,
					Start: it.Start, Finish: it.Finish, Sequence: it.sequence,
				}, p.limits)
			}
		}
		b.scanned <- struct{}{}
	}
}
