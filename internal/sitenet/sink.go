package sitenet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	numberHeader = "Exmlql-Number"
	// A sink has at most this many messages, or about this many bytes, unacknowledged.
	windowMessages, windowBytes = 512, 4 << 20
	retryPause                  = 100 * time.Millisecond
)

// A sink stores outputs in a stream, once each and in order. Each has its number in a header, so the
// stream's last message says which are there already, and each expects its sequence, so none passes one that failed.
type sink struct {
	stream.Stream
	node *Node
	// number is that of the last output stored, and sequence the stream's last.
	number, sequence uint64
}

func (n *Node) openSink(ctx context.Context, name string) (*sink, error) {
	s := &sink{Stream: stream.Stream{Conn: n.config.Conn, Name: name}, node: n}
	return s, s.findEnd(ctx)
}

func numberOf(m stream.Message) uint64 {
	number, _ := strconv.ParseUint(m.Header.Get(numberHeader), 10, 64)
	return number
}

func (s *sink) findEnd(ctx context.Context) error {
	state, err := s.State(ctx)
	if err != nil {
		return err
	}
	s.sequence = state.Last
	for at := state.Last; at >= max(state.First, 1); at-- { // past any stray acknowledgements
		m, err := s.Get(ctx, at)
		if err != nil && !errors.Is(err, stream.ErrNoMessage) {
			return err
		}
		if number := numberOf(m); number > 0 {
			s.number = number
			break
		}
	}
	return nil
}

// write waits for as long as the stream has no room.
func (s *sink) write(ctx context.Context, outputs []site.Output) error {
	for failures := 0; ; {
		outputs = slices.DeleteFunc(outputs, func(o site.Output) bool { return o.Number <= s.number })
		if len(outputs) == 0 {
			return nil
		}
		err := s.writeWindow(ctx, outputs)
		if err == nil {
			continue
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			return fmt.Errorf("writing to %s: %w; give all sites the same limits on size", s.Name, err)
		}
		if failures++; failures == 50 {
			s.node.config.Logger.Error().Err(err).Str("stream", s.Name).Msg("the site cannot store its outputs; trying again until it can")
		}
		if !pause(ctx, retryPause) {
			return context.Cause(ctx)
		}
		_ = s.findEnd(ctx) // if this fails too, so does the next write
	}
}

func (s *sink) writeWindow(ctx context.Context, outputs []site.Output) error {
	var acks []jetstream.PubAckFuture
	for i, bytes := 0, 0; i < min(len(outputs), windowMessages) && bytes < windowBytes; i++ {
		o := outputs[i]
		o.Header.Set(numberHeader, strconv.FormatUint(o.Number, 10))
		msg := &nats.Msg{Subject: o.Subject, Header: o.Header, Data: o.Data}
		ack, err := s.node.js.PublishMsgAsync(msg, jetstream.WithExpectLastSequence(s.sequence+uint64(i)), jetstream.WithRetryAttempts(0))
		if err != nil {
			return err
		}
		acks, bytes = append(acks, ack), bytes+len(o.Data)
	}
	for i, ack := range acks {
		select {
		case stored := <-ack.Ok():
			s.number, s.sequence = outputs[i].Number, stored.Sequence
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// pause reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// store puts outputs in the log and in the streams of the links. Those for a link that has been forgotten go nowhere.
func (n *Node) store(ctx context.Context, outputs []site.Output) error {
	if err := n.keepDebts(ctx); err != nil {
		return err
	}
	byLink := map[uint64][]site.Output{}
	for _, o := range outputs {
		if d := n.debts[o.Link]; d != nil {
			o.Subject, o.Header = d.subject(), nats.Header{}
		}
		byLink[o.Link] = append(byLink[o.Link], o)
	}
	for id, d := range n.debts {
		if err := d.write(ctx, byLink[id]); err != nil {
			return err
		}
	}
	return n.log.write(ctx, byLink[0])
}
