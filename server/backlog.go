package server

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// backlog reads the log for one lane that has fallen behind the feed.
type backlog struct {
	ctx     context.Context
	stop    context.CancelFunc
	fail    context.CancelCauseFunc
	entries chan fed
	// large holds a token for each large entry in entries.
	large   chan struct{}
	arrived signal
	logger  zerolog.Logger
}

// fed is an entry, or the end of a gap.
type fed struct {
	journal.Entry
	isGap, isLarge bool
}

// backlogAhead is small, since a whole pull is held ahead of it anyway.
const backlogAhead = 256

func (o *owner) readBacklog(ctx context.Context, after stream.Position) *backlog {
	b := &backlog{fail: o.fail, entries: make(chan fed, backlogAhead), large: make(chan struct{}, largeAhead), arrived: o.entries, logger: o.logger}
	b.ctx, b.stop = context.WithCancel(ctx)
	o.helpers.Go(func() {
		if err := o.log.FollowInTurns(b.ctx, after, b, o.node.turns); b.ctx.Err() == nil {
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
	if isLarge := len(message.Data) > largeBytes; !isLarge || send(b.ctx, b.large, struct{}{}) == nil {
		b.pass(fed{Entry: entry, isLarge: isLarge})
	}
}

func (b *backlog) Gap(_, last uint64) {
	b.pass(fed{Entry: journal.Entry{Position: stream.Position{Sequence: last}}, isGap: true})
}

func (b *backlog) pass(f fed) {
	if send(b.ctx, b.entries, f) == nil {
		b.arrived.raise()
	}
}

func (b *backlog) Trouble(err error) {
	b.logger.Warn().Err(err).Msg("reading the log was interrupted, and goes on")
}
