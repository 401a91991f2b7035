package core

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

// instant converts t, and keeps it clear of the two values that mean "never".
func instant(t time.Time) interval.Time {
	return min(max(interval.FromTime(t), interval.Earliest+1), interval.Latest-1)
}

// Advance moves time forward with no document, which lets timers fire and stored occurrences expire.
// How often it is called changes when results come, but not what they are.
func (e *Engine) Advance(t time.Time) { e.advance(instant(t)) }

func (e *Engine) advance(t interval.Time) { e.advanceSome(t, math.MaxInt) }

// AdvanceSome is Advance that stops after n timers and expiries, and reports whether it got to t. If not, the engine
// can be read, but must be advanced to t before it is changed or saved. The results are those of one Advance.
func (e *Engine) AdvanceSome(t time.Time, n int) (isDone bool) { return e.advanceSome(instant(t), n) }

func (e *Engine) advanceSome(t interval.Time, n int) (isDone bool) {
	if !e.hasStarted() {
		e.now = t
		e.subscriptions.Scan(func(s *subscription) bool {
			e.start(s)
			return true
		})
	}
	if t < e.now {
		return true
	}
	for ; n > 0; n-- {
		if !e.takeNext(t) {
			e.now, e.rounds = t, rounds{}
			if e.outage.phase == releasing {
				e.outage = outage{}
			}
			return true
		}
	}
	return false
}

// takeNext does the first thing that the arrival clock has to do by t, and reports whether there was any.
func (e *Engine) takeNext(t interval.Time) bool {
	isPastGrace := e.outage.phase == holding && t > e.outage.ends
	if isPastGrace {
		t = e.outage.ends
	}
	alarm, lapse := e.space.Arrival.NextAlarm(), e.space.Arrival.NextLapse()
	if alarm.IsDue(t) {
		t = alarm.Due
	} else {
		alarm = nil
	}
	switch {
	case lapse != nil && lapse.Due < t && e.outage.holds(lapse):
		lapse.Hold()
	case lapse != nil && lapse.Due < t:
		e.expire(lapse, t)
	case alarm != nil && e.outage.holds(alarm):
		alarm.Hold()
	case alarm != nil:
		e.chains.isSpinning = e.rounds.count(alarm, max(e.now, t), e.steps) > mostRounds
		e.now = max(e.now, t)
		e.ring(alarm)
		e.chains.isSpinning = false
	case isPastGrace:
		e.endGrace()
	default:
		return false
	}
	return true
}

// expire drops an entry that lapses on the way to a time.
func (e *Engine) expire(lapse *state.Entry, to interval.Time) {
	e.now = max(e.now, to)
	store := lapse.Store()
	lapse.Expire()
	if store.Role == sweepRole {
		e.sweep(store.Account().Owner.(*subscription))
	}
	e.space.Release()
}

// mostRounds bounds how often timers may set each other, through chains, while no time passes.
const mostRounds = 100

// rounds counts how often, in one advance, timers have set each other while no time passed.
type rounds struct {
	number int
	at     interval.Time
	// start is the first step of this round, or zero before the first timer.
	start uint64
}

func (r *rounds) count(alarm *state.Entry, now interval.Time, steps uint64) int {
	if now != r.at || r.start == 0 {
		*r = rounds{0, now, steps}
	} else if uint64(alarm.Last) >= r.start {
		*r = rounds{r.number + 1, now, steps}
	}
	return r.number
}

func (e *Engine) ring(alarm *state.Entry) {
	s, _ := alarm.Store().Account().Owner.(*subscription)
	e.cause = cause{grace: e.outage.graceFor(alarm.Due), isAfterOutage: e.outage.marks(alarm)}
	switch alarm.Store().Role {
	case claimRole:
		e.dropClaimed(alarm)
	case wakeRole:
		e.wakeUp(s, alarm)
	default:
		if e.tracing != nil {
			e.tracing.timer(s, alarm.Due)
		}
		e.takeTurn(s, func() {
			if c, isSchedule := alarm.Store().Role.(*schedule); isSchedule {
				e.ringSchedule(s, c, alarm)
			} else if step, detects := e.graph.Ring(alarm, event.Step(e.number(1))); detects {
				e.takeStep(s, step)
			}
		})
	}
	e.endTimer()
}

func (e *Engine) endTimer() {
	e.changeTables()
	e.endInput()
	e.takeResults()
}

// NextTimer returns the first time to which it is worth advancing, if there is one.
func (e *Engine) NextTimer() (t time.Time, ok bool) {
	next := interval.Latest
	if alarm := e.space.Arrival.NextAlarm(); alarm != nil {
		if next = alarm.Due; alarm.Store().Phase >= state.Deadline {
			next++
		}
	}
	if lapse := e.space.Arrival.NextLapse(); lapse != nil {
		// Expiry only frees memory, so once a second is enough.
		next = min(next, interval.FromTime(lapse.Due.UTC().Truncate(time.Second).Add(time.Second)))
	}
	if e.outage.phase == holding {
		next = min(next, e.outage.ends+1)
	}
	return next.UTC(), next != interval.Latest
}

// QuietUntil returns a time before which advancing changes nothing but the clock.
func (e *Engine) QuietUntil() interval.Time {
	if !e.hasStarted() || e.outage.phase != noOutage {
		return interval.Earliest
	}
	until := interval.Latest
	if alarm := e.space.Arrival.NextAlarm(); alarm != nil {
		until = alarm.Due
	}
	if lapse := e.space.Arrival.NextLapse(); lapse != nil {
		until = min(until, lapse.Due)
	}
	return until
}

// Flush takes the occurrences that wait on document time, as at the end of the input: no key is slow any more.
// Each subscription's time stops at its clock or its last event, so timers that are due later stay pending.
func (e *Engine) Flush() {
	e.cause = cause{}
	sendersFirst := e.config.HoldDocumentTime && e.chains.anyCycle() == ""
	for round, more := 0, true; more && round <= mostRounds; round++ {
		more = false
		e.subscriptions.Scan(func(s *subscription) bool {
			if s.timeline != nil && s.account != nil && (!sendersFirst || !e.hasSender(s.Name, (*subscription).isWaiting, map[string]bool{})) {
				more = e.flush(s) || more
			}
			return true
		})
	}
}

// flush reports whether s took a step. It leaves to the next round what its own results have brought.
func (e *Engine) flush(s *subscription) (stepped bool) {
	t, now, start := s.timeline, moment{time: e.now}, event.Step(e.steps)
	for ; ; stepped = true {
		for t.catchUp(now) {
		}
		isDone := !s.isWaiting() && t.nextDue(now) == nil
		if next := t.next(now); isDone || next.Store().Role == waitingRole && next.Last >= start {
			e.setWake(s)
			return stepped
		}
		e.takeTurn(s, func() { e.takeWaiting(s, now) })
		e.endTimer()
	}
}

// hasSender reports whether a test holds for a subscription whose results can reach the one with a name.
func (e *Engine) hasSender(name string, test func(*subscription) bool, seen map[string]bool) bool {
	r := e.chains.readers[name]
	if r == nil || seen[name] {
		return false
	}
	seen[name] = true
	var senders []string
	for _, read := range r.reads {
		senders = append(senders, senderOf(read.filter))
	}
	if slices.Contains(senders, anySender) {
		senders = e.Subscriptions("", e.subscriptions.Len())
	}
	return slices.ContainsFunc(senders, func(sender string) bool {
		s := e.find(sender)
		return s != nil && sender != name && (test(s) || e.hasSender(sender, test, seen))
	})
}

// CanDrain returns an error if subscriptions form a cycle, whose timers might never end.
func (e *Engine) CanDrain() error {
	if cycle := e.chains.anyCycle(); cycle != "" {
		return fmt.Errorf("the timers cannot be drained, because subscriptions form a cycle: %s", cycle)
	}
	return nil
}

// Drain flushes, and then moves time on until every timer has fired and every run has ended. No SCHEDULE block has an event in that time.
func (e *Engine) Drain() error {
	if err := e.CanDrain(); err != nil {
		return err
	}
	e.Flush()
	if e.config.HoldDocumentTime {
		e.config.HoldDocumentTime = false
		e.subscriptions.Scan(func(s *subscription) bool {
			if s.timeline != nil && s.account != nil {
				e.setWake(s)
			}
			return true
		})
	}
	if e.outage.phase == holding {
		e.advance(e.outage.ends + 1)
	}
	defer e.pauseSchedules()()
	e.endRuns()
	for e.space.Arrival.NextAlarm() != nil {
		e.ringAll()
		e.endRuns()
	}
	return nil
}

func (e *Engine) ringAll() {
	for alarm := e.space.Arrival.NextAlarm(); alarm != nil; alarm = e.space.Arrival.NextAlarm() {
		if lapse := e.space.Arrival.NextLapse(); lapse != nil && lapse.Due < alarm.Due {
			e.expire(lapse, alarm.Due)
		} else {
			e.now = max(e.now, alarm.Due)
			e.ring(alarm)
		}
	}
}

// endRuns sets a timer for each run that only an event could end, once nothing is left that could send it one.
func (e *Engine) endRuns() {
	isUnfinished := func(s *subscription) bool {
		pending := s.pending()
		return pending.OpenRuns > 0 || pending.isDue() || s.isWaiting()
	}
	var ending []*subscription
	e.subscriptions.Scan(func(s *subscription) bool {
		pending := s.pending()
		if pending.OpenRuns > 0 && !pending.isDue() && !s.isWaiting() && !e.hasSender(s.Name, isUnfinished, map[string]bool{}) {
			ending = append(ending, s)
		}
		return true
	})
	for _, s := range ending {
		end := e.now
		if s.timeline != nil {
			end = s.timeline.latestStep
		}
		for store := range s.timerStores {
			if holdsRuns(store) {
				store.Reschedule(func(*state.Entry) interval.Time { return end })
			}
		}
		if s.timeline != nil {
			e.setWake(s)
		}
	}
}
