package node

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/partition"
)

// auditSubject holds the last entry of the log whose loss has been reported.
const auditSubject = wire.StatePrefix + "audit"

// audit reports entries that are missing from the middle of the log, even if the engine has had them.
//
// NATS drops the rest of a file from a damaged message on, and may notice only when it reads that far. So the audit
// reads the log once after the start, and again whenever NATS has fewer messages than its sequences say.
func (k *keeper) audit(ctx context.Context) error {
	for checked := uint64(math.MaxUint64); ; {
		state, err := k.log.Raw().State(ctx)
		here := k.roster.totals()
		if missing := state.Missing(); err == nil && missing != checked && here.caughtUp == here.running && k.roster.owner(partition.TiedPartition) != nil {
			// A cluster has other replicas, and each of its nodes would read them all.
			if missing == 0 && k.link.IsClustered || k.reportHoles(ctx) == nil {
				checked = missing
			}
		}
		if !task.Sleep(ctx, 4*keepInterval) {
			return nil
		}
	}
}

func (k *keeper) reportHoles(ctx context.Context) error {
	find := k.log.Holes
	if len(k.log.documentLogs) > 0 {
		find = k.log.HolesWithDocuments
	}
	holes, err := find(ctx)
	if err != nil || len(holes) == 0 {
		return err
	}
	var reported []stream.Hole
	state := k.link.Stream(wire.StateStream)
	if _, err := state.LastValue(ctx, auditSubject, &reported); err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return err
	}
	for _, hole := range holes {
		if !slices.Contains(reported, hole) {
			k.losses.missing(hole.First, hole.Last, "they cannot be replayed, explained or exported")
		}
	}
	sequence, err := k.link.Put(ctx, stream.ValueMessage(auditSubject, holes))
	if err != nil {
		return err
	}
	return state.TrimSubjects(ctx, auditSubject, sequence)
}
