package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

const (
	// liveBuffer is how many may wait for a reader that NATS cannot slow down for.
	liveBuffer = 1 << 16
	// watchLinger is how long NATS keeps a consumer that nobody reads. A slow reader then gets a new one.
	watchLinger = 30 * time.Second

	asides = wire.AsidePrefix + ">"
)

// WatchOptions choose what a Watcher sees. The zero value is every new result.
type WatchOptions struct {
	// Subscription limits it to the messages of one subscription.
	Subscription string
	// Asides adds what was set aside, if NATS lets this user see that.
	Asides bool
	// FromStart begins with the oldest message that is still stored, and From with the first stored at or after a time.
	FromStart bool
	From      time.Time
}

// Watcher reads messages in the order in which they were stored. It is for one goroutine.
type Watcher struct {
	subscription string
	next         func(context.Context) (subject string, header nats.Header, data []byte, err error)
	stop         func()
}

// Watch starts watching. It sees everything that is stored after it returns, once each, across restarts of the server.
//
// A user whom NATS does not let read the stream of results can still watch new ones as they
// are sent, and around a crash may then miss one or see one again. If such a user falls
// far behind, Next fails.
func (c *Client) Watch(ctx context.Context, options WatchOptions) (*Watcher, error) {
	subjects := []string{wire.OutPrefix + ">"}
	if options.Subscription != "" {
		subject, err := named(wire.Root+"out", options.Subscription)
		if err != nil {
			return nil, err
		}
		subjects = []string{subject, subject + ".>"}
	}
	if options.Asides {
		subjects = append(subjects, asides)
	}
	w := &Watcher{subscription: options.Subscription}
	err := w.readStored(ctx, c, subjects, options)
	if errors.Is(err, nats.ErrPermissionViolation) && !options.FromStart && options.From.IsZero() {
		err = w.readLive(c, subjects)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, nats.ErrNoResponders):
		return nil, ErrNoServer
	case err != nil:
		return nil, fmt.Errorf("watching results: %w", err)
	}
	return w, nil
}

func (w *Watcher) readStored(ctx context.Context, c *Client, subjects []string, options WatchOptions) error {
	var messages jetstream.MessagesContext
	err := c.await(ctx, "$JS.API.", func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, wire.OutStream)
		if err != nil {
			return err
		}
		config := jetstream.OrderedConsumerConfig{FilterSubjects: subjects, InactiveThreshold: watchLinger}
		switch {
		case options.FromStart:
		case !options.From.IsZero():
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &options.From
		default:
			// A sequence, unlike "new", still means the same if the consumer has to be made again.
			config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, stream.CachedInfo().State.LastSeq+1
		}
		consumer, err := stream.OrderedConsumer(ctx, config)
		if err != nil {
			return err
		}
		// With a bound on their number, nats.go has no room for status messages, and asks for results again.
		bytes := windowBytes + int(c.conn.MaxPayload())
		var window jetstream.PullMessagesOpt = jetstream.PullMaxBytes(bytes)
		if most := consumer.CachedInfo().Config.MaxRequestBatch; most > 0 { // NATS has a max_request_batch.
			window = jetstream.PullMaxMessagesWithBytesLimit(most, bytes)
		}
		messages, err = consumer.Messages(window)
		return err
	})
	if err != nil {
		return err
	}
	w.stop = messages.Stop
	w.next = func(ctx context.Context) (string, nats.Header, []byte, error) {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return "", nil, nil, err
		}
		return msg.Subject(), msg.Headers(), msg.Data(), nil
	}
	return nil
}

func (w *Watcher) readLive(c *Client, subjects []string) error {
	arrivals := make(chan *nats.Msg, liveBuffer)
	var subs []*nats.Subscription
	w.stop = func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe() // fails only if the connection is closed
		}
	}
	for _, subject := range subjects {
		sub, err := c.conn.ChanSubscribe(subject, arrivals)
		if err == nil {
			subs = append(subs, sub)
			err = errors.Join(c.conn.FlushTimeout(c.timeout), c.refusal(subject))
		}
		if err != nil && (subject != asides || !errors.Is(err, nats.ErrPermissionViolation)) {
			w.stop()
			return err
		}
	}
	w.next = func(ctx context.Context) (string, nats.Header, []byte, error) {
		if slices.ContainsFunc(subs, hasDropped) {
			return "", nil, nil, fmt.Errorf("results came faster than they were read, and some were missed: %w", nats.ErrSlowConsumer)
		}
		select {
		case msg := <-arrivals:
			return msg.Subject, msg.Header, msg.Data, nil
		case <-ctx.Done():
			return "", nil, nil, ctx.Err()
		}
	}
	return nil
}

func hasDropped(sub *nats.Subscription) bool {
	dropped, _ := sub.Dropped() // one that is closed has no count
	return dropped > 0
}

// Next waits for the next message, or until ctx is done.
func (w *Watcher) Next(ctx context.Context) (Message, error) {
	for {
		subject, header, data, err := w.next(ctx)
		if err != nil {
			return Message{}, err
		}
		m, ok := decode(subject, header, data)
		if ok && (w.subscription == "" || m.Subscription == "" || m.Subscription == w.subscription) {
			return m, nil
		}
	}
}

// Close stops watching.
func (w *Watcher) Close() { w.stop() }
