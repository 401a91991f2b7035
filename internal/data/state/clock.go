package state

import (
	"slices"

	"github.com/exmlql/exmlqld/interval"
)

// Phase orders the alarms that are due at one time.
type Phase uint8

// The phases. A Lapse rings no alarm: the entry is dropped once time has passed its Due.
const (
	Lapse Phase = iota
	// PeriodEnd rings when time reaches Due, before the events of that time.
	PeriodEnd
	// Event is an occurrence that waits on document time.
	Event
	// Deadline rings once time has passed Due.
	Deadline
	// AfterDeadlines rings last.
	AfterDeadlines
)

// Clock orders the entries of many stores by their Due.
//
// Most stores get their entries in that order already. On the arrival clock those form a line
// of which only the head is on the agenda, so a timer costs the same however many are set.
type Clock struct{ alarms, lapses agenda }

// NextAlarm returns the entry whose alarm is first, or nil. It rings until it is removed.
func (c *Clock) NextAlarm() *Entry { return c.alarms.top() }

// NextLapse returns the entry that lapses first, or nil.
func (c *Clock) NextLapse() *Entry { return c.lapses.top() }

// Expire removes the entries that lapse before now.
func (c *Clock) Expire(now interval.Time) {
	for e := c.NextLapse(); e != nil && e.Due < now; e = c.NextLapse() {
		e.Expire()
	}
}

// Expire removes an entry whose time has run out.
func (e *Entry) Expire() {
	if report := e.Store().account.space.OnExpire; report != nil {
		report(e)
	}
	e.Remove()
}

// Reschedule gives each entry a new Due.
func (s *Store) Reschedule(dueOf func(*Entry) interval.Time) {
	for e := s.oldest; e != nil; e = e.newer {
		s.unschedule(e)
		e.inLine = false
	}
	for e := s.oldest; e != nil; e = e.newer {
		e.Due = dueOf(e)
		s.schedule(e)
	}
}

// Hold takes an entry off the arrival clock until EndHold. It keeps its Due, and can be removed.
func (e *Entry) Hold() {
	s := e.Store()
	s.unschedule(e)
	e.clock, e.inLine = &s.account.space.held, false
	e.clock.agenda(s.Phase).push(e, s.Phase)
}

// EndHold puts all that is held back on the arrival clock.
func (s *Space) EndHold() {
	for _, e := range slices.Concat(s.held.alarms.entries(), s.held.lapses.entries()) {
		phase := e.Store().Phase
		e.clock = &s.Arrival
		s.Arrival.agenda(phase).push(e, phase)
	}
	s.held = Clock{}
}

// IsDue reports whether an alarm, which may be nil, rings before the events of a time.
func (e *Entry) IsDue(t interval.Time) bool {
	return e != nil && (e.Due < t || e.Due == t && e.Store().Phase < Deadline)
}

// Rank orders the entries that have one Due: by phase, then as they were stored.
func (e *Entry) Rank() uint64 { return newItem(e, e.Store().Phase).rank }

func (c *Clock) agenda(phase Phase) *agenda {
	if phase == Lapse {
		return &c.lapses
	}
	return &c.alarms
}

func (s *Store) schedule(e *Entry) {
	e.clock = &s.account.space.Arrival
	switch {
	case e.Due == interval.Latest:
		return
	case s.account.ClockOf != nil && !s.OnArrival:
		e.clock = s.account.ClockOf(e)
	case s.line == nil:
		s.line, s.lineEnd, e.inLine = e, e.Due, true
	case e.Due >= s.lineEnd:
		s.lineEnd, e.inLine = e.Due, true
		return
	}
	e.clock.agenda(s.Phase).push(e, s.Phase)
}

func (s *Store) unschedule(e *Entry) {
	switch {
	case e == s.line:
		next := e.newer
		for next != nil && !next.inLine {
			next = next.newer
		}
		s.line = next
		e.clock.agenda(s.Phase).remove(e)
		if next != nil {
			e.clock.agenda(s.Phase).push(next, s.Phase)
		}
	case !e.inLine && e.Due != interval.Latest:
		e.clock.agenda(s.Phase).remove(e)
	}
}
