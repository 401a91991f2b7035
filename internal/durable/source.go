package durable

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// A Source reads ahead by at most readAhead messages, of which largeAhead are over largeBytes.
const (
	readAhead  = 256
	largeAhead = 2
	largeBytes = 64 << 10
)

// Item is a message of a stream or, with IsGap, the end of some that are missing.
type Item struct {
	wire.Message
	IsGap bool
}

// Source follows a stream on a goroutine of its own, for a machine that takes the messages when it can.
type Source struct {
	items chan Item
	// large holds a token for each large message in items.
	large   chan struct{}
	ctx     context.Context
	arrived task.Signal
	logger  zerolog.Logger
}

// NewSource returns a source that raises arrived for each item, until ctx ends. It is the handler to follow a stream with.
func NewSource(ctx context.Context, arrived task.Signal, logger zerolog.Logger) *Source {
	return &Source{make(chan Item, readAhead), make(chan struct{}, largeAhead), ctx, arrived, logger}
}

// HasNext reports whether an item is there.
func (s *Source) HasNext() bool { return len(s.items) > 0 }

// Next never waits.
func (s *Source) Next() (item Item, ok bool) {
	select {
	case item = <-s.items:
		if len(item.Data) > largeBytes {
			<-s.large
		}
		return item, true
	default:
		return item, false
	}
}

// Message implements stream.Handler.
func (s *Source) Message(message wire.Message) {
	if len(message.Data) <= largeBytes || task.Send(s.ctx, s.large, struct{}{}) == nil {
		s.pass(Item{Message: message})
	}
}

// Gap implements stream.Handler.
func (s *Source) Gap(_, last uint64) {
	s.pass(Item{Message: wire.Message{Position: wire.Position{Sequence: last}}, IsGap: true})
}

// Trouble implements stream.Handler.
func (s *Source) Trouble(err error) {
	s.logger.Warn().Err(err).Msg("reading a stream was interrupted, and goes on")
}

func (s *Source) pass(item Item) {
	if task.Send(s.ctx, s.items, item) == nil {
		s.arrived.Raise()
	}
}
