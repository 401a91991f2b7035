package server

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// settleEvery is the most entries that are handled before their results go to the writer.
const settleEvery = 128

// processor owns the engine. Other goroutines reach it only through inspect.
type processor struct {
	machine  *journal.Machine
	position stream.Position // the last entry handled
	outbox   outbox
	meter    meter

	log     *inputLog
	writer  *writer
	node    *node
	crashes *crashRecord
	losses  *losses
	metrics *metrics
	logger  zerolog.Logger

	calls    chan func()
	caughtUp chan struct{} // closed once the log's entries from before the start are handled
	alarm    alarm
	// sequence is position's, now is the engine's time in Unix nanoseconds, and bytes counts those of all entries since the start.
	sequence   atomic.Uint64
	now, bytes atomic.Int64

	ctx       context.Context
	marked    bool // the crash record names the entry being handled
	unsettled struct{ entries, documents, bytes int }
}

func newProcessor(s *Server, losses *losses) *processor {
	p := &processor{
		log: s.log, writer: s.writer, node: s.node, crashes: s.crashes, losses: losses, metrics: s.metrics, logger: s.logger,
		calls: make(chan func()), caughtUp: make(chan struct{}), alarm: alarm{earlier: newSignal()},
	}
	p.outbox = outbox{ordinals: map[ordinalKey]uint32{}, deliver: p.deliver}
	return p
}

func (p *processor) engineConfig() core.Config {
	return core.Config{OnResult: p.outbox.addResult, OnAside: p.outbox.addAside}
}

func (p *processor) run(ctx context.Context, from *reader, logEnd uint64) error {
	p.ctx = ctx
	p.settle()
	for behind := true; ctx.Err() == nil; {
		if behind && p.position.Sequence >= logEnd {
			behind = false
			p.settle()
			p.meter.start(p.machine.Engine(), time.Now())
			close(p.caughtUp)
		}
		select {
		case it := <-from.items:
			p.handle(it)
			from.recycle(it)
			if len(from.items) == 0 || p.unsettled.entries >= settleEvery {
				p.settle()
			}
		case call := <-p.calls:
			p.settle()
			call()
		case <-ctx.Done():
		}
	}
	return nil
}

func (p *processor) handle(it *item) {
	entry := &it.entry
	p.position = entry.Position
	p.unsettled.entries++
	if it.missingFrom > 0 {
		p.losses.report("log entries %d to %d are missing, and what they would have caused is lost", it.missingFrom, entry.Sequence)
		return
	}
	p.unsettled.bytes += len(entry.Document.XML) + len(entry.Body) + storedOverhead
	p.outbox.begin(entry.Sequence, p.machine.Clock(entry))
	if it.fatal {
		p.setAsideFatal(entry)
		return
	}
	p.mark(it.suspect)
	outcome, refusal := p.machine.Apply(entry)
	p.mark(false)
	if refusal == nil {
		p.meter.note(entry, outcome)
	}
	if entry.Kind == journal.Document {
		p.unsettled.documents++
	} else if entry.Token != "" {
		p.settle()
		p.log.notify(entry.Token, applied{entry.Position, outcome, refusal})
	}
}

func (p *processor) setAsideFatal(entry *journal.Entry) {
	cause := fatalCause(entry.Kind)
	p.logger.Error().Uint64("sequence", entry.Sequence).Msg("set aside: " + cause)
	p.outbox.addLast(entry.Aside(journal.Crashed, cause))
}

// mark says whether a death would now be the fault of the present entry.
func (p *processor) mark(blamed bool) {
	if blamed {
		p.crashes.handling(p.position)
	} else if p.marked {
		p.crashes.handling(stream.Position{})
	}
	p.marked = blamed
}

// deliver hands messages to the writer, and waits while that is behind.
func (p *processor) deliver(messages []output) {
	marked := p.marked
	p.mark(false)
	_ = send(p.ctx, p.writer.batches, batch{messages: messages}) // at a shutdown, recovery sends them
	p.mark(marked)
}

// settle passes on the results so far, and lets the other goroutines see how far the engine is.
func (p *processor) settle() {
	p.outbox.flush()
	p.metrics.documents.Add(float64(p.unsettled.documents))
	p.bytes.Add(int64(p.unsettled.bytes))
	p.unsettled.entries, p.unsettled.documents, p.unsettled.bytes = 0, 0, 0
	p.sequence.Store(p.position.Sequence)

	e, due := p.machine.Engine(), int64(math.MaxInt64)
	if now := e.Now(); !now.IsZero() {
		p.now.Store(now.UnixNano())
	}
	if p.node.division.Load() != nil {
		p.node.setAlarm()
		return
	}
	if timer, ok := e.NextTimer(); ok {
		due = tickTime(timer, e.Now())
	}
	p.alarm.set(due)
}

// inspect runs look on the processor's goroutine, between two entries.
func inspect[T any](ctx context.Context, p *processor, look func(*core.Engine) T) (T, error) {
	answer := make(chan T, 1)
	if err := send(ctx, p.calls, func() { answer <- look(p.machine.Engine()) }); err != nil {
		return *new(T), err
	}
	return receive(ctx, answer)
}
