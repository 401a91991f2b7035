package event

import (
	"encoding/binary"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// A block's occurrences can be handed from one goroutine to another as a few bytes, which spares the second the
// document. They name no place in an engine's order, so any engine can take them. They are never stored.

// mostHandedRefs keeps the search for a Ref that is known short.
const mostHandedRefs = 64

// How a span is written.
const (
	noSpan = iota
	spanOfSource
	ownSpan
)

// Hander writes a block's occurrences. The zero value is ready.
type Hander struct {
	data   []byte
	source *Source
	// refs are numbered, since cells that share one are stored once.
	refs []*Ref
}

// Append writes the columns of occurrences whose nodes and Refs are all of one source, with a Base of zero.
// It gives up, and returns false, if data would grow past about most bytes.
func (h *Hander) Append(data []byte, all []*Occurrence, columns []plan.Var, source *Source, most int) (_ []byte, ok bool) {
	h.data, h.source, h.refs = data, source, h.refs[:0]
	h.uint(uint64(len(all)))
	for _, o := range all {
		h.uint(uint64(o.First))
		h.span(o.Span)
		h.ref(o.Members[0].Ref)
		h.uint(uint64(len(o.Rows)))
		for _, row := range o.Rows {
			for _, v := range columns {
				h.cell(&row[v])
			}
			if len(h.data) > most || len(h.refs) > mostHandedRefs {
				return data, false
			}
		}
	}
	return h.data, true
}

// NeedsTree reports whether the last occurrences are read in a way that their values cannot serve.
func (h *Hander) NeedsTree() bool {
	return slices.ContainsFunc(h.refs, func(r *Ref) bool { return r.Needs&(plan.NeedCopy|plan.NeedSearch|plan.NeedDocument) != 0 })
}

func (h *Hander) uint(n uint64) { h.data = binary.AppendUvarint(h.data, n) }

func (h *Hander) cell(c *Cell) {
	if h.data = append(h.data, byte(c.Kind)); !c.Missing() {
		h.data = binary.LittleEndian.AppendUint64(h.data, c.Node)
		h.data = append(binary.AppendUvarint(h.data, uint64(len(c.Text))), c.Text...)
		h.ref(c.Ref)
	}
}

// ref writes zero for none, and else its number from one, with the Ref itself the first time.
func (h *Hander) ref(r *Ref) {
	if r == nil {
		h.uint(0)
	} else if known := slices.Index(h.refs, r); known >= 0 {
		h.uint(uint64(known + 1))
	} else {
		h.refs = append(h.refs, r)
		h.uint(uint64(len(h.refs)))
		h.uint(uint64(r.Element))
		h.uint(uint64(r.Form))
		h.uint(uint64(r.Needs))
		h.span(r.Span)
	}
}

func (h *Hander) span(span interval.Interval) {
	switch span {
	case interval.Interval{}:
		h.uint(noSpan)
	case h.source.Span:
		h.uint(spanOfSource)
	default:
		h.uint(ownSpan)
		h.uint(uint64(span.Start))
		h.uint(uint64(span.Finish))
	}
}

// Handed returns what a Hander has written as the occurrences of a block in source, in rows of a width. Their text points into data.
func (a *Arena) Handed(data []byte, block int, columns []plan.Var, width int, source *Source) []*Occurrence {
	t := taker{unpacker: unpacker{data: data}, arena: a, source: source}
	all := a.Lists.Take(int(t.uint()))
	for i := range all {
		o := a.Occurrences.New()
		step, span := Step(source.Base+t.uint()), t.span()
		o.Place(span, step)
		o.Members = a.Members.Take(1)
		o.Members[0] = Member{Step: step, Sequence: source.Sequence, Block: int32(block), Ref: t.ref()}
		o.Rows = a.RowLists.Take(int(t.uint()))
		for r := range o.Rows {
			o.Rows[r] = a.Row(width)
			for _, v := range columns {
				t.cell(&o.Rows[r][v])
			}
		}
		all[i] = o
	}
	return all
}

type taker struct {
	unpacker
	arena  *Arena
	source *Source
}

func (t *taker) cell(c *Cell) {
	if kind := byte(t.uint()); kind != byte(value.Missing) {
		t.unpacker.cell(c, kind)
		c.Node, c.Ref = c.Node+t.source.Node(0, 0), t.ref()
	}
}

func (t *taker) ref() *Ref {
	number := int(t.uint())
	if number == 0 {
		return nil
	}
	if number > len(t.refs) {
		r := t.arena.Refs.New()
		r.Source, r.Element, r.Form, r.Needs, r.Span = t.source, int32(t.uint()), Form(t.uint()), plan.Need(t.uint()), t.span()
		t.refs = t.arena.refLists.Append(t.refs, r)
	}
	return t.refs[number-1]
}

func (t *taker) span() interval.Interval {
	switch t.uint() {
	case spanOfSource:
		return t.source.Span
	case ownSpan:
		return interval.Interval{Start: interval.Time(t.uint()), Finish: interval.Time(t.uint())}
	}
	return interval.Interval{}
}
