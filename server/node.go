package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/lease"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

// node is a server's part in a divided system: the partitions that it owns.
type node struct {
	server   *Server
	name     string
	division atomic.Pointer[division]
	divided  chan struct{} // closed once there is a division
	sole     commit.Sole
	leases   lease.Holder
	turns    *stream.Turns // of its lanes' backlogs
	suspects suspects

	mu      sync.Mutex
	owners  map[int]*owner
	running sync.WaitGroup
	// changed is raised when an owner has ended.
	changed signal
}

func newNode(s *Server) *node {
	return &node{server: s, name: s.options.Node, divided: make(chan struct{}), owners: map[int]*owner{}, changed: newSignal(), turns: stream.NewTurns()}
}

func (n *node) begin(d *division) {
	n.server.feed.Open()
	n.division.Store(d)
	close(n.divided)
}

func (n *node) run(ctx context.Context) error {
	if _, err := receive(ctx, n.divided); err != nil {
		return err
	}
	// Owners outlive ctx, to hand over.
	life, end := context.WithCancel(context.Background())
	defer end()
	leases := &n.leases
	leases.Node, leases.Partitions = n.name, n.division.Load().Partitions
	if n.server.options.Connect != "" { // Nothing keeps two such nodes from having one name.
		leases.Node += "-" + rand.Text()[:8]
	}
	if !n.server.isAlone() {
		leases.JetStream = n.server.link.js
	}
	for ctx.Err() == nil {
		if wanted, free, ok := leases.Renew(ctx, n.held()); ok {
			n.own(life, wanted, free)
		}
		select {
		case <-time.After(lease.Renewal):
		case <-n.changed:
			_, _ = receive(ctx, time.After(lease.Renewal/10)) // An owner that fails at once must not make this spin.
		case <-ctx.Done():
		}
	}
	if !errors.Is(context.Cause(n.server.life), errStopped) {
		end()
	}
	n.own(life, nil, nil)
	n.running.Wait()
	leases.GiveUp()
	return nil
}

func (n *node) held() []int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(maps.Keys(n.owners))
}

func (n *node) owner(number int) *owner {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.owners[number]
}

// isCoordinator picks the node that takes the processor's snapshots and trims the streams. Two at once do no harm.
func (n *node) isCoordinator() bool {
	return n.server.isAlone() || n.owner(partition.TiedPartition) != nil
}

// own releases the partitions that are not wanted, and takes the wanted ones that are free.
func (n *node) own(life context.Context, wanted, free []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for number, o := range n.owners {
		if !slices.Contains(wanted, number) {
			o.release()
		}
	}
	for _, number := range wanted {
		if n.owners[number] == nil && slices.Contains(free, number) {
			o := newOwner(n.server, core.Share{Index: number, Count: n.division.Load().Partitions})
			n.owners[number] = o
			n.running.Go(func() { n.ended(o, o.run(life)) })
		}
	}
}

// release is for the node's goroutine.
func (o *owner) release() {
	select {
	case <-o.leaving:
	default:
		close(o.leaving)
	}
}

func (n *node) ended(o *owner, cause error) {
	switch {
	case errors.Is(cause, errReleased), errors.Is(cause, context.Canceled):
		o.logger.Info().Msg("released a partition")
	case errors.Is(cause, commit.ErrFenced), isTransient(cause):
		o.logger.Warn().Err(cause).Msg("lost a partition")
	default:
		n.server.end(fmt.Errorf("partition %d: %w", o.share.Index, cause))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.owners, o.share.Index)
	n.changed.raise()
}

// isOutranked reports whether one of the node's partitions has work of a higher priority.
func (n *node) isOutranked(priority int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, o := range n.owners {
		if o.working.Load() > int64(priority) {
			return true
		}
	}
	return false
}

// setAlarm asks for a tick at the first timer that nothing in the log will set off.
func (n *node) setAlarm() {
	n.mu.Lock()
	defer n.mu.Unlock()
	processor, due := n.server.processor, int64(math.MaxInt64)
	now := time.Unix(0, processor.now.Load())
	for _, o := range n.owners {
		if p := o.progress.Load(); p != nil {
			for _, timer := range p.timers {
				if !timer.Before(now) {
					due = min(due, tickTime(timer, now))
				}
			}
		}
	}
	processor.alarm.set(due)
}

// nodeTotals sum up the partitions that run on a node. With none, the sequence is the greatest there is.
type nodeTotals struct {
	partitions, stored, storedBytes int
	sequence                        uint64
	isStalled                       bool
}

func (n *node) totals() (sum nodeTotals) {
	n.mu.Lock()
	defer n.mu.Unlock()
	sum.sequence = math.MaxUint64
	for _, o := range n.owners {
		if p := o.progress.Load(); p != nil {
			sum.partitions, sum.stored, sum.storedBytes = sum.partitions+1, sum.stored+p.Stored, sum.storedBytes+p.StoredBytes
			sum.sequence, sum.isStalled = min(sum.sequence, p.Sequence), sum.isStalled || o.committer.IsStalled()
		}
	}
	return sum
}
