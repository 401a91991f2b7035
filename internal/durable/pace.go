package durable

import "time"

const (
	// snapshotRest times a snapshot's duration passes before the next, so that they never take most of the time.
	snapshotRest    = 4
	pressedInterval = 250 * time.Millisecond
)

// Pace says when a machine's next snapshot is due.
type Pace struct {
	// A snapshot is due after Interval if there has been any input, and at once after MostBytes of it.
	Interval  time.Duration
	MostBytes int64
	// IsWanted asks for one whatever has happened.
	IsWanted bool

	taken, rested time.Time
	bytes         int64
	// isFallbackOlder asks for one more even if nothing happens, as the input is kept for the one before the last.
	isFallbackOlder bool
}

// NewPace returns the pace of a machine that has just recovered.
func NewPace(interval time.Duration, mostBytes int64, start Start) Pace {
	return Pace{Interval: interval, MostBytes: mostBytes, IsWanted: start.IsFallback, taken: time.Now(), isFallbackOlder: len(start.Chunks) > 0}
}

// Count notes the size of an input entry.
func (p *Pace) Count(bytes int) { p.bytes += int64(bytes) }

// HasMoved reports whether there has been input since the last snapshot.
func (p *Pace) HasMoved() bool { return p.bytes > 0 }

// IsDue says whether to take a snapshot now. isPressed says that the input cannot be trimmed for lack of one.
func (p *Pace) IsDue(isPressed bool) bool {
	if !p.HasMoved() && !p.isFallbackOlder {
		return p.IsWanted
	}
	now, interval := time.Now(), p.Interval
	if isPressed {
		interval = min(interval, pressedInterval)
	}
	return p.IsWanted || (now.Sub(p.taken) >= interval || p.bytes >= p.MostBytes) && now.After(p.rested)
}

// Taken notes a snapshot that has held the machine from began until now.
func (p *Pace) Taken(began time.Time) {
	p.taken, p.rested = began, time.Now().Add(snapshotRest*time.Since(began))
	p.isFallbackOlder, p.bytes, p.IsWanted = p.HasMoved(), 0, false
}
