package eventgraph

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// setSearch finds the sets of stored occurrences that complete ANY, compared oldest member first.
type setSearch struct {
	*Evaluator
	offer
	// chosen has the occurrence on each side of the set so far, and entries those that are stored.
	chosen  []*event.Occurrence
	entries []*state.Entry
}

func (v *Evaluator) findSets(o *offer) {
	n := o.node
	s := setSearch{Evaluator: v, offer: *o, chosen: v.Arena.Lists.Take(len(n.operands))}
	s.chosen[o.side] = o.new
	// Each cursor is the oldest entry of a side that may still join the set.
	cursors := make([]*state.Entry, len(n.operands))
	key := v.Key(o.new, n.keys)
	for side, store := range n.stores {
		if side != o.side {
			cursors[side] = v.store(store).Find(key).Oldest()
		}
	}
	if n.Context == plan.Recent {
		for open(cursors) > n.Count-1 {
			cursors[oldest(cursors)] = nil
		}
	}
	if open(cursors) < n.Count-1 {
		v.note(trace.NoPartner, n, o.new, nil)
	}
	s.extend(cursors, n.Count-1)
	o.pairs, o.partners = s.pairs, s.offer.partners
}

func open(cursors []*state.Entry) int {
	count := 0
	for _, e := range cursors {
		if e != nil {
			count++
		}
	}
	return count
}

func oldest(cursors []*state.Entry) int {
	best := -1
	for side, e := range cursors {
		if e != nil && (best < 0 || e.Before(cursors[best])) {
			best = side
		}
	}
	return best
}

func (s *setSearch) extend(cursors []*state.Entry, wanted int) {
	if wanted == 0 {
		s.complete()
		return
	}
	for open(cursors) >= wanted && !s.satisfied() {
		s.budget.Try(len(cursors))
		side := oldest(cursors)
		e := cursors[side]
		if o := e.Occurrence(); s.admits(o) {
			rest := slices.Clone(cursors)
			rest[side], s.chosen[side], s.entries = nil, o, append(s.entries, e)
			s.extend(rest, wanted-1)
			s.chosen[side], s.entries = nil, s.entries[:len(s.entries)-1]
		}
		cursors[side] = e.Next()
	}
}

// admits reports whether o agrees with the set so far on keys, and shares no element with it.
func (s *setSearch) admits(o *event.Occurrence) bool {
	for _, other := range s.chosen {
		if other == nil {
			continue
		}
		if event.SharesElement(o, other) {
			s.note(trace.SameElement, s.node, o, other)
			return false
		}
		for _, key := range s.node.Keys {
			if x, y := &o.Rows[0][key], &other.Rows[0][key]; !x.Missing() && !y.Missing() && x.Text != y.Text {
				return false
			}
		}
	}
	return true
}

func (s *setSearch) complete() {
	var parts []*event.Occurrence
	var rows []event.Row
	for side, o := range s.chosen {
		if o == nil {
			continue
		}
		if parts = s.Arena.Lists.Append(parts, o); len(parts) == 1 {
			rows = o.Rows
		} else {
			rows = s.Join(nil, rows, o.Rows, s.node.Operands[side].Vars, nil)
		}
	}
	if len(rows) == 0 {
		return
	}
	if set := s.Filter(s.Arena.Combine(rows, parts...), s.node.Predicates); set != nil && (!s.Grace.IsOpen || s.fits(s.node, set)) {
		s.keepRows(len(set.Rows))
		s.pairs, s.offer.partners = s.Arena.Lists.Append(s.pairs, set), append(s.offer.partners, s.entries...)
	}
}
