package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

// What a node can ask the owner of a partition.
const (
	askProgress = "progress"
	askCounters = "counters"
	askTables   = "tables"
	askPending  = "pending"
)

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
