package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	heartbeat = time.Second
	// silenceLimit is how long a consumer may send nothing, not even a heartbeat, before it is replaced.
	silenceLimit = 3 * heartbeat
	// inboxSize holds the 32 MiB that flow control lets NATS send ahead, in the smallest messages.
	inboxSize                = 1 << 19
	retryPause               = 100 * time.Millisecond
	hastyTries, hastyTimeout = 10, 1500 * time.Millisecond
	// troubleEvery keeps an outage from filling the output.
	troubleEvery = 5 * time.Second
)

// ErrRewritten says that the stream no longer has a message that was read from it.
var ErrRewritten = errors.New("it has lost messages that were already read")

// Handler takes what Follow reads.
type Handler interface {
	// Message takes the next message, and may keep it.
	Message(wire.Message)
	// Gap says that the messages from first to last are missing.
	Gap(first, last uint64)
	// Trouble reports a failure that Follow will try to get past.
	Trouble(error)
}

// Pauser is a Handler that is also told when no message is waiting, and after every few if some always are.
type Pauser interface{ Pause() }

// mostUnpaused is how many entries a Pauser is given between two pauses, apart from the rest of a pack.
const mostUnpaused = 256

// Follow hands over every message after a position, once each and in order, across restarts of NATS.
// It returns when ctx is done, or the stream is gone or rewritten. A slow handler slows the sender.
func (s Stream) Follow(ctx context.Context, after wire.Position, handler Handler) error {
	return (&follower{stream: s, at: after, handler: handler}).run(ctx)
}

func (f *follower) run(ctx context.Context) error {
	f.fetcher = Fetcher{Conn: f.stream.Conn, ReadsAhead: true}
	for told := (time.Time{}); ; {
		err := f.consume(ctx)
		if pauser, ok := f.handler.(Pauser); ok && ctx.Err() == nil {
			pauser.Pause()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			continue
		case errors.Is(err, ErrRewritten), errors.Is(err, jetstream.ErrStreamNotFound):
			return err
		case f.stream.Conn.IsConnected() && !errors.Is(err, nats.ErrDisconnected) && time.Since(told) > troubleEvery:
			told = time.Now()
			f.handler.Trouble(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

type follower struct {
	stream   Stream
	handler  Handler
	bodiless bool   // if set, messages come with their headers only
	filter   string // if set, messages on other subjects count as gaps
	turns    *Turns // if set, it pulls
	at       wire.Position
	// raw is the last message that the consumer has passed, and offset that of the next.
	raw, offset uint64
	entries     []wire.Message
	fetcher     Fetcher
	delivered   uint64 // by the present consumer
	tries       int    // to make one, since the last that worked
}

// consume reads through one consumer until that fails.
func (f *follower) consume(ctx context.Context) error {
	ctx, cancel := f.stream.whileConnected(ctx)
	defer cancel()
	// A leader that has died gives no answer, so the first tries soon give way to one that its successor hears.
	patience := requestTimeout
	f.tries++
	if f.tries <= hastyTries && f.stream.Conn.ConnectedClusterName() != "" {
		patience = hastyTimeout
	}
	held, err := f.stream.Confirm(ctx, func() (bool, error) {
		ctx, stop := context.WithTimeout(ctx, patience)
		defer stop()
		return f.stream.Holds(ctx, f.at)
	})
	if err != nil {
		return err
	} else if !held {
		return fmt.Errorf("stream %s: %w", f.stream.Name, ErrRewritten)
	}
	setUp, stop := context.WithTimeout(ctx, patience)
	defer stop()
	if f.turns != nil {
		return f.consumeInTurns(ctx, setUp)
	}
	inbox, subscription, err := f.subscribe(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // NATS then removes the consumer
	pushed := jetstream.ConsumerConfig{DeliverSubject: subscription.Subject, FlowControl: true, IdleHeartbeat: heartbeat, InactiveThreshold: silenceLimit}
	if err := f.createConsumer(setUp, pushed, nil); err != nil {
		return err
	}
	f.tries = 0
	return f.receive(ctx, inbox)
}

// subscribe gives a Pauser, which is in a hurry, a channel for all that NATS sends ahead. That takes megabytes,
// so for others the client queues the messages, and a goroutine passes them on.
func (f *follower) subscribe(ctx context.Context) (inbox chan *nats.Msg, s *nats.Subscription, err error) {
	conn := f.stream.Conn
	if _, isPauser := f.handler.(Pauser); isPauser {
		inbox = make(chan *nats.Msg, inboxSize)
		s, err = conn.ChanSubscribe(conn.NewInbox(), inbox)
		return inbox, s, err
	}
	inbox = make(chan *nats.Msg, mostUnpaused)
	s, err = conn.Subscribe(conn.NewInbox(), func(msg *nats.Msg) { _ = task.Send(ctx, inbox, msg) })
	if err != nil {
		return nil, nil, err
	}
	return inbox, s, s.SetPendingLimits(-1, -1) // Flow control is the limit.
}

// createConsumer takes from config only how messages are delivered.
func (f *follower) createConsumer(ctx context.Context, config jetstream.ConsumerConfig, reply any) error {
	f.delivered, f.raw, f.offset = 0, f.at.Sequence, 0
	if f.stream.isPacked() {
		_, next, err := f.stream.locate(ctx, f.at.Sequence+1)
		if err != nil && !errors.Is(err, ErrNoMessage) {
			return err
		}
		f.raw, f.offset = next.raw-1, next.offset
	}
	config.DeliverPolicy, config.OptStartSeq, config.FilterSubject = jetstream.DeliverByStartSequencePolicy, f.raw+1, f.filter
	config.HeadersOnly = f.bodiless
	config.AckPolicy, config.MemoryStorage, config.Replicas = jetstream.AckNonePolicy, true, 1
	return f.stream.call(ctx, "CONSUMER.CREATE", map[string]any{"stream_name": f.stream.Name, "config": config}, reply)
}

func (f *follower) receive(ctx context.Context, inbox <-chan *nats.Msg) error {
	watch := time.NewTicker(silenceLimit)
	defer watch.Stop()
	pauser, _ := f.handler.(Pauser)
	paused := f.at.Sequence
	for heard, before := false, f.at; ; {
		select {
		case msg := <-inbox:
			heard = true
			if err := f.take(ctx, msg); err != nil {
				return err
			}
			if pauser != nil && (len(inbox) == 0 || f.at.Sequence-paused >= mostUnpaused) {
				paused = f.at.Sequence
				pauser.Pause()
			}
		case <-watch.C:
			if !heard && len(inbox) == 0 {
				return errSilent
			}
			if f.at.Sequence == before.Sequence && len(inbox) == 0 && f.isLeftBehind(ctx) && len(inbox) == 0 {
				return errStale
			}
			heard, before = false, f.at
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

var (
	errDropped = errors.New("messages were dropped on the way")
	errSilent  = errors.New("the consumer has gone silent")
	errStale   = errors.New("the consumer's replica is behind the stream")
)

func (f *follower) take(ctx context.Context, msg *nats.Msg) error {
	position, delivered, ok := parseDelivery(msg.Reply)
	switch {
	case !ok:
		return f.signal(msg)
	case delivered != f.delivered+1 || position.Sequence <= f.raw:
		return errDropped
	}
	f.raw, f.delivered = position.Sequence, delivered
	message := wire.Message{Position: position, Subject: msg.Subject, Header: wire.Header(msg.Header), Data: msg.Data}
	if !f.stream.isPacked() {
		f.pass(message)
		return nil
	}
	p := spanOf(message, f.offset)
	f.offset, f.entries = p.endOffset(), p.entries(f.entries[:0], message)
	defer clear(f.entries)
	for i := range f.entries {
		entry := &f.entries[i]
		if entry.Sequence <= f.at.Sequence { // It may have begun in the middle of a pack.
			continue
		}
		switch err := f.stream.complete(ctx, &f.fetcher, entry); {
		case err == nil:
			f.pass(*entry)
		case !errors.Is(err, ErrNoMessage):
			return err
		case i == len(f.entries)-1: // The gap is otherwise told with the next entry.
			f.skipThrough(entry.Sequence)
		}
	}
	return nil
}

func (f *follower) pass(message wire.Message) {
	f.skipThrough(message.Sequence - 1)
	f.at = message.Position
	f.handler.Message(message)
}

// signal answers a request of flow control, or checks a heartbeat.
func (f *follower) signal(msg *nats.Msg) error {
	if msg.Reply != "" {
		return f.stream.Conn.Publish(msg.Reply, nil)
	}
	delivered, err := strconv.ParseUint(msg.Header.Get("Nats-Last-Consumer"), 10, 64)
	if err != nil {
		return nil
	}
	if delivered != f.delivered {
		return errDropped
	}
	if stalled := msg.Header.Get("Nats-Consumer-Stalled"); stalled != "" {
		return f.stream.Conn.Publish(stalled, nil)
	}
	passed, _ := strconv.ParseUint(msg.Header.Get("Nats-Last-Stream"), 10, 64)
	f.skipThrough(passed + f.offset)
	return nil
}

func (f *follower) skipThrough(last uint64) {
	if last > f.at.Sequence {
		f.handler.Gap(f.at.Sequence+1, last)
		f.at = wire.Position{Sequence: last}
	}
}

// parseDelivery reads the reply subject of a delivered message, which is
// $JS.ACK.[domain.account.]stream.consumer.attempt.sequence.delivered.time.pending.
func parseDelivery(reply string) (position wire.Position, delivered uint64, ok bool) {
	rest, ok := strings.CutPrefix(reply, "$JS.ACK.")
	if !ok {
		return position, 0, false
	}
	skip := 3
	if strings.Count(rest, ".") > 6 {
		skip = 5
	}
	for range skip {
		_, rest, _ = strings.Cut(rest, ".")
	}
	var numbers [3]uint64
	for i := range numbers {
		var token string
		var err error
		token, rest, _ = strings.Cut(rest, ".")
		if numbers[i], err = strconv.ParseUint(token, 10, 64); err != nil {
			return position, 0, false
		}
	}
	return wire.Position{Sequence: numbers[0], Time: time.Unix(0, int64(numbers[2])).UTC()}, numbers[1], true
}

// isLeftBehind asks the leader. A replica that was cut off sends heartbeats as if it had all there is.
func (f *follower) isLeftBehind(ctx context.Context) bool {
	if f.stream.Conn.ConnectedClusterName() == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, hastyTimeout)
	defer cancel()
	state, err := f.stream.State(ctx)
	return err == nil && state.Last > f.at.Sequence
}
