// Package sitenet runs a site on NATS: its intake, its snapshots, what it owes its neighbours, and the links to them.
//
// All decisions are package site's. This one stores each output once, and carries each record across its link.
package sitenet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	snapshotBucket, snapshotName = "EXMLQL_SITE_STATE", "snapshot"
	// batchEntries is the most entries that are applied before their outputs are stored.
	batchEntries = 256
	storeTimeout = 10 * time.Second
)

// Config sets up a Node.
type Config struct {
	site.Settings
	Links LinkConfig
	// Conn is the server's own connection, with JetStream.
	Conn *nats.Conn
	// Inputs take documents, and MaxBytes bounds the intake.
	Inputs           []string
	MaxBytes         int64
	SnapshotInterval time.Duration
	Logger           zerolog.Logger
}

// Node is a running site.
type Node struct {
	config    Config
	js        jetstream.JetStream
	intake    stream.Stream
	snapshots jetstream.ObjectStore

	// mu guards the site and merged, which only Run changes.
	mu   sync.Mutex
	site *site.Site
	// merged is the time through which the site's outputs have been stored, which lags behind its own.
	merged time.Time

	log      *sink
	debts    map[uint64]*debt
	up, down *leaf
	// snapshotAt is when the last snapshot was taken, and unsaved counts the bytes of the intake since.
	snapshotAt time.Time
	unsaved    int64
	// missing and twins are what has last been logged of each.
	missing, twins string
}

// Exists reports whether a site has run on this JetStream.
func Exists(ctx context.Context, conn *nats.Conn) (bool, error) {
	_, err := stream.Stream{Conn: conn, Name: wire.SiteStream}.State(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Open restores the site. It takes no documents until TakeDocuments says so.
func Open(ctx context.Context, config Config) (n *Node, err error) {
	n = &Node{config: config, intake: stream.Stream{Conn: config.Conn, Name: wire.SiteStream}, debts: map[uint64]*debt{}, snapshotAt: time.Now()}
	if n.js, err = jetstream.New(config.Conn, jetstream.WithPublishAsyncTimeout(storeTimeout)); err != nil {
		return nil, err
	}
	if err = n.TakeDocuments(ctx, false); err != nil {
		return nil, err
	}
	n.snapshots, err = n.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: snapshotBucket, Description: "exmlqld: a site's snapshot"})
	if err != nil {
		return nil, fmt.Errorf("setting up the store %s: %w", snapshotBucket, err)
	}
	if err = n.restore(ctx); err != nil {
		return nil, fmt.Errorf("restoring the site: %w", err)
	}
	return n, nil
}

func (n *Node) restore(ctx context.Context) error {
	snapshot, err := n.snapshots.GetBytes(ctx, snapshotName)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		n.site = site.New()
		return nil
	} else if err != nil {
		return err
	}
	n.site, err = site.Restore(snapshot)
	return err
}

// TakeDocuments says whether documents may be published.
func (n *Node) TakeDocuments(ctx context.Context, open bool) error {
	config := jetstream.StreamConfig{
		Name: wire.SiteStream, Description: "exmlqld: what a site has yet to merge", Subjects: []string{site.IntakePrefix + ">"},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, DenyDelete: true, MaxBytes: -1,
	}
	if state, err := n.intake.State(ctx); open {
		// Under a lower limit NATS would drop the oldest entries.
		config.Subjects, config.MaxBytes = append(config.Subjects, n.config.Inputs...), max(n.config.MaxBytes, 2*state.Bytes)
	} else if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	if _, err := n.js.CreateOrUpdateStream(ctx, config); err != nil {
		return fmt.Errorf("setting up the stream %s: %w", config.Name, err)
	}
	return nil
}

// Append takes a record that is meant for the log, and returns its sequence in the intake.
func (n *Node) Append(ctx context.Context, record journal.Record) (uint64, error) {
	if strings.HasPrefix(string(record.Kind), "warm.") {
		return 0, &client.Error{Code: 400, Message: "a site cannot start a subscription in the past, as its log lacks what other sites did not send"}
	}
	return n.put(ctx, site.CommandMessage(record))
}

func (n *Node) put(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	ack, err := n.js.PublishMsg(ctx, msg)
	if err != nil {
		return 0, fmt.Errorf("writing to %s: %w", wire.SiteStream, err)
	}
	return ack.Sequence, nil
}

// Status describes the site.
func (n *Node) Status() client.Site {
	n.mu.Lock()
	defer n.mu.Unlock()
	status := n.site.Status()
	status.Merged = n.merged
	return status
}

// Elsewhere says where a subscription detects, unless that is in the server's engine.
func (n *Node) Elsewhere(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.site.Elsewhere(name)
}

func (n *Node) clock() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.site.Now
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
func (n *Node) Run(ctx context.Context, ready func()) (err error) {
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
	entries, from := make(chan stream.Message, batchEntries), n.site.Position()
	tasks.Go(func() { fail(n.intake.Follow(ctx, from, feeder{ctx, fail, entries, n.config.Logger})) })
	if err = n.catchUp(ctx, entries); err != nil {
		return err
	}
	if err = n.openLinks(ctx); err != nil {
		return err
	}
	tasks.Go(func() { n.tick(ctx) })
	ready()
	for err == nil {
		if err = n.ship(ctx, &tasks); err == nil {
			err = n.step(ctx, entries)
		}
		if err == nil {
			err = n.snapshotIfDue(ctx)
		}
	}
	return err
}

func (n *Node) catchUp(ctx context.Context, entries <-chan stream.Message) error {
	applyThrough := func(sequence uint64, err error) error {
		for err == nil && n.site.Position().Sequence < sequence {
			err = n.step(ctx, entries)
		}
		return err
	}
	state, err := n.intake.State(ctx)
	if err = applyThrough(state.Last, err); err != nil {
		return err
	}
	if name := n.site.Name(); name != "" && name != n.config.Name {
		return fmt.Errorf("the data is that of site %s, which cannot be renamed to %s", name, n.config.Name)
	}
	if err = n.snapshot(ctx); err != nil { // it also makes room in an intake that is full
		return err
	}
	return applyThrough(n.put(ctx, n.config.Message()))
}

// step applies the next entries, and stores their outputs.
func (n *Node) step(ctx context.Context, entries <-chan stream.Message) error {
	select {
	case first := <-entries:
		n.apply(first)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for range len(entries) {
		n.apply(<-entries)
	}
	n.reportMissing()
	n.reportTwins()
	if err := n.store(ctx, n.site.Outputs()); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.merged = n.site.Merged()
	return nil
}

func (n *Node) apply(entry stream.Message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unsaved += int64(len(entry.Data)) + 100
	if err := n.site.Apply(entry); err != nil {
		n.config.Logger.Warn().Err(err).Uint64("entry", entry.Sequence).Msg("the site could not use something")
	}
}

func (n *Node) reportMissing() {
	missing := strings.Join(n.site.Order.Missing, ",")
	if missing == n.missing {
		return
	}
	if n.missing = missing; missing == "" {
		n.config.Logger.Info().Msg("all sites are in step")
	} else {
		n.config.Logger.Warn().Str("sites", missing).Msg("going on without some sites")
	}
}

func (n *Node) reportTwins() {
	twins := strings.Join(n.site.Twins, ",")
	if twins != n.twins && twins != "" {
		n.config.Logger.Error().Str("names", twins).Msg("two sites have one name, or the sites form a loop, so documents can be missed; " +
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

func (n *Node) snapshotIfDue(ctx context.Context) error {
	if time.Since(n.snapshotAt) < n.config.SnapshotInterval && n.unsaved < n.config.MaxBytes/4 {
		return nil
	}
	return n.snapshot(ctx)
}

// snapshot follows a step, so all outputs before it are stored.
func (n *Node) snapshot(ctx context.Context) error {
	n.mu.Lock()
	snapshot, err := n.site.Snapshot()
	n.mu.Unlock()
	if err == nil {
		_, err = n.snapshots.PutBytes(ctx, snapshotName, snapshot)
	}
	if err == nil {
		err = n.intake.TrimBelow(ctx, n.site.Position().Sequence+1)
	}
	if err != nil {
		return fmt.Errorf("taking the site's snapshot: %w", err)
	}
	n.snapshotAt, n.unsaved = time.Now(), 0
	return nil
}

// A feeder passes a stream's messages to a channel.
type feeder struct {
	ctx    context.Context
	fail   context.CancelCauseFunc
	to     chan<- stream.Message
	logger zerolog.Logger
}

func (f feeder) Message(m stream.Message) {
	if f.ctx.Err() != nil { // so that what arrives has no holes
		return
	}
	select {
	case f.to <- m:
	case <-f.ctx.Done():
	}
}

func (f feeder) Gap(first, last uint64) {
	f.fail(fmt.Errorf("entries %d to %d of one of the site's streams are missing", first, last))
}

func (f feeder) Trouble(err error) {
	f.logger.Warn().Err(err).Msg("reading one of the site's streams was interrupted, and goes on")
}
