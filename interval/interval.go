// Package interval holds the timestamps of events and the relations between them.
//
// An event is not a point in time: it starts when its publisher releases it and
// finishes when the server receives it.
package interval

import (
	"math"
	"time"
)

// Time counts nanoseconds since 1970-01-01T00:00:00Z, which covers the years 1678 to 2261.
type Time int64

// The ends of time. Arithmetic stops at them rather than wrapping around.
const (
	Earliest Time = math.MinInt64
	Latest   Time = math.MaxInt64
)

// FromTime converts t, giving Earliest or Latest if it is out of range.
func FromTime(t time.Time) Time {
	const maxSeconds = math.MaxInt64 / int64(time.Second)
	switch seconds := t.Unix(); {
	case seconds >= maxSeconds:
		return Latest
	case seconds < -maxSeconds:
		return Earliest
	default:
		return Time(seconds*int64(time.Second) + int64(t.Nanosecond()))
	}
}

// UTC converts t to a time.Time.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// String formats t as RFC 3339 in UTC, with no trailing zeros in the fraction.
func (t Time) String() string { return t.UTC().Format(time.RFC3339Nano) }

// Add returns t+d, or the end of time that the sum would pass.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	switch {
	case d > 0 && sum < t:
		return Latest
	case d < 0 && sum > t:
		return Earliest
	}
	return sum
}

// Interval is the time from Start to Finish, both included.
type Interval struct {
	Start, Finish Time
}

// At returns the instant t.
func At(t Time) Interval { return Interval{t, t} }

// IsInstant reports whether a starts when it finishes.
func (a Interval) IsInstant() bool { return a.Start == a.Finish }

// Union returns the shortest interval that covers a and b.
func (a Interval) Union(b Interval) Interval {
	return Interval{min(a.Start, b.Start), max(a.Finish, b.Finish)}
}

// Intersects reports whether a and b share a time. Intervals that touch do.
func (a Interval) Intersects(b Interval) bool {
	return a.Start <= b.Finish && b.Start <= a.Finish
}

// Within reports whether a lasts no longer than d.
func (a Interval) Within(d time.Duration) bool { return a.Finish <= a.Start.Add(d) }

// String formats a as "[start, finish]".
func (a Interval) String() string { return "[" + a.Start.String() + ", " + a.Finish.String() + "]" }
