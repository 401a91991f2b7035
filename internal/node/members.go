package node

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// owedMembers follows the results that one sink has yet to store.
type owedMembers struct {
	// The results after from and through last have been read, for these filters.
	from, last uint64
	filters    []string
	// oldest has each of them whose oldest member is older than those of all later ones.
	oldest []owedMember
}

type owedMember struct{ result, member uint64 }

func (o *owedMembers) add(message wire.Message) error {
	o.last = message.Sequence
	if !slices.ContainsFunc(o.filters, func(filter string) bool { return wire.Matches(filter, message.Subject) }) {
		return nil
	}
	for _, member := range message.Header.AllMembers() {
		for len(o.oldest) > 0 && o.oldest[len(o.oldest)-1].member >= member {
			o.oldest = o.oldest[:len(o.oldest)-1]
		}
		if len(o.oldest) == 0 || o.oldest[len(o.oldest)-1].result != message.Sequence {
			o.oldest = append(o.oldest, owedMember{message.Sequence, member})
		}
	}
	return nil
}

// firstOwedMember returns the first entry before a sequence that a sink has yet to store, or else that sequence.
func (k *keeper) firstOwedMember(ctx context.Context, before uint64) (uint64, error) {
	cursors, err := k.memberSinks(ctx)
	if err != nil || len(cursors) == 0 {
		return before, err
	}
	out := k.link.Stream(wire.OutStream)
	state, err := out.State(ctx)
	if err != nil {
		return 0, err
	}
	for _, c := range cursors {
		o, after := k.owed[c.Name], c.After.Sequence
		if o == nil || after < o.from || !slices.Equal(o.filters, c.Filters) {
			o = &owedMembers{filters: c.Filters}
			k.owed[c.Name] = o
		}
		if _, err := out.ReadHeaders(ctx, max(o.last, after)+1, state.Last, o.add); err != nil {
			return 0, err
		}
		o.from = after
		for len(o.oldest) > 0 && o.oldest[0].result <= after {
			o.oldest = o.oldest[1:]
		}
		if len(o.oldest) == 0 || o.oldest[0].member >= before {
			continue
		}
		before = o.oldest[0].member
		if name := "members of " + c.Name; k.log.room.isLogFull() && time.Since(k.toldOfUnread[name]) > unreadInterval {
			k.toldOfUnread[name] = time.Now()
			k.link.Logger.Warn().Str("sink", c.Name).Msg("the log is full of members that a sink has yet to store; mend or remove it, or raise --max-bytes")
		}
	}
	return before, nil
}

func (k *keeper) memberSinks(ctx context.Context) ([]SinkCursor, error) {
	cursors, err := k.sinks(ctx)
	return slices.DeleteFunc(cursors, func(c SinkCursor) bool { return !c.Members }), err
}

// futureMembers finds where the members begin of the results that have yet to be stored, for the sinks that store members.
// It asks the partitions, which may take long, so it has a goroutine of its own.
type futureMembers struct {
	// first is 0 until it is known. It errs on the early side.
	first    atomic.Uint64
	isWanted task.Signal
}

// firstFutureMember lets the documents of matches in progress outlive --retention, as an audit will want them.
func (k *keeper) firstFutureMember(ctx context.Context, before uint64) (uint64, error) {
	first := k.future.first.Load()
	if first >= before {
		return before, nil
	}
	cursors, err := k.memberSinks(ctx)
	if err != nil || len(cursors) == 0 {
		return before, err
	}
	k.future.isWanted.Raise()
	return first, nil
}

func (k *keeper) findFutureMembers(ctx context.Context, n *Node) error {
	const restFactor = 20 // The engines wait while they are searched.
	for {
		if _, err := task.Receive(ctx, k.future.isWanted); err != nil {
			return nil
		}
		began := time.Now()
		first, err := k.askForOldestMember(ctx, n)
		if err == nil {
			k.future.first.Store(first)
		}
		task.Sleep(ctx, min(max(restFactor*time.Since(began), k.config.Retention/16), time.Minute))
	}
}

// askForOldestMember returns only once the results that were detected before the question are stored, where the keeper sees them.
func (k *keeper) askForOldestMember(ctx context.Context, n *Node) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cursors, err := k.memberSinks(ctx)
	if err != nil {
		return 0, err
	}
	var q question
	for _, c := range cursors {
		q.Names = append(q.Names, c.Filters...)
	}
	firsts, err := eachPartition(n, func(number int) (uint64, error) {
		found, err := ask(ctx, n, number, askOldest, q)
		for progress := (apitype.Partition{}); err == nil && progress.Sequence < found.Foremost && task.Sleep(ctx, 10*time.Millisecond); {
			progress, err = ask(ctx, n, number, askProgress, q)
		}
		return found.Member, cmp.Or(err, ctx.Err())
	})
	return slices.Min(firsts), err
}

// oldestMember is a partition's answer, when its lanes had come as far as Foremost.
type oldestMember struct {
	Member   uint64 `json:"member"`
	Foremost uint64 `json:"foremost"`
}

// answerOldest takes filters of results as the question's Names.
func (o *owner) answerOldest(ctx context.Context, q question) (oldestMember, error) {
	return look(ctx, o, q, 0, func() (oldestMember, error) {
		found := oldestMember{Member: o.partition.Hindmost().Sequence + 1}
		for _, l := range o.partition.Lanes() {
			found.Member = l.Engine().OldestMember(func(name string) bool { return sendsTo(q.Names, name) }, found.Member)
			found.Foremost = max(found.Foremost, l.Position().Sequence)
		}
		return found, nil
	})
}

// sendsTo reports whether some of a subscription's results may pass one of the filters.
func sendsTo(filters []string, name string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool {
		token, _, _ := strings.Cut(strings.TrimPrefix(filter, wire.OutPrefix), ".")
		return token == name || token == ">"
	})
}
