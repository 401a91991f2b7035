package sitenet

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/node/intake"
)

// mostUnmerged is how many entries the merge may be behind its intake before publishers are held up.
const mostUnmerged = 8192

// load says to any goroutine how far a site is behind its publishers.
type load struct {
	// stored and applied are entries of the intake, and bytes is about its size.
	stored, applied atomic.Uint64
	bytes           atomic.Int64
	// slowLinkUntil, in Unix nanoseconds, is set by a link that works and has a backlog.
	slowLinkUntil atomic.Int64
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
	isMergeBehind := n.load.stored.Load() > n.load.applied.Load()+mostUnmerged
	return intake.Room{IsBehind: isMergeBehind || n.config.Now().UnixNano() < n.load.slowLinkUntil.Load()}
}

// noteDelivery follows a frame that a neighbour has taken, whose last record was stored at a time.
func (n *Node) noteDelivery(stored time.Time, hasMore bool) {
	if lag := n.config.Timeout / 5; hasMore && time.Since(stored) > lag {
		n.load.slowLinkUntil.Store(n.config.Now().Add(lag).UnixNano())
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
