package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

const (
	// A pull asks for at most pullMessages and pullBytes, or else for one message that is larger.
	pullMessages, pullBytes = 2048, 256 << 10
	smallPulls              = 32
	// pullLinger is how long NATS keeps the consumer of a handler that is held up. After that it gets a new one.
	pullLinger = 30 * time.Second
)

// Turns bounds what NATS has on its way to many followers at once. Each Follow may have 32 MiB
// on its way, and NATS closes a connection for which it has to queue more than 64 MiB or so.
type Turns struct{ small, large chan struct{} }

// NewTurns is for the followers on one connection.
func NewTurns() *Turns {
	return &Turns{small: make(chan struct{}, smallPulls), large: make(chan struct{}, 1)}
}

// FollowInTurns is Follow for one of many that are behind. It is slow to see a new message. A slow handler holds up no other.
func (s Stream) FollowInTurns(ctx context.Context, after wire.Position, handler Handler, turns *Turns) error {
	return (&follower{stream: s, at: after, handler: handler, turns: turns}).run(ctx)
}

type pullRequest struct {
	Batch    int  `json:"batch"`
	MaxBytes int  `json:"max_bytes,omitempty"`
	NoWait   bool `json:"no_wait"`
}

// puller is one consumer of a follower that takes turns.
type puller struct {
	*follower
	name, reply string
	inbox       chan *nats.Msg
	// batch is within NATS's max_request_batch.
	batch int
}

// consumeInTurns returns nil if the consumer may just have expired.
func (f *follower) consumeInTurns(ctx, setUp context.Context) error {
	p := &puller{follower: f, name: rand.Text(), reply: f.stream.Conn.NewInbox(), inbox: make(chan *nats.Msg, pullMessages+1)}
	subscription, err := f.stream.Conn.ChanSubscribe(p.reply, p.inbox)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	var made jetstream.ConsumerInfo
	if err := f.createConsumer(setUp, jetstream.ConsumerConfig{Name: p.name, InactiveThreshold: pullLinger}, &made); err != nil {
		return err
	}
	p.batch = min(cmp.Or(made.Config.MaxRequestBatch, pullMessages), pullMessages)
	defer func() { _ = f.stream.Conn.Publish(p.subject("CONSUMER.DELETE"), nil) }() // or else it expires
	f.tries = 0
	for {
		messages, err := p.next(ctx)
		pulled := time.Now()
		for i := 0; i < len(messages) && err == nil; i++ {
			err = f.take(ctx, messages[i])
		}
		if err == nil && len(messages) == 0 {
			err = p.waitAtEnd(ctx)
		}
		if err != nil || time.Since(pulled) > pullLinger/2 {
			return err
		}
	}
}

func (p *puller) subject(verb string) string { return p.stream.subject(verb) + "." + p.name }

func (p *puller) next(ctx context.Context) ([]*nats.Msg, error) {
	messages, isCut, err := p.pull(ctx, p.turns.small, pullRequest{Batch: p.batch, MaxBytes: pullBytes, NoWait: true})
	if isCut && len(messages) == 0 {
		messages, _, err = p.pull(ctx, p.turns.large, pullRequest{Batch: 1, NoWait: true})
	}
	return messages, err
}

// pull says with isCut that the next message did not fit.
func (p *puller) pull(ctx context.Context, turns chan struct{}, request pullRequest) (messages []*nats.Msg, isCut bool, err error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, false, context.Cause(ctx)
	}
	body, _ := json.Marshal(request) // It is plain data.
	if err := p.stream.Conn.PublishRequest(p.subject("CONSUMER.MSG.NEXT"), p.reply, body); err != nil {
		return nil, false, err
	}
	silence := time.NewTimer(silenceLimit)
	defer silence.Stop()
	// NATS ends a pull with a status, unless that has had all its bytes, or has no such bound and has had its message.
	for room := request.MaxBytes; len(messages) == 0 || room > 0; silence.Reset(silenceLimit) {
		select {
		case msg := <-p.inbox:
			if _, _, ok := parseDelivery(msg.Reply); !ok {
				isCut, err = endOfPull(msg.Header)
				return messages, isCut, err
			}
			messages, room = append(messages, msg), room-msg.Size()
		case <-silence.C:
			return nil, false, errSilent
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		}
	}
	return messages, false, nil
}

func endOfPull(header nats.Header) (isCut bool, err error) {
	switch status, description := header.Get("Status"), header.Get("Description"); {
	case strings.Contains(description, "Exceeds MaxBytes"):
		return true, nil
	case status == "404", status == "408", description == "Batch Completed":
		return false, nil
	default:
		return false, errors.New(strings.TrimSpace(fmt.Sprint("the consumer has ended: ", status, " ", description)))
	}
}

// waitAtEnd also notices a gap that no message follows.
func (p *puller) waitAtEnd(ctx context.Context) error {
	state, err := p.stream.State(ctx)
	if err == nil && state.First > 0 {
		p.skipThrough(state.First - 1)
	}
	select {
	case <-time.After(retryPause):
	case <-ctx.Done():
	}
	return err
}
