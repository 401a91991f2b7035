package core

import (
	"hash/maphash"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A stem detects one part of a composite for all the subscriptions that have that part.
//
// A subscription sees only what arrives after it, so it joins only a stem that holds nothing,
// and otherwise starts a new one. Two stems become one when they come to hold the same.
type stem struct {
	// The stem is a nameless copy of its first user, which runs only the part.
	*subscription
	part *part
	hash uint64
	// number orders the stems that one document wakes.
	number uint64
	users  []*subscription
	// older and newer are stems of an equal part.
	older, newer *stem
	// mostCount and mostBytes are at least what any user stores by itself.
	mostCount, mostBytes int
	// turns counts from the last try to merge.
	turns int

	// found and failure are what it makes of the input at hand.
	found   []*event.Occurrence
	failure *failure
	overrun event.Overrun
}

// A graft ties a subscription to a stem, which stands in for one of its parts.
type graft struct {
	stem *stem
	part *part
	// place is among the stem's users, or -1 for the stem itself.
	place        int
	faultsBefore uint64
}

type part struct {
	*eventgraph.Part
	plan.Signature
	hash uint64
}

var partSeed = maphash.MakeSeed()

func partsOf(g *program) (parts []*part) {
	if g.Plan.DocumentTime {
		return nil // Each subscription has a clock of its own.
	}
	for _, p := range g.graph.Parts(&g.Layout) {
		signature := g.Plan.Sign(p.Node, p.Blocks)
		parts = append(parts, &part{p, signature, maphash.String(partSeed, signature.Text)})
	}
	return parts
}

func (p *part) hashFor(s *subscription) uint64 {
	hash := p.hash
	for _, param := range p.Params {
		hash = maphash.Comparable(partSeed, [2]uint64{hash, maphash.Comparable(partSeed, s.Params[param])})
	}
	return hash
}

func (t *stem) equals(s *subscription, p *part) bool {
	return t.part.Text == p.Text && slices.EqualFunc(t.part.Params, p.Params, func(a, b plan.Param) bool { return t.Params[a] == s.Params[b] })
}

func (s *subscription) isStem() bool { return s.graft != nil && s.graft.place < 0 }

func (e *Engine) sharesNothingWith(s *subscription) bool {
	return e.sharesNothing || e.tracing != nil && e.tracing.byName[s.Name] != nil
}

// chooseStem finds the largest part of s that another subscription has too. The first
// to have a part keeps it to itself, so that a part which is unique costs almost nothing.
func (e *Engine) chooseStem(s *subscription) (*stem, *part) {
	if e.sharesNothingWith(s) {
		return nil, nil
	}
	for _, p := range s.program.parts {
		if p.IsDeferred {
			continue
		}
		// A block that reads results may have to leave out its subscription's own.
		if slices.ContainsFunc(p.Blocks, func(b int) bool { return resultsReadBy(&s.Subscription, b) != "" }) {
			continue
		}
		switch known := e.parts.Get(p.hashFor(s)); {
		case known == nil:
		case known.isStem() && known.account.IsEmpty() && known.graft.stem.equals(s, p):
			return known.graft.stem, p
		default:
			return e.newStem(&s.Subscription, p.Path), p
		}
	}
	return nil, nil
}

// listParts lets later subscriptions know of the parts of s, and unlistParts undoes it.
func (e *Engine) listParts(s *subscription) {
	for _, p := range s.program.parts {
		if hash := p.hashFor(s); e.parts.Get(hash) == nil {
			e.parts.Set(hash, s)
		}
	}
}

func (e *Engine) unlistParts(s *subscription) {
	for _, p := range s.program.parts {
		if hash := p.hashFor(s); e.parts.Get(hash) == s {
			e.parts.Delete(hash)
		}
	}
}

func (g *program) partAt(path string) *part {
	return g.parts[slices.IndexFunc(g.parts, func(p *part) bool { return p.Path == path })]
}

func (e *Engine) newStem(source *plan.Subscription, path string) *stem {
	h := e.homes.newHome(source)
	s := &h.subscription
	s.Name, s.program = "", e.programFor(s.Plan, false)
	s.Plan = s.program.Plan
	e.stems++
	t := &stem{subscription: s, part: s.program.partAt(path), number: e.stems}
	t.hash, s.graft = t.part.hashFor(s), &graft{stem: t, part: t.part, place: -1}
	for _, number := range t.part.Blocks {
		e.attach(s, number, h.newBlock)
	}
	e.accountOf(s)
	if known := e.parts.Get(t.hash); known != nil && known.isStem() && known.graft.stem.equals(s, t.part) {
		t.older = known.graft.stem
		t.older.newer = t
	}
	e.parts.Set(t.hash, s)
	return t
}

func (t *stem) add(s *subscription, p *part) {
	s.graft = &graft{stem: t, part: p, place: len(t.users), faultsBefore: t.faults.total()}
	t.users = append(t.users, s)
	for _, number := range p.Private {
		b := t.uses[t.part.Blocks[slices.Index(p.Blocks, number)]].block
		s.uses[number] = use{subscription: s, block: b, matchesBefore: b.matches, faultsBefore: b.faults.total(), route: throughStem}
		b.users++
	}
}

// leaveStem keeps what s has counted. The private blocks of its part are then attached to nothing.
func (e *Engine) leaveStem(s *subscription) {
	g, t := s.graft, s.graft.stem
	if all := s.allFaults(); all.count > 0 {
		all.sample = slices.Clone(all.sample)
		s.faults = &all
	}
	for i := range s.uses {
		u := &s.uses[i]
		if u.faultsBefore = u.block.faults.total(); u.route == throughStem {
			u.block.users--
			*u = use{matchesBefore: -u.matches()}
		}
	}
	last := t.users[len(t.users)-1]
	last.graft.place, t.users[g.place] = g.place, last
	if s.graft, t.users = nil, slices.Delete(t.users, len(t.users)-1, len(t.users)); len(t.users) == 0 {
		e.dropStem(t)
	}
}

func (e *Engine) dropStem(t *stem) {
	if t.older != nil {
		t.older.newer = t.newer
	}
	if t.newer != nil {
		t.newer.older = t.older
	}
	if e.parts.Get(t.hash) == t.subscription {
		if e.parts.Delete(t.hash); t.older != nil {
			e.parts.Set(t.hash, t.older.subscription)
		}
	}
	t.account.Clear()
	for _, number := range t.part.Blocks {
		e.detach(&t.uses[number])
	}
	e.releaseProgram(t.program)
	t.vacate()
}

// copyStem fills the stores of s's part, which are empty while it shares that.
func (e *Engine) copyStem(s *subscription) {
	t := s.graft.stem
	e.accountOf(s).Copy(s.graft.part.Stores, t.account, t.part.Stores, func(o *event.Occurrence) *event.Occurrence { return e.translate(o, s) })
}

// unshare gives s a copy of its stem's state, to go on with by itself.
func (e *Engine) unshare(s *subscription) {
	private := s.graft.part.Private
	e.copyStem(s)
	e.leaveStem(s)
	for _, number := range private {
		before := s.uses[number].matchesBefore
		e.attach(s, number, newBlock)
		s.uses[number].matchesBefore += before
	}
}

// withOwnState lets work read all of s's state in its own account.
func (e *Engine) withOwnState(s *subscription, work func()) {
	if s.graft == nil {
		work()
		return
	}
	e.copyStem(s)
	work()
	for _, store := range s.graft.part.Stores {
		s.account.Store(store).Clear()
	}
	e.arena.Reset()
	e.space.Release()
}

// translate turns an occurrence of s's stem into one with s's own columns and blocks.
func (e *Engine) translate(o *event.Occurrence, s *subscription) *event.Occurrence {
	from, to := s.graft.stem.part, s.graft.part
	if from == to {
		return o
	}
	own := e.arena.Renumber(o, from.Vars, to.Vars, len(s.Plan.Vars))
	for i, m := range o.Members {
		own.Members[i].Block = int32(to.Blocks[slices.Index(from.Blocks, int(m.Block))])
	}
	return own
}
