package node

import (
	"cmp"
	"context"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
)

// catchUpTime is how long a question about counters waits for lanes that are a little behind.
const catchUpTime = 250 * time.Millisecond

// Partitions describes them all. It does not wait for one that has no owner, which is then as far as its last snapshot.
func (n *Node) Partitions(ctx context.Context) []apitype.Partition {
	ctx, cancel := context.WithTimeout(ctx, 2*durable.AttemptTimeout)
	defer cancel()
	all, _ := eachPartition(n, func(number int) (apitype.Partition, error) {
		attempt, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
		defer cancel()
		p, err := askOnce(attempt, n, number, askProgress, question{})
		if err == nil {
			return p, nil
		}
		p.Number = number
		if manifests, _ := allSeries(n.link, n.system.Partitions)[1+number].Manifests(ctx); len(manifests) > 0 {
			p.Sequence = manifests[0].Log.Sequence
		}
		return p, nil
	})
	return all
}

func (o *owner) answerProgress(context.Context, question) (apitype.Partition, error) {
	p := o.progress.Load().Partition
	p.Sequence = o.committer.storedThrough(p.Sequence)
	return p, nil
}

// Counters describes subscriptions, without their texts.
func (n *Node) Counters(ctx context.Context, names []string) ([]apitype.Subscription, error) {
	sums := make([]apitype.Subscription, len(names))
	if len(names) == 0 {
		return sums, nil
	}
	parts, err := eachPartition(n, func(number int) ([]apitype.Subscription, error) {
		return ask(ctx, n, number, askCounters, question{Names: names})
	})
	for i, name := range names {
		sums[i].Name, sums[i].Blocks = name, []apitype.Block{}
		for _, part := range parts {
			if i < len(part) {
				addShare(&sums[i], part[i])
			}
		}
	}
	return sums, err
}

func addShare(sum *apitype.Subscription, share apitype.Subscription) {
	sum.Stored, sum.StoredBytes = sum.Stored+share.Stored, sum.StoredBytes+share.StoredBytes
	sum.Results, sum.SetAside, sum.Lag = sum.Results+share.Results, sum.SetAside+share.SetAside, max(sum.Lag, share.Lag)
	for i, block := range share.Blocks {
		if i == len(sum.Blocks) {
			sum.Blocks = append(sum.Blocks, block)
		} else {
			sum.Blocks[i].Matches += block.Matches
		}
	}
	sum.Faults, sum.FaultSample = sum.Faults+share.Faults, cmp.Or(sum.FaultSample, share.FaultSample)
	sum.Priority, sum.Placement = cmp.Or(sum.Priority, share.Priority), cmp.Or(sum.Placement, share.Placement)
}

// answerCounters has, for each name, the counters in this partition as far as its lane has got.
func (o *owner) answerCounters(ctx context.Context, q question) ([]apitype.Subscription, error) {
	p := o.partition
	return look(ctx, o, q, catchUpTime, func() ([]apitype.Subscription, error) {
		all := make([]apitype.Subscription, len(q.Names))
		for i, name := range q.Names {
			if l := p.LaneOf(name); l != nil {
				status, _ := l.Engine().Status(name)
				all[i] = describe(status)
				all[i].Lag = q.End - min(q.End, l.Position().Sequence)
			}
			placement, _ := p.Placer().Placement(name)
			all[i].Priority = placement.Priority
			if o.share.Count > 1 || placement.Priority != 0 {
				all[i].Placement = placement.Describe(true)
			}
		}
		return all, nil
	})
}

func describe(status core.Status) apitype.Subscription {
	blocks := make([]apitype.Block, len(status.Blocks))
	for i, block := range status.Blocks {
		blocks[i] = apitype.Block{Name: block.Name, Matches: block.Matches}
	}
	return apitype.Subscription{
		Blocks: blocks, Stored: status.Stored, StoredBytes: status.StoredBytes, Results: status.Results, SetAside: status.SetAside,
		Faults: status.Faults, FaultSample: status.FaultSample,
	}
}
