package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/node/lease"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
)

const (
	systemSubject = wire.StatePrefix + "division"
	// GrownSubject holds false while a single server's data is copied into a new system, and then true.
	GrownSubject = wire.StatePrefix + "grown"

	directorySeries = "directory"
	// outDuplicates is short, as NATS keeps every id in memory for that long and nothing here rests on it.
	outDuplicates = 250 * time.Millisecond
)

// A system is what all of its nodes must agree on. It is stored in the state stream.
type system struct {
	Partitions int `json:"partitions"`
	// Logs counts the document logs.
	Logs int `json:"logs,omitempty"`
	// IsFixed says that the number was asked for, so that nodes may join. One can still be raised.
	IsFixed bool `json:"fixed,omitempty"`
	// Origins has durable.Recovery.Origin for each partition, if results were stored before they began.
	Origins []durable.Manifest `json:"origins,omitempty"`

	// stored is the message that it was read from.
	stored wire.Message
}

func (s system) isCurrentFormat() bool { return s.stored.Header.Get(wire.Format) == wire.CurrentFormat }

// fixedSystem is the one that a node asks for with a number of partitions.
func (c *Config) fixedSystem() system {
	if c.Logs > 1 {
		return system{Partitions: c.Partitions, Logs: c.Logs, IsFixed: true}
	}
	return system{Partitions: c.Partitions, IsFixed: true}
}

func (s system) share(index int) core.Share {
	return core.Share{Index: index, Count: s.Partitions, BySubject: s.Logs > 0}
}

func (s system) origin(number int) durable.Manifest {
	if number < len(s.Origins) {
		return s.Origins[number]
	}
	return durable.Manifest{}
}

func partitionSeries(share core.Share) string {
	return fmt.Sprintf("share.%d.%d", share.Index, share.Count)
}

// readSystem returns one with no partitions if none is stored.
func readSystem(ctx context.Context, link *durable.Link) (s system, err error) {
	s.stored, err = link.Stream(wire.StateStream).LastValue(ctx, systemSubject, &s)
	if errors.Is(err, stream.ErrNoMessage) {
		err = nil
	}
	return s, err
}

// replaceSystem stores next unless another node has been quicker, and takes the one that stands.
func (n *Node) replaceSystem(ctx context.Context, next system) error {
	before := n.system.stored.Sequence
	attempt, cancel := n.link.Attempt(ctx)
	defer cancel()
	_, refusal := n.link.Put(attempt, stream.ValueMessage(systemSubject, next), jetstream.WithExpectLastSequencePerSubject(before))
	stands, err := readSystem(ctx, n.link)
	if err != nil || stands.stored.Sequence == before {
		return cmp.Or(err, refusal, durable.ErrNotYet)
	}
	n.system = stands
	return nil
}

// CountPartitions returns how many a stored system has.
func CountPartitions(ctx context.Context, link *durable.Link) (int, error) {
	s, err := readSystem(ctx, link)
	return max(s.Partitions, 1), err
}

// Series returns those of the snapshots of a system's directory and partitions.
func Series(ctx context.Context, link *durable.Link) ([]*durable.Series, error) {
	s, err := readSystem(ctx, link)
	if err == nil && !s.isCurrentFormat() {
		err = errors.New("the server is of an earlier release; use that release's exmlqld")
	}
	return allSeries(link, s.Partitions), err
}

func allSeries(link *durable.Link, partitions int) []*durable.Series {
	all := []*durable.Series{link.Series(directorySeries)}
	for index := range partitions {
		all = append(all, link.Series(partitionSeries(core.Share{Index: index, Count: partitions})))
	}
	return all
}

// openSystem makes or joins the streams.
func (n *Node) openSystem(ctx context.Context) error {
	return n.link.WhileStarting(ctx, func(ctx context.Context) (err error) {
		if n.config.MustJoin && n.config.Partitions == 0 && n.config.Logs == 0 {
			if err := n.findSystem(ctx); err != nil {
				return err
			}
		}
		if err := n.openStreams(ctx); err != nil {
			return err
		}
		if n.system, err = readSystem(ctx, n.link); err != nil {
			return err
		}
		if err := n.migrate(ctx); err != nil {
			return fmt.Errorf("migrating the data: %w", err)
		}
		if wanted := n.config.Partitions; n.system.Partitions > 1 && wanted != 0 && wanted != n.system.Partitions {
			return broker.BadOption("--partitions %d: this system was created with %d, and that cannot be changed in place", wanted, n.system.Partitions)
		}
		if err := n.checkLogs(); err != nil {
			return err
		}
		return n.openSite(ctx)
	})
}

// findSystem fails until there is one to join.
func (n *Node) findSystem(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
	defer cancel()
	s, err := readSystem(ctx, n.link)
	if err == nil && (s.IsFixed || s.Partitions > 0 && !s.isCurrentFormat()) {
		isGrown := true
		_, err = n.link.Stream(wire.StateStream).LastValue(ctx, GrownSubject, &isGrown)
		if isGrown && (err == nil || errors.Is(err, stream.ErrNoMessage)) {
			_, err = n.log.State(ctx) // One that is growing gets its log last.
			return err
		}
	}
	return cmp.Or(err, fmt.Errorf("the system is %w created, by a node with --partitions", durable.ErrNotYet))
}

func (n *Node) openStreams(ctx context.Context) error {
	if err := n.checkSiteData(ctx); err != nil {
		return err
	}
	err := n.link.Configure(ctx, wire.StateStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: snapshots"
		config.Subjects = []string{wire.StatePrefix + ">"}
	})
	if err != nil {
		return err
	}
	var replicas int
	err = n.link.Configure(ctx, wire.OutStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: results, and what was set aside"
		config.Subjects = []string{wire.OutPrefix + ">", wire.AsidePrefix + ">"}
		if n.link.IsShared {
			config.Subjects, config.AllowBatchPublish = append(config.Subjects, wire.CommitPrefix+"*"), true
		}
		config.MaxBytes = -1 // NATS would drop the oldest results, read or not.
		config.Duplicates, replicas = outDuplicates, config.Replicas
	})
	if err == nil && n.link.IsShared {
		err = n.link.Configure(ctx, wire.NodeStream, func(config *jetstream.StreamConfig) {
			config.Description = "exmlqld: the leases of nodes"
			config.Subjects, config.MaxMsgsPerSubject = []string{wire.NodePrefix + "*"}, 1
			config.MaxAge, config.Duplicates = lease.Kept, outDuplicates
			config.Replicas = replicas // No partition changes hands without them.
		})
	}
	if err != nil {
		return err
	}
	return n.openLog(ctx)
}

// checkSiteData keeps a site's data from being used without the site, and the other way round.
func (n *Node) checkSiteData(ctx context.Context) error {
	if n.link.IsShared {
		return nil
	}
	wasSite, err := n.link.Stream(wire.SiteStream).Exists(ctx)
	if err != nil {
		return err
	}
	log, err := n.log.State(ctx)
	switch isSite := n.config.Site != nil; {
	case err != nil && !errors.Is(err, jetstream.ErrStreamNotFound):
		return err
	case wasSite && !isSite:
		return broker.BadOption("the data in %s is that of a site; start it with --site", n.config.Broker.DataDir())
	case !wasSite && isSite && log.Last > 0:
		return broker.BadOption("the data in %s is that of a server that was no site; give the site a new --data", n.config.Broker.DataDir())
	}
	return nil
}

func (n *Node) openSite(ctx context.Context) (err error) {
	if n.config.Site == nil {
		return nil
	}
	config := *n.config.Site
	config.Link, config.Report, config.Crashes, config.AcceptLoss = n.link, n.losses, n.config.Crashes, n.config.AcceptLoss
	config.MaxBytes, config.SnapshotInterval, config.Now = n.config.MaxBytes, n.config.SnapshotInterval, n.clock.now
	config.Logged = func(bytes int) { n.log.room.logBytes.Add(int64(bytes)) }
	config.IsLogFull = func() bool { return n.isKept.Load() && n.log.room.isLogFull() }
	config.ShadowBytes = int64(shadowShare * float64(n.config.MaxMemory))
	config.IsMemoryFull = func() bool { return n.isKept.Load() && n.roster.isBraked.Load() }
	n.log.site, err = sitenet.Open(ctx, config)
	return err
}
