package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
	"github.com/exmlql/exmlqld/patterns"
)

const furthestAhead = time.Hour

// stragglerKey sets stragglers apart, in the stores of waiting occurrences, from those with no key.
var stragglerKey = []byte{1}

func (s *subscription) isWaiting() bool {
	return s.account != nil && slices.ContainsFunc(s.program.waiting, func(store int) bool { return s.account.Store(store).Oldest() != nil })
}

// clockOf returns what a timeline's clock shows. It has not started while all is held for Flush.
func (e *Engine) clockOf(t *timeline) interval.Time {
	if e.config.HoldDocumentTime {
		return interval.Earliest
	}
	return t.at(e.now)
}

// hold makes a document's occurrences wait for their time, and takes all whose time has come.
func (e *Engine) hold(s *subscription, all []*event.Occurrence) {
	t, now := s.timeline, moment{time: e.now}
	t.settle(now)
	clock := e.clockOf(t)
	kept, latest := e.arena.Lists.Take(len(all))[:0], interval.Earliest
	for _, o := range all {
		if reason, _ := e.refusalOf(t, o, clock); reason == "" {
			kept, latest = append(kept, o), max(latest, o.Span.Finish)
		}
	}
	e.input.refuser, e.input.refused = s, len(all)-len(kept)
	for i := 0; e.input.refused > 0 && i < len(all); i++ {
		if reason, cause := e.refusalOf(t, all[i], clock); reason != "" {
			e.setOccurrenceAside(reason, all[i], cause)
		}
	}
	// The occurrences of one step must lie together.
	slices.SortStableFunc(kept, func(a, b *event.Occurrence) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Span.Start, b.Span.Start), cmp.Compare(a.Span.Finish, b.Span.Finish))
	})
	for _, o := range kept {
		if e.tracing != nil {
			e.tracing.held(o)
		}
		// While it waits, these two fields hold its patterns.Cause.
		waiting := *o
		waiting.WaitedFrom, waiting.FirstTime = event.Step(e.input.source.Base), latest
		e.enqueue(t, &waiting, clock)
	}
	t.observe(latest, e.now)
	// The wake takes what is left, each step in a turn of its own.
	const mostTimers = 1024
	for timers := 0; timers < mostTimers && !e.config.HoldDocumentTime && !e.outage.delays(s); {
		next := t.nextDue(now)
		if next == nil {
			break
		} else if next.Store().Role != waitingRole {
			timers++
		}
		e.takeWaiting(s, now)
	}
}

// refusalOf says why an occurrence cannot be taken, if it cannot.
func (e *Engine) refusalOf(t *timeline, o *event.Occurrence, clock interval.Time) (Reason, string) {
	lastStep, horizon := interval.Earliest, t.horizon(clock)
	if l := t.lanes[string(t.keyOf(o))]; l != nil {
		lastStep = l.lastStep
		if l.isSlow() {
			horizon = l.horizon
		}
	}
	switch f := o.Span.Finish; {
	case f < horizon && lastStep < horizon:
		return Late, fmt.Sprintf("its time %v is before %v, which was the horizon when it arrived at %v", f, horizon, e.now)
	case f < lastStep:
		return Late, fmt.Sprintf("its time %v is before %v, which was already taken when it arrived at %v", f, lastStep, e.now)
	case f == interval.Latest:
		return Future, fmt.Sprintf("its time is after the year 2261, and it arrived at %v", e.now)
	case f > e.now.Add(furthestAhead):
		return Future, fmt.Sprintf("its time %v is over an hour after its arrival at %v", f, e.now)
	}
	return "", ""
}

// enqueue stores a waiting occurrence. One that the clock has passed is a straggler, and makes its lane slow.
func (e *Engine) enqueue(t *timeline, o *event.Occurrence, clock interval.Time) {
	l, f := t.touch(t.keyOf(o)), o.Span.Finish
	if f > l.own.greatest {
		l.own = watermark{f, e.now}
	}
	waiting := t.account.Store(t.program.waiting[o.Members[0].Block])
	if f >= clock {
		waiting.Add(nil, o, f)
		return
	}
	if !l.isSlow() {
		l.horizon = t.horizon(clock)
	}
	l.slowUntil = max(l.slowUntil, f.Add(t.program.span))
	arrival := t.account.Store(t.program.stragglers).Mark(t.keyOf(o), &event.Extent{Span: interval.At(e.now)}, interval.Latest)
	waiting.Add(stragglerKey, o, f).Tie(arrival)
}

// takeWaiting takes the next step of a timeline: an element or a timer.
func (e *Engine) takeWaiting(s *subscription, now moment) {
	t := s.timeline
	next := t.next(now)
	step := eventgraph.Step{Number: event.Step(e.number(1)), Time: next.Due}
	if e.tracing != nil {
		e.tracing.timer(s, next.Due)
	}
	var cause patterns.Cause
	if next.Store().Role == waitingRole {
		cause.Until = next.FirstTime
		step.Occurrences, cause.Base = e.release(t, step.Number, now)
		for _, o := range step.Occurrences {
			t.step(t.touch(t.keyOf(o)), step.Time)
		}
	} else {
		l := t.touchLane(t.queues[runnable].first().lane)
		var detects bool
		if step, detects = e.graph.Ring(next, step.Number); !detects {
			return
		}
		t.step(l, step.Time)
	}
	e.sender.Begin(s.program.outputs, cause)
	e.takeStep(s, step)
}

// release removes the occurrences of the next element from their lanes, and gives them their step.
func (e *Engine) release(t *timeline, step event.Step, now moment) (all []*event.Occurrence, document uint64) {
	first := t.next(now).Extent
	for next := t.next(now); next != nil && next.Store().Role == waitingRole && next.Extent == first; next = t.next(now) {
		o := next.Occurrence()
		next.Remove()
		t.touch(t.keyOf(o))
		if e.tracing != nil {
			e.tracing.released(o, step)
		}
		document, o.WaitedFrom, o.FirstTime = uint64(o.WaitedFrom), 0, o.Span.Finish
		o.First, o.Last, o.Members[0].Step = step, step, step
		all = e.arena.Lists.Append(all, o)
	}
	return all, document
}

// wakeUp takes a step, if the wake was set for one and not for the end of a lane's slowness.
func (e *Engine) wakeUp(s *subscription, wake *state.Entry) {
	now := moment{e.now, wake.Store().Phase >= state.Deadline}
	wake.Remove()
	e.takeTurn(s, func() {
		if !e.outage.delays(s) && s.timeline.nextDue(now) != nil {
			e.takeWaiting(s, now)
		}
	})
}

// setWake sets a timer on the arrival clock for when the timeline next has something to do.
func (e *Engine) setWake(s *subscription) {
	e.sweep(s)
	t, now := s.timeline, moment{time: e.now}
	// The wake names the last document behind it, by which rounds tell a cycle from a backlog.
	cause := event.Extent{Last: event.Step(e.input.source.Base)}
	next := t.next(now)
	wake := earlier(t.pauseEnds(), t.overtakes())
	if next != nil {
		wake = earlier(wake, t.due(next))
	}
	if wake.before(now) {
		wake = now
	}
	if ends := (moment{e.outage.ends, true}); e.outage.delays(s) && wake.before(ends) {
		wake = ends
	}
	old := cmp.Or(s.account.Store(s.program.wake).Oldest(), s.account.Store(s.program.wake+1).Oldest())
	if wake != never && !e.config.HoldDocumentTime {
		store := s.account.Store(s.program.wake + int(wake.rank()))
		if old != nil && old.Store() == store && old.Due == wake.time {
			old.Last = max(old.Last, cause.Last)
			return
		}
		store.Mark(nil, &cause, wake.time)
	}
	if old != nil {
		old.Remove()
	}
}

// sweep drops what the horizon has passed, and arranges for that to happen in silence too.
func (e *Engine) sweep(s *subscription) {
	t := s.timeline
	t.sweep(moment{time: e.now}, e.clockOf(t))
	if e.config.HoldDocumentTime {
		return
	}
	// A sweep that comes too early does no harm, which saves moving the mark at each step.
	marks, next := s.account.Store(s.program.sweep), max(e.now, t.nextSweep())
	if old := marks.Oldest(); next != interval.Latest && (old == nil || next < old.Due) {
		marks.Clear()
		marks.Mark(nil, &event.Extent{}, next)
	}
}
