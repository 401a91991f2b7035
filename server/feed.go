package server

import (
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// A feed keeps at most feedEntries of the newest entries, and about feedBytes.
const (
	feedEntries = 1 << 15
	feedBytes   = 64 << 20
)

// feed shares what the reader takes from the log with all the lanes of a node that keep up. It never waits for one.
type feed struct {
	mu   sync.Mutex
	ring []journal.Entry // nil until the work is divided
	// It holds the entries from first up to next.
	first, next uint64
	bytes       int
	// lastCommand is at or after the last command about a subscription.
	lastCommand uint64
	listeners   map[*listener]bool
}

// A listener is told of each entry, and of each command about a subscription.
type listener struct{ entry, command signal }

func (f *feed) open() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ring, f.listeners = make([]journal.Entry, feedEntries), map[*listener]bool{}
}

func (f *feed) listen(l *listener) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners[l] = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.listeners, l)
	}
}

// skipThrough notes entries that the feed will not be given.
func (f *feed) skipThrough(last uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.ring)
	f.first, f.next, f.bytes, f.lastCommand = last+1, last+1, 0, last
	for l := range f.listeners {
		l.entry.raise()
	}
}

func sizeOf(entry *journal.Entry) int {
	return len(entry.Document.XML) + len(entry.Body) + storedOverhead
}

func (f *feed) add(entry *journal.Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	isCommand := entry.Kind.IsOfSubscription()
	if isCommand {
		f.lastCommand = entry.Sequence
	}
	if f.ring == nil {
		f.first, f.next = entry.Sequence+1, entry.Sequence+1
		return
	}
	for ; f.first < f.next && (f.next-f.first == feedEntries || f.bytes > feedBytes); f.first++ {
		oldest := &f.ring[f.first%feedEntries]
		f.bytes -= sizeOf(oldest)
		*oldest = journal.Entry{}
	}
	f.ring[entry.Sequence%feedEntries], f.next = *entry, entry.Sequence+1
	f.bytes += sizeOf(entry)
	for l := range f.listeners {
		if l.entry.raise(); isCommand {
			l.command.raise()
		}
	}
}

// get copies an entry if it has it, and otherwise says whether that is because it is too old.
func (f *feed) get(sequence uint64, into *journal.Entry) (found, isTooOld bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if found = f.first <= sequence && sequence < f.next; found {
		*into = f.ring[sequence%feedEntries]
	}
	return found, sequence < f.first
}

func (f *feed) extent() (last, lastCommand uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.next - 1, f.lastCommand
}

// backlog reads the log for one lane that has fallen behind the feed.
type backlog struct {
	ctx     context.Context
	stop    context.CancelFunc
	fail    context.CancelCauseFunc
	entries chan fed
	arrived signal
	logger  zerolog.Logger
}

// fed is an entry, or the end of a gap.
type fed struct {
	journal.Entry
	isGap bool
}

// backlogAhead is small, since NATS sends megabytes ahead of it anyway.
const backlogAhead = 256

func (o *owner) readBacklog(ctx context.Context, after stream.Position) *backlog {
	b := &backlog{fail: o.fail, entries: make(chan fed, backlogAhead), arrived: o.news.entry, logger: o.logger}
	b.ctx, b.stop = context.WithCancel(ctx)
	o.helpers.Go(func() {
		if err := o.log.Follow(b.ctx, after, b); b.ctx.Err() == nil {
			b.fail(err)
		}
	})
	return b
}

func (b *backlog) Message(message stream.Message) {
	entry, err := journal.Decode(message)
	if err != nil {
		b.fail(err)
	}
	b.pass(fed{Entry: entry})
}

func (b *backlog) Gap(_, last uint64) {
	b.pass(fed{journal.Entry{Position: stream.Position{Sequence: last}}, true})
}

func (b *backlog) pass(f fed) {
	if send(b.ctx, b.entries, f) == nil {
		b.arrived.raise()
	}
}

func (b *backlog) Trouble(err error) {
	b.logger.Warn().Err(err).Msg("reading the log was interrupted, and goes on")
}
