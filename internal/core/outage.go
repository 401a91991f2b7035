package core

import (
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

// IncompleteOutage is in the Incomplete of a result whose timer fell in an outage.
const IncompleteOutage = "outage"

// An outage is a time in which nothing could arrive, and the grace after it, in which senders come back.
//
// Until the grace ends, the timers that were set before it are taken off the clock as they come due, and
// so is all that they may need and that would lapse. They are then put back, and fire in the order of their
// own times. Which entries are held follows from the outage and the time, so a snapshot does not say.
type outage struct {
	from, until, ends interval.Time
	phase             outagePhase
}

// The phases are stored, so none may change.
type outagePhase uint8

const (
	noOutage outagePhase = iota
	holding
	releasing
)

// Outage tells the engine that nothing could reach it between two times, and moves time to the second.
// The deadlines of what came before then, if they fall by the end of the grace, wait for that end.
func (e *Engine) Outage(from, until time.Time, grace time.Duration) {
	if e.hasStarted() {
		e.beginHold(min(instant(from), instant(until)), instant(until), grace)
	}
	e.Advance(until)
}

// SiteOutage is a time in which one of several sites could take nothing, while the others went on.
type SiteOutage struct {
	Until time.Time
	Grace time.Duration
	// Deadlines that have waited for longer than Patience fire first.
	Patience time.Duration
}

// ForGood is a Patience that never ends.
const ForGood = 100 * 365 * 24 * time.Hour

// SiteOutage moves time to the beginning of one, which is as far as the other sites have come.
func (e *Engine) SiteOutage(from time.Time, o SiteOutage) { e.siteOutage(from, o, e.Advance) }

func (e *Engine) siteOutage(from time.Time, o SiteOutage, advance func(time.Time)) {
	advance(from)
	if e.outage.phase == holding && e.now > e.outage.from.Add(o.Patience) {
		e.outage.ends = e.now
		advance((e.now + 1).UTC())
	}
	e.beginHold(e.now, instant(o.Until), o.Grace)
}

func (e *Engine) beginHold(from, until interval.Time, grace time.Duration) {
	o, end := &e.outage, max(e.now, until)
	if o.phase == noOutage { // Otherwise the last grace was cut short, and its outage goes on.
		e.advance(from)
		*o = outage{from: e.now, until: end, ends: end, phase: holding}
	}
	o.until, o.ends = max(o.until, end), min(max(o.ends, end.Add(grace)), interval.Latest-2)
}

// CutGrace ends the grace now, and fires what has waited for it.
func (e *Engine) CutGrace() {
	if e.outage.phase == holding {
		e.outage.ends = e.now
		e.advance(e.now + 1)
	}
}

// CopyOutage gives an engine at the same time as another any outage that that one is in.
func (e *Engine) CopyOutage(from *Engine) { e.outage = from.outage }

// covers reports whether an alarm falls in the outage.
func (o *outage) covers(alarm *state.Entry) bool {
	return o.phase != noOutage && alarm.Due <= o.ends && alarm.Span.Finish <= o.until
}

// holds reports whether an entry whose time has come must wait for the end of the grace.
func (o *outage) holds(e *state.Entry) bool {
	return o.phase == holding && e.Store().IsHeld && (e.Store().Phase == state.Lapse || o.covers(e))
}

// delays reports whether a subscription on document time must take no step until the grace ends.
// What arrives meanwhile then takes its place by its own time.
func (o *outage) delays(s *subscription) bool {
	return o.phase == holding && s.program.hasDeadlines
}

// marks reports whether what an alarm detects was decided without the time of the outage.
func (o *outage) marks(alarm *state.Entry) bool {
	if alarm.Store().Role == wakeRole {
		return o.phase == releasing && alarm.Due <= o.ends && alarm.Store().Account().Owner.(*subscription).program.hasDeadlines
	}
	return o.covers(alarm) && (alarm.Store().IsHeld || alarm.Due <= o.until)
}

// graceFor describes an input that says when it was sent, or else gives interval.Earliest.
func (o *outage) graceFor(sent interval.Time) eventgraph.Grace {
	return eventgraph.Grace{IsOpen: o.phase != noOutage, Sent: max(sent, o.from)}
}

// endGrace puts back what was held.
func (e *Engine) endGrace() {
	e.now, e.outage.phase = e.outage.ends, releasing
	e.space.EndHold()
}

// holdOverdue takes off the clock what a snapshot, or a subscription that has moved here, has put back on it.
func (e *Engine) holdOverdue() {
	clock := &e.space.Arrival
	for _, next := range [...]func() *state.Entry{clock.NextAlarm, clock.NextLapse} {
		for entry := next(); entry != nil && entry.Due <= e.now && e.outage.holds(entry); entry = next() {
			entry.Hold()
		}
	}
}

func (o *outage) write(w *event.Encoder) {
	w.Count(int(o.phase))
	if o.phase != noOutage {
		writeTimes(w, &o.from, &o.until, &o.ends)
	}
}

func (o *outage) read(r *event.Decoder) {
	phase, _ := r.Index(int(releasing) + 1)
	o.phase = outagePhase(phase)
	if o.phase != noOutage {
		readTimes(r, &o.from, &o.until, &o.ends)
	}
}
