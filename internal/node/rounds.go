package node

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

const (
	// roundTime is how long a lane works before the priorities are looked at again.
	roundTime = time.Millisecond
	// idle is below every priority.
	idle = math.MinInt64
)

// source is where a lane's entries come from: the feed, or else a backlog of its own.
type source struct {
	next    journal.Entry
	hasNext bool
	// backlog reads the log for a lane that has fallen behind the feed.
	backlog     *durable.Source
	stopBacklog context.CancelFunc
	// ahead has the entries after next whose documents have been fetched with that one's.
	ahead []step
	// isWaiting is set while the lane awaits state from others, or documents.
	isWaiting bool
	// lastRound lets lanes of one priority take turns.
	lastRound time.Time
}

func (o *owner) runRounds(ctx context.Context) error {
	rest := time.NewTimer(0)
	defer rest.Stop()
	for {
		if err := o.tidy(); err != nil {
			return err
		}
		pause, news := min(keepInterval, o.pace.Interval), o.entries
		if len(o.waiting) > 0 || o.roster.isBraked.Load() {
			pause = 10 * roundTime
		}
		if l := o.mostUrgent(ctx); l != nil && o.roster.isOutranked(l.Priority()) {
			pause, news = roundTime, nil
		} else if l != nil {
			if err := o.round(ctx, l); err != nil {
				return err
			}
			news.Raise()
		}
		rest.Reset(pause)
		select {
		case <-news:
		case <-rest.C:
		case call := <-o.calls:
			o.waiting = append(o.waiting, call)
		case <-o.leaving.Done():
			return o.handOver(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

// do runs a function between two rounds.
func (o *owner) do(ctx context.Context, call func()) error {
	return o.when(ctx, func() bool { return true }, call)
}

// when runs a function between two rounds, as soon as isReady holds there. After an error it may still be running.
func (o *owner) when(ctx context.Context, isReady func() bool, call func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(o.life, func() { cancel(fmt.Errorf("the partition has changed hands: %w", durable.ErrNotYet)) })()
	done := make(chan struct{})
	err := task.Send(ctx, o.calls, func() bool {
		if ctx.Err() != nil || !isReady() {
			return ctx.Err() != nil
		}
		call()
		close(done)
		return true
	})
	if err == nil {
		_, err = task.Receive(ctx, done)
	}
	return err
}

// tidy comes between two rounds.
func (o *owner) tidy() error {
	o.waiting = slices.DeleteFunc(o.waiting, func(call func() bool) bool { return call() })
	if o.roster.isOutOfMemory.Load() {
		o.freeMemory()
	}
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
	if o.leavesWhenCaughtUp && o.partition.Hindmost().Sequence >= o.logEnd {
		o.release()
	}
	isPressed := o.roster.leases.IsAnyPressed() || o.roster.log.room.isLogFull()
	if o.committer.saving.Load() == 0 && o.pace.IsDue(isPressed) && o.canSnapshot() {
		o.snapshot()
	}
	return nil
}

// canSnapshot waits until the lanes have made up for later snapshots that could not be used.
func (o *owner) canSnapshot() bool {
	return o.partition.Hindmost().Sequence >= o.start.Settled && o.partition.CanCapture()
}

func (o *owner) snapshot() {
	began, p := time.Now(), o.partition
	s := &snapshot{durable.Manifest{Log: p.Hindmost(), Foremost: p.Foremost()}, p.Capture()}
	o.pace.Taken(began)
	o.roster.config.Metrics.snapshotPause.Set(time.Since(began).Seconds())
	o.committer.saving.Add(1)
	o.outbox.pass(work{snapshot: s})
}

// handOver lets the next owner start where this one stops.
func (o *owner) handOver(ctx context.Context) error {
	if (o.pace.HasMoved() || o.pace.IsWanted) && o.canSnapshot() {
		o.snapshot()
	}
	c := o.committer
	return cmp.Or(task.Await(ctx, func() bool { return c.queued.Load() == 0 && c.saving.Load() == 0 }), errReleased)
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

// hasNext never waits for an entry.
func (o *owner) hasNext(ctx context.Context, l *partition.Lane, s *source) bool {
	for !s.hasNext && !s.isWaiting && ctx.Err() == nil {
		var isGap bool
		if len(s.ahead) > 0 {
			s.next, isGap, s.hasNext = s.ahead[0].Entry, s.ahead[0].isGap, true
			s.ahead = s.ahead[1:]
			if len(s.ahead) == 0 {
				s.ahead = nil // Its documents can be freed.
			}
		} else if s.hasNext, isGap = o.read(ctx, s, l.Position(), &s.next); !s.hasNext {
			return false
		}
		if isGap {
			s.hasNext = false
			if err := o.skip(ctx, l, s.next.Sequence); err != nil {
				o.fail(err)
			}
		}
	}
	if s.hasNext && s.next.Stub() != nil && l.Appetite().Wants(s.next.Route) {
		o.fetchAhead(ctx, l, s)
	}
	return s.hasNext && !s.isWaiting && (s.next.Kind != journal.Document || l.IsAmid() || !o.roster.isBraked.Load())
}

// read gets the entry after a position if it is at hand, or else the end of a gap.
func (o *owner) read(ctx context.Context, s *source, after wire.Position, into *journal.Entry) (ok, isGap bool) {
	ok, isBehind := o.roster.reader.feed.Get(after.Sequence+1, into)
	if !isBehind {
		s.leaveBacklog()
		return ok, false
	}
	if s.backlog == nil {
		o.readBacklog(ctx, s, after)
	}
	item, ok := s.backlog.Next()
	if !ok || item.IsGap {
		*into = journal.Entry{Position: item.Position}
		return ok, item.IsGap
	}
	var err error
	if *into, err = journal.Decode(item.Message); err != nil {
		o.fail(err)
	}
	return err == nil, false
}

func (o *owner) readBacklog(ctx context.Context, s *source, after wire.Position) {
	ctx, s.stopBacklog = context.WithCancel(ctx)
	backlog := durable.NewSource(ctx, o.entries, o.logger)
	s.backlog = backlog
	o.helpers.Go(func() {
		if err := o.roster.log.Stubs().FollowInTurns(ctx, after, backlog, o.roster.turns); ctx.Err() == nil {
			o.fail(err)
		}
	})
}

func (s *source) leaveBacklog() {
	if s.backlog != nil {
		s.stopBacklog()
		s.backlog = nil
	}
}

// skip reports missing entries, unless they were trimmed because another node has gone on with the partition.
func (o *owner) skip(ctx context.Context, l *partition.Lane, through uint64) error {
	if link := o.roster.link; link.IsShared {
		needs, err := link.Series(partitionSeries(o.share)).Needs(ctx)
		if err != nil || needs.Input > l.Position().Sequence && !o.start.IsFallback {
			return cmp.Or(err, durable.ErrOvertaken)
		}
	}
	o.roster.losses.missing(l.Position().Sequence+1, through, "what they would have caused is lost")
	l.Skip(through)
	o.pace.IsWanted = true
	return nil
}

// round gives a lane a run of entries, and passes on what it sends.
func (o *owner) round(ctx context.Context, l *partition.Lane) error {
	s, before := o.sources[l], l.Engine().Stats()
	s.lastRound = time.Now()
	for more := true; more; {
		o.preview(l, &s.next)
		awaited, err := o.apply(l, &s.next)
		if err != nil {
			return err
		}
		if len(awaited) > 0 {
			s.isWaiting = true
			o.helpers.Go(func() {
				if err := o.fetch(ctx, awaited, func() { s.isWaiting = false }); err != nil {
					o.fail(err)
				}
			})
			break
		}
		if l.IsAmid() {
			continue
		}
		o.pace.Count(s.next.Size())
		// Reading the clock would cost as much as passing over a document.
		isQuick := s.next.Route.Spares(o.share.Index) && s.next.Sequence%64 != 0 && l != o.partition.Tied()
		s.next, s.hasNext = journal.Entry{}, false
		o.passOver(l, s)
		more = (isQuick || time.Since(s.lastRound) < roundTime) && o.hasNext(ctx, l, s)
	}
	o.outbox.flush()
	o.roster.config.Metrics.countRound(before, l.Engine().Stats(), l == o.partition.Tied())
	took := time.Since(s.lastRound)
	o.busy += took
	if took >= roundTime && len(o.sources)+o.share.Count > 2 {
		runtime.Gosched() // Urgent documents and results pass through other goroutines, which would wait to preempt this one.
	}
	return nil
}

func (o *owner) publishProgress() {
	p := &progress{Partition: apitype.Partition{Number: o.share.Index, Node: o.roster.config.Name, BusySeconds: o.busy.Seconds()}}
	highest := math.MinInt
	for _, l := range o.partition.Lanes() {
		stats, sequence := l.Engine().Stats(), l.Position().Sequence
		p.Stored, p.StoredBytes = p.Stored+stats.Stored, p.StoredBytes+stats.StoredBytes
		p.Lanes = append(p.Lanes, apitype.Lane{Priority: l.Priority(), Subscriptions: stats.Subscriptions, Sequence: sequence})
		if l.Priority() > highest {
			highest, p.foremost = l.Priority(), sequence
		}
		if timer, ok := l.Engine().NextTimer(); ok {
			p.timers = append(p.timers, timer)
		}
	}
	p.Sequence = o.partition.Hindmost().Sequence
	o.foreseen.Store(o.partition.Foreseen())
	o.progress.Store(p)
	o.roster.alarm.offer(nextTick(p.timers, o.roster.reader.now.Load()))
}
