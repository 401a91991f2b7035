package result

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

const (
	// A reader has about windowBytes and one more message on their way, so that many slow ones hold little.
	windowBytes = 1 << 20
	// linger is how long NATS keeps the consumer of a reader that is held up. That then gets a new one.
	linger = 30 * time.Second
	// A batch ends at a pause of batchGap, after batchTime, or with batchBytes.
	batchGap, batchTime = 2 * time.Millisecond, 100 * time.Millisecond
	batchBytes          = 4 << 20
)

// Filters returns those for the results of a subscription, whatever TO adds. The name > stands for all.
func Filters(name string) []string {
	if name == ">" {
		return []string{wire.OutPrefix + ">"}
	}
	return []string{wire.OutPrefix + name, wire.OutPrefix + name + ".>"}
}

// Resume returns the sequence at which to go on after a position. If the stream has been restored from an
// earlier backup, or made anew, that sequence means something else now, and the time decides.
func Resume(ctx context.Context, out stream.Stream, after wire.Position) (uint64, error) {
	state, err := out.State(ctx)
	if err != nil {
		return 0, err
	}
	if isLater := state.Messages > 0 && after.Time.After(state.FirstTime); isLater && after.Sequence < state.First {
		return out.FirstAfter(ctx, after.Time)
	}
	isHeld, err := out.Holds(ctx, after)
	if err != nil || isHeld {
		return after.Sequence + 1, err
	}
	return out.FirstAfter(ctx, after.Time)
}

// Reader gives stored results in order, once each, across restarts of NATS. It is for one goroutine.
type Reader struct {
	// Pending counts the results that were stored after the last one given, when NATS sent that.
	Pending  uint64
	messages jetstream.MessagesContext
}

// Count returns how many results there are from a sequence on.
func Count(ctx context.Context, conn *nats.Conn, first uint64, filters []string) (uint64, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return 0, err
	}
	consumer, err := js.CreateConsumer(ctx, wire.OutStream, jetstream.ConsumerConfig{
		FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(first, 1),
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Second, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return 0, err
	}
	return consumer.CachedInfo().NumPending, nil
}

// Read begins at a sequence.
func Read(ctx context.Context, conn *nats.Conn, first uint64, filters []string) (*Reader, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	consumer, err := js.OrderedConsumer(ctx, wire.OutStream, jetstream.OrderedConsumerConfig{
		FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(first, 1), InactiveThreshold: linger,
	})
	if err != nil {
		return nil, err
	}
	bytes := windowBytes + int(conn.MaxPayload())
	var window jetstream.PullMessagesOpt = jetstream.PullMaxBytes(bytes)
	if most := consumer.CachedInfo().Config.MaxRequestBatch; most > 0 { // NATS has a max_request_batch.
		window = jetstream.PullMaxMessagesWithBytesLimit(most, bytes)
	}
	messages, err := consumer.Messages(window)
	return &Reader{messages: messages}, err
}

// Next waits for a result, and returns it with those that follow close behind, up to a number.
func (r *Reader) Next(ctx context.Context, most int) (batch []Result, err error) {
	wait := jetstream.NextContext(ctx)
	var began time.Time
	for bytes := 0; len(batch) == 0 || len(batch) < most && bytes < batchBytes && time.Since(began) < batchTime; {
		msg, err := r.messages.Next(wait)
		if errors.Is(err, nats.ErrTimeout) && len(batch) > 0 {
			break
		} else if err != nil {
			return nil, err
		}
		stored, err := msg.Metadata()
		if err != nil {
			return nil, err
		}
		at := wire.Position{Sequence: stored.Sequence.Stream, Time: stored.Timestamp.UTC()}
		next := Result{Message: wire.Message{Position: at, Subject: msg.Subject(), Header: wire.Header(msg.Headers()), Data: msg.Data()}}
		r.Pending, next.Key = stored.NumPending, next.ID()
		if next.Key == "" {
			continue
		}
		if len(batch) == 0 {
			wait, began = jetstream.NextMaxWait(batchGap), time.Now()
		}
		batch, bytes = append(batch, next), bytes+len(next.Data)
	}
	return batch, nil
}

// Close stops reading. Any goroutine may call it, and only that ends a Next which is waiting for NATS to come back.
func (r *Reader) Close() { r.messages.Stop() }
