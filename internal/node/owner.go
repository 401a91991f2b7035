package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// handOverTimeout bounds the wait for a last snapshot. Without one, the next owner replays more of the log.
const handOverTimeout = 20 * time.Second

var (
	errReleased = errors.New("the partition is released")
	errDropped  = errors.New("this node has been out of touch")
)

// owner runs one partition, from its recovery until it is released or lost.
//
// One goroutine runs the lanes in rounds, and a committer stores what they send. A scout reads the commands ahead.
type owner struct {
	roster    *roster
	share     core.Share
	logger    zerolog.Logger
	committer *committer
	// logEnd is the log's last entry at the recovery. The entries from suspectsFrom up to it may have killed the last run.
	logEnd, suspectsFrom uint64
	leavesWhenCaughtUp   bool

	// These are for the goroutine of the rounds.
	partition *partition.Partition
	sources   map[*partition.Lane]*source
	outbox    outbox
	pace      durable.Pace
	start     durable.Start
	busy      time.Duration
	// waiting are the calls that are not yet satisfied.
	waiting []func() bool

	// entries and commands are raised by the feed.
	entries, commands task.Signal
	calls             chan func() bool
	life              context.Context
	fail              context.CancelCauseFunc
	leaving           context.Context
	release           context.CancelFunc
	helpers           sync.WaitGroup

	// For other goroutines: the priority being worked on, the partition's Foreseen, and how it stands once it is loaded.
	working  atomic.Int64
	foreseen atomic.Uint64
	progress atomic.Pointer[progress]
}

// progress is a partition after a round. Foremost is how far its lane of the highest priority is.
type progress struct {
	apitype.Partition
	foremost uint64
	timers   []time.Time
}

func newOwner(r *roster, share core.Share) *owner {
	o := &owner{
		roster: r, share: share, logger: r.link.Logger, sources: map[*partition.Lane]*source{},
		entries: task.NewSignal(), commands: task.NewSignal(), calls: make(chan func() bool),
	}
	if share.Count > 1 {
		o.logger = o.logger.With().Int("partition", share.Index).Logger()
	}
	o.life, o.fail = context.WithCancelCause(context.Background())
	o.leaving, o.release = context.WithCancel(context.Background())
	o.committer = newCommitter(r, share, o.logger)
	o.outbox = outbox{ctx: o.life, committer: o.committer, crashes: r.config.Crashes}
	o.working.Store(idle)
	return o
}

func (o *owner) drop() { o.fail(errDropped) }

// level keeps a server that is alone from telling of partitions that never change hands.
func (o *owner) level() zerolog.Level {
	if o.roster.link.IsShared {
		return zerolog.InfoLevel
	}
	return zerolog.DebugLevel
}

// run returns why the ownership has ended.
func (o *owner) run(parent context.Context) error {
	defer context.AfterFunc(parent, func() { o.fail(context.Cause(parent)) })()
	defer o.helpers.Wait()
	defer o.working.Store(idle)
	o.helpers.Go(o.enforceRelease)
	err := o.recover(o.life)
	if err == nil {
		err = o.serve(o.life)
	}
	o.fail(err)
	return context.Cause(o.life)
}

// enforceRelease ends an owner that is to leave, if it cannot do so in good order.
func (o *owner) enforceRelease() {
	if _, err := task.Receive(o.life, o.leaving.Done()); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(o.life, handOverTimeout)
	defer cancel()
	for o.progress.Load() != nil && !o.committer.writer.IsStalled() && o.committer.canReachNATS(ctx) { // The other nodes may be stopping too.
		task.Sleep(ctx, durable.RetryPause)
	}
	o.fail(fmt.Errorf("%w, with no last snapshot", context.Canceled))
}

func (o *owner) serve(ctx context.Context) error {
	defer o.roster.reader.feed.Listen(durable.Listener{Entry: o.entries, Command: o.commands})()
	o.partition.Sink, o.partition.AllMembers = &o.outbox, o.roster.config.AllMembers
	o.publishProgress()
	if link := o.roster.link; link.IsShared {
		questions, err := link.Conn.Subscribe(questionSubject(o.share.Index, "*"), o.answerOtherNode)
		if err != nil {
			return err
		}
		defer func() { _ = questions.Unsubscribe() }() // It fails only if the connection is gone.
	}
	o.helpers.Go(func() { o.fail(o.committer.storeResults(ctx)) })
	o.helpers.Go(func() { o.fail(o.committer.storeSnapshots(ctx)) })
	o.helpers.Go(func() { o.fail(o.scout(ctx)) })
	return o.runRounds(ctx)
}

func (o *owner) recover(ctx context.Context) (err error) {
	r, began := o.roster, time.Now()
	if stands, err := readSystem(ctx, r.link); err != nil {
		return err
	} else if stands.Partitions != o.share.Count {
		return fmt.Errorf("the system now has %d partitions; start this server again", stands.Partitions)
	}
	o.start, err = o.committer.series.Recover(ctx, durable.Recovery{
		Input: r.log.Stream, Output: o.committer.writer.Stream, Origin: r.system.origin(o.share.Index),
		AcceptLoss: r.config.AcceptLoss, Report: r.losses,
		Restore: func(snapshot []byte, _ durable.Manifest) (err error) {
			o.partition, err = partition.Restore(o.share, snapshot)
			return err
		},
	})
	if err != nil {
		return err
	}
	if len(o.start.Chunks) == 0 {
		o.partition = partition.New(o.share)
	} else if o.start.IsRewound {
		o.partition.Rewind(o.start.RewoundTo)
	}
	o.pace = durable.NewPace(r.config.SnapshotInterval, r.config.MaxBytes/4, o.start)
	if err := cmp.Or(o.committer.resume(ctx, o.start), o.checkResults(ctx), o.setAsideFatal(ctx)); err != nil {
		return err
	}
	from := o.partition.Hindmost().Sequence
	if o.logEnd > 0 || r.link.IsShared {
		o.logger.Info().Uint64("snapshot", from).Uint64("to_replay", o.logEnd-min(from, o.logEnd)).
			Stringer("took", time.Since(began).Round(time.Millisecond)).Msg("took a partition")
	}
	return nil
}

// checkResults finds results whose causes the log has lost, which must not be taken for those of its new entries.
func (o *owner) checkResults(ctx context.Context) error {
	log, ledger := o.roster.log, o.committer.writer.Ledger()
	var state stream.State
	last := ledger.Last()
	_, err := log.Confirm(ctx, func() (_ bool, err error) {
		state, err = log.State(ctx)
		return state.Last >= last.ID.Cause, err
	})
	o.logEnd, o.suspectsFrom = state.Last, ledger.Watermark()
	if err != nil || last.ID.Cause == 0 {
		return err
	}
	message, err := log.Get(ctx, last.ID.Cause)
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return err
	}
	lostFrom := state.Last + 1
	if cause, _ := journal.Decode(message); cause.Happened().After(last.Clock) {
		if lostFrom, err = log.FirstAfter(ctx, last.Clock); err != nil {
			return err
		}
	} else if last.ID.Cause < lostFrom {
		return nil
	}
	o.roster.losses.Loss("the stored results are ahead of the log: entries from %d on were lost after they had been handled", lostFrom)
	ledger.ForgetFrom(lostFrom)
	o.pace.IsWanted, o.suspectsFrom = true, ledger.Watermark()
	return nil
}

// setAsideFatal puts this node's record of crashes into the partition, and what earlier owners have reported.
func (o *owner) setAsideFatal(ctx context.Context) error {
	fatal := slices.Clone(o.roster.config.Crashes.Fatal())
	for _, sequence := range o.committer.writer.Ledger().Fatal() {
		fatal = append(fatal, wire.Position{Sequence: sequence})
	}
	for _, at := range fatal {
		all, gotPast := o.committer.writer.Ledger().GotPast(at.Sequence)
		if o.start.IsFallback { // Nothing may be left to show that it was set aside before.
			all, gotPast = false, nil
		}
		if all || at.Sequence <= o.partition.Hindmost().Sequence {
			continue
		}
		message, err := o.roster.log.Get(ctx, at.Sequence)
		if errors.Is(err, stream.ErrNoMessage) || err == nil && !at.Time.IsZero() && !at.Equal(message.Position) { // It is of another log.
			continue
		} else if err != nil {
			return err
		}
		entry, err := journal.Decode(message)
		if err != nil {
			return err
		}
		cause := durable.FatalCause(entry.Kind)
		switch entry.Kind {
		case journal.WarmCommit:
			cause += ", so " + entry.Name + " starts empty"
		case journal.SyncCommit:
			cause += ", so the subscriptions that it rebuilds start empty"
		}
		if o.partition.SetAside(at.Sequence, cause, gotPast) {
			o.pace.IsWanted = true
			o.logger.Error().Uint64("sequence", at.Sequence).Msg("set aside: " + cause)
		}
	}
	return nil
}

func (o *owner) apply(l *partition.Lane, entry *journal.Entry) (awaited []partition.Handover, err error) {
	crashes := o.roster.config.Crashes
	if entry.Sequence > o.logEnd || entry.Sequence < o.suspectsFrom || !crashes.HasCrashed() || !partition.CanSetAside(entry) {
		return l.Apply(entry)
	}
	o.outbox.suspect = entry.Position
	crashes.Suspect(entry.Position)
	awaited, err = l.Apply(entry)
	crashes.Acquit()
	o.outbox.suspect = wire.Position{}
	return awaited, err
}
