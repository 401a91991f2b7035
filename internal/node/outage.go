package node

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

// outageTime is how long the log's leader may be out of reach before that counts as an outage. An election takes longer.
const outageTime = 2 * time.Second

// longestHold bounds the wait of deadlines while memory is short, since what they hold may be all that can free it.
const longestHold = 30 * time.Second

// contact knows when publishers could last reach the log: a node was in touch with its leader, and there was room.
type contact struct {
	grace time.Duration
	room  *room
	last  atomic.Pointer[time.Time]
	// In a cluster with document logs, withDocumentLogs is when they were last asked, and lacksDocumentLog says that one did not answer.
	withDocumentLogs atomic.Pointer[time.Time]
	lacksDocumentLog atomic.Bool
	// isRecovering is set until a server that is alone takes documents again, so that nothing which it stores first fires a deadline.
	isRecovering atomic.Bool
	// heldSince is nil unless memory is short.
	heldSince atomic.Pointer[time.Time]
}

func (c *contact) note() {
	c.last.Store(new(time.Now()))
	c.room.owesOutage.Store(c.room.lack() != "")
}

func (c *contact) isLost() bool {
	last := c.last.Load()
	return c.isRecovering.Load() || c.lacksDocumentLog.Load() || c.room.owesOutage.Load() || last != nil && time.Since(*last) >= outageTime
}

// outage returns the record that must come before any other entry, if contact has been lost.
func (c *contact) outage() (journal.Record, bool) {
	if !c.isLost() {
		c.heldSince.Store(nil)
		return journal.Record{}, false
	}
	if !c.room.isShortOf(ofMemory) {
		c.heldSince.Store(nil)
	} else if since := c.heldSince.Load(); since == nil {
		c.heldSince.Store(new(time.Now()))
	} else if time.Since(*since) > longestHold {
		c.heldSince.Store(new(time.Now()))
		return journal.ReleaseRecord(c.grace), true
	}
	return journal.OutageRecord(time.Time{}, c.grace), true
}

// findContact tells a node that joins a running cluster from the first of one that was down.
// An existing NATS has taken documents all along.
func (n *Node) findContact(ctx context.Context) error {
	if !n.link.IsShared {
		return nil
	}
	return n.link.WhileStarting(ctx, func(ctx context.Context) error {
		lastLease, err := n.link.Stream(wire.NodeStream).End(ctx)
		if n.config.Broker != nil && lastLease.Sequence > 0 && time.Since(lastLease.Time) > outageTime {
			n.log.contact.last.Store(&time.Time{})
		}
		return err
	})
}

// recordSiteDowntime comes before a site runs, since its clock starts with that.
func (n *Node) recordSiteDowntime(ctx context.Context) error {
	if n.log.site == nil || !n.log.site.HasRun() {
		return nil
	}
	n.log.contact.isRecovering.Store(true)
	return n.log.Append(ctx, journal.Record{Kind: journal.Tick}) // It brings the record before it.
}

// noteDowntime is for any other server that is alone. One that waits for nothing needs no record.
func (n *Node) noteDowntime(context.Context) error {
	if n.link.IsShared || n.log.site != nil || n.reader.startedAt == 0 {
		return nil
	}
	if here := n.roster.totals(); len(here.timers) > 0 || here.caughtUp < here.running {
		n.log.contact.isRecovering.Store(true)
	}
	return nil
}

// endDowntime stores the last of its records, from which the grace counts. A subscription may have got timers since the start.
func (n *Node) endDowntime(ctx context.Context) error {
	if err := cmp.Or(n.recordSiteDowntime(ctx), n.noteDowntime(ctx)); err != nil {
		return err
	}
	if wasRecovering := n.log.contact.isRecovering.Swap(false); !wasRecovering || n.log.site != nil {
		return nil
	}
	return n.log.Append(ctx, journal.OutageRecord(time.Time{}, n.config.Grace))
}

// keepContact asks the log's leader for a sign of life. After an outage it adds a tick, which brings the record before it.
func (l *Log) keepContact(ctx context.Context) error {
	l.link.Repeat(ctx, keepInterval, "reaching the log", func() error {
		attempt, cancel := context.WithTimeout(ctx, outageTime/2)
		defer cancel()
		if _, err := l.Raw().State(attempt); err != nil {
			return err
		}
		if l.contact.isLost() {
			return l.Append(ctx, journal.Record{Kind: journal.Tick})
		}
		l.contact.note()
		return nil
	})
	return nil
}

// watchForStandstill is keepContact for a server that is alone. A process that is frozen, as in a paused
// container, takes no documents, and its clock runs on.
func (l *Log) watchForStandstill(ctx context.Context) error {
	l.link.Repeat(ctx, keepInterval, "recording a standstill", func() error {
		now := time.Now() // A standstill from here on shows the next time.
		if l.contact.isLost() {
			return l.Append(ctx, journal.Record{Kind: journal.Tick})
		}
		l.contact.last.Store(&now)
		return nil
	})
	return nil
}
