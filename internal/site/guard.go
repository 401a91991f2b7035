package site

import (
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// A Guard runs one step in which a document meets the sieve or detectors, or else says why that must not be done.
//
// A step is named by the entry of the intake that it is part of, with its number in that as added nanoseconds.
// So it has the same name in every replay. One that is refused must be so in all, and must never have had its outputs stored.
type Guard func(step wire.Position, work func()) (refusal string)

// guarded does a step for a document, unless that has been set aside or now is.
func (s *Site) guarded(it *item, work func()) {
	s.steps++
	switch {
	case it.Fatal != "":
	case s.Guard == nil:
		work()
	default:
		it.Fatal = s.Guard(wire.Position{Sequence: s.At.Sequence, Time: s.At.Time.Add(time.Duration(s.steps))}, work)
	}
}
