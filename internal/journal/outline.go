package journal

import (
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/interval"
)

// Outline is the little that a lane must know of an entry to pass over it.
type Outline struct {
	Happened interval.Time
	Route    core.Route
	Bytes    uint32
	// IsPlain is set for a document that is no retry. To pass over one is only to move time on.
	IsPlain bool
}

// Outline returns the entry's.
func (e *Entry) Outline() Outline {
	return Outline{interval.FromTime(e.Happened()), e.Route, uint32(e.Size()), e.Kind == Document && !e.IsRetry()}
}

// Run sums up plain documents that follow each other in the log.
type Run struct {
	Last   wire.Position
	Latest interval.Time
	Bytes  int
}

// Add extends the run by a document.
func (r *Run) Add(o Outline) {
	if r.Bytes == 0 || o.Happened > r.Latest {
		r.Latest = o.Happened
	}
	r.Bytes += int(o.Bytes)
}
