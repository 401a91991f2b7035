package event

import (
	"bytes"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Encoder writes occurrences in the snapshot format, which unlike Packed is kept from release
// to release. So are the numbers of value.Kind, Form and plan.Need, which it writes as they are.
type Encoder struct {
	codec.Writer
	// Spill, if set, takes the bytes so far away.
	Spill   func()
	sources map[*Source]int
	arena   *Arena
}

// MaySpill calls Spill once enough has gathered.
func (w *Encoder) MaySpill() {
	const enough = 256 << 10
	if w.Spill != nil && len(w.Bytes) >= enough {
		w.Spill()
	}
}

// Packed writes the members and rows of an occurrence that was packed with the columns vars.
func (w *Encoder) Packed(p *Packed, vars []plan.Var, width int) {
	if w.arena == nil {
		w.arena = new(Arena)
	}
	w.contents(w.arena.Unpack(p, vars, width), vars)
	w.arena.Reset()
}

// Extent writes x.
func (w *Encoder) Extent(x *Extent) {
	w.span(x.Span)
	w.Uint(uint64(x.First))
	w.Uint(uint64(x.Last - x.First))
	w.Int(int64(x.Span.Finish - x.FirstTime))
	w.Bool(x.StartsAtInstant)
}

func (w *Encoder) contents(o *Occurrence, vars []plan.Var) {
	w.Uint(uint64(o.WaitedFrom))
	w.Count(len(o.Members))
	for _, m := range o.Members {
		w.Count(int(m.Block))
		w.Uint(uint64(m.Step - o.First))
		w.Uint(m.Sequence)
		w.ref(m.Ref)
	}
	w.Count(len(o.Rows))
	for i, row := range o.Rows {
		// Each row lists the cells that differ from the row above.
		for _, v := range vars {
			if cell := &row[v]; i == 0 && !cell.Missing() || i > 0 && *cell != o.Rows[i-1][v] {
				w.Count(int(v) + 1)
				w.Uint(uint64(cell.Kind))
				w.Uint(cell.Node)
				w.String(cell.Text)
				w.ref(cell.Ref)
			}
		}
		w.Count(0)
	}
}

func (w *Encoder) span(span interval.Interval) {
	w.Int(int64(span.Finish))
	w.Uint(uint64(span.Finish - span.Start))
}

func (w *Encoder) ref(r *Ref) {
	w.Bool(r != nil)
	if r == nil {
		return
	}
	w.span(r.Span)
	w.Count(int(r.Element))
	w.Uint(uint64(r.Form))
	w.Uint(uint64(r.Needs))
	w.source(r.Source)
}

// source writes s the first time, and after that its number.
func (w *Encoder) source(s *Source) {
	if number, known := w.sources[s]; known {
		w.Count(number)
		return
	}
	if w.sources == nil {
		w.sources = map[*Source]int{}
	}
	w.Count(len(w.sources))
	w.sources[s] = len(w.sources)
	w.String(s.Subject)
	w.Blob(s.Bytes)
	w.String(s.Charset)
	w.span(s.Span)
	w.Uint(s.Sequence)
	w.Uint(s.Base)
	w.Count(len(s.Header))
	if len(s.Header) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.Header)) {
		w.String(name)
		w.Count(len(s.Header[name]))
		for _, v := range s.Header[name] {
			w.String(v)
		}
	}
}

// Decoder reads what an Encoder wrote.
type Decoder struct {
	*codec.Reader
	Arena *Arena
	// Format is that of the snapshot being read.
	Format byte
	// Columns maps the variables as they were numbered when written to those of a row Width wide.
	Columns []plan.Var
	Width   int
	// OrderShift is added to the order of each entry.
	OrderShift uint64
	sources    []*Source
}

// Extent reads an extent.
func (r *Decoder) Extent() Extent {
	x := Extent{Span: r.span(), First: Step(r.Uint())}
	x.Last = x.First + Step(r.Uint())
	x.FirstTime = x.Span.Finish - interval.Time(r.Int())
	x.StartsAtInstant = r.Bool()
	return x
}

// Contents reads the members and rows of the occurrence with the extent x.
func (r *Decoder) Contents(x Extent) *Occurrence {
	o := r.Arena.Occurrences.New()
	o.Extent, o.WaitedFrom = x, Step(r.Uint())
	o.Members = r.Arena.Members.Take(r.Count())
	for i := range o.Members {
		o.Members[i] = Member{Block: int32(r.Uint()), Step: x.First + Step(r.Uint()), Sequence: r.Uint(), Ref: r.ref()}
	}
	o.Rows = r.Arena.RowLists.Take(r.Count())
	for i := range o.Rows {
		o.Rows[i] = r.Arena.Row(r.Width)
		if i > 0 {
			copy(o.Rows[i], o.Rows[i-1])
		}
		r.cells(o.Rows[i])
	}
	return o
}

func (r *Decoder) cells(row Row) {
	for {
		column, ok := r.Index(len(r.Columns) + 1)
		if !ok || column == 0 {
			return
		}
		cell := Cell{Kind: value.Kind(r.Uint()), Node: r.Uint(), Text: view(r.Blob()), Ref: r.ref()}
		if v := r.Columns[column-1]; v != plan.NoVar {
			row[v] = cell
		}
	}
}

func (r *Decoder) span() interval.Interval {
	finish := interval.Time(r.Int())
	return interval.Interval{Start: finish - interval.Time(r.Uint()), Finish: finish}
}

func (r *Decoder) ref() *Ref {
	if !r.Bool() {
		return nil
	}
	return &Ref{Span: r.span(), Element: int32(r.Uint()), Form: Form(r.Uint()), Needs: plan.Need(r.Uint()), Source: r.source(), lasting: true}
}

func (r *Decoder) source() *Source {
	if number, ok := r.Index(len(r.sources) + 1); ok && number < len(r.sources) {
		return r.sources[number]
	}
	s := &Source{
		Subject: r.String(), Bytes: bytes.Clone(r.Blob()), Charset: r.String(),
		Span: r.span(), Sequence: r.Uint(), Base: r.Uint(), lasting: true,
	}
	if names := r.Count(); names > 0 {
		s.Header = make(map[string][]string, names)
		for range names {
			name := r.String()
			for range r.Count() {
				s.Header[name] = append(s.Header[name], r.String())
			}
		}
	}
	r.sources = append(r.sources, s)
	return s
}
