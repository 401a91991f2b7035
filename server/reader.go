package server

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/feed"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// The reader runs ahead of the engine by at most readAhead entries, of which largeAhead are over largeBytes.
const (
	readAhead  = 256
	largeAhead = 2
	largeBytes = 64 << 10
)

// item carries an entry from the reader to the processor, and then comes back for another.
type item struct {
	entry journal.Entry
	room  core.Scanned
	large bool
	// missingFrom, if set, makes this a gap in the log from there through the entry's sequence.
	missingFrom uint64
	// suspect marks an entry that may have killed the last run, and fatal one that has done so too often.
	suspect, fatal bool
}

// reader follows the log, and scans its documents while the engine works on earlier ones.
type reader struct {
	log     stream.Stream
	logger  zerolog.Logger
	crashes *crashRecord
	from    *recovery
	feed    *feed.Feed
	node    *node
	limits  core.Limits // those in force at the reader's place in the log

	items, free chan *item
	large       chan struct{}

	ctx  context.Context
	fail context.CancelCauseFunc
}

func newReader(s *Server, from *recovery) *reader {
	r := &reader{
		log: s.log.Stream, logger: s.logger, crashes: s.crashes, from: from, feed: &s.feed, node: s.node,
		limits: s.processor.machine.Engine().Limits(),
		items:  make(chan *item, readAhead),
		free:   make(chan *item, readAhead),
		large:  make(chan struct{}, largeAhead),
	}
	for range readAhead {
		r.free <- new(item)
	}
	return r
}

func (r *reader) run(ctx context.Context) error {
	r.ctx, r.fail = context.WithCancelCause(ctx)
	r.fail(r.log.Follow(r.ctx, r.from.position, r))
	return context.Cause(r.ctx)
}

func (r *reader) Message(message stream.Message) {
	entry, err := journal.Decode(message)
	if err != nil {
		r.fail(err)
	}
	it := r.take(len(message.Data) > largeBytes)
	if it == nil {
		return
	}
	r.feed.Add(&entry)
	it.entry = entry
	// From the division on, it is the partitions that set entries aside.
	d := r.node.division.Load()
	it.fatal = r.crashes.isFatal(entry.Position) && (d == nil || entry.Sequence <= d.Seed.Log.Sequence)
	it.suspect = r.crashes.crashed && d == nil && r.from.mayBeUnhandled(entry.Sequence)
	if entry.Kind == journal.SetLimits && !it.fatal {
		r.limits = entry.Limits
	}
	if !it.suspect && !it.fatal && d == nil { // a death must be blamed on the right entry
		it.entry.Scan(&it.room, r.limits)
	}
	r.items <- it
}

func (r *reader) Gap(first, last uint64) {
	if last > r.from.logEnd && r.node.division.Load() != nil {
		r.fail(errors.New("the log was trimmed while this node was cut off, so it may have missed commands; start it again"))
		return
	}
	r.feed.SkipThrough(last)
	if it := r.take(false); it != nil {
		it.entry, it.missingFrom = journal.Entry{Position: stream.Position{Sequence: last}}, first
		r.items <- it
	}
}

func (r *reader) Trouble(err error) {
	r.logger.Warn().Err(err).Msg("reading the log was interrupted, and goes on")
}

// take waits for an item. Once the reader is stopping it returns nil, and never another after that.
func (r *reader) take(large bool) *item {
	if r.ctx.Err() != nil || large && send(r.ctx, r.large, struct{}{}) != nil {
		return nil
	}
	it, err := receive(r.ctx, r.free)
	if err != nil {
		return nil
	}
	it.large, it.missingFrom = large, 0
	return it
}

// recycle takes back an item that has been handled.
func (r *reader) recycle(it *item) {
	if it.large {
		*it = item{} // so that one large document does not hold memory for good
		<-r.large
	}
	r.free <- it
}
