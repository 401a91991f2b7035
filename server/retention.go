package server

import (
	"context"
	"time"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// trimLog drops the entries that are too old or too many, but none that the fallback snapshot needs.
// That one's own entry stays too, as proof that the log is the one it was taken from.
func (k *keeper) trimLog(ctx context.Context) error {
	state, err := k.log.State(ctx)
	if err != nil {
		return err
	}
	keepFrom, err := k.firstInRetention(ctx, k.log.Stream, state)
	if err != nil {
		return err
	}
	keepFrom = max(keepFrom, firstWithinSize(state, k.options.MaxBytes))
	needed := k.fallback().Log.Sequence
	switch {
	case keepFrom <= state.First:
		return nil
	case keepFrom > needed && needed < k.processor.sequence.Load():
		k.wanted = true
	case keepFrom > state.Last && state.First == needed && state.Messages == 1:
		return k.retireLastEntry(ctx, state.Last)
	}
	if min(keepFrom, needed) <= state.First {
		return nil
	} else if k.isDivided() {
		return k.trimDividedLog(ctx, state.First, min(keepFrom, needed))
	}
	return k.log.TrimBelow(ctx, min(keepFrom, needed))
}

// retireLastEntry puts a tick behind the only entry left, so that it can go.
func (k *keeper) retireLastEntry(ctx context.Context, sequence uint64) error {
	message, err := k.log.Get(ctx, sequence)
	if err != nil {
		return err
	}
	if entry, _ := journal.Decode(message); entry.Kind != journal.Tick {
		_, err = k.log.append(ctx, journal.Record{Kind: journal.Tick})
	}
	return err
}

// firstWithinSize trims a log that is three quarters full to about five eighths. The rest is room for a burst.
func firstWithinSize(state stream.State, maxBytes int64) uint64 {
	if state.Bytes <= maxBytes/4*3 {
		return 0
	}
	excess := 1 - float64(maxBytes/8*5)/float64(state.Bytes)
	return state.First + uint64(excess*float64(state.Messages)) + 1
}

// firstInRetention lets the oldest message run a little over, so that a steady flow is trimmed in bulk.
func (k *keeper) firstInRetention(ctx context.Context, s stream.Stream, state stream.State) (uint64, error) {
	cutoff := time.Now().Add(-k.options.Retention)
	if state.Messages == 0 || state.FirstTime.After(cutoff.Add(-min(k.options.Retention/16, time.Minute))) {
		return 0, nil
	}
	return s.FirstAfter(ctx, cutoff)
}

// trimOut drops old results. Those after the fallback snapshot stay, as recovery resumes from the last of them.
func (k *keeper) trimOut(ctx context.Context) error {
	out := k.writer.out
	state, err := out.State(ctx)
	if err != nil {
		return err
	}
	k.metrics.outBytes.Set(float64(state.Bytes))
	keepFrom, err := k.firstInRetention(ctx, out, state)
	if err == nil && keepFrom > state.First && k.isDivided() {
		return k.trimDividedOut(ctx, state.First, keepFrom)
	}
	if keepFrom = min(keepFrom, k.fallback().Out+1); err != nil || keepFrom <= state.First {
		return err
	}
	return out.TrimBelow(ctx, keepFrom)
}
