package server

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/partition"
)

// store is the committer's goroutine.
func (o *owner) store(ctx context.Context) error {
	checks := time.NewTicker(time.Second)
	defer checks.Stop()
	for {
		var err error
		select {
		case w := <-o.work:
			for w.snapshot == nil && w.done == nil && len(o.work) > 0 && len(w.Messages) < commit.BatchMessages {
				before := w.Output
				w = <-o.work
				w.Messages, w.Gifts = append(before.Messages, w.Messages...), append(before.Gifts, w.Gifts...)
			}
			err = o.storeWork(ctx, w)
		case <-checks.C:
			err = o.committer.Check(ctx)
		case <-ctx.Done():
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (o *owner) storeWork(ctx context.Context, w work) error {
	if err := o.storeMessages(ctx, w.Messages); err != nil {
		return err
	}
	for _, gift := range w.Gifts {
		if _, err := o.save(ctx, o.handovers(gift.Handover), manifest{}, gift.State); err != nil {
			return err
		}
	}
	if w.snapshot != nil {
		if err := o.storeSnapshot(ctx, w); err != nil {
			return err
		}
	}
	if w.done != nil {
		close(w.done)
	}
	return nil
}

func (o *owner) storeMessages(ctx context.Context, messages []partition.Message) error {
	outputs, longestName := make([]output, len(messages)), 0
	for i, m := range messages {
		outputs[i], longestName = output{id: m.ID, clock: m.Clock, result: m.Result, aside: m.Aside}, max(longestName, len(m.ID.Subscription))
	}
	room := int(min(o.link.conn.MaxPayload(), o.options.MaxOutBytes)) - commit.HeaderBytes - longestName
	err := o.committer.Store(ctx, messages, func(i int) *nats.Msg { return o.formatter.format(&outputs[i], room) })
	if err == nil {
		o.metrics.countStored(outputs)
	}
	return err
}

func (o *owner) save(ctx context.Context, to snapshotStore, m manifest, data []byte) (saved manifest, err error) {
	err = o.patiently(ctx, "storing a partition's state", func(ctx context.Context) (err error) {
		if err = o.committer.Check(ctx); err == nil {
			saved, err = to.save(ctx, m, data)
		}
		return err
	})
	return saved, err
}

// storeSnapshot keeps the one before too, to fall back on, and for a backup that is under way.
func (o *owner) storeSnapshot(ctx context.Context, w work) error {
	m, err := o.save(ctx, o.snapshots, manifest{Log: w.at}, w.snapshot)
	if err != nil {
		return err
	}
	before := o.committer.Last()
	if err := o.committer.Snapshot(ctx, m.Chunks[0], w.at.Sequence, w.foreseen, w.ahead); err != nil {
		return err
	}
	if o.metrics.snapshots.Inc(); before.IsDamaged { // The one to fall back on is older still.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	_ = o.snapshots.trimBelow(ctx, before.Snapshot) // The next one makes up for a failure.
	return nil
}

func (o *owner) handovers(h partition.Handover) snapshotStore {
	return o.snapshots.under(fmt.Sprintf("%s%d.%d.%x.", handoverPrefix, h.Sequence, h.Partition, h.Name))
}

// fetch supplies the tied lane with the state of subscriptions, once their partitions have got far enough to store it.
func (o *owner) fetch(ctx context.Context, awaited []partition.Handover, then func()) error {
	for len(awaited) > 0 {
		gift, from := partition.Gift{Handover: awaited[0]}, o.handovers(awaited[0])
		manifests, _, err := from.manifests(ctx)
		if err == nil && len(manifests) > 0 { // The first stands, so that a replay takes the same.
			gift.State, err = from.load(ctx, manifests[len(manifests)-1])
		}
		switch {
		case err != nil && !isTransient(err):
			return err
		case gift.State == nil:
			_, err = receive(ctx, time.After(20*time.Millisecond))
		default:
			awaited, err = awaited[1:], send(ctx, o.calls, func() { o.partition.Supply(gift) })
		}
		if err != nil {
			return err
		}
	}
	return send(ctx, o.calls, then)
}
