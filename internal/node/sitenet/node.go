// Package sitenet runs a site on NATS: its intake, its snapshots, what it owes its neighbours, and the links to them.
//
// All decisions are package site's, whose Site is a machine of package durable. This one also carries each record across its link.
package sitenet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/intake"
	"github.com/exmlql/exmlqld/internal/site"
)

const (
	// Series names a site's snapshots.
	Series = "site"
	// batchEntries is the most entries that are applied before their outputs are stored.
	batchEntries = 256
	// entryOverhead is about what NATS stores with an entry.
	entryOverhead = 100
	storeTimeout  = 10 * time.Second
)

// Config sets up a Node.
type Config struct {
	site.Settings
	Links LinkConfig
	Link  *durable.Link
	// Logged is told of what the site adds to the log, and the site waits while IsLogFull.
	Logged    func(bytes int)
	IsLogFull func() bool
	// IsMemoryFull keeps documents from the site's detectors.
	IsMemoryFull func() bool
	Now          func() time.Time
	// MaxBytes bounds the intake.
	MaxBytes         int64
	SnapshotInterval time.Duration
	AcceptLoss       bool
	Report           durable.Reporter
	Crashes          *durable.CrashRecord
}

// Node is a running site.
type Node struct {
	config     Config
	intake     stream.Stream
	inlet      *intake.Intake
	snapshots  *durable.Series
	hasEntries bool
	load       load

	// mu guards the site and merged, which only Run changes.
	mu   sync.Mutex
	site *site.Site
	// merged is the time through which the site's outputs have been stored, which lags behind its own.
	merged time.Time

	log               *sink
	debts             map[uint64]*debt
	up, standby, down *leaf
	// routes has that of each link that is being shipped, by its ID.
	routes  sync.Map
	pace    durable.Pace
	entries *durable.Source
	arrived task.Signal
	// missing and twins are what has last been logged of each.
	missing, twins string
}

// Open restores the site.
func Open(ctx context.Context, config Config) (*Node, error) {
	link := config.Link
	n := &Node{config: config, intake: link.Stream(wire.SiteStream), snapshots: link.Series(Series), debts: map[uint64]*debt{}, arrived: task.NewSignal()}
	err := link.Configure(ctx, wire.SiteStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: what a site has yet to merge"
		config.Subjects, config.DenyDelete, config.MaxBytes = []string{site.IntakePrefix + ">", intake.PackSubjects(wire.SiteStream)}, true, -1
	})
	if err != nil {
		return nil, err
	}
	start, err := n.snapshots.Recover(ctx, durable.Recovery{
		Input: n.intake, Output: link.Stream(wire.LogStream), AcceptLoss: config.AcceptLoss, Report: config.Report,
		Restore: func(snapshot []byte, _ durable.Manifest) (err error) {
			n.site, err = site.Restore(snapshot)
			return err
		},
	})
	if err != nil {
		return nil, fmt.Errorf("restoring the site: %w", err)
	}
	if len(start.Chunks) == 0 {
		n.site = site.New()
	} else if start.IsRewound {
		n.site.SkipTo(start.RewoundTo)
	}
	n.pace = durable.NewPace(config.SnapshotInterval, config.MaxBytes/4, start)
	state, err := n.intake.State(ctx)
	n.hasEntries = state.Last > 0
	return n, err
}

func (n *Node) put(ctx context.Context, message wire.Message) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	sequence, err := n.inlet.Put(ctx, message)
	if err != nil {
		return 0, fmt.Errorf("writing to %s: %w", wire.SiteStream, err)
	}
	return sequence, nil
}

// HasRun reports whether the site has a past.
func (n *Node) HasRun() bool { return n.hasEntries }

// Status describes the site.
func (n *Node) Status() apitype.Site {
	n.mu.Lock()
	defer n.mu.Unlock()
	status := n.site.Status()
	status.Merged = n.merged
	for i, l := range n.site.Neighbours() {
		if r := n.routeOf(l.ID); r != nil {
			status.Links[i].Via = r.via()
		}
	}
	return status
}

func (n *Node) routeOf(link uint64) *route {
	known, _ := n.routes.Load(link)
	r, _ := known.(*route)
	return r
}

// Elsewhere says where a subscription detects, unless that is in the server's engine.
func (n *Node) Elsewhere(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.site.Elsewhere(name)
}

// Forget gives up a neighbour, and reports whether there is one of that name.
func (n *Node) Forget(ctx context.Context, name string) (bool, error) {
	for _, l := range n.Status().Links {
		if l.Site == name {
			_, err := n.put(ctx, site.ForgetMessage(name))
			return true, err
		}
	}
	return false, nil
}

// Run works until ctx ends. It calls ready once it has caught up with the intake and opened its links.
func (n *Node) Run(ctx context.Context, inlet *intake.Intake, ready func()) (err error) {
	n.inlet = inlet
	var tasks sync.WaitGroup
	ctx, fail := context.WithCancelCause(ctx)
	defer func() {
		fail(err)
		tasks.Wait()
		n.closeLinks()
	}()
	if n.log, err = n.openSink(ctx, wire.LogStream); err != nil {
		return err
	}
	from := n.site.Position()
	n.entries = durable.NewSource(ctx, n.arrived, n.config.Link.Logger)
	tasks.Go(func() { fail(n.intake.Follow(ctx, from, n.entries)) })
	if err = n.catchUp(ctx); err != nil {
		return err
	}
	if err = n.openLinks(ctx); err != nil {
		return err
	}
	tasks.Go(func() { n.tick(ctx) })
	ready()
	for err == nil {
		if err = n.ship(ctx, &tasks); err == nil {
			err = n.step(ctx)
		}
		if err == nil && n.pace.IsDue(n.isFull(0)) {
			err = n.snapshot(ctx)
		}
	}
	return err
}

func (n *Node) catchUp(ctx context.Context) error {
	applyThrough := func(sequence uint64, err error) error {
		for err == nil && n.site.Position().Sequence < sequence {
			err = n.step(ctx)
		}
		return err
	}
	state, err := n.intake.State(ctx)
	if err == nil {
		err = n.keepDebts(ctx)
	}
	n.site.Guard = n.guard(ctx, state.Last)
	if err = applyThrough(state.Last, err); err != nil {
		return err
	}
	if name := n.site.Name(); name != "" && name != n.config.Name {
		return fmt.Errorf("the data is that of site %s, which cannot be renamed to %s", name, n.config.Name)
	}
	if last := n.lastNumber(); last > n.site.Serial {
		n.config.Report.Loss("the site has stored more than %s accounts for, which has lost its end", wire.SiteStream)
		if err = applyThrough(n.put(ctx, site.RenumberMessage(last))); err != nil {
			return err
		}
	}
	if err = n.snapshot(ctx); err != nil { // It also makes room in an intake that is full.
		return err
	}
	return applyThrough(n.put(ctx, n.config.Message()))
}

// guard blames a death on a step of the entries up to last, if the last run may have died there.
// It did not if outputs from beyond that step are stored.
func (n *Node) guard(ctx context.Context, last uint64) site.Guard {
	crashes := n.config.Crashes
	return func(step wire.Position, work func()) string {
		switch {
		case !n.awaitMemory(ctx): // Nothing more of this run is stored.
		case crashes.IsFatal(step):
			cause := fmt.Sprintf("%s, at site %s", durable.FatalCause(journal.Document), n.config.Name)
			n.config.Link.Logger.Error().Uint64("entry", step.Sequence).Msg("set aside: " + cause)
			return cause
		case crashes.HasCrashed() && step.Sequence <= last && n.site.Serial >= n.lastNumber():
			crashes.Suspect(step)
			work()
			crashes.Acquit()
		default:
			work()
		}
		return ""
	}
}

// lastNumber returns the greatest number of an output that earlier runs have stored.
func (n *Node) lastNumber() uint64 {
	last := n.log.Ledger().Last().ID.Cause
	for _, d := range n.debts {
		last = max(last, d.Ledger().Last().ID.Cause)
	}
	return last
}

// step applies the next entries, and stores their outputs.
func (n *Node) step(ctx context.Context) error {
	for applied := 0; applied < batchEntries; {
		if item, ok := n.entries.Next(); ok {
			n.inlet.AwaitDisk(item.Sequence)
			n.apply(item)
			applied++
		} else if applied > 0 {
			break
		} else if _, err := task.Receive(ctx, n.arrived); err != nil {
			return err
		}
	}
	if ctx.Err() != nil { // The guard may have left documents out.
		return context.Cause(ctx)
	}
	n.reportMissing()
	n.reportTwins()
	if err := n.store(ctx, n.site.Outputs()); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.merged = n.site.Merged()
	n.load.applied.Store(n.site.Position().Sequence)
	return nil
}

func (n *Node) apply(entry durable.Item) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pace.Count(len(entry.Data) + entryOverhead)
	if entry.IsGap {
		n.config.Report.Loss("entries %d to %d of %s are missing", n.site.Position().Sequence+1, entry.Sequence, wire.SiteStream)
		n.site.SkipTo(entry.Sequence)
		n.pace.IsWanted = true
	} else if err := n.site.Apply(entry.Message); err != nil {
		n.config.Link.Logger.Warn().Err(err).Uint64("entry", entry.Sequence).Msg("the site could not use something")
	}
}

func (n *Node) reportMissing() {
	missing := strings.Join(n.site.Order.Missing, ",")
	if missing == n.missing {
		return
	}
	if n.missing = missing; missing == "" {
		n.config.Link.Logger.Info().Msg("all sites are in step")
	} else {
		n.config.Link.Logger.Warn().Str("sites", missing).Msg("going on without some sites")
	}
}

func (n *Node) reportTwins() {
	twins := strings.Join(n.site.Twins, ",")
	if twins != n.twins && twins != "" {
		n.config.Link.Logger.Error().Str("names", twins).Msg("two sites have one name, or the sites form a loop, so documents can be missed; " +
			`give one a new name and data folder, and run "exmlqld site forget" at its parent`)
	}
	n.twins = twins
}

func (n *Node) tick(ctx context.Context) {
	for ticks := time.Tick(n.config.TickInterval()); ctx.Err() == nil; {
		_, _ = n.put(ctx, site.TickMessage()) // the next one does as well
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// snapshot follows a step, so all outputs before it are stored. It then trims the intake.
func (n *Node) snapshot(ctx context.Context) error {
	began := time.Now()
	n.mu.Lock()
	snapshot := n.site.Snapshot()
	n.mu.Unlock()
	m, err := n.log.Describe(ctx, durable.Manifest{Log: n.site.Position()})
	for _, d := range n.debts {
		err = cmp.Or(err, n.config.Link.Flush(d.Stream.Name))
	}
	if err = cmp.Or(err, n.config.Link.Flush(wire.LogStream)); err == nil {
		_, err = n.snapshots.Add(ctx, m, snapshot)
	}
	if err == nil {
		err = n.trimIntake(ctx)
	}
	if err != nil && !errors.Is(err, durable.ErrNotYet) {
		return fmt.Errorf("taking the site's snapshot: %w", err)
	}
	n.pace.Taken(began)
	return nil
}
