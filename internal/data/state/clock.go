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
// of which only the head is in a heap, so a timer costs the same however many are set.
type Clock struct{ alarms, lapses heap }

// NextAlarm returns the entry whose alarm is first, or nil. It rings until it is removed.
func (c *Clock) NextAlarm() *Entry { return c.alarms.top() }

// NextLapse returns the entry that lapses first, or nil.
func (c *Clock) NextLapse() *Entry { return c.lapses.top() }

// Expire removes the entries that lapse before now.
func (c *Clock) Expire(now interval.Time) {
	for len(c.lapses) > 0 && c.lapses[0].due < now {
		c.lapses[0].entry.Expire()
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
	e.clock.heap(s.Phase).push(e, s.Phase)
}

// EndHold puts all that is held back on the arrival clock.
func (s *Space) EndHold() {
	for _, it := range slices.Concat(s.held.alarms, s.held.lapses) {
		phase := it.entry.Store().Phase
		it.entry.clock = &s.Arrival
		s.Arrival.heap(phase).push(it.entry, phase)
	}
	s.held = Clock{}
}

// IsDue reports whether an alarm, which may be nil, rings before the events of a time.
func (e *Entry) IsDue(t interval.Time) bool {
	return e != nil && (e.Due < t || e.Due == t && e.Store().Phase < Deadline)
}

// Rank orders the entries that have one Due: by phase, then as they were stored.
func (e *Entry) Rank() uint64 { return newItem(e, e.Store().Phase).rank }

func (c *Clock) heap(phase Phase) *heap {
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
	e.clock.heap(s.Phase).push(e, s.Phase)
}

func (s *Store) unschedule(e *Entry) {
	switch {
	case e == s.line:
		next := e.newer
		for next != nil && !next.inLine {
			next = next.newer
		}
		if s.line = next; next == nil {
			e.clock.heap(s.Phase).remove(int(e.heapAt))
		} else {
			e.clock.heap(s.Phase).place(int(e.heapAt), newItem(next, s.Phase))
		}
	case !e.inLine && e.Due != interval.Latest:
		e.clock.heap(s.Phase).remove(int(e.heapAt))
	}
}

type item struct {
	due interval.Time
	// rank is the phase, then the order of storing.
	rank  uint64
	entry *Entry
}

func newItem(e *Entry, phase Phase) item { return item{e.Due, uint64(phase)<<60 | e.order, e} }

func (a *item) before(b *item) bool { return a.due < b.due || a.due == b.due && a.rank < b.rank }

// heap has four children to a node, which halves the cache misses of a binary one.
type heap []item

func (h heap) top() *Entry {
	if len(h) == 0 {
		return nil
	}
	return h[0].entry
}

func (h *heap) push(e *Entry, phase Phase) {
	*h = append(*h, item{})
	h.place(len(*h)-1, newItem(e, phase))
}

func (h *heap) remove(at int) {
	n := len(*h) - 1
	last := (*h)[n]
	(*h)[n], *h = item{}, (*h)[:n]
	if at < n {
		h.place(at, last)
	}
	if cap(*h) > 4*maxSpare && n < cap(*h)/8 {
		*h = append(make(heap, 0, 2*n), *h...)
	}
}

// place puts it in the hole at, or as far up or down from there as the order demands.
func (h heap) place(at int, it item) {
	for at > 0 && it.before(&h[(at-1)/4]) {
		at = h.fill(at, (at-1)/4)
	}
	for first := 4*at + 1; first < len(h); first = 4*at + 1 {
		least := first
		for child := first + 1; child < min(first+4, len(h)); child++ {
			if h[child].before(&h[least]) {
				least = child
			}
		}
		if !h[least].before(&it) {
			break
		}
		at = h.fill(at, least)
	}
	h[at], it.entry.heapAt = it, int32(at)
}

// fill moves an item into the hole, and returns the new hole.
func (h heap) fill(hole, from int) int {
	h[hole] = h[from]
	h[hole].entry.heapAt = int32(hole)
	return from
}
