package node

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

const keepInterval = 250 * time.Millisecond

// keeper trims the streams behind the snapshots. That falls to the node with the first partition, and two at once do no harm.
type keeper struct {
	config *Config
	link   *durable.Link
	log    *Log
	roster *roster
	losses *losses
}

func (k *keeper) run(ctx context.Context) error {
	k.link.Repeat(ctx, min(keepInterval, k.config.SnapshotInterval), "looking after the streams", func() error {
		if k.roster.owner(partition.TiedPartition) == nil {
			k.roster.isPressed.Store(false)
			return k.losses.record(ctx, k.log)
		}
		return errors.Join(k.losses.record(ctx, k.log), k.trimLog(ctx), k.trimOut(ctx))
	})
	return nil
}

// needs returns where the log and the results must begin for every machine to recover, even if its last snapshot is damaged.
func (k *keeper) needs(ctx context.Context) (log, out uint64, err error) {
	log, out = math.MaxUint64, math.MaxUint64
	for i, series := range allSeries(k.link, k.roster.system.Partitions) {
		input, output, err := series.Needs(ctx)
		if err != nil {
			return 0, 0, err
		}
		log = min(log, input)
		if i > 0 { // The directory sends nothing.
			out = min(out, output)
		}
	}
	return log, out, nil
}

// trimLog drops the entries that are too old or too many, but none that a snapshot needs.
// The snapshot's own entry stays too, as proof that the log is the one it was taken from.
func (k *keeper) trimLog(ctx context.Context) error {
	state, err := k.log.State(ctx)
	if err != nil {
		return err
	}
	keepFrom, err := k.firstInRetention(ctx, k.log.Stream, state)
	keepFrom = max(keepFrom, firstWithinSize(state, k.config.MaxBytes))
	if err != nil || keepFrom <= state.First {
		k.roster.isPressed.Store(false)
		return err
	}
	needed, _, err := k.needs(ctx)
	if err != nil {
		return err
	}
	k.roster.isPressed.Store(keepFrom > needed)
	if keepFrom > state.Last && state.First == needed && needed == state.Last {
		return k.retireLastEntry(ctx, state.Last)
	}
	if keepFrom = min(keepFrom, needed); keepFrom <= state.First {
		return nil
	}
	if err := k.log.TrimBelow(ctx, keepFrom); err != nil {
		return err
	}
	return k.trimHandovers(ctx, keepFrom)
}

// retireLastEntry puts a tick behind the only entry left, so that it can go.
func (k *keeper) retireLastEntry(ctx context.Context, sequence uint64) error {
	message, err := k.log.Get(ctx, sequence)
	if entry, _ := journal.Decode(message); err != nil || entry.Kind == journal.Tick {
		return err
	}
	return k.log.Append(ctx, journal.Record{Kind: journal.Tick})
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
	cutoff := time.Now().Add(-k.config.Retention)
	if state.Messages == 0 || state.FirstTime.After(cutoff.Add(-min(k.config.Retention/16, time.Minute))) {
		return 0, nil
	}
	return s.FirstAfter(ctx, cutoff)
}

// trimHandovers removes the state that was handed over at entries which the log no longer has.
func (k *keeper) trimHandovers(ctx context.Context, first uint64) error {
	const prefix = wire.StatePrefix + handoverSeries + "."
	for state := k.link.Stream(wire.StateStream); ; {
		message, err := state.Next(ctx, 1, prefix+">")
		if errors.Is(err, stream.ErrNoMessage) {
			return nil
		} else if err != nil {
			return err
		}
		token, _, _ := strings.Cut(strings.TrimPrefix(message.Subject, prefix), ".")
		switch sequence, bad := strconv.ParseUint(token, 10, 64); {
		case bad != nil || !message.IsOwn():
			err = state.Remove(ctx, message.Sequence)
		case sequence >= first:
			return nil
		default:
			err = k.link.Series(handoverSeries + "." + token).Delete(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// trimOut drops old results. Those that a recovery would compute again stay, as they show it what is stored.
func (k *keeper) trimOut(ctx context.Context) error {
	out := k.link.Stream(wire.OutStream)
	state, err := out.State(ctx)
	if err != nil {
		return err
	}
	k.config.Metrics.outBytes.Set(float64(state.Bytes))
	keepFrom, err := k.firstInRetention(ctx, out, state)
	if err != nil || keepFrom <= state.First {
		return err
	}
	_, since, err := k.needs(ctx)
	if keepFrom = min(keepFrom, since+1); err != nil || keepFrom <= state.First {
		return err
	}
	return out.TrimBelow(ctx, keepFrom)
}
