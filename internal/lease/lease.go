// Package lease shares partitions out among the nodes that are there.
//
// That is all that leases do: what keeps two nodes from storing the same results is the guard on each commit.
package lease

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	// Renewal is how often a node renews its lease.
	Renewal = 400 * time.Millisecond
	// leaseTime is how long after its last renewal a node counts as gone, by NATS's clock.
	leaseTime = 3 * time.Second
	// leaseSettling is how long after NATS is back the others have to renew their leases.
	leaseSettling = 1500 * time.Millisecond
	// cutOffTime without a renewal is more than an election takes.
	cutOffTime = 15 * time.Second
	// Kept is when NATS forgets a lease.
	Kept = time.Minute
)

// A lease says that a node is there, and which partitions it runs.
type lease struct {
	Node      string `json:"node"`
	Holds     []int  `json:"holds"`
	IsGone    bool   `json:"gone,omitempty"`
	LacksRoom bool   `json:"lacks_room,omitempty"`

	renewed time.Time
}

// Holder is a node's view of all the leases.
type Holder struct {
	Node       string
	Partitions int
	// JetStream is nil for a node that is alone.
	JetStream jetstream.JetStream

	// Any goroutine may say that this node's disk is nearly full, and read whether another's is.
	LacksRoom, OtherLacksRoom atomic.Bool

	// Renewals have worked without a break from since to last.
	since, last time.Time
	// failingSince is nil while renewals work.
	failingSince atomic.Pointer[time.Time]
}

// IsCutOff reports, to any goroutine, whether the lease has long been impossible to renew.
func (l *Holder) IsCutOff() bool {
	since := l.failingSince.Load()
	return since != nil && time.Since(*since) > cutOffTime
}

// Renew returns the partitions that are this node's to run, and those that no other runs. It may not know yet.
func (l *Holder) Renew(ctx context.Context, held []int) (wanted, free []int, ok bool) {
	me := lease{Node: l.Node, Holds: held, LacksRoom: l.LacksRoom.Load()}
	live := []lease{me}
	if l.JetStream != nil {
		var err error
		if live, err = l.exchange(ctx, me); err != nil {
			l.failingSince.CompareAndSwap(nil, new(time.Now()))
			return nil, nil, false
		}
		l.failingSince.Store(nil)
		l.OtherLacksRoom.Store(slices.ContainsFunc(live, func(other lease) bool { return other.Node != me.Node && other.LacksRoom }))
		if time.Since(l.last) > leaseTime-Renewal {
			l.since = time.Now()
		}
		if l.last = time.Now(); l.last.Sub(l.since) < leaseSettling {
			return nil, nil, false
		}
	}
	for number, node := range assign(l.Partitions, live) {
		if node == me.Node {
			wanted = append(wanted, number)
		}
		if !slices.ContainsFunc(live, func(other lease) bool { return other.Node != me.Node && slices.Contains(other.Holds, number) }) {
			free = append(free, number)
		}
	}
	return wanted, free, true
}

// exchange stores this node's lease, and returns all that are in force.
func (l *Holder) exchange(ctx context.Context, me lease) ([]lease, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ack, err := l.JetStream.PublishMsg(ctx, journal.ValueMessage(wire.NodePrefix+me.Node, me))
	if err != nil {
		return nil, err
	}
	all, now := map[string]lease{}, time.Time{}
	for sequence := uint64(1); ; {
		message, err := stream.Stream{Conn: l.JetStream.Conn(), Name: wire.NodeStream}.Next(ctx, sequence, wire.NodePrefix+"*")
		if errors.Is(err, stream.ErrNoMessage) {
			break
		} else if err != nil {
			return nil, err
		}
		if sequence = message.Sequence + 1; message.Sequence == ack.Sequence {
			now = message.Time
		}
		other := lease{renewed: message.Time}
		if message.Header.Get(wire.Format) != "" && json.Unmarshal(message.Data, &other) == nil {
			all[other.Node] = other
		}
	}
	if now.IsZero() {
		return nil, errors.New("the lease was replaced")
	}
	var live []lease
	for _, other := range all {
		if !other.IsGone && now.Sub(other.renewed) < leaseTime {
			live = append(live, other)
		}
	}
	return live, nil
}

// GiveUp spares the others the wait for the lease to run out.
func (l *Holder) GiveUp() {
	if l.JetStream != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = l.JetStream.PublishMsg(ctx, journal.ValueMessage(wire.NodePrefix+l.Node, lease{Node: l.Node, IsGone: true})) // or else it runs out
	}
}

// assign returns the node for each partition. Every node gets an even share, and keeps as much as that allows.
func assign(partitions int, live []lease) []string {
	live = slices.SortedFunc(slices.Values(live), func(a, b lease) int {
		return cmp.Or(cmp.Compare(len(b.Holds), len(a.Holds)), cmp.Compare(a.Node, b.Node))
	})
	nodes, room := make([]string, partitions), make([]int, len(live))
	for i, l := range live {
		if room[i] = partitions / len(live); i < partitions%len(live) {
			room[i]++
		}
		for _, number := range l.Holds {
			if room[i] > 0 && number < partitions && nodes[number] == "" {
				nodes[number], room[i] = l.Node, room[i]-1
			}
		}
	}
	for number := range nodes {
		if i := slices.IndexFunc(room, func(n int) bool { return n > 0 }); nodes[number] == "" && i >= 0 {
			nodes[number], room[i] = live[i].Node, room[i]-1
		}
	}
	return nodes
}
