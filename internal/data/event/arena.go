package event

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Arena holds everything transient about one input. The zero value is ready.
type Arena struct {
	Occurrences slab.Slab[Occurrence]
	Lists       slab.Slab[*Occurrence]
	RowLists    slab.Slab[Row]
	Members     slab.Slab[Member]
	Refs        slab.Slab[Ref]

	cells    slab.Slab[Cell]
	bytes    slab.Slab[byte]
	groups   slab.Slab[[]Row]
	refLists slab.Slab[*Ref]
	// scanned are the stored sources whose trees this input has needed.
	scanned          []*Source
	spare            []*xmlscan.Document
	scratch, packing []byte
}

// Row returns a row of missing cells.
func (a *Arena) Row(width int) Row { return a.cells.Take(width) }

// Rows returns an empty list with room for n rows.
func (a *Arena) Rows(n int) []Row { return a.RowLists.Take(n)[:0] }

// Copy returns a copy of row.
func (a *Arena) Copy(row Row) Row {
	copied := a.Row(len(row))
	copy(copied, row)
	return copied
}

// Text returns a copy of b.
func (a *Arena) Text(b []byte) string {
	copied := a.bytes.Take(len(b))
	copy(copied, b)
	return view(copied)
}

// accepted lifts the scanner's limits for what passed them once, as they may have been lowered since.
var accepted = xmlscan.Limits{Bytes: math.MaxInt32, Depth: math.MaxInt32, Attributes: math.MaxInt32, Expansion: math.MaxInt32}

// Tree returns the elements of s, scanning it again if it was stored without them.
func (a *Arena) Tree(s *Source) *xmlscan.Document {
	if s.Tree != nil {
		return s.Tree
	}
	if err := a.Scan(s, &accepted); err != nil {
		panic(fmt.Sprintf("stored XML no longer scans: %v", err))
	}
	return s.Tree
}

// Scan gives s a Tree that lasts as long as the input.
func (a *Arena) Scan(s *Source, limits *xmlscan.Limits) error {
	var tree *xmlscan.Document
	if n := len(a.spare); n > 0 {
		tree, a.spare = a.spare[n-1], a.spare[:n-1]
	} else {
		tree = new(xmlscan.Document)
	}
	if err := tree.Scan(s.Bytes, s.Charset, limits); err != nil {
		return err
	}
	s.Tree = tree
	a.scanned = append(a.scanned, s)
	return nil
}

// Shed lets the garbage collector have what is no longer used, once much has been handed out.
// Without it, the dead values in the blocks in use would hold all earlier blocks until Reset.
func (a *Arena) Shed() {
	const much = 1 << 16
	if a.Occurrences.Spilled()+a.RowLists.Spilled()+a.cells.Spilled() < much {
		return
	}
	a.Occurrences.Shed()
	a.Lists.Shed()
	a.RowLists.Shed()
	a.Members.Shed()
	a.Refs.Shed()
	a.cells.Shed()
	a.groups.Shed()
	a.refLists.Shed()
}

// Reset ends the life of everything that the arena has handed out.
func (a *Arena) Reset() {
	a.Occurrences.Reset()
	a.Lists.Reset()
	a.RowLists.Reset()
	a.Members.Reset()
	a.Refs.Reset()
	a.cells.Reset()
	a.bytes.Reset()
	a.groups.Reset()
	a.refLists.Reset()
	a.ReleaseTrees()
}

// ReleaseTrees ends the life of just the trees that the arena has scanned.
func (a *Arena) ReleaseTrees() {
	if len(a.scanned) > 0 {
		a.releaseTrees()
	}
}

func (a *Arena) releaseTrees() {
	const spareTrees, spareTreeBytes = 16, 64 << 10
	for _, s := range a.scanned {
		if len(a.spare) < spareTrees && len(s.Bytes) <= spareTreeBytes {
			a.spare = append(a.spare, s.Tree)
		}
		s.Tree = nil
	}
	clear(a.scanned)
	a.scanned = a.scanned[:0]
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
