package server

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

const (
	// roundTime is how long a lane works before the priorities are looked at again. An entry is never interrupted.
	roundTime = time.Millisecond
	// fullLogInterval is the time between snapshots while the log is full, as it takes two to make room.
	fullLogInterval = time.Second
	// idle is below every priority.
	idle = math.MinInt64
)

// source is where a lane's entries come from: the feed, or else a backlog of its own.
type source struct {
	next    journal.Entry
	hasNext bool
	backlog *backlog
	// isWaiting is set while the lane awaits state from others.
	isWaiting bool
	// lastRound lets lanes of one priority take turns.
	lastRound time.Time
}

// pace says when a snapshot is due.
type pace struct {
	taken, rested time.Time
	// bytes counts those of the entries that lanes have had since.
	bytes  int64
	wanted bool
	// isFallbackOlder asks for one more even if nothing happens, as the log is kept for the one before the last.
	isFallbackOlder bool
	// busy is the time that all rounds have taken.
	busy time.Duration
}

func (o *owner) runRounds(ctx context.Context) error {
	rest := time.NewTimer(0)
	defer rest.Stop()
	for {
		if err := o.tidy(ctx); err != nil {
			return err
		}
		pause, news := min(keepInterval, o.options.SnapshotInterval), o.entries
		if l := o.mostUrgent(ctx); l != nil && o.node.isOutranked(l.Priority()) {
			pause, news = roundTime, nil
		} else if l != nil {
			if err := o.round(ctx, l); err != nil {
				return err
			}
			news.raise()
			if time.Since(o.sources[l].lastRound) >= roundTime {
				runtime.Gosched() // Urgent documents and results pass through other goroutines, which would wait to preempt this one.
			}
		}
		rest.Reset(pause)
		select {
		case <-news:
		case <-rest.C:
		case call := <-o.calls:
			call()
		case <-o.leaving:
			return o.handOver(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

// tidy comes between two rounds.
func (o *owner) tidy(ctx context.Context) error {
	changed, err := o.partition.Rearrange()
	if err != nil {
		return err
	}
	for l, s := range o.sources {
		if changed && !slices.Contains(o.partition.Lanes(), l) {
			s.leaveBacklog()
			delete(o.sources, l)
		}
	}
	o.publishProgress()
	if o.stored != nil && o.partition.Hindmost().Sequence >= o.stored.Through {
		o.stored, o.pace.wanted = nil, true
	}
	if o.stored == nil && (changed || o.isSnapshotDue()) {
		return send(ctx, o.work, o.capture())
	}
	return nil
}

func (o *owner) isSnapshotDue() bool {
	p, interval := &o.pace, o.options.SnapshotInterval
	if o.log.isFull() {
		interval = min(interval, fullLogInterval)
	}
	isOld := (p.bytes > 0 || p.isFallbackOlder) && time.Since(p.taken) >= interval
	return p.wanted || (isOld || p.bytes >= o.options.MaxBytes/4) && time.Now().After(p.rested) && len(o.work) < storeAhead/2
}

func (o *owner) capture() work {
	began, w := time.Now(), work{at: o.partition.Hindmost(), foreseen: o.partition.Foreseen()}
	w.snapshot, w.ahead = o.partition.Snapshot()
	took := time.Since(began)
	o.pace = pace{taken: began, rested: time.Now().Add(snapshotRest * took), isFallbackOlder: o.pace.bytes > 0, busy: o.pace.busy}
	o.metrics.snapshotPause.Set(took.Seconds())
	return w
}

// handOver lets the next owner start where this one stops.
func (o *owner) handOver(ctx context.Context) error {
	var w work
	if o.pace.bytes > 0 && o.stored == nil {
		w = o.capture()
	}
	if w.done = make(chan struct{}); send(ctx, o.work, w) == nil {
		_, _ = receive(ctx, w.done)
	}
	return errReleased
}

// mostUrgent returns the lane of the highest priority that has something to do, or nil.
func (o *owner) mostUrgent(ctx context.Context) (best *partition.Lane) {
	for _, l := range o.partition.Lanes() {
		if o.sources[l] == nil {
			o.sources[l] = new(source)
		}
		switch s := o.sources[l]; {
		case !o.hasNext(ctx, l, s):
		case best == nil, l.Priority() > best.Priority(), l.Priority() == best.Priority() && s.lastRound.Before(o.sources[best].lastRound):
			best = l
		}
	}
	if best == nil {
		o.working.Store(idle)
	} else {
		o.working.Store(int64(best.Priority()))
	}
	return best
}

// hasNext never waits.
func (o *owner) hasNext(ctx context.Context, l *partition.Lane, s *source) bool {
	for !s.hasNext {
		next := l.Position().Sequence + 1
		var isBehind bool
		if s.hasNext, isBehind = o.feed.Get(next, &s.next); !isBehind {
			s.leaveBacklog()
			break
		}
		if s.backlog == nil {
			s.backlog = o.readBacklog(ctx, l.Position())
		}
		select {
		case f := <-s.backlog.entries:
			if f.isLarge {
				<-s.backlog.large
			}
			if s.next, s.hasNext = f.Entry, !f.isGap; f.isGap {
				o.metrics.losses.Inc()
				o.logger.Error().Msgf("data was lost: log entries %d to %d are missing, and what they would have caused is lost", next, f.Sequence)
				l.Skip(f.Sequence)
			}
		default:
			return false
		}
	}
	return s.hasNext && !s.isWaiting
}

func (s *source) leaveBacklog() {
	if s.backlog != nil {
		s.backlog.stop()
		s.backlog = nil
	}
}

// round gives a lane a run of entries, and passes on what it sends.
func (o *owner) round(ctx context.Context, l *partition.Lane) error {
	s := o.sources[l]
	s.lastRound = time.Now()
	for more := true; more; more = time.Since(s.lastRound) < roundTime && o.hasNext(ctx, l, s) {
		awaited, err := o.apply(l, &s.next)
		if err != nil {
			return err
		}
		if s.isWaiting = len(awaited) > 0; s.isWaiting {
			o.helpers.Go(func() {
				if err := o.fetch(ctx, awaited, func() { s.isWaiting = false }); err != nil {
					o.fail(err)
				}
			})
			break
		}
		o.pace.bytes += int64(len(s.next.Document.XML) + len(s.next.Body) + storedOverhead)
		s.next, s.hasNext = journal.Entry{}, false
	}
	o.pace.busy += time.Since(s.lastRound)
	output := o.partition.TakeOutput()
	if o.stored != nil {
		output.Messages = o.stored.Omit(output.Messages)
	}
	if len(output.Messages)+len(output.Gifts) > 0 {
		return send(ctx, o.work, work{Output: output})
	}
	return nil
}

func (o *owner) publishProgress() {
	p := &progress{Partition: client.Partition{Number: o.share.Index, Node: o.node.name, BusySeconds: o.pace.busy.Seconds()}}
	for _, l := range o.partition.Lanes() {
		stats := l.Engine().Stats()
		p.Stored, p.StoredBytes = p.Stored+stats.Stored, p.StoredBytes+stats.StoredBytes
		p.Lanes = append(p.Lanes, client.Lane{Priority: l.Priority(), Subscriptions: stats.Subscriptions, Sequence: l.Position().Sequence})
		if timer, ok := l.Engine().NextTimer(); ok {
			p.timers = append(p.timers, timer)
		}
	}
	p.Sequence = o.partition.Hindmost().Sequence
	o.foreseen.Store(o.partition.Foreseen())
	if before := o.progress.Swap(p); before == nil || !slices.Equal(before.timers, p.timers) {
		o.node.setAlarm()
	}
}
