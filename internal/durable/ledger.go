package durable

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Stamp is what an output says of its place among those of its machine.
type Stamp struct {
	ID wire.Identity
	// Clock is the time of its cause, which tells that from an entry that has taken the same sequence after a loss.
	Clock time.Time
	// Watermark says that all outputs of the entries before this one come before it. Zero says nothing.
	Watermark uint64
}

// Ledger knows which of a machine's outputs were stored by other runs, from the stamps that it has read.
//
// An output is stored if its cause is before the watermark of a stored one. A machine that works in the order of
// its input needs little more. The lanes of a partition can be far apart, and for the causes from the watermark
// on the ledger counts what each subscription has stored.
type Ledger struct {
	// settled is Start.Settled, and watermark that of the last stamp to have one.
	settled, watermark uint64
	// latest is the greatest clock of any stamp, and last the stamp with the greatest cause.
	latest time.Time
	last   Stamp
	// beyond has, under the identity with the ordinal 0, the stamp with the greatest ordinal.
	beyond   map[wire.Identity]Stamp
	pruneAt  int
	setAside []uint64
}

const leastPruned = 1024

func tally(id wire.Identity) wire.Identity {
	id.Ordinal = 0
	return id
}

// Add notes an output that is stored. They must come in the stream's order.
func (l *Ledger) Add(s Stamp) {
	if l.beyond == nil {
		l.beyond = map[wire.Identity]Stamp{}
	}
	l.beyond[tally(s.ID)], l.watermark = s, cmp.Or(s.Watermark, l.watermark)
	if s.Clock.After(l.latest) {
		l.latest = s.Clock
	}
	if s.ID.Cause >= l.last.ID.Cause || s.Clock.After(l.last.Clock) && s.Watermark == s.ID.Cause {
		l.last = s
	}
	if s.ID.Ordinal == math.MaxUint32 {
		l.setAside = append(l.setAside, s.ID.Cause)
	}
	if len(l.beyond) > l.pruneAt {
		maps.DeleteFunc(l.beyond, func(id wire.Identity, _ Stamp) bool { return id.Cause < l.watermark })
		l.pruneAt = 2*len(l.beyond) + leastPruned
	}
}

// Has reports whether an output is stored.
func (l *Ledger) Has(s Stamp) bool {
	switch cause := s.ID.Cause; {
	case cause <= l.settled:
		return true
	case cause > l.last.ID.Cause:
		return false
	case cause < l.watermark:
		return !s.Clock.After(l.latest)
	}
	stored, ok := l.beyond[tally(s.ID)]
	return ok && s.ID.Ordinal <= stored.ID.Ordinal && s.Clock.Equal(stored.Clock)
}

// carryOn raises the watermark of a new output to that of the stored ones, which a lane that replays them has not reached.
// A later run goes by the last watermark, and not the greatest, as one must go back when the input has lost its end.
func (l *Ledger) carryOn(s Stamp) Stamp {
	if l.watermark <= s.ID.Cause {
		s.Watermark = max(s.Watermark, l.watermark)
	}
	return s
}

// Watermark returns the first input entry whose outputs may not all be stored.
func (l *Ledger) Watermark() uint64 { return max(l.watermark, l.settled+1) }

// Last returns the stored output with the greatest cause.
func (l *Ledger) Last() Stamp { return l.last }

// ForgetFrom drops the outputs of an entry and all later ones, which the input has lost.
func (l *Ledger) ForgetFrom(cause uint64) {
	maps.DeleteFunc(l.beyond, func(id wire.Identity, _ Stamp) bool { return id.Cause >= cause })
	l.setAside = slices.DeleteFunc(l.setAside, func(entry uint64) bool { return entry >= cause })
	l.watermark, l.last.ID.Cause = min(l.watermark, cause), min(l.last.ID.Cause, cause-1)
}

// Fatal lists the input entries that have been reported as fatal.
func (l *Ledger) Fatal() []uint64 { return l.setAside }

// GotPast says who has taken an input entry and then stored outputs: the whole machine, or some subscriptions.
// Nobody has taken one that was reported as fatal.
func (l *Ledger) GotPast(entry uint64) (all bool, subscriptions []string) {
	if slices.Contains(l.setAside, entry) {
		return false, nil
	}
	for id := range l.beyond {
		if id.Cause > entry {
			subscriptions = append(subscriptions, id.Subscription)
		}
	}
	return l.watermark > entry, subscriptions
}
