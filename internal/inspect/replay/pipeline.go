package replay

import (
	"runtime"

	"github.com/exmlql/exmlqld/internal/core"
)

// mostHelpers is about as many as one reader and one engine can keep busy.
const mostHelpers = 6

func (r *run) readInputs() error {
	switch cores := runtime.GOMAXPROCS(0); cores {
	case 1:
		return r.readInTurn()
	case 2:
		return r.readAhead(0)
	default:
		return r.readAhead(min(cores-1, mostHelpers))
	}
}

// readInTurn takes a few documents through each stage at a time, which keeps both them and the stage's code in the cache.
func (r *run) readInTurn() (err error) {
	var s *source
	var b batch
	var documents, bytes int
	runner := r.engine.Forerunner()
	handleFew := func() {
		b.find(runner)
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
	const ahead = 10
	coming, items := b.scanned, b.items[:b.count]
	for i := 0; isFromOtherCore && i < min(ahead, len(items)); i++ {
		items[i].prefetch()
	}
	r.engine.AnticipateFirst(coming)
	for i, it := range items {
		if isFromOtherCore && i+ahead < len(items) {
			items[i+ahead].prefetch()
		}
		if isFromOtherCore && i+ahead/2 < len(items) {
			core.PrefetchRest(&items[i+ahead/2].scanned)
		}
		if it.isPublished() {
			coming = coming[1:]
			r.engine.Anticipate(coming)
		}
		r.handle(it)
	}
}

// readAhead has one goroutine read and scan, and helpers find and match. With none, the reader and the engine share that.
// It does not wait for them, as the reader may be blocked on a pipe.
func (r *run) readAhead(helpers int) error {
	batches := 4 + 2*helpers
	p := &pipeline{free: make(chan *batch, batches), filled: make(chan *batch, batches), stopped: make(chan struct{})}
	defer close(p.stopped)
	for range batches {
		p.free <- &batch{helped: make(chan struct{}, 1)}
	}
	if p.unhelped = make(chan *batch, batches); helpers == 0 {
		p.runner = r.engine.Forerunner()
	}
	for range helpers {
		go p.help(r.engine.Forerunner())
	}
	s, runner := r.openSource(p.vacant, p.send), r.engine.Forerunner()
	go p.read(s)
	for b := range p.filled {
		if helpers > 0 {
			<-b.helped
		}
		b.find(runner)
		r.handleAll(b, true)
		if err := r.afterBatch(s); err != nil {
			return err
		}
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

// A pipeline has a fixed number of batches go round, which bounds its memory. Each channel has room for them all.
type pipeline struct {
	free, filled, unhelped chan *batch
	stopped                chan struct{}

	// These are the reading goroutine's. It has a runner if it has no helpers.
	runner    *core.Forerunner
	filling   *batch
	isStopped bool
}

func (p *pipeline) read(s *source) {
	defer close(p.filled)
	defer close(p.unhelped)
	defer s.reader.Close()
	for s.next() != nil && !p.isStopped {
		b := p.filling
		b.keep()
		b.reclaimNext()
		if isBatch(b.count, b.bytes) {
			p.send()
		} else if b.count%(batchDocuments/4) == 0 {
			p.runAhead()
		}
	}
	p.send()
}

// runAhead does more of the engine's work the more batches wait for it, so that both cores stay busy.
func (p *pipeline) runAhead() {
	if waiting := len(p.filled); p.runner != nil && waiting > 0 {
		if found := p.filling.find(p.runner); waiting > 1 {
			p.runner.Match(found)
		}
	}
}

func (p *pipeline) help(runner *core.Forerunner) {
	for b := range p.unhelped {
		runner.Match(b.find(runner))
		b.helped <- struct{}{}
	}
}

func (p *pipeline) vacant() *item {
	if p.filling == nil {
		select {
		case p.filling = <-p.free:
			p.filling.reset()
		case <-p.stopped:
			p.filling, p.isStopped = new(batch), true
		}
	}
	return p.filling.vacant()
}

func (p *pipeline) send() {
	if p.filling == nil || p.filling.count == 0 || p.isStopped {
		return
	}
	if p.runAhead(); p.runner == nil {
		p.unhelped <- p.filling
	}
	p.filled <- p.filling
	p.filling = nil
}
