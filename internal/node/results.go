package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// unreadInterval is the least time between two reports of one consumer's lost results.
const unreadInterval = time.Minute

// A waiter is a durable consumer of the out stream, or a sink.
type waiter struct {
	name    string
	filters []string
	// next is the first message that it may need.
	next   uint64
	isSink bool
}

func (w waiter) wants(filter string) bool {
	return slices.ContainsFunc(w.filters, func(own string) bool { return wire.Overlap(own, filter) })
}

func (k *keeper) waiters(ctx context.Context) (all []waiter, err error) {
	out, err := k.link.JS.Stream(ctx, wire.OutStream)
	if err != nil {
		return nil, err
	}
	consumers := out.ListConsumers(ctx)
	for c := range consumers.Info() {
		if c.Config.Durable == "" && c.Config.InactiveThreshold > 0 {
			continue
		}
		w := waiter{name: c.Name, filters: c.Config.FilterSubjects, next: c.AckFloor.Stream + 1}
		if len(w.filters) == 0 {
			w.filters = []string{cmp.Or(c.Config.FilterSubject, ">")}
		}
		if c.NumAckPending == 0 {
			w.next = c.Delivered.Stream + 1
		}
		all = append(all, w)
	}
	sinks, err := k.sinks(ctx)
	for _, c := range sinks {
		all = append(all, waiter{name: c.Name, filters: c.Filters, next: c.After.Sequence + 1, isSink: true})
	}
	return all, cmp.Or(consumers.Err(), err)
}

// firstUnread returns the first message before a sequence that a waiter needs, or else that sequence.
func (k *keeper) firstUnread(ctx context.Context, w waiter, before uint64) (uint64, error) {
	for _, filter := range w.filters {
		message, err := k.link.Stream(wire.OutStream).Next(ctx, w.next, filter)
		if err == nil {
			before = min(before, message.Sequence)
		} else if !errors.Is(err, stream.ErrNoMessage) {
			return 0, err
		}
	}
	return before, nil
}

// trimOut drops results that are too old or too many. Those that a recovery would compute again stay, as they show it what is stored.
// It reports whether it needs snapshots to do more.
func (k *keeper) trimOut(ctx context.Context) (isPressed bool, err error) {
	out := k.link.Stream(wire.OutStream)
	state, err := out.State(ctx)
	if err != nil {
		return false, err
	}
	k.config.Metrics.outBytes.Set(float64(state.Bytes))
	if state.Bytes > k.config.MaxOutBytes/8*7 {
		isPressed, err = k.makeRoom(ctx, state)
	} else {
		k.log.room.set(ofResults, "")
	}
	return isPressed, errors.Join(err, k.expireResults(ctx, state), k.expireSubjects(ctx))
}

func (k *keeper) expireResults(ctx context.Context, state stream.State) error {
	out := k.link.Stream(wire.OutStream)
	keepFrom, err := k.firstInRetention(ctx, out, state, k.config.longestForResults())
	if err != nil || keepFrom <= state.First {
		return err
	}
	needs, err := k.needs(ctx)
	if keepFrom = min(keepFrom, needs.Output+1); err != nil || keepFrom <= state.First {
		return err
	}
	waiters, err := k.waiters(ctx)
	if err != nil {
		return err
	}
	for i, w := range waiters {
		if waiters[i].next, err = k.firstUnread(ctx, w, keepFrom); err != nil {
			return err
		}
		if w.isSink || time.Since(k.toldOfUnread[w.name]) < unreadInterval { // A consumer's stay until their loss can be reported.
			keepFrom = waiters[i].next
		}
	}
	for _, w := range waiters {
		if w.next < keepFrom {
			k.toldOfUnread[w.name] = time.Now()
			k.losses.Loss("results from %d on have passed --retention before the consumer %s has read them", w.next, w.name)
		}
	}
	return out.TrimBelow(ctx, keepFrom)
}

// makeRoom removes the oldest results that nobody waits for. If all that is left is waited for, documents are refused.
func (k *keeper) makeRoom(ctx context.Context, state stream.State) (isPressed bool, err error) {
	needs, err := k.needs(ctx)
	if err != nil {
		return false, err
	}
	waiters, err := k.waiters(ctx)
	if err != nil {
		return false, err
	}
	// The last message stays, to show that the stream has not lost its end.
	most, limit := k.config.MaxOutBytes, min(needs.NewestOutput+1, state.Last)
	fitting := uint64(float64(state.Messages) * float64(most/4*3) / float64(state.Bytes))
	for _, cut := range []uint64{state.Last - fitting + 1, state.Last - fitting/2 + 1, state.Last} {
		if err := k.removeUnwanted(ctx, waiters, min(cut, limit)); err != nil {
			return false, err
		}
		if state, err = k.link.Stream(wire.OutStream).State(ctx); err != nil || state.Bytes <= most/8*7 {
			k.log.room.set(ofResults, "")
			return false, err
		} else if cut >= limit {
			break
		}
	}
	// The results since the snapshots may yet go, so those before them must be enough for a refusal.
	var why string
	if older := 1 - float64(state.Last-min(limit, state.Last))/float64(state.Messages); older*float64(state.Bytes) > float64(most/8*7) {
		why, err = k.blame(ctx, waiters, limit)
	}
	k.log.room.set(ofResults, why)
	return limit < state.Last, err
}

// blame names the consumer that waits for the oldest result.
func (k *keeper) blame(ctx context.Context, waiters []waiter, before uint64) (why string, err error) {
	for _, w := range waiters {
		unread, err := k.firstUnread(ctx, w, before)
		if err != nil {
			return "", err
		} else if unread < before && w.isSink {
			before, why = unread, fmt.Sprintf("%s is full of results that the sink %s has not delivered; "+
				"mend it, take it out of the connectors, or raise --max-out-bytes", wire.OutStream, w.name)
		} else if unread < before {
			before, why = unread, fmt.Sprintf("%s is full of results that the consumer %s has not read; "+
				"let it read them, delete it, or raise --max-out-bytes", wire.OutStream, w.name)
		}
	}
	return why, nil
}

// removeUnwanted removes the messages before a sequence that no waiter needs.
func (k *keeper) removeUnwanted(ctx context.Context, waiters []waiter, cut uint64) (err error) {
	out, unwantedBelow := k.link.Stream(wire.OutStream), cut
	waiters = slices.Clone(waiters)
	for i := range waiters {
		if waiters[i].next, err = k.firstUnread(ctx, waiters[i], cut); err != nil {
			return err
		}
		unwantedBelow = min(unwantedBelow, waiters[i].next)
	}
	if err := out.TrimBelow(ctx, unwantedBelow); err != nil || unwantedBelow == cut {
		return err
	}
	subjects, err := out.Subjects(ctx)
	if err != nil {
		return err
	}
	for filter, below := range purges(subjects, waiters, func(string) uint64 { return cut }) {
		if below > unwantedBelow {
			if err := out.TrimSubjects(ctx, filter, below); err != nil {
				return err
			}
		}
	}
	return nil
}

// purges says below which sequence each of some filters can be purged. The subjects that TO has made share one where they can.
func purges(subjects []string, waiters []waiter, cut func(subject string) uint64) map[string]uint64 {
	familyOf := func(subject string) string {
		if tokens := strings.SplitN(subject, ".", 4); len(tokens) == 4 {
			return strings.Join(tokens[:3], ".") + ".>"
		}
		return subject
	}
	own, all := map[string]uint64{}, map[string]uint64{}
	for _, subject := range subjects {
		below, family := cut(subject), familyOf(subject)
		for _, w := range waiters {
			if w.wants(subject) {
				below = min(below, w.next)
			}
		}
		own[subject] = below
		if least, isKnown := all[family]; !isKnown || below < least {
			all[family] = below
		}
	}
	for subject, below := range own {
		if below > all[familyOf(subject)] {
			all[subject] = below
		}
	}
	return all
}
