package core

import (
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// A timeline decides the order of a subscription's steps on document time.
//
// Occurrences with different values of the keys that every block binds never meet, so each
// such key has a lane of its own. Two things always hold. The steps of one lane never go back in
// time. And nothing is forgotten that a step which is not late could use: a lane's entries expire
// as its own steps pass them, or else as the horizon does, which for a slow lane stands still.
//
// The queues follow from the lanes, their entries and the arrival clock, and are not in snapshots.
// Whoever changes a lane touches it, and settle then puts it where it belongs.
type timeline struct {
	documentClock
	program *program
	account *state.Account
	// latestStep is of any lane. forgotten is what the horizon is at least, as the lanes before it may be gone.
	latestStep, forgotten interval.Time
	lanes                 map[string]*lane
	touched               []*lane
	queues                [queueCount]laneQueue
	// shared has the marks that several lanes read, such as those of a ONCE PER with fewer keys.
	// perDocument has those that matter only while occurrences of their document wait.
	shared, perDocument state.Clock
	key                 []byte
	frozen              *frozenLanes
}

// A lane is the time of one key.
type lane struct {
	key string
	// punctual has the waiting occurrences that came before the clock had passed them.
	// The others, the stragglers, are in rest with the timers and all that expires.
	punctual, rest state.Clock
	laneTimes
	places    [queueCount]int32
	isTouched bool
}

type laneTimes struct {
	own      watermark
	lastStep interval.Time
	// A lane is slow until its own watermark shows slowUntil, which is otherwise interval.Earliest.
	// horizon is then the timeline's, as it was when the lane became slow.
	slowUntil, horizon interval.Time
}

// longestLag is how far the horizon can be behind the clock.
const longestLag = 7 * 24 * time.Hour

func newTimeline(g *program) *timeline {
	t := &timeline{program: g, latestStep: interval.Earliest, forgotten: interval.Earliest, lanes: map[string]*lane{}}
	t.greatest, t.floor, t.late = interval.Earliest, interval.Earliest, g.Plan.Late
	for number := range t.queues {
		t.queues[number].number = number
	}
	return t
}

func (l *lane) isSlow() bool { return l.slowUntil != interval.Earliest }

// next returns the lane's next alarm, or nil.
func (l *lane) next() *state.Entry {
	a, b := l.punctual.NextAlarm(), l.rest.NextAlarm()
	if a == nil || b != nil && (b.Due < a.Due || b.Due == a.Due && b.Rank() < a.Rank()) {
		return b
	}
	return a
}

// keyOf is valid until the next call.
func (t *timeline) keyOf(o *event.Occurrence) []byte {
	t.key = event.AppendKey(t.key[:0], o.Rows[0], t.program.commonKeys)
	return t.key
}

// touch returns the lane of a key, to be changed.
func (t *timeline) touch(key []byte) *lane {
	l := t.lanes[string(key)]
	if l == nil {
		l = &lane{key: string(key)}
		l.own.greatest, l.lastStep, l.slowUntil = interval.Earliest, interval.Earliest, interval.Earliest
		t.lanes[l.key] = l
	}
	return t.touchLane(l)
}

func (t *timeline) touchLane(l *lane) *lane {
	t.preserve(l)
	if !l.isTouched {
		l.isTouched, t.touched = true, append(t.touched, l)
	}
	return l
}

// laneOf touches the lane of an entry, and returns nil if it belongs to none.
func (t *timeline) laneOf(e *state.Entry) *lane {
	keys, markKeys := t.program.commonKeys, e.Store().MarkKeys
	if len(keys) > 0 && !e.IsEmpty() {
		return t.touch(t.keyOf(e.Occurrence()))
	}
	if slices.ContainsFunc(keys, func(v plan.Var) bool { return !slices.Contains(markKeys, v) }) {
		return nil
	}
	t.key = t.key[:0]
	for _, v := range keys {
		t.key = event.AppendKeyValue(t.key, event.KeyValue(e.Bucket().Key(), slices.Index(markKeys, v)))
	}
	return t.touch(t.key)
}

// clockOf chooses the clock of a new entry.
func (t *timeline) clockOf(e *state.Entry) *state.Clock {
	switch l := t.laneOf(e); {
	case l == nil && e.Store().Uncounted:
		return &t.perDocument
	case l == nil:
		return &t.shared
	case e.Store().Role == waitingRole && len(e.Bucket().Key()) == 0:
		return &l.punctual
	default:
		return &l.rest
	}
}

// horizon returns the time before which an occurrence is late, unless its lane is slow.
func (t *timeline) horizon(clock interval.Time) interval.Time {
	return max(t.forgotten, t.latestStep.Add(-t.program.span), clock.Add(-longestLag))
}

// settle brings the queues up to a moment.
func (t *timeline) settle(now moment) {
	for i, l := range t.touched {
		l.isTouched, t.touched[i] = false, nil
		t.place(l, now)
	}
	t.touched = t.touched[:0]
	for !now.before(t.pauseEnds()) {
		t.place(t.queues[pausing].first().lane, now)
	}
	for !now.before(t.overtakes()) {
		t.place(t.queues[overtaken].first().lane, now)
	}
}

func (t *timeline) pauseEnds() moment {
	first := t.queues[pausing].first()
	return moment{first.time, first.rank > 0}
}

func (t *timeline) overtakes() moment {
	if l := t.queues[overtaken].first().lane; l != nil {
		return t.due(l.punctual.NextAlarm())
	}
	return never
}

// place puts a lane in the queues where it now belongs.
func (t *timeline) place(l *lane, now moment) {
	next, pause, isHeld := l.next(), never, false
	if l.isSlow() {
		pause = l.own.reaches(l.slowUntil, t.late)
		if !now.before(pause) {
			t.preserve(l)
			l.slowUntil, pause = interval.Earliest, never
		} else if release := t.releaseOf(l, next, now); now.before(release) {
			pause, isHeld = earlier(pause, release), true
		}
	}
	var times [queueCount]interval.Time
	var ranks [queueCount]uint64
	for number := range times {
		times[number] = interval.Latest
	}
	times[pausing], ranks[pausing] = pause.time, pause.rank()
	if punctual := l.punctual.NextAlarm(); isHeld && punctual != nil {
		times[overtaken] = punctual.Due
	} else if !isHeld && next != nil {
		times[runnable], ranks[runnable] = next.Due, next.Rank()
	}
	switch lapse := l.rest.NextLapse(); {
	case l.isSlow():
		times[lagging] = max(l.lastStep, l.horizon)
	case lapse != nil:
		times[expiring] = lapse.Due
	case next == nil:
		times[expiring] = l.lastStep
	}
	for number := range t.queues {
		t.queues[number].set(l, times[number], ranks[number])
	}
}

// releaseOf returns when a slow lane lets its next alarm go: when that, or an occurrence behind it, is due.
func (t *timeline) releaseOf(l *lane, next *state.Entry, now moment) moment {
	punctual := l.punctual.NextAlarm()
	if next == punctual || punctual != nil && !now.before(t.due(punctual)) {
		return always
	}
	release := never
	if next.Store().Role != waitingRole {
		release = l.own.rings(next, t.late)
	}
	t.key = append(t.key[:0], l.key...)
	if straggler := t.account.Store(t.program.stragglers).Find(t.key).Oldest(); straggler != nil {
		release = earlier(release, moment{time: straggler.Span.Finish.Add(t.late)})
	}
	return release
}

// next returns the first of the alarms that wait only for the subscription's clock, or nil.
func (t *timeline) next(now moment) *state.Entry {
	t.settle(now)
	if l := t.queues[runnable].first().lane; l != nil {
		return l.next()
	}
	return nil
}

// nextDue is next for an alarm whose time has come.
func (t *timeline) nextDue(now moment) *state.Entry {
	if next := t.next(now); next != nil && !now.before(t.due(next)) {
		return next
	}
	return nil
}

// step notes that a lane takes a step.
func (t *timeline) step(l *lane, at interval.Time) {
	l.lastStep, t.latestStep = max(l.lastStep, at), max(t.latestStep, at)
	l.rest.Expire(at)
	t.perDocument.Expire(min(at, t.queues[lagging].first().time))
}

// catchUp ends the slowness of the lane that lags most, and reports whether any was slow.
func (t *timeline) catchUp(now moment) bool {
	t.settle(now)
	l := t.queues[lagging].first().lane
	if l != nil {
		t.preserve(l)
		l.slowUntil = interval.Earliest
		t.place(l, now)
	}
	return l != nil
}

// sweep drops what only a late occurrence could use. How often it is called changes nothing.
func (t *timeline) sweep(now moment, clock interval.Time) {
	t.settle(now)
	// A clock that has leapt leaves alarms behind the horizon, until they are taken.
	horizon := min(t.horizon(clock), t.queues[runnable].first().time)
	for first := t.queues[expiring].first(); first.time < horizon; first = t.queues[expiring].first() {
		l := first.lane
		l.rest.Expire(horizon)
		if l.rest.NextLapse() == nil && l.next() == nil && l.lastStep < horizon {
			t.queues[expiring].set(l, interval.Latest, 0)
			delete(t.lanes, l.key)
		} else {
			t.place(l, now)
		}
	}
	horizon = min(horizon, t.queues[lagging].first().time)
	t.shared.Expire(horizon)
	t.perDocument.Expire(horizon)
}

// nextSweep returns the arrival time after which, with no step, sweep will have something to drop.
func (t *timeline) nextSweep() interval.Time {
	next := t.queues[expiring].first().time
	for _, lapse := range [...]*state.Entry{t.shared.NextLapse(), t.perDocument.NextLapse()} {
		if lapse != nil && lapse.Due < t.queues[lagging].first().time {
			next = min(next, lapse.Due)
		}
	}
	if next == interval.Latest {
		return next
	}
	return t.capped().shift(next.Add(longestLag), t.late, 1)
}
