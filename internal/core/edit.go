package core

import (
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// CarriesOver reports whether all the state of one version of a subscription can serve the next.
func CarriesOver(old, next *exmlql.Subscription) bool {
	a, b := (*plan.Handle)(old).Subscription(), (*plan.Handle)(next).Subscription()
	return isRespelt(a, b) || carriesOver(a, b, compile(a.Plan))
}

// isRespelt reports whether two versions differ only in layout and comments.
func isRespelt(old, next *plan.Subscription) bool {
	return old.Plan.Shape == next.Plan.Shape && slices.Equal(old.Params, next.Params)
}

func carriesOver(old, next *plan.Subscription, from *program) bool {
	if !next.DetectsAs(old) {
		return false
	}
	to := compile(next.Plan)
	if !to.graph.CanFollow(from.graph) || !to.outputs.CanFollow(from.outputs) {
		return false
	}
	for _, spec := range to.Specs {
		known := from.specNamed(spec.Name)
		if known == nil && (len(spec.Vars) > 0 || isOfGraph(spec)) || known != nil && !serves(known, from.Plan, spec, to.Plan) {
			return false
		}
	}
	if slices.ContainsFunc(from.Specs, func(spec *state.Spec) bool { return isOfGraph(spec) && to.specNamed(spec.Name) == nil }) {
		return false
	}
	stored, storesAll := to.graph.StoredBlocks(), to.Plan.DocumentTime || to.outputs.HasTargets()
	for number, b := range to.Plan.Blocks {
		was := from.Plan.Blocks[number]
		if (storesAll || stored[number] > 0) && (!reaches(was.MemberNeeds, b.MemberNeeds) || !to.Plan.IsServedBy(number, was)) {
			return false
		}
	}
	return true
}

// isOfGraph tells the stores of the composite, which are named by their paths.
func isOfGraph(spec *state.Spec) bool { return spec.Name[0] == '/' }

func (g *program) specNamed(name string) *state.Spec {
	if i := slices.IndexFunc(g.Specs, func(spec *state.Spec) bool { return spec.Name == name }); i >= 0 {
		return g.Specs[i]
	}
	return nil
}

// serves reports whether an old store has kept all that its successor would have.
func serves(old *state.Spec, from *plan.Plan, next *state.Spec, to *plan.Plan) bool {
	for _, v := range next.Vars {
		was := to.Counterpart(v, from)
		if !slices.Contains(old.Vars, was) || !reaches(from.Vars[was].KeptNeeds, to.Vars[v].KeptNeeds) {
			return false
		}
	}
	return slices.EqualFunc(old.MarkKeys, next.MarkKeys, func(was, v plan.Var) bool { return to.Counterpart(v, from) == was })
}

// reaches reports whether what was kept for some needs meets others.
func reaches(kept, wanted plan.Need) bool { return wanted&^kept == 0 }

// edit changes the text of s and keeps its state, if that can serve.
func (e *Engine) edit(s *subscription, next *plan.Subscription) bool {
	if isRespelt(&s.Subscription, next) {
		s.Text = next.Text
		return true
	}
	if !carriesOver(&s.Subscription, next, s.program) {
		return false
	}
	isConfined, isAway, choose := s.isConfined, s.isAway, noStem
	if !isConfined && !isAway && (s.account == nil || s.account.IsEmpty()) && (s.graft == nil || s.graft.stem.account.IsEmpty()) {
		choose = e.chooseStem
	}
	saved := e.takeState(s, compile(next.Plan))
	s = e.install(next, choose)
	e.readState(&event.Decoder{Reader: codec.NewReader(saved), Arena: &e.arena, Format: snapshotFormat}, s)
	if isConfined {
		s.confine(e.share)
	}
	if isAway {
		e.suspend(s)
	}
	if s.account != nil {
		e.takeTurn(s, func() { e.reschedule(s) })
		e.endInput()
		e.advance(e.now) // A deadline may now be past.
	}
	return true
}

// takeState encodes what of the state of s has a place in another program.
func (e *Engine) takeState(s *subscription, to *program) []byte {
	if to.claims == noStore && s.account != nil {
		e.orphanEntries(s)
	}
	for number, spec := range s.program.Specs {
		if s.account != nil && to.specNamed(spec.Name) == nil {
			s.account.Store(number).Clear()
		}
	}
	c := &Capture{}
	e.withOwnState(s, func() { s.writeState(c) })
	if s.program.claims != noStore && s.account != nil {
		// Reading them claims the table entries again.
		for claims := s.account.Store(s.program.claims); claims.Len() > 0; {
			unclaim(e.claimedEntry(claims.Oldest()))
		}
	}
	return c.head.Bytes
}

// reschedule gives what s stores the times of its own windows.
func (e *Engine) reschedule(s *subscription) {
	for number, spec := range s.program.Specs {
		switch suppressions, hasOncePer := s.program.outputs.Suppressions(); {
		case hasOncePer && number == suppressions:
			s.account.Store(number).Reschedule(s.program.outputs.SuppressesUntil)
		case isOfGraph(spec):
			s.account.Store(number).Reschedule(func(entry *state.Entry) interval.Time {
				defer e.arena.Reset()
				return e.graph.DueOf(entry)
			})
		}
	}
}

// CountOlder counts what a subscription has stored from before a document, which was received at some time.
// It leaves out what finished before since. While an outage holds deadlines, it counts as much further back as that has lasted.
func (e *Engine) CountOlder(name string, sequence uint64, received, since time.Time) (count int) {
	s := e.find(name)
	if s == nil {
		return 0
	}
	if e.outage.phase == holding && !since.IsZero() {
		since = since.Add(e.outage.from.UTC().Sub(e.Now()))
	}
	isOlder := func(entry *state.Entry) bool {
		defer e.arena.Reset()
		if entry.Store().Role == claimRole || !since.IsZero() && entry.Span.Finish < instant(since) {
			return false
		} else if !entry.IsEmpty() {
			if members := entry.Occurrence().Members; len(members) > 0 {
				return slices.ContainsFunc(members, func(m event.Member) bool { return m.Sequence < sequence })
			}
		}
		return sequence > 1 && entry.Span.Finish < instant(received)
	}
	visit := func(entry *state.Entry) bool {
		if isOlder(entry) {
			count++
		}
		return true
	}
	if s.account != nil {
		s.account.Entries(visit)
	}
	if s.graft != nil {
		s.graft.stem.account.Entries(visit)
	}
	return count
}
