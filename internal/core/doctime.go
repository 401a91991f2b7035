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

// A documentClock is the time of a subscription with AT. Its alarms are the waiting occurrences and the timers.
type documentClock struct {
	state.Clock
	// greatest is the greatest f seen, and arrived when it came. floor is what the clock showed then.
	greatest, arrived, floor interval.Time
	// lastStep is the time of the last step taken.
	lastStep interval.Time
}

const furthestAhead = time.Hour

func newDocumentClock() *documentClock {
	return &documentClock{greatest: interval.Earliest, floor: interval.Earliest, lastStep: interval.Earliest}
}

// trailing shifts t by as much as the clock trails the arrival clock, or by minus that. The
// gap between the two can be longer than a Duration holds, so it is added in halves.
func (c *documentClock) trailing(t interval.Time, late time.Duration, sign time.Duration) interval.Time {
	if c.arrived > c.greatest {
		gap := uint64(c.arrived - c.greatest)
		t = t.Add(sign * time.Duration(gap/2)).Add(sign * time.Duration(gap-gap/2))
	}
	return t.Add(sign * late)
}

func (c *documentClock) at(now interval.Time, late time.Duration) interval.Time {
	if c.greatest == interval.Earliest {
		return c.floor
	}
	return max(c.floor, c.trailing(now, late, -1))
}

func (s *subscription) isWaiting() bool {
	return s.account != nil && slices.ContainsFunc(s.program.waiting, func(store int) bool { return s.account.Store(store).Oldest() != nil })
}

// hold makes a document's occurrences wait for their time, and takes all whose time has come.
func (e *Engine) hold(s *subscription, all []*event.Occurrence) {
	c := s.clock
	kept, latest := e.arena.Lists.Take(len(all))[:0], interval.Earliest
	for _, o := range all {
		switch f := o.Span.Finish; {
		case f < c.lastStep:
			e.setOccurrenceAside(Late, o, fmt.Sprintf("its time %v is before %v, which was already taken when it arrived at %v", f, c.lastStep, e.now))
		case f == interval.Latest:
			e.setOccurrenceAside(Future, o, fmt.Sprintf("its time is after the year 2261, and it arrived at %v", e.now))
		case f > e.now.Add(furthestAhead):
			e.setOccurrenceAside(Future, o, fmt.Sprintf("its time %v is over an hour after its arrival at %v", f, e.now))
		default:
			kept, latest = append(kept, o), max(latest, f)
		}
	}
	if latest > c.greatest {
		c.floor, c.greatest, c.arrived = c.at(e.now, s.Plan.Late), latest, e.now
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
		s.account.Store(s.program.waiting[o.Members[0].Block]).Add(nil, &waiting, o.Span.Finish)
	}
	for now := c.at(e.now, s.Plan.Late); !e.config.HoldDocumentTime && isDue(c.NextAlarm(), now); {
		e.takeWaiting(s)
	}
}

// takeWaiting takes the next step on a document clock: an element or a timer.
func (e *Engine) takeWaiting(s *subscription) {
	c := s.clock
	next := c.NextAlarm()
	step := eventgraph.Step{Number: event.Step(e.number(1)), Time: next.Due}
	if e.tracing != nil {
		e.tracing.timer(s, next.Due)
	}
	var cause patterns.Cause
	if next.Store().Role == waitingRole {
		cause.Until = next.FirstTime
		step.Occurrences, cause.Base = e.release(c, step.Number)
	} else {
		var detects bool
		if step, detects = e.graph.Ring(next, step.Number); !detects {
			return
		}
	}
	c.lastStep = step.Time
	c.Expire(step.Time)
	e.sender.Begin(s.program.outputs, cause)
	e.takeStep(s, step)
}

// release removes the occurrences of the next element from the clock, and gives them their step.
func (e *Engine) release(c *documentClock, step event.Step) (all []*event.Occurrence, document uint64) {
	first := c.NextAlarm().Extent
	for next := c.NextAlarm(); next != nil && next.Store().Role == waitingRole && next.Extent == first; next = c.NextAlarm() {
		o := next.Occurrence()
		next.Remove()
		if e.tracing != nil {
			e.tracing.released(o, step)
		}
		document, o.WaitedFrom, o.FirstTime = uint64(o.WaitedFrom), 0, o.Span.Finish
		o.First, o.Last, o.Members[0].Step = step, step, step
		all = e.arena.Lists.Append(all, o)
	}
	return all, document
}

// setWake sets a timer on the arrival clock for when the document clock will reach its next alarm.
func (e *Engine) setWake(s *subscription) {
	atTime, afterTime := s.account.Store(s.program.wake), s.account.Store(s.program.wake+1)
	old, next := cmp.Or(atTime.Oldest(), afterTime.Oldest()), s.clock.NextAlarm()
	if next != nil && !e.config.HoldDocumentTime {
		store, due := atTime, min(max(e.now, s.clock.trailing(next.Due, s.Plan.Late, 1)), interval.Latest-1)
		if next.Store().Phase >= state.Deadline {
			store = afterTime
		}
		if isDue(next, s.clock.floor) {
			due = e.now
		}
		if old != nil && old.Store() == store && old.Due == due {
			return
		}
		store.Mark(nil, &event.Extent{Last: next.Last}, due)
	}
	if old != nil {
		old.Remove()
	}
}
