// Package node is the one runtime. Every server is a node of a system that has one log and one or more partitions.
//
// A node reads the whole log. Its directory takes the commands, so that any node can answer for the system, and
// its feed passes all entries on to the partitions that it owns. Each partition is a machine of package durable.
// A server that is alone owns them all. At a site, the merge is one more such machine, in front of the log.
package node

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/node/history"
	"github.com/exmlql/exmlqld/internal/node/intake"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
	"github.com/exmlql/exmlqld/internal/partition"
)

// Config sets up a node.
type Config struct {
	Name string
	// Partitions is 0 to take the system as it is. With MustJoin the node then waits for one, and otherwise makes it.
	Partitions int
	MustJoin   bool
	// Logs is the number of document logs, if that is over 1. They can be had only with a system's first partitions.
	Logs   int
	Inputs []string
	// Limits, and those Subscriptions that are new, are put in force at the start.
	Limits        core.Limits
	Subscriptions []journal.Record

	Retention, SnapshotInterval, Grace  time.Duration
	MaxBytes, MaxOutBytes, MinFreeBytes int64
	SubjectRetention                    SubjectRetention
	// AllMembers has filters for the results that are to name all their members.
	AllMembers []string
	// MaxMemory is 0 if it is not known.
	MaxMemory              int64
	ResetClock, AcceptLoss bool

	// Broker and Line are nil on an existing NATS.
	Broker *broker.Broker
	Line   *intake.Line
	// Site is nil unless the server is one.
	Site    *sitenet.Config
	Crashes *durable.CrashRecord
	Metrics *Metrics
	// OnCommand is told of each command that has changed something.
	OnCommand func(*journal.Entry)
}

// Node is a running node. Its methods are for any goroutine.
type Node struct {
	config Config
	link   *durable.Link
	group  *task.Group
	log    *Log
	reader *reader
	losses *losses
	roster *roster
	system system
	clock  clock
	// isKept is set once the log is being trimmed. Until then, a wait for room in it would never end.
	isKept atomic.Bool
	// lostEnd is set if the log lacks entries that were acknowledged.
	lostEnd string
}

// Start returns once the node has recovered. It runs until the group shuts down.
func Start(group *task.Group, link *durable.Link, config Config) (*Node, error) {
	n := &Node{config: config, link: link, group: group, losses: &losses{logger: link.Logger, metrics: config.Metrics}}
	n.log = &Log{Stream: link.Stream(wire.LogStream), link: link, room: &room{maxBytes: config.MaxBytes, logger: link.Logger}}
	n.log.contact.grace, n.log.contact.room = config.Grace, n.log.room
	if config.Broker != nil {
		n.clock.began = time.Now()
	}
	steps := []func(context.Context) error{
		n.openSystem, n.findContact, n.startIntake, n.recordSiteDowntime, n.startSite, n.startReader, n.divide, n.openDocumentLogs,
		n.startPartitions, n.noteDowntime, n.applyOptions,
	}
	for _, step := range steps {
		if err := step(group.Life); err != nil {
			return nil, err
		}
	}
	n.losses.unlessTold(n.lostEnd)
	keeper := &keeper{config: &n.config, link: link, log: n.log, roster: n.roster, losses: n.losses, clock: n.clock, toldOfUnread: map[string]time.Time{}}
	keeper.owed, keeper.unnamed, keeper.future.isWanted = map[string]*owedMembers{}, map[writtenBy]uint64{}, task.NewSignal()
	group.Go("finding members", func(ctx context.Context) error { return keeper.findFutureMembers(ctx, n) })
	group.Go("keeping the streams", keeper.run)
	n.isKept.Store(true)
	group.Go("auditing the log", keeper.audit)
	if link.IsShared {
		group.Go("reaching the log", n.log.keepContact)
	}
	monitor := &monitor{
		config: &n.config, log: n.log, reader: n.reader, roster: n.roster,
		clock: clockWatch{clock: n.clock, metrics: config.Metrics, logger: link.Logger},
	}
	_ = monitor.measureRoom(group.Life) // It runs again soon.
	group.Go("watching the disk", monitor.run)
	return n, nil
}

func (n *Node) startSite(ctx context.Context) error {
	if n.log.site == nil {
		return nil
	}
	ready := task.NewSignal()
	n.group.Go("running the site", func(ctx context.Context) error { return n.log.site.Run(ctx, n.log.intake, ready.Raise) })
	_, err := task.Receive(ctx, ready)
	return err
}

func (n *Node) startReader(ctx context.Context) error {
	n.reader = &reader{config: &n.config, link: n.link, log: n.log, losses: n.losses, feed: durable.NewFeed()}
	n.reader.fetcher = stream.Fetcher{Conn: n.link.Conn, ReadsAhead: true}
	if err := n.link.WhileStarting(ctx, n.reader.start); err != nil {
		return fmt.Errorf("recovering: %w", err)
	}
	n.group.Go("reading the log", n.reader.run)
	return task.Await(ctx, func() bool { return n.reader.sequence.Load() >= n.reader.startedAt })
}

// startPartitions waits for them if they are all this node's. Lanes of lower priorities may still be behind.
func (n *Node) startPartitions(ctx context.Context) error {
	n.roster = n.newRoster()
	n.reader.roster.Store(n.roster)
	n.group.Go("running partitions", n.roster.run)
	if n.config.MaxMemory > 0 {
		memory := &memoryWatch{most: n.config.MaxMemory, room: n.log.room, roster: n.roster}
		n.group.Go("watching the memory", memory.brake)
		n.group.Go("watching the memory", memory.refuse)
	}
	if n.link.IsShared {
		return nil
	}
	return task.Await(ctx, func() bool { return n.roster.totals().recovered == n.system.Partitions || n.isStuck() })
}

// isStuck lets a server start whose lanes lack the memory to recover, so that subscriptions can be removed.
func (n *Node) isStuck() bool {
	return n.roster.isOutOfMemory.Load() && n.roster.totals().running == n.system.Partitions
}

// applyOptions writes to the log only what differs from the directory.
func (n *Node) applyOptions(ctx context.Context) error {
	return n.link.WhileStarting(ctx, func(ctx context.Context) error {
		var records []journal.Record
		n.Look(func(d *journal.Directory) { records = n.optionRecords(d) })
		for len(records) > 0 {
			together := n.log.fitting(records)
			if err := n.putInForce(ctx, records[:together]); err != nil {
				return err
			}
			records = records[together:]
		}
		return nil
	})
}

func (n *Node) putInForce(ctx context.Context, records []journal.Record) error {
	if n.log.site != nil && records[0].Kind == journal.SetLimits { // It comes before any document, and a neighbour may be away for long.
		return n.log.Append(ctx, records...)
	}
	outcomes, err := n.log.SubmitAll(ctx, records)
	for _, outcome := range outcomes {
		if outcome.Refusal != nil {
			return fmt.Errorf("putting the options in force: %w", outcome.Refusal)
		}
	}
	return err
}

func (n *Node) optionRecords(d *journal.Directory) (records []journal.Record) {
	if n.config.ResetClock && n.clock.isBehind(d.Now()) {
		n.link.Logger.Warn().Time("from", d.Now()).Msg("resetting the clock, and dropping all matches in progress")
		records = append(records, journal.Record{Kind: journal.ResetClock})
	}
	// A log begins with its limits, so that it means the same to a release with other defaults.
	if d.Tables().Limits() != n.config.Limits || d.Position().Sequence == 0 {
		records = append(records, journal.LimitsRecord(n.config.Limits))
	}
	for _, record := range n.config.Subscriptions {
		if _, ok := d.Text(record.Name); !ok {
			records = append(records, record)
		}
	}
	return records
}

// Log returns the system's log.
func (n *Node) Log() *Log { return n.log }

// Logs returns the number of document logs, or 0 if the log holds the documents itself.
func (n *Node) Logs() int { return n.system.Logs }

// Site returns nil unless the server is one.
func (n *Node) Site() *sitenet.Node { return n.log.site }

// Look runs look on the directory, between two entries. The log waits meanwhile.
func (n *Node) Look(look func(*journal.Directory)) { n.reader.look(look) }

// History returns the way to explain, backtest, export and warm from the log.
func (n *Node) History() history.History {
	return history.History{Log: n.log.Stream, IsFatal: n.config.Crashes.IsFatal, Look: n.Look, Clock: n.clock.now}
}

// CatchUp lets this node's directory include what another node has just put in force.
func (n *Node) CatchUp(ctx context.Context) error {
	if !n.link.IsShared {
		return nil
	}
	state, err := n.log.State(ctx)
	if err != nil {
		return err
	}
	return task.Await(ctx, func() bool { return n.reader.sequence.Load() >= state.Last })
}

// Handled returns the last entry that the directory and this node's partitions have had, and whose results are stored.
func (n *Node) Handled() uint64 { return min(n.reader.sequence.Load(), n.roster.totals().sequence) }

// WhyNotReady returns "" if the node can take documents and do its share of the work.
func (n *Node) WhyNotReady() string {
	totals := n.roster.totals()
	switch {
	case !n.link.Conn.IsConnected():
		return "not connected to NATS"
	case n.log.IsFull():
		return n.log.Lack()
	case totals.isStalled:
		return "results cannot be stored"
	case n.roster.leases.IsCutOff():
		return "cut off from the majority of the cluster"
	case n.roster.isBehind.Load():
		return "its copy of the log is not known to be current"
	case totals.loading > 0:
		return "loading a partition"
	case n.config.Broker != nil && !n.config.Broker.HasCaughtUp():
		return "its replicas are catching up"
	}
	return ""
}

// BetweenRounds runs a function on one of this node's partitions, which waits meanwhile.
func (n *Node) BetweenRounds(ctx context.Context, number int, look func(*partition.Partition)) error {
	if err := task.Await(ctx, func() bool { return n.roster.owner(number) != nil }); err != nil {
		return err
	}
	o := n.roster.owner(number)
	return o.do(ctx, func() { look(o.partition) })
}
