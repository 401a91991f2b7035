package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/wire"
)

// What a node can ask the owner of a partition.
const (
	askProgress = "progress"
	askCounters = "counters"
	askTables   = "tables"
	askPending  = "pending"
)

// catchUpTime is how long a question about counters waits for lanes that are a little behind.
const catchUpTime = 250 * time.Millisecond

func questionSubject(number int, verb string) string {
	return wire.PartitionPrefix + strconv.Itoa(number) + "." + verb
}

// A question is from a node whose processor is At a log entry.
type question struct {
	At    uint64   `json:"at"`
	Names []string `json:"names,omitempty"`
	// Call and the rest are a request of the API that is passed on.
	Call   string `json:"call,omitempty"`
	Key    []byte `json:"key,omitempty"`
	HasKey bool   `json:"has_key,omitempty"`
	Body   []byte `json:"body,omitempty"`
}

type reply[T any] struct {
	Value   T             `json:"value"`
	Refusal *client.Error `json:"refusal,omitempty"`
	Code    int           `json:"code,omitempty"`
}

// askOnce fails with nats.ErrNoResponders if the partition has no owner.
func askOnce[T any](ctx context.Context, s *Server, number int, verb string, q question) (T, error) {
	var r reply[T]
	q.At = s.processor.sequence.Load()
	answer, err := s.link.conn.RequestMsgWithContext(ctx, journal.ValueMessage(questionSubject(number, verb), q))
	if err == nil {
		err = json.Unmarshal(answer.Data, &r)
	}
	if err == nil && r.Refusal != nil {
		r.Refusal.Code, err = r.Code, r.Refusal
	}
	return r.Value, err
}

// ask waits for a partition that is changing hands.
func ask[T any](ctx context.Context, s *Server, number int, verb string, q question) (T, error) {
	for patience := attemptTimeout; ; {
		attempt, cancel := context.WithTimeout(ctx, patience)
		value, err := askOnce[T](attempt, s, number, verb, q)
		if cancel(); !isTransient(err) {
			return value, err
		} else if errors.Is(err, context.DeadlineExceeded) {
			patience *= 2
		}
		if _, stopped := receive(ctx, time.After(20*time.Millisecond)); stopped != nil {
			return value, fmt.Errorf("partition %d does not answer: it is changing hands, or behind the log", number)
		}
	}
}

// eachPartition runs do for all of them at once, and returns the values in order.
func eachPartition[T any](s *Server, do func(number int) (T, error)) ([]T, error) {
	count := s.node.division.Load().Partitions
	values, failures := make([]T, count), make([]error, count)
	var all sync.WaitGroup
	for number := range count {
		all.Go(func() { values[number], failures[number] = do(number) })
	}
	all.Wait()
	return values, errors.Join(failures...)
}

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

// addCounters replaces the processor's counters, which stand still in a divided system, with those of the partitions.
func (s *Server) addCounters(ctx context.Context, subscriptions []client.Subscription) error {
	if !s.isDivided() || len(subscriptions) == 0 {
		return nil
	}
	var q question
	for i := range subscriptions {
		own := &subscriptions[i]
		q.Names = append(q.Names, own.Name)
		*own = client.Subscription{Name: own.Name, Text: own.Text, Blocks: own.Blocks}
	}
	parts, err := eachPartition(s, func(number int) ([]client.Subscription, error) {
		return ask[[]client.Subscription](ctx, s, number, askCounters, q)
	})
	for _, part := range parts {
		for i := range min(len(part), len(subscriptions)) {
			addShare(&subscriptions[i], part[i])
		}
	}
	return err
}

// addShare takes the greatest of what every share of a split subscription counts alike.
func addShare(sum *client.Subscription, share client.Subscription) {
	sum.Stored, sum.StoredBytes = sum.Stored+share.Stored, sum.StoredBytes+share.StoredBytes
	sum.Results, sum.SetAside, sum.Lag = sum.Results+share.Results, sum.SetAside+share.SetAside, max(sum.Lag, share.Lag)
	for i := range min(len(sum.Blocks), len(share.Blocks)) {
		sum.Blocks[i].Matches = max(sum.Blocks[i].Matches, share.Blocks[i].Matches)
	}
	if share.Faults > sum.Faults {
		sum.Faults, sum.FaultSample = share.Faults, share.FaultSample
	}
	if share.Placement != "" {
		sum.Priority, sum.Placement = share.Priority, share.Placement
	}
}

// addPartitions does not wait for one that has no owner, which then has only its number.
func (s *Server) addPartitions(ctx context.Context, status *client.Status) {
	if !s.isDivided() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	last := status.Sequence + status.Lag
	status.Partitions, _ = eachPartition(s, func(number int) (client.Partition, error) {
		p, err := askOnce[client.Partition](ctx, s, number, askProgress, question{})
		if p.Number = number; err != nil {
			c, _ := commit.Read(ctx, s.writer.out, number)
			p.Sequence = c.Needs
		}
		return p, nil
	})
	for _, p := range status.Partitions {
		status.Sequence = min(status.Sequence, p.Sequence)
	}
	status.Lag = last - status.Sequence
}

// upToDate lets this node's answer include what another node has just put in force.
func (s *Server) upToDate(subject string, answer endpoint) endpoint {
	if s.isAlone() || !s.isDivided() || subject == wire.Status {
		return answer
	}
	return func(ctx context.Context, r request) (any, error) {
		if err := s.catchUpWithLog(ctx); err != nil {
			return nil, err
		}
		return answer(ctx, r)
	}
}

func (s *Server) catchUpWithLog(ctx context.Context) error {
	state, err := s.log.State(ctx)
	for err == nil && s.processor.sequence.Load() < state.Last {
		_, err = receive(ctx, time.After(time.Millisecond))
	}
	return err
}

func (s *Server) setPriority(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	priority, err := strconv.ParseInt(strings.TrimSpace(string(r.body)), 10, 32)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body must be a whole number, such as 10 or -1; higher goes first")
	}
	if s.isSite() {
		return nil, refuse(http.StatusBadRequest, noPriorityAtSite)
	}
	if !s.isDivided() {
		if _, err := s.getSubscription(ctx, r); err != nil { // A slip must not change how the server works.
			return nil, err
		}
		if err := s.divide(ctx); err != nil {
			return nil, err
		}
	}
	record := journal.Record{Kind: journal.SetPriority, Name: r.name, Body: strconv.AppendInt(nil, priority, 10)}
	return s.command(ctx, record, noSubscription(r.name))
}
