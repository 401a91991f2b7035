package node

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

var errPassed = errors.New("the log has been trimmed past this node")

// reader follows the log for a node. It gives each entry to the directory, and then to the feed.
type reader struct {
	config *Config
	link   *durable.Link
	log    *Log
	losses *losses
	feed   *durable.Feed
	// startedAt is the log's last entry when the node started.
	startedAt uint64
	// restoredFor is the end of the last gap for which a later snapshot has been sought.
	restoredFor uint64
	// unchecked weighs the entries since keepPace last looked at the lanes.
	unchecked int

	mu        sync.Mutex
	directory *journal.Directory
	// sequence and now, in Unix nanoseconds, are the directory's.
	sequence atomic.Uint64
	now      atomic.Int64

	// router is made once partitions says that there are several, and used while this node has more than one of them.
	router           *journal.Router
	partitions, held atomic.Int32
	// roster is set once the partitions run.
	roster atomic.Pointer[roster]

	ctx  context.Context
	fail context.CancelCauseFunc
}

// damageOnly leaves the reporting of losses to the partitions, which meet the same ones.
type damageOnly struct{ *losses }

func (damageOnly) Loss(string, ...any) {}

func (r *reader) start(ctx context.Context) error {
	if err := r.restore(ctx); err != nil {
		return err
	}
	state, err := r.log.State(ctx)
	r.startedAt = state.Last
	return err
}

func (r *reader) restore(ctx context.Context) error {
	var restored *journal.Directory
	start, err := r.link.Series(directorySeries).Recover(ctx, durable.Recovery{
		Input: r.log.Stream, AcceptLoss: r.config.AcceptLoss, Report: damageOnly{r.losses},
		Restore: func(snapshot []byte, m durable.Manifest) (err error) {
			restored, err = journal.RestoreDirectory(snapshot, m.Log)
			return err
		},
	})
	if err != nil {
		return err
	}
	if len(start.Chunks) == 0 {
		restored = journal.NewDirectory()
	} else if start.IsRewound {
		restored.SkipTo(start.RewoundTo)
	}
	r.look(func(*journal.Directory) {
		r.directory, r.router = restored, nil
		r.publish()
	})
	r.feed.SkipThrough(restored.Position().Sequence)
	return nil
}

func (r *reader) run(ctx context.Context) error {
	for {
		r.ctx, r.fail = context.WithCancelCause(ctx)
		r.fail(r.log.Follow(r.ctx, r.directory.Position(), r))
		if err := context.Cause(r.ctx); !errors.Is(err, errPassed) {
			return err
		}
		if err := r.link.Patiently(ctx, "catching up with the log", r.restore); err != nil {
			return err
		}
	}
}

func (r *reader) look(look func(*journal.Directory)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	look(r.directory)
}

func (r *reader) publish() {
	if now := r.directory.Now(); !now.IsZero() {
		r.now.Store(now.UnixNano())
	}
	r.sequence.Store(r.directory.Position().Sequence)
}

func (r *reader) Message(message wire.Message) {
	entry, err := journal.Decode(message)
	if err != nil {
		r.fail(err)
	}
	if r.ctx.Err() != nil {
		return
	}
	if r.log.intake != nil && r.log.site == nil {
		r.log.intake.AwaitDisk(entry.Sequence)
	}
	if entry.Kind == journal.PutSubscription {
		r.log.recognize(&entry.Record)
	}
	r.mu.Lock()
	outcome, refusal := r.directory.Apply(&entry)
	r.publish()
	r.route(&entry, refusal == nil && outcome != journal.Unchanged)
	r.mu.Unlock()
	r.feed.Add(&entry)
	r.keepPace(&entry)
	if entry.Kind == journal.Document {
		r.config.Metrics.documents.Inc()
		if !entry.IsRetry() {
			return
		}
	}
	if refusal == nil && outcome != journal.Unchanged {
		r.announce(&entry, outcome)
	}
	r.log.notify(entry.Token, Applied{entry.Position, outcome, refusal})
}

// keepPace waits while every partition has plenty to do, since a lane that the feed leaves behind must read and match the log for itself.
// A command is never held up, and so a node that cannot tell when another waits for one does not wait at all.
func (r *reader) keepPace(entry *journal.Entry) {
	const checkEntries, checkBytes, pause, longestWait = 256, 1 << 20, 2 * time.Millisecond, 250 * time.Millisecond
	r.unchecked += max(entry.Size(), checkBytes/checkEntries)
	roster := r.roster.Load()
	if r.unchecked < checkBytes || roster == nil || r.link.IsShared {
		return
	}
	r.unchecked = 0
	for began := time.Now(); r.log.urgent.Load() == 0 && time.Since(began) < longestWait; {
		if leader, ok := roster.leadingLane(); !ok || !r.feed.HasPlentyAfter(leader) {
			return
		}
		r.feed.Announce()
		if !task.Sleep(r.ctx, pause) {
			return
		}
	}
}

// announce tells of a command that has changed something. What was in the log at the start has had its line in the output.
func (r *reader) announce(entry *journal.Entry, outcome journal.Outcome) {
	for _, change := range entry.Changes {
		r.announce(&journal.Entry{Position: entry.Position, Record: change.Record}, change.Outcome)
	}
	r.config.OnCommand(entry)
	if entry.Sequence <= r.startedAt || outcome == "" || outcome == journal.NotFound {
		return
	}
	name, message := entry.Name, "subscription "+string(outcome)
	switch {
	case entry.IsRetry():
		name, message = cmp.Or(wire.Header(entry.Document.Header).Get(wire.RetryFor), "*"), "document retried"
	case entry.Kind == journal.SetPriority:
		message = "subscription given priority " + string(entry.Body)
	case !entry.Kind.IsOfSubscription():
		return
	}
	r.link.Logger.Info().Str("subscription", name).Uint64("sequence", entry.Sequence).Msg(message)
}

// route matches a document once for all the partitions here.
func (r *reader) route(entry *journal.Entry, hasChanged bool) {
	switch isWanted := r.held.Load() > 1; {
	case entry.Kind != journal.Document:
		if r.router != nil && hasChanged {
			r.router.Follow(entry)
		}
	case !isWanted || entry.Sequence <= r.startedAt: // One from before the start may kill the process, and must be blamed if it does.
	case r.router != nil:
		r.router.Route(entry)
	default:
		var err error
		if r.router, err = journal.NewRouter(r.directory, int(r.partitions.Load())); err != nil {
			r.fail(err)
		}
	}
}

// Pause lets the lanes know of the entries so far. Waking them for each would cost more than most entries do.
func (r *reader) Pause() { r.feed.Announce() }

// Gap goes on from a later snapshot if there is one, as when this node was cut off for long. Otherwise the partitions report it.
func (r *reader) Gap(_, last uint64) {
	if r.ctx.Err() != nil {
		return
	}
	if r.link.IsShared && last > r.restoredFor {
		r.restoredFor = last
		r.fail(errPassed)
		return
	}
	r.look(func(d *journal.Directory) {
		d.SkipTo(last)
		r.publish()
	})
	r.feed.SkipThrough(last)
}

func (r *reader) Trouble(err error) {
	r.link.Logger.Warn().Err(err).Msg("reading the log was interrupted, and goes on")
}
