package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

const (
	// storeAhead is how many pieces of work may wait for the committer, which stores them together.
	storeAhead = 32
	// Lanes pass on what they have sent after each round, and at one of these.
	outboxMessages, outboxBytes = 256, 1 << 20

	handoverSeries = "handover"
)

// work is what a committer stores: the messages, and then any state that is handed over, or any snapshot.
type work struct {
	messages []partition.Message
	handover partition.Handover
	state    []byte
	snapshot *snapshot
}

type snapshot struct {
	durable.Manifest
	*partition.Capture
}

// outbox gathers what a partition's lanes send.
type outbox struct {
	ctx       context.Context
	committer *committer
	crashes   *durable.CrashRecord
	// suspect is the entry that a death would now be blamed on, if any.
	suspect  wire.Position
	messages []partition.Message
	bytes    int
}

// Send implements partition.Sink.
func (o *outbox) Send(m partition.Message) {
	o.messages = append(o.messages, m)
	o.bytes += sizeOf(&m)
	if len(o.messages) >= outboxMessages || o.bytes >= outboxBytes {
		o.pass(work{})
	}
}

// Hand implements partition.Sink.
func (o *outbox) Hand(h partition.Handover, state []byte) { o.pass(work{handover: h, state: state}) }

func (o *outbox) flush() {
	if len(o.messages) > 0 {
		o.pass(work{})
	}
}

// pass waits while the committer is behind, which is no entry's fault. After the owner's end, a recovery sends it.
func (o *outbox) pass(w work) {
	w.messages = slices.Clone(o.messages)
	clear(o.messages)
	o.messages, o.bytes = o.messages[:0], 0
	if o.suspect.Sequence > 0 {
		o.crashes.Acquit()
		defer o.crashes.Suspect(o.suspect)
	}
	o.committer.queued.Add(1)
	_ = task.Send(o.ctx, o.committer.work, w)
}

// committer stores what one partition sends, in order. Its snapshots are stored beside later results.
type committer struct {
	link    *durable.Link
	reader  *reader
	metrics *Metrics
	writer  durable.Writer[partition.Message]
	series  *durable.Series
	// directory is set for the first partition, which stores the directory's snapshots with its own.
	directory *durable.Series

	work      chan work
	snapshots chan *snapshot
	// queued counts the work that is not stored yet, and saving the snapshots.
	queued, saving atomic.Int64
	through        atomic.Uint64
	snapshotBytes  atomic.Int64
}

func newCommitter(r *roster, share core.Share, logger zerolog.Logger) *committer {
	c := &committer{
		link: r.link, reader: r.reader, metrics: r.config.Metrics, series: r.link.Series(partitionSeries(share)),
		work: make(chan work, storeAhead), snapshots: make(chan *snapshot, 1),
	}
	if share.Index == partition.TiedPartition {
		c.directory = r.link.Series(directorySeries)
	}
	room := int(min(r.link.Conn.MaxPayload(), r.config.MaxOutBytes)) - durable.HeaderBytes
	c.writer.Link, c.writer.Stream, c.writer.Logger = r.link, r.link.Stream(wire.OutStream), logger
	c.writer.Outputs = &formatter{partition: uint32(share.Index), room: room, metrics: c.metrics}
	if c.writer.Fence = &r.sole; r.link.IsShared {
		c.writer.Fence = &durable.Shared{Commits: fmt.Sprint(wire.CommitPrefix, share.Index)}
	}
	return c
}

func (c *committer) resume(ctx context.Context, start durable.Start) error {
	c.snapshotBytes.Store(int64(start.Bytes))
	isPurged, err := c.writer.Resume(ctx, start)
	if isPurged && err == nil {
		c.writer.Logger.Warn().Msg("the stored results have been purged; those since the last snapshot are sent again, with the same identities")
	}
	return err
}

// storedThrough returns an entry up to which all results are stored. The lanes must have been through handled before the call.
func (c *committer) storedThrough(handled uint64) uint64 {
	if c.queued.Load() == 0 && handled > c.through.Load() {
		c.through.Store(handled)
	}
	return min(handled, c.through.Load())
}

func (c *committer) canReachNATS(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
	defer cancel()
	_, err := c.writer.Stream.State(ctx)
	return err == nil
}

func (c *committer) storeResults(ctx context.Context) error {
	var gathered []partition.Message
	for {
		w, err := task.Receive(ctx, c.work)
		if err != nil {
			return err
		}
		pieces := int64(1)
		gathered = append(gathered[:0], w.messages...)
		for ; w.state == nil && w.snapshot == nil && len(c.work) > 0 && len(gathered)+outboxMessages <= durable.BatchMessages; pieces++ {
			w = <-c.work
			gathered = append(gathered, w.messages...)
		}
		w.messages = gathered
		if err := c.store(ctx, w); err != nil {
			return err
		}
		clear(gathered)
		c.queued.Add(-pieces)
	}
}

func (c *committer) store(ctx context.Context, w work) error {
	if n := len(w.messages); n > 0 {
		through := w.messages[n-1].Watermark - 1
		if err := c.writer.Write(ctx, w.messages); err != nil {
			return err
		}
		c.through.Store(max(through, c.through.Load()))
	}
	return c.link.Patiently(ctx, "storing a partition's state", func(ctx context.Context) (err error) {
		if w.state != nil {
			_, err = handovers(c.link, w.handover).Save(ctx, durable.Manifest{}, w.state)
		} else if w.snapshot != nil {
			if w.snapshot.Manifest, err = c.writer.Describe(ctx, w.snapshot.Manifest); err == nil {
				err = task.Send(ctx, c.snapshots, w.snapshot)
			}
		}
		return err
	})
}

func (c *committer) storeSnapshots(ctx context.Context) error {
	for {
		s, err := task.Receive(ctx, c.snapshots)
		if err != nil {
			return err
		}
		var stored durable.Manifest
		err = c.link.Patiently(ctx, "storing a snapshot", func(ctx context.Context) (err error) {
			// Results, and a site's log, can be made again until a snapshot rests on them.
			if err := cmp.Or(c.link.Flush(wire.LogStream), c.link.Flush(wire.OutStream)); err != nil {
				return err
			}
			if err := c.storeDirectory(ctx); err != nil {
				return err
			}
			stored, err = c.series.AddFrom(ctx, s.Manifest, s.Write)
			return err
		})
		s.Close()
		if errors.Is(err, durable.ErrOvertaken) || ctx.Err() != nil {
			return err
		} else if err != nil {
			c.writer.Logger.Warn().Err(err).Msg("a snapshot could not be stored; the log is kept until one can")
		} else {
			c.metrics.snapshots.Inc()
			c.snapshotBytes.Store(int64(stored.Bytes))
		}
		c.saving.Add(-1)
	}
}

func (c *committer) storeDirectory(ctx context.Context) error {
	if c.directory == nil {
		return nil
	}
	newest, err := c.directory.Extend(ctx)
	if err != nil {
		return err
	}
	var s durable.Manifest
	var data []byte
	c.reader.look(func(d *journal.Directory) { s.Log, data = d.Position(), d.Snapshot() })
	if s.Log.Sequence < newest.Log.Sequence && s.Log.Time.Before(newest.Log.Time) && c.link.IsShared { // Another node has been further.
		return nil
	}
	_, err = c.directory.Add(ctx, s, data)
	return err
}

func handovers(link *durable.Link, h partition.Handover) *durable.Series {
	return link.Series(fmt.Sprintf("%s.%d.%d.%x", handoverSeries, h.Sequence, h.Partition, h.Name))
}

// fetch supplies the tied lane with the state of subscriptions, once their partitions have got far enough to store it.
func (o *owner) fetch(ctx context.Context, awaited []partition.Handover, then func()) error {
	for len(awaited) > 0 {
		var state []byte
		h, from := awaited[0], handovers(o.roster.link, awaited[0])
		manifests, err := from.Manifests(ctx)
		if err == nil && len(manifests) > 0 { // The first stands, so that a replay takes the same.
			state, err = from.Load(ctx, manifests[len(manifests)-1])
		}
		switch {
		case err != nil && !durable.IsTransient(err):
			return err
		case state != nil:
			awaited, err = awaited[1:], o.do(ctx, func() { o.partition.Supply(h, state) })
		default:
			_, err = task.Receive(ctx, time.After(20*time.Millisecond))
		}
		if err != nil {
			return err
		}
	}
	return o.do(ctx, then)
}
