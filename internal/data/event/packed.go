package event

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Packed is an occurrence that outlives its input. It owns its text, and holds only chosen columns.
type Packed struct {
	Extent
	// data holds WaitedFrom, the members, then the rows. A cell is its kind and whether it has a
	// Ref, then its node and text, unless it is missing or repeats the cell above it.
	data []byte
	refs *[]*Ref
}

// Flags beside a cell's kind.
const (
	hasRef     = 0x40
	sameAsLast = 0x80
)

// Pack stores the columns vars of o in p, reusing p's memory if that fits.
func (a *Arena) Pack(p *Packed, o *Occurrence, vars []plan.Var) {
	var refs []*Ref
	data := binary.AppendUvarint(a.packing[:0], uint64(o.WaitedFrom))
	data = binary.AppendUvarint(data, uint64(len(o.Members)))
	for i := range o.Members {
		m := &o.Members[i]
		block := uint64(m.Block) << 1
		if m.Ref != nil {
			block |= 1
			refs = append(refs, a.keep(m.Ref))
		}
		data = binary.AppendUvarint(data, block)
		data = binary.AppendUvarint(data, uint64(m.Step-o.First))
		data = binary.AppendUvarint(data, m.Sequence)
	}
	data = binary.AppendUvarint(data, uint64(len(o.Rows)))
	for i, row := range o.Rows {
		for _, v := range vars {
			switch cell := &row[v]; {
			case cell.Missing():
				data = append(data, byte(value.Missing))
			case i > 0 && *cell == o.Rows[i-1][v]:
				data = append(data, sameAsLast)
			case cell.Ref != nil && cell.Ref.Needs&^plan.NeedValue != 0:
				refs = append(refs, a.keep(cell.Ref))
				data = appendCell(data, cell, hasRef)
			default:
				data = appendCell(data, cell, 0)
			}
		}
	}
	a.packing = data
	const slack = 32
	if cap(p.data) > len(data)+slack {
		p.data = nil
	}
	p.Extent, p.data, p.refs = o.Extent, append(p.data[:0], data...), nil
	if refs != nil {
		kept := refs
		p.refs = &kept
	}
}

func appendCell(data []byte, cell *Cell, flags byte) []byte {
	data = binary.LittleEndian.AppendUint64(append(data, byte(cell.Kind)|flags), cell.Node)
	return append(binary.AppendUvarint(data, uint64(len(cell.Text))), cell.Text...)
}

// Unpack returns the occurrence that was packed with the same vars. Its text points into p.
func (a *Arena) Unpack(p *Packed, vars []plan.Var, width int) *Occurrence {
	u := unpacker{data: p.data, refs: p.Refs()}
	o := a.Occurrences.New()
	o.Extent, o.WaitedFrom = p.Extent, Step(u.uint())
	o.Members = a.Members.Take(int(u.uint()))
	for i := range o.Members {
		m, block := &o.Members[i], u.uint()
		m.Block, m.Step, m.Sequence = int32(block>>1), p.First+Step(u.uint()), u.uint()
		if block&1 != 0 {
			m.Ref = u.ref()
		}
	}
	o.Rows = a.RowLists.Take(int(u.uint()))
	for i := range o.Rows {
		row := a.Row(width)
		for _, v := range vars {
			head := u.data[u.at]
			u.at++
			if head == sameAsLast {
				row[v] = o.Rows[i-1][v]
			} else if head != byte(value.Missing) {
				u.cell(&row[v], head)
			}
		}
		o.Rows[i] = row
	}
	return o
}

// Refs returns the elements that p keeps hold of.
func (p *Packed) Refs() []*Ref {
	if p.refs == nil {
		return nil
	}
	return *p.refs
}

// Size returns the bytes of p's rows and members, without what its Refs point at.
func (p *Packed) Size() int { return len(p.data) }

// CopiedBytes returns the size of the elements that were copied for p. A whole document is copied once for all.
func (p *Packed) CopiedBytes() (n int) {
	for _, ref := range p.Refs() {
		if ref.Needs&(plan.NeedDocument|plan.NeedBytes) == 0 {
			n += len(ref.Source.Bytes)
		}
	}
	return n
}

// Equal reports whether p and other hold the same occurrence. Its nodes tell what its Refs point at.
func (p *Packed) Equal(other *Packed) bool {
	return p.Extent == other.Extent && bytes.Equal(p.data, other.data)
}

// IsEmpty reports whether p is only an Extent, with nothing to unpack.
func (p *Packed) IsEmpty() bool { return len(p.data) == 0 }

// Clear makes p empty. It keeps a small buffer for the next Pack.
func (p *Packed) Clear() {
	const reusable = 256
	if cap(p.data) > reusable {
		p.data = nil
	}
	p.Extent, p.data, p.refs = Extent{}, p.data[:0], nil
}

type unpacker struct {
	data []byte
	at   int
	refs []*Ref
}

func (u *unpacker) uint() uint64 {
	var n uint64
	for shift := 0; ; shift += 7 {
		b := u.data[u.at]
		u.at++
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return n
		}
	}
}

func (u *unpacker) ref() *Ref {
	r := u.refs[0]
	u.refs = u.refs[1:]
	return r
}

func (u *unpacker) cell(c *Cell, head byte) {
	c.Kind, c.Node = value.Kind(head&^hasRef), binary.LittleEndian.Uint64(u.data[u.at:])
	u.at += 8
	n := int(u.uint())
	c.Text = view(u.data[u.at : u.at+n])
	u.at += n
	if head&hasRef != 0 {
		c.Ref = u.ref()
	}
}

// Prefetch starts to bring the first values into the cache.
func (p *Packed) Prefetch() {
	prefetch.Bytes(unsafe.Pointer(unsafe.SliceData(p.data)), min(len(p.data), 128))
}
