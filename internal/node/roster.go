package node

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

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/node/lease"
)

// staleTime is how long the reader may stand still behind the log before the node gives up its partitions.
const staleTime = 3 * time.Second

// roster runs the partitions that the leases give a node, and holds what their owners share.
type roster struct {
	config *Config
	link   *durable.Link
	group  *task.Group
	log    *Log
	reader *reader
	losses *losses
	system system

	leases lease.Holder
	sole   durable.Sole
	turns  *stream.Turns // of the lanes' backlogs
	alarm  alarm
	// isBehind says that the reader is not current.
	isBehind atomic.Bool
	// isBraked keeps lanes from taking documents, for a moment or because the process isOutOfMemory.
	isBraked, isOutOfMemory atomic.Bool

	mu      sync.Mutex
	owners  map[int]*owner
	running sync.WaitGroup
	// ended is raised when an owner has.
	ended task.Signal
}

func (n *Node) newRoster() *roster {
	r := &roster{
		config: &n.config, link: n.link, group: n.group, log: n.log, reader: n.reader, losses: n.losses, system: n.system,
		turns: stream.NewTurns(), alarm: alarm{earlier: task.NewSignal()}, owners: map[int]*owner{}, ended: task.NewSignal(),
	}
	r.leases.Node, r.leases.Partitions = n.config.Name, n.system.Partitions
	if n.config.Broker == nil { // Nothing keeps two such nodes from having one name.
		r.leases.Node += "-" + rand.Text()[:8]
	}
	if n.link.IsShared {
		r.leases.Link = n.link
	}
	return r
}

func (r *roster) run(ctx context.Context) error {
	// Owners outlive ctx, to hand over.
	life, end := context.WithCancel(context.Background())
	defer end()
	for watch := (logWatch{log: r.log, reader: r.reader}); ctx.Err() == nil; {
		standing, wasCutOff := current, r.leases.IsCutOff()
		if r.link.IsShared {
			standing = watch.check(ctx)
			r.isBehind.Store(standing != current || wasCutOff || time.Since(watch.answered) > staleTime)
		}
		switch standing {
		case current:
			r.follow(life, r.leases.Renew(ctx, r.held()))
		case stale:
			r.follow(life, lease.Verdict{Lost: r.held()})
			r.leases.GiveUp()
		}
		if wasCutOff && !r.leases.IsCutOff() { // The last answer may be from a leader that was cut off with this node.
			watch.answered = time.Time{}
		}
		select {
		case <-time.After(lease.Renewal):
		case <-r.ended:
			task.Sleep(ctx, lease.Renewal/10) // An owner that fails at once must not make this spin.
		case <-ctx.Done():
		}
	}
	if r.group.HasFailed() || !r.link.Conn.IsConnected() {
		end()
	}
	r.follow(life, lease.Verdict{IsKnown: true})
	r.running.Wait()
	r.leases.GiveUp()
	return nil
}

// standing says how a node's reader stands to the log.
type standing int

const (
	current standing = iota
	// unproven is that of a node that has been out of touch with the log's leader, and has yet to catch up.
	unproven
	stale
)

// logWatch compares the reader with what the log's leader says. A reader that is merely slow stays current.
type logWatch struct {
	log    *Log
	reader *reader

	standing standing
	// target is the log's end at the last answer, and read how far the reader was when it last moved.
	target, read    uint64
	answered, moved time.Time
}

func (w *logWatch) check(ctx context.Context) standing {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	state, err := w.log.State(ctx)
	if err != nil { // During an election, no other node is any better off.
		return w.standing
	}
	read, now := w.reader.sequence.Load(), time.Now()
	if now.Sub(w.answered) > staleTime {
		w.standing, w.target, w.moved = max(w.standing, unproven), state.Last, now
	}
	switch {
	case read >= w.target:
		w.standing, w.moved = current, now
	case read != w.read:
		w.moved = now
	case now.Sub(w.moved) > staleTime:
		w.standing = stale
	}
	w.target, w.read, w.answered = state.Last, read, now
	return w.standing
}

// follow drops the partitions that are lost, releases those that are not wanted, and takes the wanted ones that are free.
func (r *roster) follow(life context.Context, v lease.Verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for number, o := range r.owners {
		if slices.Contains(v.Lost, number) {
			o.drop()
		} else if v.IsKnown && !slices.Contains(v.Wanted, number) {
			o.release()
		}
	}
	for _, number := range v.Wanted {
		if r.owners[number] == nil && slices.Contains(v.Free, number) {
			o := newOwner(r, r.system.share(number))
			r.owners[number] = o
			r.running.Go(func() { r.remove(o, o.run(life)) })
		}
	}
	var held uint32
	for number := range r.owners {
		held |= 1 << number
	}
	r.reader.held.Store(held)
}

func (r *roster) remove(o *owner, cause error) {
	switch {
	case errors.Is(cause, errReleased), errors.Is(cause, context.Canceled):
		o.logger.WithLevel(o.level()).Msg("released a partition")
	case errors.Is(cause, errDropped), errors.Is(cause, durable.ErrOvertaken), r.link.IsShared && durable.IsTransient(cause):
		o.logger.Warn().Err(cause).Msg("lost a partition")
	default:
		r.group.End(fmt.Errorf("partition %d: %w", o.share.Index, cause))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.owners, o.share.Index)
	r.ended.Raise()
}

func (r *roster) held() []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.owners))
}

// owner returns nil unless the partition runs on this node.
func (r *roster) owner(number int) *owner {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.owners[number]; o != nil && o.progress.Load() != nil {
		return o
	}
	return nil
}

// isOutranked reports whether one of the node's partitions has work of a higher priority.
func (r *roster) isOutranked(priority int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.owners {
		if o.working.Load() > int64(priority) {
			return true
		}
	}
	return false
}

// hasSeveralPriorities reports whether the lanes that have subscriptions differ in that.
func (r *roster) hasSeveralPriorities() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	lowest, highest := math.MaxInt, math.MinInt
	for _, o := range r.owners {
		p := o.progress.Load()
		for i := 0; p != nil && i < len(p.Lanes); i++ {
			if l := p.Lanes[i]; l.Subscriptions > 0 {
				lowest, highest = min(lowest, l.Priority), max(highest, l.Priority)
			}
		}
	}
	return lowest < highest
}

// busyLanes lists the lanes that have subscriptions, or none while a partition is loading.
func (r *roster) busyLanes() (lanes []apitype.Lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.owners {
		p := o.progress.Load()
		if p == nil {
			return nil
		}
		for _, l := range p.Lanes {
			if l.Subscriptions > 0 {
				lanes = append(lanes, l)
			}
		}
	}
	return lanes
}

// totals sum up the partitions on a node. With none, the sequence is the greatest there is.
type totals struct {
	loading, running, recovered, caughtUp int
	stored, storedBytes, snapshotBytes    int
	sequence                              uint64
	isStalled                             bool
	timers                                []time.Time
}

func (r *roster) totals() totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	sum := totals{sequence: math.MaxUint64}
	for _, o := range r.owners {
		p := o.progress.Load()
		if p == nil {
			sum.loading++
			continue
		}
		sum.running++
		if p.foremost >= o.logEnd {
			sum.recovered++
		}
		if p.Sequence >= o.logEnd {
			sum.caughtUp++
		}
		sum.stored, sum.storedBytes, sum.timers = sum.stored+p.Stored, sum.storedBytes+p.StoredBytes, append(sum.timers, p.timers...)
		sum.snapshotBytes += int(o.committer.snapshotBytes.Load())
		sum.sequence, sum.isStalled = min(sum.sequence, o.committer.storedThrough(p.Sequence)), sum.isStalled || o.committer.writer.IsStalled()
	}
	return sum
}
