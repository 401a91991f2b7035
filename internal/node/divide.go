package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/partition"
)

// divide gives a system that has had one partition as many as are asked for.
//
// The one partition first stores the results of the whole log. Each new one then gets its share of that one's last
// snapshot, in a series of its own. Nothing uses those before the system's record is replaced, so a kill changes nothing.
func (n *Node) divide(ctx context.Context) error {
	if n.config.Partitions == 0 && n.system.Partitions == 1 {
		n.config.Partitions = n.config.Logs
	}
	err := n.link.WhileStarting(ctx, func(ctx context.Context) (err error) {
		if n.system, err = readSystem(ctx, n.link); err != nil {
			return err
		}
		if err := n.checkLogs(); err != nil || n.config.Partitions == 0 || n.system.IsFixed && n.config.Partitions == n.system.Partitions {
			return err
		}
		if n.system.Partitions > 1 {
			return fmt.Errorf("another node has just made %d partitions", n.system.Partitions)
		}
		next := n.config.fixedSystem()
		next.Origins = n.system.Origins
		if next.Partitions > 1 {
			if next.Origins, err = n.storeShares(ctx, next); err != nil {
				return fmt.Errorf("dividing the work among partitions: %w", err)
			}
		}
		return n.replaceSystem(ctx, next)
	})
	if err != nil || n.config.Partitions == 0 {
		return err
	}
	return n.link.WhileStarting(ctx, func(ctx context.Context) error {
		if n.system.Partitions > 1 {
			if err := n.link.Series(partitionSeries(core.Share{Count: 1})).Delete(ctx); err != nil {
				return err
			}
		}
		isGrown := true
		_, err := n.link.Stream(wire.StateStream).LastValue(ctx, GrownSubject, &isGrown)
		if !isGrown {
			_, err = n.link.Put(ctx, stream.ValueMessage(GrownSubject, true))
		} else if errors.Is(err, stream.ErrNoMessage) {
			return nil
		}
		return err
	})
}

func (n *Node) storeShares(ctx context.Context, next system) (origins []durable.Manifest, err error) {
	whole, count := core.Share{Count: 1}, next.Partitions
	n.roster = n.newRoster()
	if _, err := askOnce(ctx, n, 0, askProgress, question{}); err == nil {
		return nil, errors.New("another server is at work in this account; stop it first")
	}
	o := newOwner(n.roster, whole)
	o.leavesWhenCaughtUp = true
	if err := o.run(ctx); !errors.Is(err, errReleased) {
		return nil, err
	}
	snapshot := o.partition.Snapshot()
	origin, err := o.committer.writer.Describe(ctx, durable.Manifest{Log: o.partition.Hindmost(), Foremost: o.partition.Foremost()})
	for index := 0; index < count && err == nil; index++ {
		err = n.storeShare(ctx, snapshot, next.share(index), origin)
	}
	return slices.Repeat([]durable.Manifest{origin}, count), err
}

func (n *Node) storeShare(ctx context.Context, whole []byte, share core.Share, m durable.Manifest) error {
	p, err := partition.Restore(core.Share{Count: 1}, whole)
	if err != nil {
		return err
	}
	series := n.link.Series(partitionSeries(share))
	if err := cmp.Or(p.Reshare(share), series.Delete(ctx)); err != nil {
		return err
	}
	_, err = series.Save(ctx, m, p.Snapshot())
	return err
}
