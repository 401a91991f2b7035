package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/partition"
)

// catchUpTime is how long a question about counters waits for lanes that are a little behind.
const catchUpTime = 250 * time.Millisecond

func (o *owner) answerer(life context.Context) nats.MsgHandler {
	return func(msg *nats.Msg) {
		var q question
		if msg.Header.Get(wire.Format) == "" || !strings.HasPrefix(msg.Reply, wire.InboxPrefix+".") || json.Unmarshal(msg.Data, &q) != nil {
			return
		}
		go func() {
			ctx, cancel := context.WithTimeout(life, apiTimeout)
			defer cancel()
			value, err := o.answerQuestion(ctx, msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:], q)
			r := reply[any]{Value: value}
			if refusal, ok := errors.AsType[*client.Error](err); ok {
				r.Refusal, r.Code = refusal, refusal.Code
			} else if err != nil {
				return // The asker tries again, perhaps with the next owner.
			}
			if err := msg.Respond(encodeJSON(r)); errors.Is(err, nats.ErrMaxPayload) {
				const code = http.StatusRequestEntityTooLarge
				_ = msg.Respond(encodeJSON(reply[any]{Code: code, Refusal: &client.Error{Message: "the reply is over NATS's max_payload"}}))
			}
		}()
	}
}

func (o *owner) answerQuestion(ctx context.Context, verb string, q question) (any, error) {
	switch verb {
	case askProgress:
		return o.progress.Load().Partition, nil
	case askCounters:
		return o.counters(ctx, q)
	case askTables:
		return o.tables(ctx, q)
	case askPending:
		return o.pending(ctx, q)
	}
	return nil, refuse(http.StatusNotImplemented, "the node %s does not know the question %q", o.node.name, verb)
}

// when runs look between two rounds, as soon as isReady holds there.
func when[T any](ctx context.Context, o *owner, isReady func() bool, look func() T) (value T, err error) {
	for ready := make(chan bool, 1); ; {
		var seen T
		err := send(ctx, o.calls, func() {
			ok := isReady()
			if ok {
				seen = look()
			}
			ready <- ok
		})
		if err != nil {
			return value, err
		} else if <-ready {
			return seen, nil
		}
		_, _ = receive(ctx, time.After(2*time.Millisecond))
	}
}

// nearlyAt is the isReady of a question that should see a log entry, but does not wait for lanes that are far behind.
func (o *owner) nearlyAt(sequence uint64) func() bool {
	p, asked := o.partition, time.Now()
	o.commands.raise()
	return func() bool {
		return p.Foreseen() >= sequence && (p.Hindmost().Sequence >= sequence || time.Since(asked) > catchUpTime)
	}
}

// counters has, for each name, the counters in this partition as far as its lane has got.
func (o *owner) counters(ctx context.Context, q question) ([]client.Subscription, error) {
	p := o.partition
	return when(ctx, o, o.nearlyAt(q.At), func() []client.Subscription {
		all := make([]client.Subscription, len(q.Names))
		for i, name := range q.Names {
			if l := p.LaneOf(name); l != nil {
				status, _ := l.Engine().Status(name)
				status.Text = ""
				all[i] = describe(status)
				all[i].Lag = q.At - min(q.At, l.Position().Sequence)
			}
			if placement, ok := p.Directory().Placement(name); ok && o.share.Index == partition.TiedPartition {
				all[i].Priority, all[i].Placement = placement.Priority, placement.Describe(true)
			}
		}
		return all
	})
}
