package replay

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// The reader also gets two more batches for each helper. While fewer than shortBacklog wait for the engine, it reads too.
const readerBatches, engineBatches, shortBacklog = 8, 2, 4

// A pipeline has one goroutine read and scan, and helpers find and match. With no helpers the reader does that too, and
// meanwhile the engine's goroutine may read some documents for itself. To share out the stages instead would move each
// tree from one core to the other, which can cost as much as to build it.
//
// At most a fixed number of batches go round, which bounds its memory. Each channel has room for them all.
type pipeline struct {
	free, filled, unhelped chan *batch
	stopped                chan struct{}
	source                 *source
	// runner is the reader's, if it has no helpers.
	runner    *core.Forerunner
	isStopped bool
	// withdrawn counts the batches that the reader has taken out of the round.
	withdrawn int

	// turn guards the source, and keeps filled in the order of the input. isWanted asks the engine to give it back.
	_        cpu.CacheLinePad
	turn     sync.Mutex
	isWanted atomic.Bool
	_        cpu.CacheLinePad

	// own are the engine's spare batches. It has none if a read may have to wait.
	own []*batch
}

// readAhead does not wait for the goroutines that it starts, as the reader may be blocked on a pipe.
func (r *run) readAhead(helpers int) error {
	p := r.startPipeline(helpers)
	defer close(p.stopped)
	in := r.newInbox(p.readIfShortOfWork)
	for b := range p.filled {
		if !b.isOwn() {
			<-b.helped
		}
		if err := in.handle(b); err != nil {
			return err
		}
		if b.isOwn() {
			p.own = append(p.own, b)
		} else {
			p.free <- b
		}
		p.readIfShortOfWork()
	}
	return nil
}

func (r *run) startPipeline(helpers int) *pipeline {
	batches := readerBatches + 2*helpers
	p := &pipeline{
		free: make(chan *batch, batches), filled: make(chan *batch, batches+engineBatches),
		unhelped: make(chan *batch, batches), stopped: make(chan struct{}),
	}
	p.source = r.openSource(p.send)
	readers, engines := new(desk), new(desk)
	for range batches {
		p.free <- newReadersBatch(readers)
	}
	if helpers == 0 {
		p.runner = r.engine.Forerunner()
	}
	for helpers == 0 && len(p.own) < engineBatches && !slices.ContainsFunc(r.Inputs, corpus.Source.MayWait) {
		p.own = append(p.own, &batch{desk: engines})
	}
	for range helpers {
		go p.help(r.engine.Forerunner())
	}
	p.turn.Lock()
	go p.read()
	return p
}

// read still holds the turn when it returns, so that the engine cannot send on a closed channel.
func (p *pipeline) read() {
	s := p.source
	defer close(p.filled)
	defer close(p.unhelped)
	defer s.reader.Close()
	for s.begin(<-p.free); !p.isStopped && s.next(); {
		if s.batch.reclaimNext(); s.batch.isFull() {
			p.send()
		}
	}
	p.send()
}

// send passes on the reader's batch, and starts the next.
func (p *pipeline) send() {
	b := p.source.batch
	if len(b.items) == 0 || p.isStopped {
		return
	}
	isEngineBusy, isLarge := len(p.filled) > 0, b.isLarge()
	p.filled <- b
	switch {
	case p.runner == nil:
		p.unhelped <- b
	case isEngineBusy && !isLarge:
		p.turn.Unlock()
		b.match(p.runner)
		b.returnUnneededRooms()
		b.helped <- struct{}{}
		p.takeTurnBack()
	case isEngineBusy: // The engine gets no turn, in which it would add large trees of its own.
		b.match(p.runner)
		fallthrough
	default:
		b.helped <- struct{}{}
	}
	p.source.begin(p.nextBatch(b.desk, isLarge))
}

// nextBatch withdraws batches while documents are large, to bound the memory of their trees, and restores them afterwards.
func (p *pipeline) nextBatch(d *desk, wasLarge bool) *batch {
	switch {
	case wasLarge && p.withdrawn < readerBatches/2:
		p.withdrawn++
		p.awaitFree(d)
	case !wasLarge && p.withdrawn > 0:
		p.withdrawn--
		return newReadersBatch(d)
	}
	return p.awaitFree(d)
}

func (p *pipeline) awaitFree(d *desk) *batch {
	select {
	case b := <-p.free:
		return b
	case <-p.stopped:
		p.isStopped = true
		return newReadersBatch(d)
	}
}

// takeTurnBack spins before it blocks, since the engine usually ends its document sooner than a goroutine wakes.
func (p *pipeline) takeTurnBack() {
	const patience = 1 << 16 // tries, in some tens of microseconds
	if p.turn.TryLock() {
		return
	}
	p.isWanted.Store(true)
	defer p.isWanted.Store(false)
	for range patience {
		if p.turn.TryLock() {
			return
		}
	}
	p.turn.Lock()
}

func (p *pipeline) help(runner *core.Forerunner) {
	for b := range p.unhelped {
		b.match(runner)
		b.helped <- struct{}{}
	}
}

// readIfShortOfWork is for the engine's goroutine. It reads until the reader wants to go on.
func (p *pipeline) readIfShortOfWork() {
	if len(p.own) == 0 || len(p.filled) >= shortBacklog || !p.turn.TryLock() {
		return
	}
	defer p.turn.Unlock()
	b := p.own[len(p.own)-1]
	p.source.begin(b)
	for hasMore := true; hasMore && !b.isFull() && !p.isWanted.Load(); {
		hasMore = p.source.next()
	}
	if len(b.items) > 0 {
		p.own = p.own[:len(p.own)-1]
		p.filled <- b
	}
}
