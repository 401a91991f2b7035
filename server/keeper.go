package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

const (
	keepInterval = 250 * time.Millisecond
	// keptSnapshots leaves one to fall back on.
	keptSnapshots = 2
	// snapshotRest times a snapshot's duration passes before the next, so that they never take most of the time.
	snapshotRest = 4
	// captureTimeout bounds the wait for an engine or a writer that is held up.
	captureTimeout      = time.Minute
	lastSnapshotTimeout = 20 * time.Second
)

// keeper takes snapshots, and trims the streams behind them.
type keeper struct {
	*Server
	snapshots snapshotStore
	losses    *losses

	kept []manifest // oldest first
	// The last snapshot was at taken, when the processor had counted takenBytes. None is due before rested.
	taken, rested time.Time
	takenBytes    int64
	// wanted asks for a snapshot even if the engine has not moved.
	wanted bool
	// isCoordinating says that the work has been this node's since kept was read.
	isCoordinating bool
}

func newKeeper(s *Server, from *recovery) *keeper {
	k := &keeper{Server: s, snapshots: newSnapshotStore(s.link), losses: from.losses, kept: from.kept, taken: time.Now()}
	k.publishSize()
	return k
}

func (k *keeper) run(ctx context.Context) error {
	k.repeat(ctx, min(keepInterval, k.options.SnapshotInterval), "looking after the streams", func() error {
		if isMine, err := k.coordinates(ctx); !isMine {
			return errors.Join(err, k.recordLosses(ctx))
		}
		return errors.Join(k.recordLosses(ctx), k.snapshotIfDue(ctx), k.trimLog(ctx), k.trimOut(ctx))
	})
	return nil
}

// recordLosses also asks for a snapshot, after which no start meets the same loss again.
func (k *keeper) recordLosses(ctx context.Context) error {
	recorded, err := k.losses.record(ctx, k.log)
	k.wanted = k.wanted || recorded
	return err
}

func (k *keeper) newest() manifest {
	if len(k.kept) == 0 {
		return manifest{}
	}
	return k.kept[len(k.kept)-1]
}

func (k *keeper) publishSize() {
	k.snapshotBytes.Store(int64(k.newest().Bytes))
	k.metrics.snapshotBytes.Set(float64(k.newest().Bytes))
}

// fallback returns the snapshot that a damaged newest one would leave. The zero value is the start of the log.
func (k *keeper) fallback() manifest {
	if len(k.kept) < keptSnapshots {
		return manifest{}
	}
	return k.kept[0]
}

func (k *keeper) hasMoved() bool { return k.processor.sequence.Load() != k.newest().Log.Sequence }

func (k *keeper) snapshotIfDue(ctx context.Context) error {
	isOld := time.Since(k.taken) >= k.options.SnapshotInterval
	isFarBack := k.processor.bytes.Load()-k.takenBytes >= k.options.MaxBytes/4
	if due := k.wanted || k.hasMoved() && (isOld || isFarBack); !due || time.Now().Before(k.rested) {
		return nil
	}
	return k.snapshot(ctx)
}

// lastSnapshot makes the next start quick, and sees the results so far stored. A server that failed takes none.
func (k *keeper) lastSnapshot() {
	if !errors.Is(context.Cause(k.life), errStopped) || !k.link.conn.IsConnected() || k.writer.stalled.Load() || !k.hasMoved() ||
		k.isDivided() && !k.isAlone() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastSnapshotTimeout)
	defer cancel()
	if err := k.snapshot(ctx); err != nil {
		k.logger.Warn().Err(err).Msg("stopping without a last snapshot; the next start replays the log")
	}
}

func (k *keeper) snapshot(ctx context.Context) error {
	began, bytes := time.Now(), k.processor.bytes.Load()
	m, data, err := k.capture(ctx)
	if err == nil {
		m, err = k.snapshots.save(ctx, m, data)
	}
	k.rested = time.Now().Add(snapshotRest * time.Since(began))
	if err != nil {
		k.rested = k.rested.Add(time.Second)
		return fmt.Errorf("taking a snapshot: %w", err)
	}
	k.kept = append(k.kept[max(len(k.kept)+1-keptSnapshots, 0):], m)
	k.taken, k.takenBytes, k.wanted = began, bytes, false
	k.metrics.snapshots.Inc()
	k.publishSize()
	k.logger.Debug().Uint64("sequence", m.Log.Sequence).Int("bytes", m.Bytes).Stringer("took", time.Since(began)).Msg("snapshot")
	return k.snapshots.trimBelow(ctx, k.kept[0].Chunks[0])
}

// capture returns the engine's state, once the results that came before it are stored.
func (k *keeper) capture(ctx context.Context) (manifest, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, captureTimeout)
	defer cancel()
	var m manifest
	stored, room := make(chan uint64, 1), make([]byte, 0, k.newest().Bytes*9/8)
	data, err := inspect(ctx, k.processor, func(*core.Engine) []byte {
		began := time.Now()
		defer func() { k.metrics.snapshotPause.Set(time.Since(began).Seconds()) }()
		m.Log = k.processor.position
		if send(ctx, k.writer.batches, batch{stored: stored}) != nil {
			return nil
		}
		return k.processor.machine.AppendSnapshot(room)
	})
	if err != nil {
		return manifest{}, nil, err
	}
	if m.Out, err = receive(ctx, stored); k.isDivided() {
		m.Out = 0
	}
	return m, data, err
}
