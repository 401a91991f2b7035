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
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
)

var errPassed = errors.New("the log has been trimmed past this node")

// Documents that are at hand go to the feed in runs, so that each lane has several to preview.
const runDocuments, runBytes = 256, 256 << 10

// noHome is for a document that the log holds itself.
const noHome = -1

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
	pacer       pacer
	// documents have been read, and wait to be routed together. homes has the document log of each.
	documents     []journal.Entry
	homes         []int
	documentBytes int

	mu        sync.Mutex
	directory *journal.Directory
	// sequence and now, in Unix nanoseconds, are the directory's.
	sequence atomic.Uint64
	now      atomic.Int64

	// router is used while this node has more than one partition or, with document logs, any. held has a bit for each.
	router *journal.Router
	held   atomic.Uint32
	quota  routingQuota
	// With document logs, it fetches the documents that are at home here, and remembers their routes for other nodes.
	fetcher    stream.Fetcher
	fetchAgain time.Time
	routes     routes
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
		r.directory, r.router, r.routes = restored, nil, routes{}
		r.publish()
	})
	r.feed.SkipThrough(restored.Position().Sequence)
	return nil
}

func (r *reader) run(ctx context.Context) error {
	for {
		r.ctx, r.fail = context.WithCancelCause(ctx)
		r.documents, r.documentBytes = nil, 0
		r.fail(r.log.Stubs().Follow(r.ctx, r.directory.Position(), r))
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
	home := noHome
	if message.Stub != nil {
		home = message.Stub.Pack.Partition
		r.fetch(&message)
	}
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
	if entry.Kind != journal.Document || entry.IsRetry() {
		r.takeDocuments()
		r.takeCommand(entry)
		return
	}
	r.documents, r.homes = append(r.documents, entry), append(r.homes[:len(r.documents)], home)
	r.documentBytes += entry.Size()
	if len(r.documents) == runDocuments || r.documentBytes >= runBytes {
		r.takeDocuments()
	}
}

// takeDocuments matches each once for all the partitions here.
func (r *reader) takeDocuments() {
	if len(r.documents) == 0 {
		return
	}
	isPressed := r.holdsUpPriority(&r.documents[0])
	r.mu.Lock()
	isRouting := r.prepareRouter(&r.documents[0])
	for i := range r.documents {
		entry := &r.documents[i]
		_, _ = r.directory.Apply(entry) // It refuses no document.
		if isRouting && r.quota.allows(entry.Size(), isPressed) {
			r.route(i)
		}
		if r.homes[i] != noHome {
			r.routes.note(entry.Sequence, r.homes[i], entry.Route)
		}
	}
	r.publish()
	r.feed.Add(r.documents...)
	r.mu.Unlock()
	r.config.Metrics.documents.Add(float64(len(r.documents)))
	r.keepPace(r.documents...)
	clear(r.documents)
	r.documents, r.documentBytes = r.documents[:0], 0
}

// takeCommand is also for a retry.
func (r *reader) takeCommand(entry journal.Entry) {
	if entry.Kind == journal.PutSubscription {
		r.log.recognize(&entry.Record)
	}
	r.mu.Lock()
	outcome, refusal := r.directory.Apply(&entry)
	hasChanged := refusal == nil && outcome != journal.Unchanged
	r.publish()
	if r.router == nil {
		r.prepareRouter(&entry) // So the first document does not wait for all subscriptions to be compiled again.
	} else if hasChanged {
		r.router.Follow(&entry)
	}
	r.feed.Add(entry)
	r.mu.Unlock()
	r.keepPace(entry)
	if entry.IsRetry() {
		r.config.Metrics.documents.Inc()
	}
	if hasChanged {
		r.announce(&entry, outcome)
	}
	r.log.notify(entry.Token, Applied{entry.Position, outcome, refusal})
}

// fetch gets a document that is at home here, to route it. If that fails it is left to the lanes, as commands must not wait.
// A warm start keeps every document, and there the directory has to wait.
func (r *reader) fetch(stub *wire.Message) {
	ctx := r.ctx
	if r.directory.IsWarming() {
		_ = r.link.Patiently(ctx, "reading a document", func(ctx context.Context) error {
			if err := r.fetcher.Complete(ctx, stub); !errors.Is(err, stream.ErrNoMessage) { // The lanes report that.
				return err
			}
			return nil
		})
	} else if r.held.Load()>>stub.Stub.Pack.Partition&1 == 0 || stub.Sequence <= r.startedAt {
		return
	} else if r.fetchAgain.IsZero() || time.Now().After(r.fetchAgain) {
		r.fetchAgain = time.Time{}
		if r.fetcher.Complete(ctx, stub) != nil {
			r.fetchAgain = time.Now().Add(staleTime)
		}
	}
	if stub.Stub == nil {
		r.config.Metrics.read.Inc()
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

// Pause lets the lanes know of the entries so far. Waking them for each would cost more than most entries do.
func (r *reader) Pause() {
	r.takeDocuments()
	r.feed.Announce()
}

// Gap goes on from a later snapshot if there is one, as when this node was cut off for long. Otherwise the partitions report it.
func (r *reader) Gap(_, last uint64) {
	if r.ctx.Err() != nil {
		return
	}
	r.takeDocuments()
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
