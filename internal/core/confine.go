package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Confine makes a subscription take only a share of the subjects, or else of the values of its SplitKey. All the confined
// subscriptions of an engine have the same share. A snapshot does not record this.
func (e *Engine) Confine(name string, to Share) {
	s := e.find(name)
	if s == nil || s.program.splitKey == plan.NoVar && !to.SplitsBySubject(s.Plan) {
		return
	}
	if s.graft != nil { // A stem detects for all keys.
		e.unshare(s)
		e.endInput()
	}
	e.share = to
	if !s.isConfined {
		s.confine(to)
	}
}

// confine leaves the counters as they are.
func (s *subscription) confine(to Share) {
	s.isConfined, s.isBySubject, s.isLaterShare = true, to.SplitsBySubject(s.Plan), to.Index > 0
	for number := range s.uses {
		s.uses[number].block.splitBy(s.splitColumn(number))
		s.uses[number].matchesBefore -= s.foreignMatches(number)
	}
}

// splitColumn returns the column that the key which splits s has in one of its blocks.
func (s *subscription) splitColumn(number int) plan.Var {
	if s.isBySubject {
		return subjectKey
	}
	return s.program.views[number].columns([]plan.Var{s.program.splitKey})[0]
}

// splitValue returns what an occurrence in a document has for a key.
func splitValue(o *event.Occurrence, key plan.Var, document *event.Source) string {
	if key == subjectKey {
		return document.Subject
	}
	return o.Rows[0][key].Text
}

// foreignCount counts a block's matches whose values of a key belong to other shares. A confined
// subscription leaves those out of its counters, since the engine is not always shown them.
type foreignCount struct {
	key   plan.Var
	count uint64
}

// splitBy has the block count its foreign matches for a key. A router spares it most of those, so the first key's count waits for one.
func (b *block) splitBy(key plan.Var) {
	if b.splitKey == plan.NoVar {
		b.splitKey = key
	} else if key != b.splitKey {
		b.foreignCountFor(key)
	}
}

func (b *block) foreignCounts() []foreignCount {
	if b.crowd == nil {
		return nil
	}
	return b.crowd.foreign
}

// foreignCountFor adds one if there is none.
func (b *block) foreignCountFor(key plan.Var) *foreignCount {
	b.crowd = cmp.Or(b.crowd, new(crowd))
	i := slices.IndexFunc(b.crowd.foreign, func(f foreignCount) bool { return f.key == key })
	if i < 0 {
		i, b.crowd.foreign = len(b.crowd.foreign), append(b.crowd.foreign, foreignCount{key: key})
	}
	return &b.crowd.foreign[i]
}

func (s *subscription) foreignMatches(number int) uint64 {
	for _, f := range s.uses[number].block.foreignCounts() {
		if f.key == s.splitColumn(number) {
			return f.count
		}
	}
	return 0
}

func (e *Engine) countForeign(b *block, found []*event.Occurrence) {
	for _, o := range found {
		isForeign := func(key plan.Var) bool { return !e.share.Holds(splitValue(o, key, &e.input.source)) }
		if isForeign(b.splitKey) {
			b.foreignCountFor(b.splitKey).count++
		}
		for i, f := range b.foreignCounts() {
			if f.key != b.splitKey && isForeign(f.key) {
				b.crowd.foreign[i].count++
			}
		}
	}
}

// matches counts those of one of a subscription's blocks.
func (s *subscription) matches(number int) uint64 {
	if s.isConfined {
		return s.uses[number].matches() - s.foreignMatches(number)
	}
	return s.uses[number].matches()
}

// ForgetMatchesAndFaults sets those counters to zero, in a share whose past the first share has counted too.
func (e *Engine) ForgetMatchesAndFaults(name string) {
	if s := e.find(name); s != nil {
		s.faults = nil
		for number := range s.uses {
			s.uses[number].matchesBefore += s.matches(number)
		}
	}
}

// ownKeys leaves out the occurrences that other engines take. The list that it is given may be a block's, and stays as it is.
func (e *Engine) ownKeys(s *subscription, all []*event.Occurrence) []*event.Occurrence {
	own := e.arena.Lists.Take(len(all))[:0]
	key := s.program.splitKey
	if s.isBySubject {
		key = subjectKey
	}
	for _, o := range all {
		if e.share.Holds(splitValue(o, key, &e.input.source)) {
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
		e.ForgetMatchesAndFaults(name)
	}
	for number := 0; s.account != nil && !s.isBySubject && number < len(s.program.Specs); number++ {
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
	for c := e.orphans.Store(orphanClaims).Oldest(); c != nil; c = c.Newer() {
		table, _ := claimed(c)
		names[table] = true
	}
	return slices.Sorted(maps.Keys(names))
}
