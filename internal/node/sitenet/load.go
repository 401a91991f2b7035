package sitenet

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/node/intake"
)

// mostUnmerged is how many entries the merge may be behind its intake before publishers are held up.
const mostUnmerged = 8192

// load says to any goroutine how far a site is behind its publishers.
type load struct {
	// stored and applied are entries of the intake, and bytes is about its size.
	stored, applied atomic.Uint64
	bytes           atomic.Int64
	// slowLinks has, by its shipper, until when a link that works and has a backlog counts as slow.
	slowLinks sync.Map
	// lastRemoval is just after the last command that may free memory was stored, in Unix nanoseconds.
	lastRemoval atomic.Int64
}

// Grown notes what has been stored in the intake.
func (n *Node) Grown(last uint64, bytes int) {
	n.load.stored.Store(last)
	n.load.bytes.Add(int64(bytes))
}

func (n *Node) isFull(more int) bool { return n.load.bytes.Load()+int64(more) > n.config.MaxBytes }

// Room slows publishers down while the site or a link is behind, since its neighbours wait for it.
func (n *Node) Room(bytes int) intake.Room {
	if n.isFull(bytes) {
		return intake.Room{Lack: "the site's intake has reached --max-bytes", IsComing: true}
	}
	isBehind := n.load.stored.Load() > n.load.applied.Load()+mostUnmerged
	for _, until := range n.load.slowLinks.Range {
		isBehind = isBehind || time.Now().Before(until.(time.Time))
	}
	return intake.Room{IsBehind: isBehind}
}

// NoteRemoval lets the documents before a command pass, even if memory is full, as that is its only way into the log.
func (n *Node) NoteRemoval() { n.load.lastRemoval.Store(n.config.Now().UnixNano()) }

// awaitMemory holds a step up while memory is full, and reports whether ctx has lasted. It lets go of the lock meanwhile.
func (n *Node) awaitMemory(ctx context.Context) bool {
	const pause = 5 * time.Millisecond
	for ctx.Err() == nil && n.config.IsMemoryFull() && n.merged.UnixNano() > n.load.lastRemoval.Load() {
		n.mu.Unlock()
		task.Sleep(ctx, pause)
		n.mu.Lock()
	}
	return ctx.Err() == nil
}

// noteDelivery follows a frame that a neighbour has taken, whose last record was stored at a time.
// The backlog of a link that was cut goes at once if the link is fast, so only one that lasts makes it slow.
func (s *shipper) noteDelivery(stored time.Time, hasMore bool) {
	lag, now := s.node.config.Timeout/5, time.Now()
	switch {
	case !hasMore || now.Sub(stored) <= lag:
		s.behindSince = time.Time{}
		s.node.load.slowLinks.Delete(s)
	case s.behindSince.IsZero():
		s.behindSince = now
	case now.Sub(s.behindSince) > lag/2:
		s.node.load.slowLinks.Store(s, now.Add(lag))
	}
}

func (n *Node) trimIntake(ctx context.Context) error {
	needs, err := n.snapshots.Needs(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(n.intake.TrimBelow(ctx, needs.Input), n.config.Link.Flush(wire.SiteStream)); err != nil {
		return err
	}
	before := n.load.bytes.Load()
	state, err := n.intake.Raw().State(ctx)
	if err == nil {
		n.load.bytes.Add(state.Bytes - before)
	}
	return err
}
