package core

import (
	"cmp"
	"time"

	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

// A moment is a time on the arrival clock: before the documents of that time, or after them, as a deadline is.
type moment struct {
	time    interval.Time
	isAfter bool
}

var (
	always = moment{time: interval.Earliest}
	never  = moment{time: interval.Latest}
)

func (m moment) rank() uint64 {
	if m.isAfter {
		return 1
	}
	return 0
}

func (m moment) before(n moment) bool {
	return cmp.Or(cmp.Compare(m.time, n.time), cmp.Compare(m.rank(), n.rank())) < 0
}

func earlier(m, n moment) moment {
	if n.before(m) {
		return n
	}
	return m
}

// A watermark estimates document time: the greatest f seen, plus the arrival time since that came, minus LATE.
type watermark struct{ greatest, arrived interval.Time }

// shift adds to t how far the watermark trails the arrival clock, or with a sign of -1 takes that
// away. The gap between the two can be longer than a Duration holds, so it is added in halves.
func (w watermark) shift(t interval.Time, late, sign time.Duration) interval.Time {
	t, gap := t.Add(sign*late), uint64(w.arrived-w.greatest)
	if w.arrived < w.greatest {
		gap, sign = -gap, -sign
	}
	return t.Add(sign * time.Duration(gap/2)).Add(sign * time.Duration(gap-gap/2))
}

// reaches returns when the watermark will show t. That is short of never, so that a drain gets there.
func (w watermark) reaches(t interval.Time, late time.Duration) moment {
	return moment{time: min(w.shift(t, late, 1), interval.Latest-1)}
}

// rings returns when an alarm is due by the watermark.
func (w watermark) rings(alarm *state.Entry, late time.Duration) moment {
	return moment{w.reaches(alarm.Due, late).time, alarm.Store().Phase >= state.Deadline}
}

// A documentClock is the time of a subscription with AT: a watermark that never goes back, nor past the arrival clock.
type documentClock struct {
	watermark
	// floor is what the clock showed when the greatest f came.
	floor interval.Time
	late  time.Duration
}

func (c *documentClock) capped() watermark { return watermark{min(c.greatest, c.arrived), c.arrived} }

func (c *documentClock) at(now interval.Time) interval.Time {
	if c.greatest == interval.Earliest {
		return c.floor
	}
	return max(c.floor, c.capped().shift(now, c.late, -1))
}

func (c *documentClock) observe(f, now interval.Time) {
	if f > c.greatest {
		c.floor, c.watermark = c.at(now), watermark{f, now}
	}
}

// due returns when an alarm is due by the clock.
func (c *documentClock) due(alarm *state.Entry) moment {
	if alarm.IsDue(c.floor) {
		return always
	}
	return c.capped().rings(alarm, c.late)
}
