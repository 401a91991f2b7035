package replay

import (
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// A desk has the rooms in which one goroutine scans. The last to come back is used first, as it is still in the cache.
type desk struct{ spare []*room }

type room struct {
	// largest is the size of the largest document that it has held.
	largest int
	scanned core.Scanned
}

// scan uses the room that take will return.
func (d *desk) scan(document *corpus.Document, sequence uint64, limits *core.Limits) *core.Scanned {
	if len(d.spare) == 0 {
		d.spare = append(d.spare, new(room))
	}
	r := d.spare[len(d.spare)-1]
	r.largest = max(r.largest, len(document.XML))
	to := core.DocumentOf(&r.scanned)
	to.Subject, to.Header, to.XML = document.Subject, document.Header, document.XML
	to.Start, to.Finish, to.Sequence = document.Start, document.Finish, sequence
	core.ScanInPlace(&r.scanned, limits)
	return &r.scanned
}

func (d *desk) take() *room {
	r := d.spare[len(d.spare)-1]
	d.spare = d.spare[:len(d.spare)-1]
	return r
}

// reclaimNext starts to take the rooms that will soon be used back from the core that has read them.
func (d *desk) reclaimNext() {
	if top := len(d.spare) - 1; top >= 3 {
		core.PrefetchHead(&d.spare[top-3].scanned)
		core.Reclaim(&d.spare[top-1].scanned)
	}
}

func (d *desk) heldBytes() (bytes int) {
	for _, r := range d.spare {
		bytes += r.largest
	}
	return bytes
}
