package durable

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"
)

// Fence keeps a batch from being stored behind outputs of its machine that its writer has not seen.
type Fence interface {
	// guard returns a number that changes whenever the machine's outputs in the stream do.
	guard(ctx context.Context, s stream.Stream, state stream.State) (uint64, error)
	// store returns the sequence of the batch's last message, which is the next guard. After an error, some may be stored.
	store(ctx context.Context, b batch) (uint64, error)
}

type batch struct {
	to       stream.Stream
	guard    uint64
	patience time.Duration
	size     int
	message  func(index int) (*nats.Msg, Stamp)
}

// Sole is the fence of a stream in this process's own NATS, where there is no rival and no network.
//
// All of the stream's writers share it and take turns. They send plain messages, which NATS stores in order.
// One acknowledgement covers a batch, as its sequence shows that all were stored. It is waited for however
// long it takes, since a message that was given up on could still be stored.
type Sole struct {
	mu sync.Mutex
	// end is the stream's last sequence, if isSure.
	end    uint64
	isSure bool
	acks   acknowledgements
}

func (*Sole) guard(_ context.Context, _ stream.Stream, state stream.State) (uint64, error) {
	return state.Last, nil
}

func (s *Sole) store(ctx context.Context, b batch) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isSure {
		state, err := b.to.State(ctx)
		if err != nil {
			return 0, err
		}
		s.end = state.Last
	}
	s.isSure = false
	last, err := s.acks.send(ctx, b.to, b.size, func(i int) *nats.Msg {
		msg, stamp := b.message(i)
		if stamp.Watermark != stamp.ID.Cause {
			setNumber(msg, wire.Cursor, stamp.Watermark)
		}
		return msg
	})
	if err == nil && last != s.end+uint64(b.size) {
		err = fmt.Errorf("a batch has ended at the unexpected sequence %d", last)
	}
	s.end, s.isSure = last, err == nil
	return last, err
}

// Atomic is the fence of a stream that other processes may write to, across a network that may lose or delay anything.
//
// NATS stores a batch whole or not at all, and only if the guard still holds. All tries of a batch have the same guard,
// so at most one of them is stored, however late it arrives.
type Atomic struct {
	// Commits is the subject of a message that ends each batch, and the guard is the sequence of the last one.
	// A stream's only machine needs none, as its guard is the stream's last sequence.
	Commits string
	acks    acknowledgements
}

func (a *Atomic) guard(ctx context.Context, s stream.Stream, state stream.State) (uint64, error) {
	if a.Commits == "" {
		return state.Last, nil
	}
	last, err := s.LastOn(ctx, a.Commits)
	if errors.Is(err, stream.ErrNoMessage) {
		err = nil
	}
	return last.Sequence, err
}

func (a *Atomic) store(ctx context.Context, b batch) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	id, size := rand.Text(), b.size
	if a.Commits != "" {
		size++
	}
	return a.acks.send(ctx, b.to, size, func(i int) *nats.Msg {
		msg := a.guarded(b, i)
		if size > 1 {
			msg.Header.Set(batchIDHeader, id)
			setNumber(msg, batchSequenceHeader, uint64(i+1))
		}
		if size > 1 && i == size-1 {
			msg.Header.Set(batchCommitHeader, "1")
		}
		return msg
	})
}

func (a *Atomic) guarded(b batch, index int) *nats.Msg {
	if index == b.size {
		commit := stream.Msg(wire.OwnMessage(a.Commits, nil))
		setNumber(commit, jetstream.ExpectedLastSubjSeqHeader, b.guard)
		return commit
	}
	msg, stamp := b.message(index)
	if index == 0 && a.Commits == "" {
		setNumber(msg, jetstream.ExpectedLastSeqHeader, b.guard)
	}
	if index == b.size-1 {
		setNumber(msg, wire.Cursor, stamp.Watermark)
	}
	return msg
}

func setNumber(msg *nats.Msg, header string, n uint64) {
	msg.Header.Set(header, strconv.FormatUint(n, 10))
}

// acknowledgements is an inbox of a fence's own. A request would take the answer of a plain subscriber for NATS's.
type acknowledgements struct {
	inbox    string
	answers  chan *nats.Msg
	requests uint64
}

// send publishes messages, and returns the sequence at which the last is stored.
func (a *acknowledgements) send(ctx context.Context, to stream.Stream, count int, message func(int) *nats.Msg) (uint64, error) {
	if a.answers == nil {
		a.inbox, a.answers = to.Conn.NewInbox()+".", make(chan *nats.Msg, 256)
		if _, err := to.Conn.ChanSubscribe(a.inbox+"*", a.answers); err != nil {
			a.answers = nil
			return 0, err
		}
	}
	a.requests++
	reply := a.inbox + strconv.FormatUint(a.requests, 10)
	for i := range count {
		msg := message(i)
		if i == count-1 {
			msg.Reply = reply
		}
		if err := to.Conn.PublishMsg(msg); err != nil {
			return 0, err
		}
	}
	return a.await(ctx, to.Name, reply)
}

func (a *acknowledgements) await(ctx context.Context, name, reply string) (uint64, error) {
	for {
		answer, err := task.Receive(ctx, a.answers)
		if err != nil {
			return 0, err
		}
		var ack struct {
			jetstream.PubAck
			Error *jetstream.APIError `json:"error"`
		}
		switch {
		case answer.Subject != reply: // It answers an earlier try.
		case len(answer.Data) == 0 && answer.Header.Get("Status") != "":
			return 0, nats.ErrNoResponders
		case json.Unmarshal(answer.Data, &ack) != nil || ack.Stream != name:
		case ack.Error != nil:
			return 0, ack.Error
		case ack.Duplicate:
			return 0, errors.New("NATS takes a message for a duplicate")
		default:
			return ack.Sequence, nil
		}
	}
}
