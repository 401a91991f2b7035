package partition

import (
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/interval"
)

// Quiet says which of the next documents would do nothing in a lane but move its clock.
type Quiet struct {
	appetite Appetite
	until    interval.Time
}

// Quiet holds until the lane's next entry.
func (l *Lane) Quiet() Quiet { return Quiet{l.Appetite(), l.Engine().QuietUntil()} }

// Covers reports whether a document is one of them.
func (q Quiet) Covers(o journal.Outline) bool {
	return o.Happened < q.until && !q.appetite.Wants(o.Route)
}

// PassOver takes the next entries in one step. Quiet must cover them.
func (l *Lane) PassOver(run journal.Run) {
	l.Engine().Advance(run.Latest.UTC())
	l.position, l.partition.foreseen = run.Last, max(l.partition.foreseen, run.Last.Sequence)
}

// CanPreview reports whether the next entry is a document that the engine will read, and has not previewed.
// One that is known to kill the process may come after it, and then none is read early.
func (l *Lane) CanPreview(next *journal.Entry) bool {
	return next.IsReadable() && !l.Engine().HasPreviewed(next.Sequence) && !l.isSpared(next) && len(l.fatal) == 0
}
