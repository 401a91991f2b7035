package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/feed"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	// storeAhead is how many rounds may wait for the committer, which stores them together.
	storeAhead = 32
	// handOverTimeout bounds the wait for a last snapshot. Without one, the next owner replays more of the log.
	handOverTimeout = 10 * time.Second
	handoverPrefix  = wire.StatePrefix + "handover."
)

var errReleased = errors.New("the partition is released")

// owner runs one partition, from its claim until it is released or taken.
//
// One goroutine runs the lanes in rounds, and another stores what they send. A scout reads the commands ahead.
type owner struct {
	*Server
	share     core.Share
	logger    zerolog.Logger
	committer commit.Writer
	formatter formatter
	snapshots snapshotStore

	partition *partition.Partition
	sources   map[*partition.Lane]*source
	pace      pace
	// stored is set while the lanes make up for a damaged snapshot. No snapshot is taken meanwhile.
	stored *commit.Stored

	// entries and commands are raised by the feed.
	entries, commands signal

	calls   chan func()
	work    chan work
	leaving chan struct{} // closed to release the partition
	fail    context.CancelCauseFunc
	helpers sync.WaitGroup

	// For other goroutines: the priority being worked on, the partition's Foreseen, and how it stands.
	working  atomic.Int64
	foreseen atomic.Uint64
	progress atomic.Pointer[progress]
}

// progress is a partition after a round.
type progress struct {
	client.Partition
	timers []time.Time
}

// work is what the committer stores: the output, and then the snapshot if there is one.
type work struct {
	partition.Output
	snapshot []byte
	at       stream.Position
	foreseen uint64
	ahead    map[int]partition.Cursor
	// done, if set, is closed when it is stored.
	done chan struct{}
}

func newOwner(s *Server, share core.Share) *owner {
	o := &owner{
		Server: s, share: share, logger: s.logger.With().Int("partition", share.Index).Logger(),
		snapshots: partitionSnapshots(newSnapshotStore(s.link), share.Index),
		sources:   map[*partition.Lane]*source{}, entries: newSignal(), commands: newSignal(),
		calls: make(chan func()), work: make(chan work, storeAhead), leaving: make(chan struct{}),
	}
	o.committer = commit.Writer{Out: s.writer.out, Partition: share.Index, Logger: o.logger}
	if s.isAlone() {
		o.committer.Sole = &s.node.sole
	}
	o.working.Store(idle)
	return o
}

func partitionSnapshots(all snapshotStore, number int) snapshotStore {
	return all.under(wire.StatePrefix + "partition." + strconv.Itoa(number) + ".")
}

// run returns why the ownership has ended.
func (o *owner) run(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	o.fail = fail
	defer o.helpers.Wait()
	defer o.working.Store(idle)
	isRunning := make(chan struct{})
	o.helpers.Go(func() { o.enforceRelease(ctx, isRunning) })
	err := o.take(ctx)
	if close(isRunning); err == nil {
		err = o.serve(ctx)
	}
	fail(err)
	return context.Cause(ctx)
}

// enforceRelease ends an owner that is to leave, if it cannot do so in good order.
func (o *owner) enforceRelease(ctx context.Context, isRunning <-chan struct{}) {
	if _, err := receive(ctx, o.leaving); err != nil {
		return
	}
	select {
	case <-isRunning:
		if _, err := commit.Read(ctx, o.writer.out, o.share.Index); err == nil {
			_, _ = receive(ctx, time.After(handOverTimeout))
		}
	default:
	}
	o.fail(errReleased)
}

func (o *owner) serve(ctx context.Context) error {
	defer o.feed.Listen(feed.Listener{Entry: o.entries, Command: o.commands})()
	o.publishProgress()
	questions, err := o.link.conn.Subscribe(questionSubject(o.share.Index, "*"), o.answerer(ctx))
	if err != nil {
		return err
	}
	defer func() { _ = questions.Unsubscribe() }() // It fails only if the connection is gone.
	o.helpers.Go(func() { o.fail(o.store(ctx)) })
	o.helpers.Go(func() { o.fail(o.scout(ctx)) })
	return o.runRounds(ctx)
}

// take claims the partition, and then restores it as the last commit says.
func (o *owner) take(ctx context.Context) error {
	began := time.Now()
	if err := o.node.sole.Mend(ctx, o.writer.out); err != nil {
		return err
	}
	last, err := commit.Read(ctx, o.writer.out, o.share.Index)
	if err == nil && last.Sequence == 0 {
		last, err = o.firstCommit(ctx)
	}
	if err == nil {
		err = o.committer.Claim(ctx, o.node.name, last)
	}
	if err == nil {
		err = o.restore(ctx, last)
	}
	if err != nil {
		if errors.Is(o.committer.Check(ctx), commit.ErrFenced) { // The new owner may have removed the snapshot.
			return commit.ErrFenced
		}
		return err
	}
	o.logger.Info().Uint64("from", o.partition.Hindmost().Sequence).Stringer("took", time.Since(began).Round(time.Millisecond)).Msg("took a partition")
	return nil
}

// firstCommit stands in for one that there never was, or that the out stream has dropped.
func (o *owner) firstCommit(ctx context.Context) (commit.Commit, error) {
	manifests, _, err := o.snapshots.manifests(ctx)
	if err != nil || len(manifests) == 0 {
		return commit.Commit{Needs: o.node.division.Load().Seed.Log.Sequence}, err
	}
	o.logger.Warn().Msg("the stored results no longer say how far the partition had got; those since its snapshot are sent again")
	return commit.Commit{Snapshot: manifests[0].Chunks[0], Needs: manifests[0].Log.Sequence}, nil
}

func (o *owner) restore(ctx context.Context, last commit.Commit) (err error) {
	switch {
	case last.IsDamaged:
		err = fmt.Errorf("%w, as an earlier owner found", core.ErrDamagedSnapshot)
	case last.Snapshot == 0:
		o.partition, err = o.seed(ctx)
	default:
		o.partition, err = restorePartition(ctx, o.snapshots, o.share, last)
	}
	if errors.Is(err, core.ErrDamagedSnapshot) {
		err = o.fallBack(ctx, last, err)
	}
	if err != nil {
		return err
	}
	o.pace = pace{taken: time.Now(), wanted: last.Snapshot == 0, isFallbackOlder: last.Keeps < last.Needs}
	if err := o.checkLog(ctx); err != nil {
		return err
	}
	return o.setAsideFatal(ctx)
}

func (o *owner) seed(ctx context.Context) (*partition.Partition, error) {
	m := o.node.division.Load().Seed
	data, err := o.snapshots.load(ctx, m)
	if err != nil {
		return nil, err
	}
	return partition.Seed(o.share, data, m.Log)
}

func restorePartition(ctx context.Context, from snapshotStore, share core.Share, last commit.Commit) (*partition.Partition, error) {
	manifests, _, err := from.manifests(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(manifests, func(m manifest) bool { return m.Chunks[0] == last.Snapshot })
	if i < 0 {
		return nil, fmt.Errorf("%w: its manifest is missing", core.ErrDamagedSnapshot)
	}
	data, err := from.load(ctx, manifests[i])
	if err != nil {
		return nil, err
	}
	return partition.Restore(share, data, last.Cursors)
}

func (o *owner) checkLog(ctx context.Context) error {
	for _, l := range o.partition.Lanes() {
		if err := o.checkLogHolds(ctx, l.Position()); err != nil {
			return err
		}
	}
	return nil
}

func (o *owner) checkLogHolds(ctx context.Context, entry stream.Position) error {
	held, err := o.log.Holds(ctx, entry)
	if err == nil && !held {
		return fmt.Errorf("the log: %w, up to entry %d at least; restore a backup", stream.ErrRewritten, entry.Sequence)
	}
	return err
}
