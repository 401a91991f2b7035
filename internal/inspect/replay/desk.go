package replay

import "github.com/exmlql/exmlqld/internal/core"

// A desk has the rooms in which one goroutine scans. The last to come back is used first, as it is still in the cache.
type desk struct{ spare []*room }

type room struct {
	// largest is the size of the largest document that it has held.
	largest int
	// wasHandedOver says that another core may have read it since the last scan.
	wasHandedOver bool
	scanned       core.Scanned
}

// scan uses the room that take will return.
func (d *desk) scan(document core.Document, limits core.Limits) *core.Scanned {
	if len(d.spare) == 0 {
		d.spare = append(d.spare, new(room))
	}
	r := d.spare[len(d.spare)-1]
	r.largest, r.wasHandedOver = max(r.largest, len(document.XML)), false
	r.scanned.Scan(document, limits)
	return &r.scanned
}

func (d *desk) take() *room {
	r := d.spare[len(d.spare)-1]
	d.spare = d.spare[:len(d.spare)-1]
	return r
}

// reclaimNext starts to take a room that will soon be used back from the core that has read it.
func (d *desk) reclaimNext() {
	if soon := len(d.spare) - 3; soon >= 0 && d.spare[soon].wasHandedOver {
		core.Reclaim(&d.spare[soon].scanned)
	}
}

func (d *desk) heldBytes() (bytes int) {
	for _, r := range d.spare {
		bytes += r.largest
	}
	return bytes
}
