package intake

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

var errUnseen = fmt.Errorf("the log was trimmed past this node before it saw what was stored: %w", durable.ErrNotYet)

// tail follows the end of the log for a divider, with the ids of all nodes' documents.
type tail struct {
	log    stream.Stream
	logger zerolog.Logger
	moved  task.Signal

	mu   sync.Mutex
	end  stream.Tail
	seen seen
	// hasMissed is set when messages were gone before they could be read, so that the offset and the ids are unknown.
	hasMissed bool
	// expected is the sequence that the divider is trying for. Once isTaken, token is that of the message which has it.
	expected uint64
	isTaken  bool
	token    string
}

// find asks the stream for what a tail knows.
func (t *tail) find(ctx context.Context, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	end, err := t.log.Tail(ctx)
	if err != nil {
		return err
	}
	t.seen.turn(now)
	if err := t.seen.recall(ctx, t.log, end.Offset, now); err != nil {
		return err
	}
	t.end, t.hasMissed = end, end.Raw < t.end.Raw && t.hasMissed
	return nil
}

func (t *tail) refresh(ctx context.Context, now time.Time) error {
	t.mu.Lock()
	hasMissed := t.hasMissed
	t.mu.Unlock()
	if hasMissed {
		return t.find(ctx, now)
	}
	return nil
}

func (t *tail) follow(ctx context.Context) error {
	t.mu.Lock()
	after := wire.Position{Sequence: t.end.Raw}
	t.mu.Unlock()
	return t.log.Raw().Follow(ctx, after, t)
}

// Message takes the log's messages in order. The divider's own come twice.
func (t *tail) Message(message wire.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if message.Sequence <= t.end.Raw {
		return
	}
	if message.Sequence == t.expected {
		t.isTaken, t.token = true, message.Header.Get(wire.Batch)
	}
	before := t.end
	t.end = before.After(message)
	if message.Subject == packSubject(wire.LogStream, true) {
		for _, entry := range before.Entries(message) {
			t.seen.turn(entry.Time)
			t.seen.note(&entry)
		}
	}
	t.moved.Raise()
}

// Gap implements stream.Handler.
func (t *tail) Gap(_, last uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last > t.end.Raw {
		t.end.Raw, t.hasMissed = last, true
		t.moved.Raise()
	}
}

// Trouble implements stream.Handler. The node's reader has the same, and tells of it.
func (t *tail) Trouble(err error) {
	t.logger.Debug().Err(err).Msg("following the log's end was interrupted")
}

// expect returns the end, and watches what follows it. It is not sure after a gap, until a refresh. The lock must be held.
func (t *tail) expect() (end stream.Tail, isSure bool) {
	t.expected, t.isTaken = t.end.Raw+1, false
	return t.end, !t.hasMissed
}

// awaitNext waits a while for the message after an end that expect has given, and returns its token.
func (t *tail) awaitNext(ctx context.Context, after stream.Tail, pause time.Duration) (token string, isKnown bool, err error) {
	for timeout := time.After(pause); ; {
		t.mu.Lock()
		token, isKnown, isPassed := t.token, t.isTaken, t.end.Raw != after.Raw
		t.mu.Unlock()
		switch {
		case isKnown:
			return token, true, nil
		case isPassed:
			return "", false, errUnseen
		}
		select {
		case <-t.moved:
		case <-timeout:
			return "", false, nil
		case <-ctx.Done():
			return "", false, context.Cause(ctx)
		}
	}
}
