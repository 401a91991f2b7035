package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	// writeWindow is how many batches may be unacknowledged.
	writeWindow = 8
	ackTimeout  = 5 * time.Second
	// The pause before another try doubles from the first to the second.
	minRetryPause, maxRetryPause = time.Millisecond, time.Second
)

var errOtherWriter = errors.New("the stored results end in one that this server did not just send: " +
	"another server writes to the stream, or NATS has lost data; start this server again")

// batch is work for the writer.
type batch struct {
	messages []output
	// stored, if set, gets the sequence of the out stream's last message once all up to here is stored.
	stored chan<- uint64
	// number is that of the request for its acknowledgement.
	number uint64
}

// writer stores outputs, once each and in order.
//
// Each message names the id of the one before, so NATS stores it only directly after that one. One
// acknowledgement therefore covers a batch, and nothing passes a message that was lost. An expected
// sequence would not do: a stranger's message fills the place, and those after it then match.
type writer struct {
	link    *link
	out     stream.Stream
	logger  zerolog.Logger
	metrics *metrics
	maxOut  int64

	batches chan batch
	stalled atomic.Bool // results cannot be stored at present

	tail      outTail // the end of what is known to be stored
	pending   []batch
	previous  string // the id that the next message follows, or empty if it follows tail
	requests  uint64
	inbox     string
	formatter formatter
}

func newWriter(s *Server) *writer {
	return &writer{
		link: s.link, out: s.link.stream(wire.OutStream), logger: s.logger, metrics: s.metrics,
		maxOut: s.options.MaxOutBytes, batches: make(chan batch, 2), inbox: s.link.conn.NewInbox() + ".",
	}
}

func (w *writer) run(ctx context.Context) error {
	acks := make(chan *nats.Msg, 16*writeWindow)
	if _, err := w.link.conn.ChanSubscribe(w.inbox+"*", acks); err != nil {
		return err
	}
	for pause := minRetryPause; ; pause = min(2*pause, maxRetryPause) {
		before := w.tail.last
		err := w.write(ctx, acks)
		if w.tail.last != before || len(w.pending) == 0 {
			pause = minRetryPause
		}
		for ; err != nil; err = w.realign(ctx) {
			if ctx.Err() != nil || errors.Is(err, errOtherWriter) {
				return err
			}
			if pause == maxRetryPause && !w.stalled.Swap(true) {
				w.logger.Error().Err(err).Msg("results cannot be stored; trying again until they can")
			}
			_, _ = receive(ctx, time.After(pause))
			pause = min(2*pause, maxRetryPause)
		}
	}
}

// write sends what is pending and then each new batch, until something goes wrong.
func (w *writer) write(ctx context.Context, acks <-chan *nats.Msg) error {
	reconnected := w.link.reconnected()
	for i := range w.pending {
		if err := w.publish(&w.pending[i]); err != nil {
			return err
		}
	}
	watch := time.NewTicker(ackTimeout)
	defer watch.Stop()
	for awaited := uint64(0); ; {
		w.release(0)
		if len(w.pending) == 0 && w.stalled.Swap(false) {
			w.logger.Info().Msg("results are being stored again")
		}
		batches := w.batches
		if len(w.pending) >= writeWindow {
			batches = nil
		}
		var err error
		select {
		case b := <-batches:
			w.pending = append(w.pending, b)
			err = w.publish(&w.pending[len(w.pending)-1])
		case ack := <-acks:
			err = w.acknowledge(ack)
		case <-watch.C:
			if len(w.pending) > 0 && w.pending[0].number <= awaited {
				err = errors.New("NATS does not acknowledge them")
			}
			awaited = w.requests
		case <-reconnected:
			err = nats.ErrConnectionReconnecting
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (w *writer) publish(b *batch) error {
	w.requests++
	b.number = w.requests
	room := int(min(w.link.conn.MaxPayload(), w.maxOut))
	for i := range b.messages {
		msg := w.formatter.format(&b.messages[i], room-len(w.previous))
		if w.previous == "" {
			w.formatter.set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(w.tail.sequence, 10))
		}
		w.formatter.set(jetstream.ExpectedLastMsgIDHeader, w.previous)
		if i == len(b.messages)-1 {
			msg.Reply = w.inbox + strconv.FormatUint(b.number, 10)
		}
		if err := w.link.conn.PublishMsg(msg); err != nil {
			return err
		}
		w.previous = msg.Header.Get(nats.MsgIdHdr)
	}
	return nil
}

func (w *writer) acknowledge(msg *nats.Msg) error {
	number, _ := strconv.ParseUint(strings.TrimPrefix(msg.Subject, w.inbox), 10, 64)
	last := slices.IndexFunc(w.pending, func(b batch) bool { return b.number == number })
	if last < 0 {
		return nil // it answers an earlier try
	}
	var ack struct {
		jetstream.PubAck
		Error *jetstream.APIError `json:"error"`
	}
	if json.Unmarshal(msg.Data, &ack) != nil || ack.Stream != wire.OutStream {
		return nil // plain subscribers see the reply subject too
	}
	count := 0
	for _, b := range w.pending[:last+1] {
		count += len(b.messages)
	}
	switch {
	case ack.Error != nil:
		return ack.Error
	case ack.Duplicate || ack.Sequence != w.tail.sequence+uint64(count):
		return fmt.Errorf("a result was stored at the unexpected sequence %d", ack.Sequence)
	}
	w.tail.sequence, w.tail.reach = ack.Sequence, ack.Sequence
	w.release(count)
	return nil
}

// release forgets the first n pending messages, which are stored, and the batches that this completes.
func (w *writer) release(n int) {
	for len(w.pending) > 0 {
		b := &w.pending[0]
		if done := b.messages[:min(n, len(b.messages))]; len(done) > 0 {
			w.metrics.countStored(done)
			w.tail.last = done[len(done)-1].id
			b.messages, n = b.messages[len(done):], n-len(done)
		}
		if len(b.messages) > 0 {
			return
		}
		if b.stored != nil {
			b.stored <- w.tail.reach
		}
		w.pending = slices.Delete(w.pending, 0, 1)
	}
}

// realign asks NATS how far it got with the pending messages.
func (w *writer) realign(ctx context.Context) error {
	tail, err := readOutTail(ctx, w.out)
	if err != nil {
		return err
	}
	stored := w.countThrough(tail.last)
	isEmpty := tail.last == wire.Identity{} // as after a purge, or when retention has taken everything
	if tail.sequence < w.tail.sequence || stored == 0 && !isEmpty && tail.last != w.tail.last {
		return errOtherWriter
	}
	w.tail.sequence, w.tail.reach, w.previous = tail.sequence, tail.reach, ""
	w.release(stored)
	return nil
}

// countThrough counts the pending messages up to the one with an identity, or returns 0 if there is none.
func (w *writer) countThrough(id wire.Identity) int {
	count := 0
	for _, b := range w.pending {
		if i := slices.IndexFunc(b.messages, func(o output) bool { return o.id == id }); i >= 0 {
			return count + i + 1
		}
		count += len(b.messages)
	}
	return 0
}
