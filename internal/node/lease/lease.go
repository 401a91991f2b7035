// Package lease shares partitions and duties out among the nodes that are there.
//
// That is all that leases do: what keeps two nodes from storing the same results is a durable.Fence.
package lease

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

const (
	// Renewal is how often a node renews its lease.
	Renewal = 400 * time.Millisecond
	// leaseTime is how long after its last renewal a node counts as gone, by NATS's clock.
	leaseTime = 3 * time.Second
	// leaseSettling is how long after NATS is back the others have to renew their leases.
	leaseSettling = 1500 * time.Millisecond
	// Kept is when NATS forgets a lease.
	Kept = time.Minute
)

// A lease says that a node is there, and which partitions it runs.
type lease struct {
	Node   string `json:"node"`
	Holds  []int  `json:"holds"`
	IsGone bool   `json:"gone,omitempty"`
	// Lack says why the node needs documents to be refused, if it does.
	Lack string `json:"lack,omitempty"`
	// IsPressed asks all nodes for snapshots, without which the streams cannot be trimmed.
	IsPressed bool `json:"pressed,omitempty"`
	// Offers are the duties that the node can do. Claims are those that it has, each with a report.
	Offers []string                   `json:"offers,omitempty"`
	Claims map[string]json.RawMessage `json:"claims,omitempty"`

	renewed time.Time
}

// Holder is a node's view of all the leases.
type Holder struct {
	Node       string
	Partitions int
	// Link is nil for a node that is alone.
	Link *durable.Link

	// Any goroutine may say what this node lacks, and that it is pressed for snapshots.
	Lack, othersLack          atomic.Pointer[string]
	IsPressed, isOtherPressed atomic.Bool

	// Renewals have worked without a break from since to last.
	since, last time.Time
	// seen are the leases at the last renewal.
	seen map[string]lease
	// renewed is last, for other goroutines.
	renewed atomic.Pointer[time.Time]
	duties  Duties
}

// IsCutOff reports, to any goroutine, whether the lease has run out. Storing one takes a majority.
func (l *Holder) IsCutOff() bool {
	renewed := l.renewed.Load()
	return l.Link != nil && (renewed == nil || time.Since(*renewed) > leaseTime)
}

// OthersLack tells any goroutine why another node needs documents to be refused, if one does.
func (l *Holder) OthersLack() string { return *cmp.Or(l.othersLack.Load(), new("")) }

// IsAnyPressed tells any goroutine whether this node or another is pressed for snapshots.
func (l *Holder) IsAnyPressed() bool { return l.IsPressed.Load() || l.isOtherPressed.Load() }

// Verdict says what a node is to do with the partitions.
type Verdict struct {
	// Lost are those that another node has taken while this one was out of touch.
	Lost []int
	// If IsKnown, Wanted are this node's to run, and Free are those that no other runs.
	IsKnown      bool
	Wanted, Free []int
}

// Renew says that this node is there, with the partitions that it holds.
func (l *Holder) Renew(ctx context.Context, held []int) (v Verdict) {
	me := lease{Node: l.Node, Holds: held, Lack: *cmp.Or(l.Lack.Load(), new("")), IsPressed: l.IsPressed.Load()}
	var others []lease
	if l.Link != nil {
		var isSettled bool
		if others, v.Lost, isSettled = l.meet(ctx, me); !isSettled {
			return v
		}
	}
	v.IsKnown = true
	for number, node := range assign(l.Partitions, append(others, me)) {
		if node == me.Node {
			v.Wanted = append(v.Wanted, number)
		}
		if !isHeld(others, number) {
			v.Free = append(v.Free, number)
		}
	}
	return v
}

func isHeld(leases []lease, number int) bool {
	return slices.ContainsFunc(leases, func(l lease) bool { return slices.Contains(l.Holds, number) })
}

// meet returns the other nodes' leases. After a break, this node first looks at what they have done meanwhile.
func (l *Holder) meet(ctx context.Context, me lease) (others []lease, lost []int, isSettled bool) {
	isBack, held := time.Since(l.last) > leaseTime-Renewal, me.Holds
	if isBack {
		me.Holds = nil
		l.duties.drop()
	}
	l.duties.describe(&me)
	others, lapsed, err := l.exchange(ctx, me)
	if err != nil {
		return nil, nil, false
	}
	var lack string
	if i := slices.IndexFunc(others, func(other lease) bool { return other.Lack != "" }); i >= 0 {
		lack = fmt.Sprintf("on the node %s, %s", others[i].Node, others[i].Lack)
	}
	l.othersLack.Store(&lack)
	l.isOtherPressed.Store(slices.ContainsFunc(others, func(other lease) bool { return other.IsPressed }))
	l.last = time.Now()
	l.renewed.Store(new(l.last))
	if isBack {
		l.since = l.last
		lost = slices.DeleteFunc(slices.Clone(held), func(number int) bool { return !isHeld(others, number) })
	}
	isOnlyNode := len(others)+lapsed == 0 && !l.Link.IsClustered
	isSettled = isOnlyNode || l.last.Sub(l.since) >= leaseSettling
	if isSettled {
		l.duties.settle(me, others)
	}
	return others, lost, isSettled
}

// exchange stores this node's lease, returns those of others that are in force, and counts those that have run out.
func (l *Holder) exchange(ctx context.Context, me lease) (live []lease, lapsed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stored, err := l.Link.Put(ctx, stream.ValueMessage(wire.NodePrefix+me.Node, me))
	if err != nil {
		return nil, 0, err
	}
	all, now := map[string]lease{}, time.Time{}
	for sequence := uint64(1); ; {
		message, err := l.Link.Stream(wire.NodeStream).Next(ctx, sequence, wire.NodePrefix+"*")
		if errors.Is(err, stream.ErrNoMessage) {
			break
		} else if err != nil {
			return nil, 0, err
		}
		sequence = message.Sequence + 1
		if message.Sequence == stored {
			now = message.Time
		}
		other := lease{renewed: message.Time}
		if message.IsOwn() && json.Unmarshal(message.Data, &other) == nil {
			all[other.Node] = other
		} else if other, ok := l.seen[strings.TrimPrefix(message.Subject, wire.NodePrefix)]; ok { // A stray has taken its place.
			all[other.Node] = other
		}
	}
	l.seen = all
	if now.IsZero() {
		return nil, 0, errors.New("the lease was replaced")
	}
	for _, other := range all {
		switch {
		case other.IsGone || other.Node == me.Node:
		case now.Sub(other.renewed) < leaseTime:
			live = append(live, other)
		default:
			lapsed++
		}
	}
	return live, lapsed, nil
}

// GiveUp spares the others the wait for the lease to run out.
func (l *Holder) GiveUp() {
	l.duties.drop()
	if l.Link != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = l.Link.Put(ctx, stream.ValueMessage(wire.NodePrefix+l.Node, lease{Node: l.Node, IsGone: true})) // or else it runs out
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
