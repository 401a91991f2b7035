package core

import (
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Confine makes a subscription that has a SplitKey take only a share of its values. All the confined
// subscriptions of an engine have the same share. A snapshot does not record this.
func (e *Engine) Confine(name string, to Share) {
	s := e.find(name)
	if s == nil || s.program.splitKey == plan.NoVar {
		return
	}
	if s.graft != nil { // A stem detects for all keys.
		e.unshare(s)
		e.endInput()
	}
	e.share, s.isConfined = to, true
}

// ownKeys leaves out the occurrences that other engines take. The list that it is given may be a block's, and stays as it is.
func (e *Engine) ownKeys(s *subscription, all []*event.Occurrence) []*event.Occurrence {
	own := e.arena.Lists.Take(len(all))[:0]
	for _, o := range all {
		if e.share.Holds(o.Rows[0][s.program.splitKey].Text) {
			own = append(own, o)
		}
	}
	return own
}

// Shed drops what a subscription stored for the other shares before it was confined.
func (e *Engine) Shed(name string) {
	s := e.find(name)
	if s == nil || !s.isConfined {
		return
	}
	if e.share.Index > 0 { // The first share stands for the past.
		s.results, s.setAside = 0, 0
	}
	for number := 0; s.account != nil && number < len(s.program.Specs); number++ {
		var foreign []*state.Entry
		for entry := s.account.Store(number).Oldest(); entry != nil; entry = entry.Newer() {
			if value, ok := valueOf(entry, s.program.splitKey); ok && !e.share.Holds(value) {
				foreign = append(foreign, entry)
			}
			e.arena.Reset()
		}
		for _, entry := range foreign {
			entry.Remove()
		}
	}
	e.space.Release()
}

// valueOf finds none in a mark that only indexes an occurrence, and goes with that.
func valueOf(entry *state.Entry, key plan.Var) (value string, ok bool) {
	if n := slices.Index(entry.Store().MarkKeys, key); n >= 0 {
		return event.KeyValue(entry.Bucket().Key(), n), true
	} else if entry.IsEmpty() {
		return "", false
	}
	return entry.Occurrence().Rows[0][key].Text, true
}

// ClaimedTables names the tables with entries that a subscription, since removed, has set for a time.
func (e *Engine) ClaimedTables() []string {
	names := map[string]bool{}
	for c := e.orphans.Store(0).Oldest(); c != nil; c = c.Newer() {
		table, _ := claimed(c)
		names[table] = true
	}
	return slices.Sorted(maps.Keys(names))
}
