package state

import (
	"fmt"
	"iter"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Encode writes the account's entries by store and key, with its variables by name.
func (a *Account) Encode(w *event.Encoder) {
	out := beginAccount(w, a.layout)
	for i := range a.stores {
		if s := &a.stores[i]; s.oldest != nil {
			out.store(s.Spec, s.all)
		}
	}
	out.end()
}

func (s *Store) all(yield func(*Entry) bool) {
	for e := s.oldest; e != nil && yield(e); {
		e = e.newer
	}
}

type accountWriter struct {
	*event.Encoder
	width int
	// A ring of twins is written as a number that its entries share.
	rings map[*Entry]int
}

func beginAccount(w *event.Encoder, layout *Layout) accountWriter {
	w.Count(len(layout.Plan.Vars))
	for _, v := range layout.Plan.Vars {
		w.String(v.Name)
	}
	return accountWriter{w, len(layout.Plan.Vars), map[*Entry]int{}}
}

func (w accountWriter) store(spec *Spec, entries iter.Seq[*Entry]) {
	w.String(spec.Name)
	for e := range entries {
		w.Bool(true)
		w.entry(e, spec)
		w.MaySpill()
	}
	w.Bool(false)
}

func (w accountWriter) end() { w.String("") }

func (w accountWriter) entry(e *Entry, spec *Spec) {
	w.Blob(e.bucket.Key())
	w.Extent(&e.Extent)
	w.Int(int64(e.Due - e.Span.Finish))
	w.Uint(e.order)
	ring := 0
	if e.twin != nil {
		if ring = w.rings[e.Primary()]; ring == 0 {
			ring = len(w.rings) + 1
			w.rings[e.Primary()] = ring
		}
	}
	w.Count(ring)
	w.Bool(!e.IsEmpty())
	if !e.IsEmpty() {
		w.Packed(&e.Packed, spec.Vars, w.width)
	}
}

// Decode adds what Encode wrote to an account that has none of its keys.
func (a *Account) Decode(r *event.Decoder) {
	r.Columns, r.Width = a.decodeColumns(r), len(a.layout.Plan.Vars)
	var rings []*Entry
	for name := r.String(); name != ""; name = r.String() {
		i := slices.IndexFunc(a.stores, func(s Store) bool { return s.Name == name })
		if i < 0 {
			r.Fail(fmt.Errorf("it holds an unknown store, %q", name))
			return
		}
		for r.Bool() {
			a.stores[i].decodeEntry(r, &rings)
		}
	}
}

// decodeColumns pairs the nth stored variable of each name with the plan's nth of that name.
func (a *Account) decodeColumns(r *event.Decoder) []plan.Var {
	unused := map[string][]plan.Var{}
	for v, variable := range a.layout.Plan.Vars {
		unused[variable.Name] = append(unused[variable.Name], plan.Var(v))
	}
	columns := make([]plan.Var, r.Count())
	for i := range columns {
		columns[i] = plan.NoVar
		if name := r.String(); len(unused[name]) > 0 {
			columns[i], unused[name] = unused[name][0], unused[name][1:]
		}
	}
	return columns
}

func (s *Store) decodeEntry(r *event.Decoder, rings *[]*Entry) {
	space, key := s.account.space, r.Blob()
	e := space.newEntry()
	e.Extent = r.Extent()
	due, order := e.Span.Finish+interval.Time(r.Int()), r.Uint()+r.OrderShift
	ring, _ := r.Index(len(*rings) + 2)
	if r.Bool() {
		space.arena.Pack(&e.Packed, r.Contents(e.Extent), s.Vars)
		space.arena.Reset()
	}
	if r.Err() != nil {
		return
	}
	s.link(e, key, due, order)
	space.order = max(space.order, order)
	if ring > len(*rings) {
		*rings = append(*rings, e)
	} else if ring > 0 {
		(*rings)[ring-1].Tie(e)
	}
}
