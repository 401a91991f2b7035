package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// reshare gives the partitions of a growing system their parts of the single one that a priority had made.
// No node joins before the log is there, so this comes just before that is copied.
func (s *Server) reshare(ctx context.Context) error {
	out, states := s.link.stream(wire.OutStream), newSnapshotStore(s.link)
	d, err := readDivision(ctx, states.Stream)
	if err != nil || d == nil || d.Partitions == s.options.Partitions {
		return err
	}
	if err := new(commit.Sole).Mend(ctx, out); err != nil {
		return err
	}
	last, err := commit.Read(ctx, out, 0)
	if err != nil {
		return err
	}
	d.Partitions, d.IsReshared = s.options.Partitions, true
	for number := range d.Partitions {
		err := s.storeShare(ctx, core.Share{Index: number, Count: d.Partitions}, last)
		if errors.Is(err, partition.ErrUnsettled) {
			return fmt.Errorf("%w; start the single server, let it catch up with its log, and stop it cleanly", err)
		} else if err != nil {
			return err
		}
	}
	// The first partition must never fall back on a snapshot of the whole.
	if last, err = commit.Read(ctx, out, 0); err != nil {
		return err
	}
	if err := partitionSnapshots(states, 0).trimBelow(ctx, last.Snapshot); err != nil {
		return err
	}
	_, err = s.link.js.PublishMsg(ctx, journal.ValueMessage(divisionSubject, d))
	return err
}

func (s *Server) storeShare(ctx context.Context, share core.Share, whole commit.Commit) error {
	if whole.Snapshot == 0 {
		return partition.ErrUnsettled
	}
	states := newSnapshotStore(s.link)
	p, err := restorePartition(ctx, partitionSnapshots(states, 0), core.Share{Count: 1}, whole)
	if err == nil {
		err = p.Reshare(share)
	}
	if err != nil {
		return err
	}
	data, ahead := p.Snapshot()
	m, err := partitionSnapshots(states, share.Index).save(ctx, manifest{Log: p.Hindmost()}, data)
	if err != nil {
		return err
	}
	first := commit.Commit{Snapshot: m.Chunks[0], Needs: m.Log.Sequence, Cursors: ahead}
	if share.Index == 0 {
		first.Sequence = whole.Sequence
	}
	writer := commit.Writer{Out: s.link.stream(wire.OutStream), Partition: share.Index, Logger: s.logger}
	return writer.Claim(ctx, s.node.name, first)
}
