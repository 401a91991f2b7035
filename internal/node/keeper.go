package node

import (
	"cmp"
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
	clock  clock
	// toldOfUnread has, by consumer, when the loss of its results was last reported.
	toldOfUnread map[string]time.Time
	// owed is by sink. expiredSubjects is when those with a retention of their own were last trimmed.
	owed            map[string]*owedMembers
	expiredSubjects time.Time
	future          futureMembers
	// unnamed has the last packs of documents whose stubs have been trimmed, until they are too.
	unnamed map[writtenBy]uint64
}

func (k *keeper) run(ctx context.Context) error {
	k.link.Repeat(ctx, min(keepInterval, k.config.SnapshotInterval), "looking after the streams", func() error {
		if k.roster.owner(partition.TiedPartition) == nil {
			k.roster.leases.IsPressed.Store(false)
			k.log.room.set(ofResults, "")
			return k.losses.record(ctx, k.log)
		}
		forLog, logErr := k.trimLog(ctx)
		forOut, outErr := k.trimOut(ctx)
		k.roster.leases.IsPressed.Store(forLog || forOut)
		return errors.Join(logErr, outErr, k.losses.record(ctx, k.log))
	})
	return nil
}

// needs returns what must be kept for every machine to recover.
func (k *keeper) needs(ctx context.Context) (durable.Needs, error) {
	all := durable.Needs{Input: math.MaxUint64, Output: math.MaxUint64, NewestOutput: math.MaxUint64}
	for i, series := range allSeries(k.link, k.roster.system.Partitions) {
		own, err := series.Needs(ctx)
		if err != nil {
			return durable.Needs{}, err
		}
		all.Input = min(all.Input, own.Input)
		if i > 0 { // The directory sends nothing.
			all.Output, all.NewestOutput = min(all.Output, own.Output), min(all.NewestOutput, own.NewestOutput)
		}
	}
	return all, nil
}

// trimLog drops the entries that are too old or too many, but none that a snapshot needs. The snapshot's own entry
// stays too, as proof that the log is the one it was taken from. It reports whether it needs snapshots to do more.
func (k *keeper) trimLog(ctx context.Context) (isPressed bool, err error) {
	if err := k.trimDocuments(ctx); err != nil {
		return false, err
	}
	state, err := k.log.State(ctx)
	if err != nil {
		return false, err
	}
	state.Bytes += k.log.documentBytes.Load()
	wanted, err := k.firstInRetention(ctx, k.log.Stream, state, k.config.Retention)
	if err == nil && wanted > state.First {
		wanted, err = k.firstFutureMember(ctx, wanted)
	}
	wanted = max(wanted, firstWithinSize(state, k.config.MaxBytes))
	if err != nil || wanted <= state.First {
		return false, err
	}
	needs, err := k.needs(ctx)
	keepFrom := min(wanted, needs.Input)
	if err == nil && keepFrom > state.First {
		keepFrom, err = k.firstOwedMember(ctx, keepFrom)
	}
	if err == nil && (keepFrom > state.First || needs.Input == state.Last) {
		err = k.tickIfLast(ctx, keepFrom, wanted > state.Last && needs.Input == state.Last)
	}
	if err == nil && keepFrom > state.First {
		err = cmp.Or(k.trimWithDocuments(ctx, keepFrom), k.log.measure(ctx), k.trimHandovers(ctx, keepFrom))
	}
	return wanted > needs.Input, err
}

// tickIfLast adds a tick if the last entry is to go, or if no message with the log's offset would be left.
func (k *keeper) tickIfLast(ctx context.Context, keepFrom uint64, isLastToGo bool) error {
	offset, err := k.log.Offset(ctx)
	if err != nil || offset == 0 && !isLastToGo {
		return err
	}
	own, err := k.log.LastOn(ctx, wire.Root+">")
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return err
	}
	if entry, _ := journal.Decode(own); own.Sequence >= keepFrom && entry.Kind != journal.Stray && (!isLastToGo || entry.Kind == journal.Tick) {
		return nil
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
func (k *keeper) firstInRetention(ctx context.Context, s stream.Stream, state stream.State, retention time.Duration) (uint64, error) {
	cutoff := k.clock.now().Add(-retention)
	if state.Messages == 0 || state.FirstTime.After(cutoff.Add(-min(retention/16, time.Minute))) {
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
