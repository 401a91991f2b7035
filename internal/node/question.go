package node

import (
	"cmp"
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

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// A question is for the owner of a partition, from a node whose directory is At a log entry, and which knows that the log reaches to End.
type question struct {
	At      uint64              `json:"at"`
	End     uint64              `json:"end"`
	Names   []string            `json:"names,omitempty"`
	Pending explain.PageRequest `json:"pending,omitzero"`
	Beyond  beyond              `json:"beyond,omitzero"`
	Tables  TableQuery          `json:"tables,omitzero"`
	Routes  routeQuery          `json:"routes,omitzero"`
}

// A verb is a kind of question, with the way to answer it.
type verb[T any] struct {
	name   string
	answer func(*owner, context.Context, question) (T, error)
}

var (
	askProgress = verb[apitype.Partition]{"progress", (*owner).answerProgress}
	askCounters = verb[[]apitype.Subscription]{"counters", (*owner).answerCounters}
	askTables   = verb[TableView]{"tables", (*owner).answerTables}
	askBeyond   = verb[int]{"beyond", (*owner).answerBeyond}
	askOldest   = verb[oldestMember]{"oldest", (*owner).answerOldest}
	askPending  = verb[*explain.Page]{"pending", (*owner).answerPending}
)

func questionSubject(number int, verb string) string {
	return wire.PartitionPrefix + strconv.Itoa(number) + "." + verb
}

type reply[T any] struct {
	Value   T              `json:"value"`
	Refusal *apitype.Error `json:"refusal,omitempty"`
}

// Refuse returns an error that the API gives with a code of HTTP.
func Refuse(code int, format string, args ...any) error {
	return &apitype.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// askOnce fails with nats.ErrNoResponders if the partition has no owner.
func askOnce[T any](ctx context.Context, n *Node, number int, v verb[T], q question) (T, error) {
	q.At = n.reader.sequence.Load()
	q.End = max(q.At, n.log.acknowledged())
	if o := n.roster.owner(number); o != nil {
		return v.answer(o, ctx, q)
	}
	var r reply[T]
	answer, err := n.link.Conn.RequestMsgWithContext(ctx, stream.Msg(stream.ValueMessage(questionSubject(number, v.name), q)))
	if err == nil {
		err = json.Unmarshal(answer.Data, &r)
	}
	if err == nil && r.Refusal != nil {
		err = r.Refusal
	}
	return r.Value, err
}

// ask waits for a partition that is changing hands.
func ask[T any](ctx context.Context, n *Node, number int, v verb[T], q question) (T, error) {
	for patience := durable.AttemptTimeout; ; {
		attempt, cancel := context.WithTimeout(ctx, patience)
		value, err := askOnce(attempt, n, number, v, q)
		cancel()
		if err == nil || ctx.Err() == nil && !durable.IsTransient(err) {
			return value, err
		} else if errors.Is(err, context.DeadlineExceeded) {
			patience *= 2
		}
		if !task.Sleep(ctx, 20*time.Millisecond) {
			return value, fmt.Errorf("partition %d does not answer: it is busy, changing hands, or behind the log", number)
		}
	}
}

// eachPartition runs do for all of them at once, and returns the values in order.
func eachPartition[T any](n *Node, do func(number int) (T, error)) ([]T, error) {
	values, failures := make([]T, n.system.Partitions), make([]error, n.system.Partitions)
	var all sync.WaitGroup
	for number := range values {
		all.Go(func() { values[number], failures[number] = do(number) })
	}
	all.Wait()
	return values, cmp.Or(failures...)
}

// answerTimeout is longer than any node waits.
const answerTimeout = 10 * time.Second

func (o *owner) answerOtherNode(msg *nats.Msg) {
	var q question
	if msg.Header.Get(wire.Format) == "" || !strings.HasPrefix(msg.Reply, wire.InboxPrefix+".") || json.Unmarshal(msg.Data, &q) != nil {
		return
	}
	switch msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:] {
	case askProgress.name:
		go askProgress.respond(o, msg, q)
	case askCounters.name:
		go askCounters.respond(o, msg, q)
	case askTables.name:
		go askTables.respond(o, msg, q)
	case askBeyond.name:
		go askBeyond.respond(o, msg, q)
	case askOldest.name:
		go askOldest.respond(o, msg, q)
	case routesVerb:
		go o.respondWithRoutes(msg, q.Routes)
	case askPending.name:
		go askPending.respond(o, msg, q)
	}
}

func (v verb[T]) respond(o *owner, msg *nats.Msg, q question) {
	ctx, cancel := context.WithTimeout(o.life, answerTimeout)
	defer cancel()
	value, err := v.answer(o, ctx, q)
	refusal, isRefusal := errors.AsType[*apitype.Error](err)
	if err != nil && !isRefusal {
		return // The asker tries again, perhaps with the next owner.
	}
	if err := msg.Respond(wire.JSON(reply[T]{value, refusal})); errors.Is(err, nats.ErrMaxPayload) {
		_ = msg.Respond(wire.JSON(reply[any]{Refusal: &apitype.Error{Code: http.StatusRequestEntityTooLarge, Message: "the reply is over NATS's max_payload"}}))
	}
}

// look runs a function between two rounds. It should see the entry that a question is At, but
// the lanes get no more than a little time to catch up.
func look[T any](ctx context.Context, o *owner, q question, patience time.Duration, see func() (T, error)) (T, error) {
	var value T
	var failure error
	p, asked := o.partition, time.Now()
	o.commands.Raise()
	err := o.when(ctx, func() bool {
		return p.Foreseen() >= q.At && (p.Hindmost().Sequence >= q.End || time.Since(asked) > patience)
	}, func() { value, failure = see() })
	if err != nil {
		return *new(T), err
	}
	return value, failure
}
