package intake

import (
	"context"
	"encoding/base64"
	"math"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// relay is the writer of a cluster's node. Other nodes write too, so each document is a pack of its own, the offset stays
// as it is, and NATS drops the duplicates. NATS also flushes a replicated stream, once for many messages.
type relay struct {
	link   *durable.Link
	stream string
	offset uint64
	js     jetstream.JetStream
	pack   wire.Packer
	// seen has the ids that NATS does not know, as they are in the packs of a single server that the cluster has grown from.
	seen seen
}

func newRelay(ctx context.Context, link *durable.Link, name string, now time.Time) (r *relay, err error) {
	r = &relay{link: link, stream: name}
	if r.offset, err = link.Stream(name).Offset(ctx); err != nil {
		return nil, err
	}
	if err := r.recall(ctx, now); err != nil {
		return nil, err
	}
	r.js, err = jetstream.New(link.Conn, jetstream.WithPublishAsyncTimeout(patience), jetstream.WithPublishAsyncMaxPending(math.MaxInt32))
	return r, err
}

// recall reads the packs of the window up to the first that a relay has stored.
func (r *relay) recall(ctx context.Context, now time.Time) error {
	r.seen.turn(now)
	log := r.link.Stream(r.stream).Raw()
	first, err := log.FirstAfter(ctx, now.Add(-DuplicateWindow))
	if err != nil {
		return err
	}
	return log.ReadMatching(ctx, first, math.MaxUint64, packSubject(r.stream, true), func(pack wire.Message) error {
		if pack.Header.Get(nats.MsgIdHdr) != "" {
			return stream.ErrEnough
		}
		for _, entry := range (stream.Tail{}).Entries(pack) {
			r.seen.note(&entry)
		}
		return nil
	})
}

// repeats reports whether a document is one of those that were recalled.
func (r *relay) repeats(a *arrival, document *wire.Message, now time.Time) bool {
	if a.done != nil || len(r.seen.newer) == 0 {
		return false
	}
	key, hasID := idOf(document)
	entry, isStored := r.seen.find(key, now)
	if hasID && isStored {
		a.last, a.duplicates = max(a.last, entry), a.duplicates+1
	}
	return hasID && isStored
}

func (r *relay) write(ctx context.Context, arrivals []arrival, now time.Time) (last uint64, bytes int, err error) {
	type sent struct {
		arrival *arrival
		answer  jetstream.PubAckFuture
	}
	var all []sent
	for i := range arrivals {
		a := &arrivals[i]
		for j := 0; j < len(a.messages) && a.err == nil; j++ {
			message := a.messages[j]
			if r.repeats(a, &message, now) {
				continue
			} else if a.done == nil {
				message = r.wrap(&message)
			}
			stream.Stamp(message.Header, r.offset, now.Add(time.Duration(len(all))))
			var answer jetstream.PubAckFuture
			if answer, a.err = r.js.PublishMsgAsync(stream.Msg(message), jetstream.WithRetryAttempts(0)); a.err == nil {
				all, bytes = append(all, sent{a, answer}), bytes+len(message.Data)+messageOverhead
			}
		}
	}
	for _, s := range all {
		ack, err := r.await(ctx, s.answer)
		if ctx.Err() != nil {
			return last, bytes, context.Cause(ctx)
		} else if err != nil {
			s.arrival.err = err
			continue
		}
		s.arrival.last = max(s.arrival.last, ack.Sequence+r.offset)
		last = max(last, s.arrival.last)
		if ack.Duplicate {
			s.arrival.duplicates++
		}
	}
	return last, bytes, nil
}

// await sends a document again while NATS is still storing another with its id, until NATS can call it a duplicate.
func (r *relay) await(ctx context.Context, answer jetstream.PubAckFuture) (*jetstream.PubAck, error) {
	for began, pause := time.Now(), time.Duration(0); ; pause += 5 * time.Millisecond {
		select {
		case ack := <-answer.Ok():
			return ack, nil
		case err := <-answer.Err():
			if !durable.IsRefusal(err, natsserver.JSStreamDuplicateMessageConflict) || time.Since(began) > durable.AttemptTimeout {
				return nil, err
			}
			task.Sleep(ctx, pause)
			sent := answer.Msg()
			if answer, err = r.js.PublishMsgAsync(&nats.Msg{Subject: sent.Subject, Header: sent.Header, Data: sent.Data}, jetstream.WithRetryAttempts(0)); err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// recognize cannot tell, as the ids are with NATS.
func (*relay) recognize(*arrival, time.Time) bool { return false }

func (r *relay) wrap(document *wire.Message) wire.Message {
	r.pack.Reset()
	r.pack.Add(document.Subject, document.Header, document.Data)
	key, hasID := idOf(document)
	message := wire.OwnMessage(packSubject(r.stream, hasID), slices.Clone(r.pack.Bytes()))
	if hasID {
		message.Header.Set(nats.MsgIdHdr, base64.RawStdEncoding.EncodeToString(key[:]))
	}
	return message
}
