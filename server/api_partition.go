package server

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/journal"
)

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
