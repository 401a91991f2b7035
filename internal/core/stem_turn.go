package core

import (
	"cmp"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
)

// runStems gives the document to the stems that it concerns, which wake their users if they detect.
func (e *Engine) runStems() {
	in := &e.input
	if in.hasFailure {
		// A subscription with a failed block skips the whole document, which its stem will not.
		for _, s := range in.woken {
			if s.graft != nil && e.failureFor(s) != nil && e.failureFor(s.graft.stem.subscription) == nil {
				e.unshare(s)
			}
		}
	}
	slices.SortFunc(in.stems, func(a, b *stem) int { return cmp.Compare(a.number, b.number) }) // The index's order is random.
	for _, t := range in.stems {
		if len(t.users) == 0 {
			continue
		}
		e.beginTurn(t.subscription)
		e.turn.sharers, e.turn.isShared = len(t.users), true
		if t.failure = e.failureFor(t.subscription); t.failure == nil {
			t.failure = e.contain(func() { e.detectPart(t) })
		}
		t.overrun = e.graph.Overrun
		if len(t.found) > 0 || t.failure != nil || t.overrun != "" {
			for _, s := range t.users {
				e.wake(s)
			}
		}
	}
}

func (e *Engine) detectPart(t *stem) {
	for all := e.gather(t.subscription); len(all) > 0; {
		n := countWhile(all, func(o *event.Occurrence) bool { return o.First == all[0].First })
		for _, o := range e.graph.TakePart(t.part.Part, eventgraph.Step{Number: all[0].First, Time: e.now, Occurrences: all[:n]}) {
			t.found = e.arena.Lists.Append(t.found, o)
		}
		all = all[n:]
	}
}

// takeWithStem takes the steps of s's own occurrences and of its stem's detections, in order.
func (e *Engine) takeWithStem(s *subscription, own []*event.Occurrence) {
	t := s.graft.stem
	e.graph.Overrun = t.overrun
	for fed := t.found; len(own)+len(fed) > 0; {
		step := eventgraph.Step{Time: e.now, Feeds: e.stemFeed[:]}
		if len(fed) == 0 || len(own) > 0 && own[0].Last < fed[0].Last {
			step.Number = own[0].Last
		} else {
			step.Number = fed[0].Last
		}
		isNow := func(o *event.Occurrence) bool { return o.Last == step.Number }
		n, m := countWhile(own, isNow), countWhile(fed, isNow)
		step.Occurrences, e.stemFeed[0] = own[:n], eventgraph.Feed{Part: s.graft.part.Part, Occurrences: e.arena.Lists.Take(m)}
		for i := range m {
			e.stemFeed[0].Occurrences[i] = e.translate(fed[i], s)
		}
		e.takeStep(s, step)
		own, fed = own[n:], fed[m:]
	}
	if t.failure != nil {
		e.setAside(t.failure.reason, t.failure.cause)
	}
}

// checkShare ends the sharing of a subscription that, with its stem, stores too much. It can then evict by itself.
func (e *Engine) checkShare(s *subscription) {
	t, own := s.graft.stem, s.account
	t.noteUser(s)
	if s.evictsAlone() && e.isTooMuch(own.Count+t.account.Count, own.Bytes+t.account.Bytes) {
		e.unshare(s)
	}
}

// evictsAlone reports whether an eviction from its stem would not do for s.
func (s *subscription) evictsAlone() bool {
	return s.program.sways != nil || s.account != nil && s.account.Count > 0
}

func (t *stem) noteUser(s *subscription) {
	t.mostCount, t.mostBytes = max(t.mostCount, s.account.Count), max(t.mostBytes, s.account.Bytes)
}

// settleStems follows the turns of all users.
func (e *Engine) settleStems() {
	for _, t := range e.input.stems {
		t.found, t.failure, t.overrun = nil, nil, ""
		if len(t.users) > 0 && e.isTooMuch(t.mostCount+t.account.Count, t.mostBytes+t.account.Bytes) {
			e.evictShared(t)
		}
	}
	for _, t := range e.input.stems {
		// Comparing reads all that is stored, so its cost is spread over half as many turns.
		if t.turns++; len(t.users) > 0 && t.older != nil && 2*t.turns > t.account.Count {
			t.turns = 0
			e.tryMerge(t)
		}
	}
}

// evictShared evicts from the stem for those users that store nothing else. The others go their own way.
func (e *Engine) evictShared(t *stem) {
	t.mostCount, t.mostBytes = 0, 0
	users := slices.SortedFunc(slices.Values(t.users), compareNames)
	for _, s := range users {
		if s.evictsAlone() {
			e.takeTurn(s, func() {})
		}
	}
	if len(t.users) == 0 {
		return
	}
	if count := e.dropOldest(t.subscription); count > 0 {
		for _, s := range users {
			if s.graft != nil {
				e.reportEvicted(s, count)
			}
		}
	}
}

func (e *Engine) tryMerge(t *stem) {
	into := t.older
	if t.account.Count != into.account.Count || !t.account.Equal(t.part.Stores, into.account, into.part.Stores) {
		return
	}
	into.mostCount, into.mostBytes = max(into.mostCount, t.mostCount), max(into.mostBytes, t.mostBytes)
	for len(t.users) > 0 {
		s := t.users[0]
		p := s.graft.part
		e.leaveStem(s)
		counted := slices.Clone(s.uses)
		into.add(s, p)
		for _, number := range p.Private {
			s.uses[number].matchesBefore += counted[number].matchesBefore
		}
	}
}
