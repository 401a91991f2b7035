package durable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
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
	message  func(index int) *nats.Msg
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
	last, err := s.acks.send(ctx, b.to, b.size, func(i int, replies string) *nats.Msg {
		msg := b.message(i)
		if i == b.size-1 {
			msg.Reply = replies + "end"
		}
		return msg
	})
	if err == nil && last != s.end+uint64(b.size) {
		err = fmt.Errorf("a batch has ended at the unexpected sequence %d", last)
	}
	s.end, s.isSure = last, err == nil
	return last, err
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

var errBrokenOff = fmt.Errorf("NATS has broken off a batch, which is %w stored whole", ErrNotYet)

// send publishes messages, and returns the sequence at which the last is stored. Their reply subjects must begin with replies.
func (a *acknowledgements) send(ctx context.Context, to stream.Stream, count int, message func(index int, replies string) *nats.Msg) (uint64, error) {
	if a.answers == nil {
		a.inbox, a.answers = to.Conn.NewInbox()+".", make(chan *nats.Msg, 4*BatchMessages) // Each of a refused batch is answered.
		if _, err := to.Conn.ChanSubscribe(a.inbox+">", a.answers); err != nil {
			a.answers = nil
			return 0, err
		}
	}
	a.requests++
	replies := a.inbox + strconv.FormatUint(a.requests, 36) + "."
	for i := range count {
		if err := to.Conn.PublishMsg(message(i, replies)); err != nil {
			return 0, err
		}
	}
	return a.await(ctx, to.Name, replies, count)
}

func (a *acknowledgements) await(ctx context.Context, name, replies string, count int) (uint64, error) {
	for {
		answer, err := task.Receive(ctx, a.answers)
		if err != nil {
			return 0, err
		}
		var ack struct {
			jetstream.PubAck
			Error *jetstream.APIError `json:"error"`
			// Type is set in what NATS says of a batch before its end, and Count at the end.
			Type  string `json:"type"`
			Count int    `json:"count"`
		}
		switch {
		case !strings.HasPrefix(answer.Subject, replies): // It answers an earlier try.
		case len(answer.Data) == 0 && answer.Header.Get("Status") != "":
			return 0, nats.ErrNoResponders
		case json.Unmarshal(answer.Data, &ack) != nil:
		case ack.Type == "gap":
			return 0, errBrokenOff
		case ack.Error != nil && (ack.Stream == name || ack.Type == "err"):
			return 0, ack.Error
		case ack.Stream != name:
		case ack.Duplicate:
			return 0, errors.New("NATS takes a message for a duplicate")
		case ack.Count != 0 && ack.Count != count:
			return 0, errBrokenOff
		default:
			return ack.Sequence, nil
		}
	}
}
