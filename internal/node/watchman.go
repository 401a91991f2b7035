package node

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// watchman looks at the disk, the log's size and the clock.
type watchman struct {
	config *Config
	log    *Log
	reader *reader
	roster *roster
	clock  clockWatch
}

func (w *watchman) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w.log.link.Repeat(ctx, keepInterval, "watching the room in the log", func() error {
		w.clock.check(time.Unix(0, w.reader.now.Load()), w.config.Metrics, w.log.link.Logger)
		if w.config.Broker != nil {
			if err := w.config.Broker.StorageFailure(); err != nil {
				fail(err)
			}
		}
		return errors.Join(w.clearSuspect(), w.guardRoom(ctx))
	})
	return context.Cause(ctx)
}

// clearSuspect forgives the entry that the last run died on, once all that this node runs has got past it.
func (w *watchman) clearSuspect() error {
	if here := w.roster.totals(); here.loading > 0 || here.running == 0 || here.caughtUp < here.running {
		return nil
	}
	return w.config.Crashes.Recovered()
}

// guardRoom closes the log to documents when the disk is nearly full, and opens it when there is room.
func (w *watchman) guardRoom(ctx context.Context) error {
	state, err := w.log.State(ctx)
	if err != nil {
		return err
	}
	w.config.Metrics.logBytes.Set(float64(state.Bytes))
	atLimit := state.Bytes >= w.config.MaxBytes/64*63
	if wasAtLimit := w.log.atLimit.Swap(atLimit); atLimit && !wasAtLimit {
		w.log.link.Logger.Warn().Int64("bytes", state.Bytes).Msg("the log has reached --max-bytes; documents are refused until it can be trimmed")
	}
	free, isLow := w.diskIsLow()
	w.roster.leases.LacksRoom.Store(isLow)
	if w.log.link.IsShared {
		if err := w.log.learnWhetherClosed(ctx); err != nil { // Any node may close it, and may be gone when there is room.
			return err
		}
	}
	switch closed := w.log.closed.Load(); {
	case isLow && !closed:
		return w.log.close(ctx, fmt.Sprintf("the disk has only %d bytes free", free))
	case closed && !isLow && !w.roster.leases.OtherLacksRoom.Load():
		opened, err := w.log.openIfRoom(ctx)
		if opened && err == nil {
			w.log.link.Logger.Info().Msg("taking documents again")
		}
		return err
	}
	return nil
}

// diskIsLow keeps room for the next snapshot too. The disk of an existing NATS cannot be seen.
func (w *watchman) diskIsLow() (free int64, isLow bool) {
	if w.config.Broker == nil {
		return 0, false
	}
	free, known := diskFree(w.config.Broker.DataDir())
	return free, known && free-int64(w.roster.totals().snapshotBytes) < w.config.MinFreeBytes
}
