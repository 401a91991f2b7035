package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

// fallBack restores the partition from an older state than the damaged one that its last commit names.
//
// The commit's cursors are for that one's lanes, so the identities in the out stream say what has been sent.
func (o *owner) fallBack(ctx context.Context, last commit.Commit, damage error) (err error) {
	if err := o.committer.Check(ctx); err != nil { // A new owner may have removed the snapshot.
		return err
	}
	o.reportDamage(damage)
	if o.partition, err = o.restoreOlder(ctx, last); err != nil {
		return err
	}
	if o.stored, err = o.committer.FallBack(ctx, o.partition.Hindmost().Sequence); err != nil {
		return err
	}
	if !o.stored.IsWhole {
		o.logger.Warn().Msg("some stored results are gone; any of them that followed the damaged snapshot are sent again, with the same identities")
	}
	return o.checkLogHolds(ctx, stream.Position{Sequence: o.stored.Through})
}

func (o *owner) reportDamage(err error) {
	o.metrics.damagedSnapshots.Inc()
	o.logger.Error().Err(err).Msg(damageMessage)
}

// restoreOlder takes the best that the log still goes on from: a snapshot, the seed, or the log's own beginning.
func (o *owner) restoreOlder(ctx context.Context, last commit.Commit) (*partition.Partition, error) {
	log, err := o.log.State(ctx)
	if err != nil {
		return nil, err
	}
	manifests, _, err := o.snapshots.manifests(ctx)
	if err != nil {
		return nil, err
	}
	var ways []func() (*partition.Partition, error)
	for _, m := range manifests {
		if m.Chunks[0] < last.Snapshot && log.First <= m.Log.Sequence+1 {
			ways = append(ways, func() (*partition.Partition, error) {
				return restorePartition(ctx, o.snapshots, o.share, commit.Commit{Snapshot: m.Chunks[0]})
			})
		}
	}
	d := o.node.division.Load()
	if !d.IsReshared && last.Snapshot != 0 && log.First <= d.Seed.Log.Sequence+1 {
		ways = append(ways, func() (*partition.Partition, error) { return o.seed(ctx) })
	}
	if !d.IsReshared && log.First <= 1 {
		ways = append(ways, func() (*partition.Partition, error) { return o.seedFromLog(ctx, d.Seed.Log) })
	}
	for _, restore := range ways {
		p, err := restore()
		if !errors.Is(err, core.ErrDamagedSnapshot) {
			return p, err
		}
		o.reportDamage(err)
	}
	return nil, errors.New("no snapshot can be used, and the log does not reach back far enough to do without; restore a backup")
}

// seedFromLog works out again what the single engine had when the work was divided.
func (o *owner) seedFromLog(ctx context.Context, at stream.Position) (*partition.Partition, error) {
	machine := journal.NewMachine(core.Config{})
	missing, err := o.log.Read(ctx, 1, at.Sequence, func(message stream.Message) error {
		entry, err := journal.Decode(message)
		if err == nil && !o.crashes.isFatal(entry.Position) {
			_, _ = machine.Apply(&entry) // It was refused then too.
		}
		return err
	})
	if err != nil {
		return nil, err
	} else if missing > 0 {
		return nil, fmt.Errorf("no snapshot can be used, and the log lacks %d entries; restore a backup", missing)
	}
	return partition.Seed(o.share, machine.AppendSnapshot(nil), at)
}
