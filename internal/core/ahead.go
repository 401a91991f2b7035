package core

import (
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
)

// Finder returns a function that looks scanned documents up in the index, which saves the engine that work
// unless its subscriptions change first. Any one goroutine may call the function.
func (e *Engine) Finder() func([]*Scanned) {
	index := e.index
	var found []*fsm.Found
	var sources []event.Source
	return func(all []*Scanned) {
		found, sources = found[:0], sources[:0]
		for _, s := range all {
			if len(s.tree.Elements) > 0 {
				found = append(found, &s.found)
				sources = append(sources, event.Source{})
				source := &sources[len(sources)-1]
				source.Subject, source.Bytes, source.Tree = s.document.Subject, s.document.XML, &s.tree
			}
		}
		index.FindAhead(found, sources)
	}
}

// Anticipate brings into the cache what the next documents will touch, if a Finder has had them. It changes nothing but speed.
//
// Each pointer on the way from a block to the stored partner is a cache miss, so each call follows one more for each document.
func (e *Engine) Anticipate(next []*Scanned) {
	for distance, s := range next[:min(len(next), len(anticipations))] {
		e.anticipate(s, anticipations[distance])
	}
}

// AnticipateFirst makes up, at the start of a run of documents, for the calls of Anticipate that would have come before it.
func (e *Engine) AnticipateFirst(all []*Scanned) {
	for distance, step := range slices.Backward(anticipations[:]) {
		for _, s := range all[:min(len(all), distance+1)] {
			e.anticipate(s, step)
		}
	}
}

func (e *Engine) anticipate(s *Scanned, step func(*fsm.Block)) {
	if candidates, ok := s.found.Candidates(e.index); ok {
		for i := range min(len(candidates), mostAnticipated) {
			step(candidates[i].Block)
		}
	}
}

const mostAnticipated = 4

var anticipations = [...]func(*fsm.Block){
	func(b *fsm.Block) { firstAccount(b).PrefetchContent() },
	func(b *fsm.Block) { firstAccount(b).PrefetchOldest() },
	prefetchAccount,
	prefetchUser,
	(*fsm.Block).Prefetch,
}

func prefetchUser(b *fsm.Block) {
	owner := b.Owner.(*block)
	if owner.direct != nil {
		owner.direct.prefetchHome()
	}
	if owner.crowd != nil {
		prefetch.Bytes(unsafe.Pointer(owner.crowd), int(unsafe.Sizeof(crowd{})))
	}
}

// prefetchAccount is also for what the user's turn reads of its other blocks.
func prefetchAccount(b *fsm.Block) {
	u := b.Owner.(*block).direct
	if u == nil {
		return
	}
	s := u.subscription
	s.account.Prefetch()
	for i := range s.uses[:min(len(s.uses), mostAnticipated)] {
		if other := s.uses[i].block; other != u.block && other != nil {
			prefetch.At(uintptr(unsafe.Pointer(other))+unsafe.Offsetof(other.found), 1)
		}
	}
}

func firstAccount(b *fsm.Block) *state.Account {
	if u := b.Owner.(*block).direct; u != nil {
		return u.subscription.account
	}
	return nil
}

// Prefetch starts to bring what another core has made of the document into this one's cache.
func (s *Scanned) Prefetch() { s.tree.Prefetch() }
