package commit

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	// BatchMessages leaves room for the commit in NATS's largest atomic batch.
	BatchMessages = 999
	batchBytes    = 1 << 20
	// HeaderBytes is room for the headers that a Writer adds, besides one that names a message's identity.
	HeaderBytes = 128

	// The pause before another try doubles from the first to the second, and the wait for an answer grows with it.
	minPause, maxPause = time.Millisecond, 250 * time.Millisecond
	// stallTime is how long NATS may be without an answer before that counts as a stall.
	stallTime = 5 * time.Second
)

// ErrFenced says that the writer can store nothing more.
var ErrFenced = errors.New("another node has taken the partition")

// Writer stores what one partition sends. It is for one goroutine.
type Writer struct {
	Out       stream.Stream
	Partition int
	// Sole is set if no other process can write to Out.
	Sole   *Sole
	Logger zerolog.Logger

	last    Commit
	stalled atomic.Bool
}

// A batch is messages with their commit. format gives the one at an index, valid until its next call.
type batch struct {
	messages []partition.Message
	format   func(index int) *nats.Msg
	commit   Commit
}

// IsStalled reports, to any goroutine, whether NATS has long been unable to store anything.
func (w *Writer) IsStalled() bool { return w.stalled.Load() }

// Last returns the last commit that the writer has stored.
func (w *Writer) Last() Commit { return w.last }

// Claim takes the partition from whichever node had it, on the strength of its last commit.
func (w *Writer) Claim(ctx context.Context, node string, last Commit) error {
	w.last = last
	last.Node, last.Claim, last.Number = node, rand.Text(), 0
	return w.store(ctx, batch{commit: last})
}

// Store stores messages in as few batches as NATS allows.
func (w *Writer) Store(ctx context.Context, messages []partition.Message, format func(index int) *nats.Msg) error {
	for first := 0; first < len(messages); {
		next, end := w.last.following(), first
		for bytes := 0; end < len(messages) && end-first < BatchMessages && bytes < batchBytes; end++ {
			m := &messages[end]
			if next.Cursors[m.Lane], bytes = m.After, bytes+len(m.Result.XML); m.Aside != nil {
				bytes += len(m.Aside.XML)
			}
		}
		if err := w.store(ctx, batch{messages[first:end], func(i int) *nats.Msg { return format(first + i) }, next}); err != nil {
			return err
		}
		first = end
	}
	return nil
}

// Snapshot makes the next owner go on from a snapshot that is stored. None of its lanes has been past foreseen.
func (w *Writer) Snapshot(ctx context.Context, firstChunk, needs, foreseen uint64, ahead map[int]partition.Cursor) error {
	next := w.last.following()
	if !next.IsDamaged {
		next.Keeps = next.Needs
	}
	next.Snapshot, next.Needs, next.Cursors, next.IsDamaged = firstChunk, needs, ahead, false
	now := mark{w.last.Sequence, foreseen}
	for _, cursor := range ahead {
		now.Cause = max(now.Cause, cursor.Cause)
	}
	next.moveSince(now)
	return w.store(ctx, batch{commit: next})
}

// Check notices the loss of an idle partition, and renews a commit that a full stream has dropped.
func (w *Writer) Check(ctx context.Context) error {
	switch last, err := Read(ctx, w.Out, w.Partition); {
	case err != nil: // The next check will tell.
	case last.Sequence > w.last.Sequence:
		return ErrFenced
	case last.Sequence == 0 && w.last.Sequence > 0:
		w.last.Sequence = 0
		return w.store(ctx, batch{commit: w.last.following()})
	}
	return nil
}

func (w *Writer) store(ctx context.Context, b batch) error {
	if w.Sole == nil {
		return w.persist(ctx, b, w.sendAtomic)
	}
	return w.Sole.store(ctx, w, b)
}

// A sender sends a batch's messages, and fits its commit to them. isRetry says that an earlier try has failed.
type sender func(ctx context.Context, b batch, commit *nats.Msg, isRetry bool) error

// persist tries until the batch is stored, or another node has the partition. All tries
// have the same guard, so at most one of them is stored, however late it arrives.
func (w *Writer) persist(ctx context.Context, b batch, send sender) error {
	defer w.stalled.Store(false)
	for pause, began := minPause, time.Now(); ; pause = min(2*pause, maxPause) {
		sequence, msg := uint64(0), b.commit.guarded(w.Partition, w.last.Sequence)
		err := send(ctx, b, msg, pause > minPause)
		if err == nil {
			sequence, err = request(ctx, w.Out, msg, time.Second+6*pause)
		}
		if err != nil {
			if sequence, err = w.findOut(ctx, b.commit, err, began); err != nil {
				return err
			}
		}
		if sequence > 0 {
			w.last, w.last.Sequence = b.commit, sequence
			return nil
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// findOut returns the sequence of a commit that was not acknowledged, or 0 if it is to be sent again.
func (w *Writer) findOut(ctx context.Context, sent Commit, cause error, began time.Time) (uint64, error) {
	for {
		if time.Since(began) > stallTime && !w.stalled.Swap(true) {
			w.Logger.Warn().Err(cause).Msg("results cannot be stored; trying again until they can")
		}
		switch last, err := Read(ctx, w.Out, w.Partition); {
		case err != nil:
		case last.Sequence > w.last.Sequence && last.Claim == sent.Claim && last.Number == sent.Number:
			return last.Sequence, nil
		case last.Sequence > w.last.Sequence:
			return 0, ErrFenced
		case last.Sequence == 0: // The stream was full, and has dropped it.
			w.last.Sequence = 0
			return 0, nil
		default:
			return 0, nil
		}
		if err := sleep(ctx, maxPause/2); err != nil {
			return 0, err
		}
	}
}

func (w *Writer) sendAtomic(_ context.Context, b batch, commit *nats.Msg, _ bool) error {
	if len(b.messages) == 0 {
		return nil
	}
	id := rand.Text()
	join := func(msg *nats.Msg, index int) *nats.Msg {
		msg.Header.Set("Nats-Batch-Id", id)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(index+1))
		return msg
	}
	for i := range b.messages {
		if err := w.Out.Conn.PublishMsg(join(b.format(i), i)); err != nil {
			return err
		}
	}
	join(commit, len(b.messages)).Header.Set("Nats-Batch-Commit", "1")
	return nil
}

// request returns the sequence at which a message is stored.
func request(ctx context.Context, out stream.Stream, msg *nats.Msg, patience time.Duration) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := out.Conn.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return 0, err
	}
	var ack struct {
		jetstream.PubAck
		Error *jetstream.APIError `json:"error"`
	}
	switch {
	case json.Unmarshal(answer.Data, &ack) != nil || ack.Stream != out.Name:
		return 0, fmt.Errorf("%.80q is no acknowledgement", answer.Data)
	case ack.Error != nil:
		return 0, ack.Error
	}
	return ack.Sequence, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
