package server

import (
	"context"
	"fmt"
	"time"
)

// watchman looks at the disk, the log's size and the clock. Unlike the keeper, it never waits for the engine.
type watchman struct {
	*Server
	clock clockWatch
}

func (w *watchman) run(ctx context.Context) error {
	w.repeat(ctx, keepInterval, "watching the room in the log", func() error {
		w.clock.check(w.Server)
		if w.embedded != nil {
			if err := w.embedded.storageFailure(); err != nil {
				w.end(err)
				return nil
			}
		}
		return w.guardRoom(ctx)
	})
	return nil
}

// guardRoom closes the log to documents when the disk is nearly full, and opens it when there is room.
func (w *watchman) guardRoom(ctx context.Context) error {
	state, err := w.log.State(ctx)
	if err != nil {
		return err
	}
	w.metrics.logBytes.Set(float64(state.Bytes))
	atLimit := state.Bytes >= w.options.MaxBytes/64*63
	if wasAtLimit := w.log.atLimit.Swap(atLimit); atLimit && !wasAtLimit {
		w.logger.Warn().Int64("bytes", state.Bytes).Msg("the log has reached --max-bytes; documents are refused until it can be trimmed")
	}
	free, isLow := w.diskIsLow()
	if w.node.leases.LacksRoom.Store(isLow); w.isDivided() && !w.isAlone() {
		if err := w.log.learnWhetherClosed(ctx); err != nil { // Any node may close it, and may be gone when there is room.
			return err
		}
	}
	switch closed := w.log.closed.Load(); {
	case isLow && !closed:
		return w.log.close(ctx, fmt.Sprintf("the disk has only %d bytes free", free))
	case closed && !isLow && !w.node.leases.OtherLacksRoom.Load():
		opened, err := w.log.openIfRoom(ctx)
		if opened && err == nil {
			w.logger.Info().Msg("taking documents again")
		}
		return err
	}
	return nil
}

// diskIsLow keeps room for the next snapshot too. The disk of an existing NATS cannot be seen.
func (w *watchman) diskIsLow() (free int64, isLow bool) {
	if w.embedded == nil {
		return 0, false
	}
	free, known := diskFree(w.options.DataDir)
	return free, known && free-w.snapshotBytes.Load() < w.options.MinFreeBytes
}

// repeat does a chore while NATS is connected, until ctx is done. It logs the first of a run of failures.
func (s *Server) repeat(ctx context.Context, interval time.Duration, what string, chore func() error) {
	rounds := time.NewTicker(interval)
	defer rounds.Stop()
	for failing := false; ctx.Err() == nil; _, _ = receive(ctx, rounds.C) {
		if !s.link.conn.IsConnected() {
			continue
		}
		err := chore()
		if err != nil && !failing && ctx.Err() == nil {
			s.logger.Warn().Err(err).Msg(what + " failed; trying again")
		}
		failing = err != nil
	}
}
