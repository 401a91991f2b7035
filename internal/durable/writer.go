package durable

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	// BatchMessages and batchBytes bound what waits in NATS's queue for one writer.
	BatchMessages = 1000
	batchBytes    = 1 << 20
	// HeaderBytes is room for the headers that a Writer adds.
	HeaderBytes = 160
	// The pause before another try doubles from the first to the second, and the wait for an answer grows with it.
	minPause, maxPause = time.Millisecond, 250 * time.Millisecond
)

// Outputs says how a machine's outputs are written as messages, and known again.
type Outputs[T any] interface {
	Stamp(*T) Stamp
	Size(*T) int
	// Format returns a message that is valid until the next call.
	Format(*T) *nats.Msg
	// Parse returns a stored message's stamp, if it is one of this machine's. Its watermark is the default for the header wire.Cursor.
	Parse(wire.Header) (Stamp, bool)
	// Stored is told of the outputs that Write has stored.
	Stored([]T)
}

// Writer stores the outputs of one machine, once each and in order. It is for one goroutine.
//
// The stream itself is the record of what is stored. A writer sends a batch only when it has read, or itself
// written, every output of its machine that the stream holds, and it leaves those out. After any doubt about
// a batch, it reads on from where it was sure. A Fence sees to it that no batch is stored behind outputs
// that its writer has not seen. So even two processes that both run the machine store each output once.
type Writer[T any] struct {
	Link    *Link
	Stream  stream.Stream
	Outputs Outputs[T]
	Fence   Fence
	Logger  zerolog.Logger

	ledger Ledger
	// known is how far the stream has been read or written, and since is Manifest.Since.
	known, since uint64
	// guard is what the fence needs to hold for the next batch.
	guard   uint64
	stalled atomic.Bool
}

// Resume reads what has been stored since the snapshot that the machine goes on from.
// It reports whether some of that has been removed.
func (w *Writer[T]) Resume(ctx context.Context, start Start) (isPurged bool, err error) {
	state, err := w.Stream.State(ctx)
	if err != nil {
		return false, err
	}
	w.ledger = Ledger{settled: start.Settled}
	w.since = min(start.Since, state.Last)
	w.known, w.guard = w.since, math.MaxUint64
	_, err = w.catchUp(ctx, nil)
	return state.Messages == 0 && state.Last > max(start.Since, start.Out), err
}

// Ledger returns what other runs have stored. It is not for use beside Write.
func (w *Writer[T]) Ledger() *Ledger { return &w.ledger }

// IsStalled reports, to any goroutine, whether NATS has long been unable to store anything.
func (w *Writer[T]) IsStalled() bool { return w.stalled.Load() }

// Write stores the outputs that are not stored yet, and may change the slice. It tries for as long as ctx lasts.
func (w *Writer[T]) Write(ctx context.Context, outputs []T) error {
	defer w.stalled.Store(false)
	for pause, began := minPause, time.Now(); ; {
		outputs = w.omitStored(outputs)
		if len(outputs) == 0 {
			return nil
		}
		batch := outputs[:w.cut(outputs)]
		err := w.send(ctx, batch, time.Second+6*pause)
		if err == nil {
			w.Outputs.Stored(batch)
			outputs, pause, began = outputs[len(batch):], minPause, time.Now()
			continue
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			return fmt.Errorf("writing to %s: %w", w.Stream.Name, err)
		}
		for isUnsure := true; isUnsure; pause = min(2*pause, maxPause) {
			isStalled := time.Since(began) > stallTime
			if isStalled && errors.Is(err, stream.ErrRewritten) {
				return err
			} else if isStalled && !w.stalled.Swap(true) {
				w.Logger.Warn().Err(err).Str("stream", w.Stream.Name).Msg("results cannot be stored; trying again until they can")
			}
			if !task.Sleep(ctx, pause) {
				return context.Cause(ctx)
			}
			outputs, err = w.catchUp(ctx, outputs)
			isUnsure = err != nil
		}
	}
}

func (w *Writer[T]) omitStored(outputs []T) []T {
	kept := 0
	for i := range outputs {
		if w.ledger.Has(w.Outputs.Stamp(&outputs[i])) {
			continue
		}
		if kept != i {
			outputs[kept] = outputs[i]
		}
		kept++
	}
	return outputs[:kept]
}

// cut returns how many outputs make the next batch.
func (w *Writer[T]) cut(outputs []T) (n int) {
	for bytes := 0; n < min(len(outputs), BatchMessages) && bytes < batchBytes; n++ {
		bytes += w.Outputs.Size(&outputs[n])
	}
	return n
}

func (w *Writer[T]) send(ctx context.Context, outputs []T, patience time.Duration) error {
	last, err := w.Fence.store(ctx, batch{
		to: w.Stream, guard: w.guard, patience: patience, size: len(outputs),
		message: func(i int) *nats.Msg { return w.format(&outputs[i]) },
	})
	if err == nil {
		w.known, w.guard = last, last
	}
	return err
}

// catchUp reads the machine's outputs that the writer has not seen, and returns those of pending that are not among them.
func (w *Writer[T]) catchUp(ctx context.Context, pending []T) ([]T, error) {
	var state stream.State
	var guard uint64
	isWhole, err := w.Stream.Confirm(ctx, func() (_ bool, err error) {
		state, guard, err = w.measure(ctx)
		return state.Last >= w.known, err
	})
	switch {
	case err != nil:
		return pending, err
	case !isWhole:
		return pending, fmt.Errorf("stream %s: %w", w.Stream.Name, stream.ErrRewritten)
	case guard == w.guard:
		w.known = state.Last
		return pending, nil
	}
	// A process that is alone has seen all but its last batch, of which NATS may have refused any part.
	isOwnBatch, seen := pending != nil && !w.Link.IsShared, map[wire.Identity]bool{}
	last := max(state.Last, guard)
	_, err = w.Stream.ReadHeaders(ctx, max(w.known+1, state.First), last, func(message wire.Message) error {
		stamp, ok := w.parse(message.Header)
		switch {
		case ok && isOwnBatch:
			seen[stamp.ID] = true
		case ok:
			w.ledger.Add(stamp)
		}
		return nil
	})
	if err != nil {
		return pending, err
	}
	w.known, w.guard = last, guard
	var stored, rest []T
	for i := range pending {
		if stamp := w.Outputs.Stamp(&pending[i]); seen[stamp.ID] || w.ledger.Has(stamp) {
			stored = append(stored, pending[i])
		} else {
			rest = append(rest, pending[i])
		}
	}
	w.Outputs.Stored(stored)
	return rest, nil
}

// measure asks for the guard last, so that if it has not moved, none of the machine's outputs has been added to the state.
func (w *Writer[T]) measure(ctx context.Context) (state stream.State, guard uint64, err error) {
	ctx, cancel := w.Link.Attempt(ctx)
	defer cancel()
	if state, err = w.Stream.State(ctx); err == nil {
		guard, err = w.Fence.guard(ctx, w.Stream, state)
	}
	return state, guard, err
}

func (w *Writer[T]) format(output *T) *nats.Msg {
	msg := w.Outputs.Format(output)
	if stamp := w.ledger.carryOn(w.Outputs.Stamp(output)); stamp.Watermark != stamp.ID.Cause {
		setNumber(msg, wire.Cursor, stamp.Watermark)
	}
	return msg
}

func (w *Writer[T]) parse(header wire.Header) (Stamp, bool) {
	stamp, ok := w.Outputs.Parse(header)
	if cursor := header.Get(wire.Cursor); cursor != "" {
		stamp.Watermark, _ = strconv.ParseUint(cursor, 10, 64) // Anything else says nothing.
	}
	return stamp, ok
}

// Describe completes the manifest of a snapshot, when all outputs before that have been written.
func (w *Writer[T]) Describe(ctx context.Context, m Manifest) (Manifest, error) {
	if w.Link.IsShared {
		if _, err := w.catchUp(ctx, nil); err != nil {
			return m, err
		}
	}
	end, err := w.Stream.End(ctx)
	if err != nil {
		return m, err
	}
	if !w.Link.IsShared {
		w.known = max(w.known, end.Sequence)
	}
	if m.Log.Sequence >= w.ledger.last.ID.Cause { // The machine has got past all that other runs have stored.
		w.since, w.ledger = w.known, Ledger{settled: w.ledger.settled}
	}
	m.Out, m.OutTime, m.Since = end.Sequence, end.Time, w.since
	return m, nil
}
