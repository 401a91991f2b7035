package state

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Encode writes the account's entries by store and key, with its variables by name.
func (a *Account) Encode(w *event.Encoder) {
	w.Count(len(a.layout.Plan.Vars))
	for _, v := range a.layout.Plan.Vars {
		w.String(v.Name)
	}
	// A ring of twins is written as a number that its entries share.
	rings := map[*Entry]int{}
	for i := range a.stores {
		s := &a.stores[i]
		if s.oldest == nil {
			continue
		}
		w.String(s.Name)
		for e := s.oldest; e != nil; e = e.newer {
			w.Bool(true)
			e.encode(w, rings)
		}
		w.Bool(false)
	}
	w.String("")
}

func (e *Entry) encode(w *event.Encoder, rings map[*Entry]int) {
	w.Blob(e.bucket.Key())
	w.Extent(&e.Extent)
	w.Int(int64(e.Due - e.Span.Finish))
	w.Uint(e.order)
	ring := 0
	if e.twin != nil {
		if ring = rings[e.Primary()]; ring == 0 {
			ring = len(rings) + 1
			rings[e.Primary()] = ring
		}
	}
	w.Count(ring)
	w.Bool(!e.IsEmpty())
	if !e.IsEmpty() {
		w.Contents(e.Occurrence(), e.Store().Vars)
		e.Store().account.space.arena.Reset()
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
