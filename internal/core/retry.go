package core

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/interval"
)

// takeAlone gives a retried document to the one subscription that has missed it. To all others it has not happened.
func (e *Engine) takeAlone(s *subscription, scanned *Scanned, span interval.Interval) {
	if s == nil || s.isAway {
		e.endInput()
		return
	}
	if s.graft != nil { // Its state now parts from that of its stem.
		e.unshare(s)
	}
	e.accountOf(s) // Opening it needs the crowds of its blocks.
	in, d := &e.input, &scanned.document
	in.source = event.Source{Subject: d.Subject, Header: d.Header, Bytes: d.XML, Charset: scanned.charset, Span: span, Sequence: d.Sequence}
	defer e.endInput()
	if scanned.err != nil {
		if !s.isLaterShare {
			s.setAside++
			e.refuse(scanned.err, s.Name)
		}
		return
	}
	if strings.HasPrefix(d.Subject, wire.OutPrefix) {
		in.sender = senderOf(d.Subject)
	}
	in.source.Tree, in.source.Base = &scanned.tree, e.number(len(scanned.tree.Elements))
	e.matchAlone(s)
	if e.tracing != nil {
		e.tracing.documentFor(s.Name, nil)
	}
	if s.isWoken {
		e.takeTurn(s, func() { e.takeDocument(s) })
	}
	e.changeTables()
}

// matchAlone tries the blocks of s. Others may share them, so each has no other user meanwhile, and counters of its own.
func (e *Engine) matchAlone(s *subscription) {
	shared, uses := map[*block]block{}, slices.Clone(s.uses)
	for number := range s.uses {
		u := &s.uses[number]
		b := u.block
		if _, isKnown := shared[b]; !isKnown {
			shared[b] = block{direct: b.direct, crowd: b.crowd, users: b.users, matches: b.matches, faults: b.faults}
			b.direct, b.crowd, b.users, b.faults = nil, nil, 1, nil
		}
		u.next, b.direct = b.direct, u
	}
	candidates := e.index.Find(&e.input.source, e.input.sender != "")
	for i := range candidates {
		if _, isOwn := shared[candidates[i].Block.Owner.(*block)]; isOwn {
			e.tryBlock(&candidates[i])
		}
	}
	if !s.isLaterShare {
		e.reportFaultsSharedBy(s)
	}
	e.input.faults = sharedFaults{}
	copy(s.uses, uses)
	for b, was := range shared {
		b.direct, b.crowd, b.users, b.matches, b.faults = was.direct, was.crowd, was.users, was.matches, was.faults
	}

	for number := range s.uses {
		if found := e.foundFor(s, number); found != nil {
			own := e.occurrencesFor(s, number, found.Occurrences)
			if s.isConfined {
				own = e.ownKeys(s, own)
			}
			s.uses[number].matchesBefore -= uint64(len(own))
		}
	}
}

// usesPartOf reports whether s stores or sends something of the document at hand, though it sets that aside for a reason.
// In doubt it says so, as a retry of the whole document would then count that part twice.
func (e *Engine) usesPartOf(s *subscription, reason Reason) bool {
	if s != nil && e.piece != nil && e.input.isLate {
		return e.piece.isForOthers(s)
	}
	if s == nil || e.input.isLate && s.Plan.NeedsOrder() || e.failureFor(s) != nil {
		return false
	}
	used := 0
	for number := range s.uses {
		if found := e.foundFor(s, number); found != nil {
			used += len(found.Occurrences)
		}
	}
	if e.input.refuser == s {
		used -= e.input.refused
	}
	hasOneResult := used == 1 && !s.Plan.NeedsOrder() && len(s.Plan.Outputs) == 1 && e.turn.results <= 1
	if hasOneResult && (reason == Failed || reason == OverLimit) { // And that has failed.
		return false
	}
	return used > 0
}
