// Package history answers questions about a server's past, by running its retained log through scratch
// engines: it explains, backtests, exports, and builds the state for a warm start. It changes nothing.
package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
)

// History is all that this package knows of a server. It is safe for use by several goroutines.
type History struct {
	Log stream.Stream
	// Look runs look on the live directory, for what the log no longer shows.
	Look func(look func(*journal.Directory))
	// Clock is the one that stamps the log, as far as this machine knows it.
	Clock func() time.Time
	// IsFatal tells the entries that the server has set aside because they kill the process.
	IsFatal func(wire.Position) bool
}

// Mistake marks an error that is the fault of the question.
type Mistake struct{ error }

func (m Mistake) Unwrap() error { return m.error }

// entries visits the log from first through last. It returns the number of entries that are gone.
func (h History) entries(ctx context.Context, first, last uint64, visit func(*journal.Entry) error) (uint64, error) {
	return h.Log.Read(ctx, first, last, h.decoded(visit))
}

// commands is entries without the documents and ticks, and is much faster.
func (h History) commands(ctx context.Context, first, last uint64, visit func(*journal.Entry)) error {
	return h.commandsAndRetries(ctx, first, last, func(entry *journal.Entry) {
		if !entry.IsRetry() {
			visit(entry)
		}
	})
}

func (h History) commandsAndRetries(ctx context.Context, first, last uint64, visit func(*journal.Entry)) error {
	return h.Log.ReadMatching(ctx, first, last, wire.LogPrefix+">", h.decoded(func(entry *journal.Entry) error {
		if entry.IsRetry() || entry.Kind != journal.Tick && entry.Kind != journal.Document {
			visit(entry)
		}
		return nil
	}))
}

func (h History) decoded(visit func(*journal.Entry) error) func(wire.Message) error {
	return func(message wire.Message) error {
		entry, err := journal.Decode(message)
		if err != nil {
			return err
		}
		if h.IsFatal(entry.Position) {
			entry = journal.Entry{Position: entry.Position, Record: journal.Record{Kind: journal.Stray}}
		}
		return visit(&entry)
	}
}

// firstAt returns the first entry that was stored at or after t.
func (h History) firstAt(ctx context.Context, t time.Time) (uint64, error) {
	return h.Log.FirstAfter(ctx, t.Add(-time.Nanosecond))
}

// Now returns a time that no entry so far is after, even if NATS's clock is ahead of this machine's.
func (h History) Now(ctx context.Context) (time.Time, error) {
	last, err := h.lastTime(ctx)
	return later(h.Clock(), last).UTC(), err
}

// lastTime returns when the last entry was stored.
func (h History) lastTime(ctx context.Context) (time.Time, error) {
	state, err := h.Log.State(ctx)
	if err != nil {
		return time.Time{}, err
	}
	last, err := h.Log.Last(ctx, state.Last)
	if errors.Is(err, stream.ErrNoMessage) {
		err = nil
	}
	return last.Time, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func trimmedMeanwhile(missing uint64) string {
	return fmt.Sprintf("%d entries of the log were gone by the time that they were to be read", missing)
}
