package core

import (
	"unsafe"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/data/state"
)

// Anticipate brings into the cache what the next documents will touch, if a Forerunner has had them. It changes nothing but speed.
//
// Each pointer on the way from a block to the stored partner is a cache miss, so each call follows one more for each document.
func (e *Engine) Anticipate(next []*Scanned) {
	for distance, s := range next[:min(len(next), anticipated)] {
		e.anticipate(s, distance)
	}
}

// AnticipateFirst makes up, at the start of a run of documents, for the calls of Anticipate that would have come before it.
func (e *Engine) AnticipateFirst(all []*Scanned) {
	for distance := anticipated - 1; distance >= 0; distance-- {
		for _, s := range all[:min(len(all), distance+1)] {
			e.anticipate(s, distance)
		}
	}
}

// anticipated is how many documents are looked at. Matches take two more steps to reach their blocks.
const anticipated = len(anticipations) + 2

func (e *Engine) anticipate(s *Scanned, distance int) {
	switch {
	case distance < len(anticipations):
		if s.firstBlocks[0] == nil {
			e.lookUpFirstBlocks(s)
		}
		for i := 0; i < mostAnticipated && s.firstBlocks[i] != nil; i++ {
			anticipations[distance](s.firstBlocks[i])
		}
	case len(s.matches) == 0:
	case distance == len(anticipations):
		for r, n := s.matches.records(), 0; len(r) > 0 && n < mostAnticipated; r, n = r.rest(), n+1 {
			e.index.PrefetchID(r.block())
		}
	default:
		prefetchStart(s.matches)
	}
}

func (e *Engine) lookUpFirstBlocks(s *Scanned) {
	found := s.firstBlocks[:0]
	if len(s.matches) == 0 {
		if _, ok := s.found.Candidates(e.index); ok {
			for _, c := range s.firstCandidates() {
				found = append(found, c.Block)
			}
		}
		return
	}
	for r, n := s.matches.records(), 0; len(r) > 0 && n < mostAnticipated; r, n = r.rest(), n+1 {
		if b := e.index.Block(r.block()); b != nil {
			found = append(found, b)
		}
	}
}

const mostAnticipated, mostPrefetched = 4, 1 << 10

var anticipations = [...]func(*fsm.Block){
	func(b *fsm.Block) { firstAccount(b).PrefetchContent() },
	func(b *fsm.Block) { firstAccount(b).PrefetchOldest() },
	prefetchAccount,
	prefetchUser,
	(*fsm.Block).Prefetch,
}

func prefetchUser(b *fsm.Block) {
	owner := b.Owner.(*block)
	// A core that searches the index also fetches neighbouring cache lines, so take back those that a match writes.
	const written = unsafe.Offsetof(owner.matches)
	prefetch.ToWrite(unsafe.Add(unsafe.Pointer(owner), written), int(unsafe.Sizeof(block{})-written))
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

// PrefetchHead starts to move s from another core's cache to this one's, without what it points to.
func PrefetchHead(s *Scanned) { prefetch.ToWrite(unsafe.Pointer(s), int(unsafe.Sizeof(*s))) }

// PrefetchRest follows it, for what the engine will read of the XML and its tree.
func PrefetchRest(s *Scanned) {
	if len(s.matches) == 0 {
		prefetch.Bytes(unsafe.Pointer(unsafe.SliceData(s.found.Listed())), 1)
	}
	if !s.isUnread {
		prefetchStart(s.document.XML)
		s.prefetchElements(prefetch.Bytes)
	}
}

// Reclaim follows PrefetchHead on the core that has scanned, for the memory that the next Scan and Match will write.
func Reclaim(s *Scanned) {
	s.prefetchElements(prefetch.ToWrite)
	prefetch.ToWrite(unsafe.Pointer(unsafe.SliceData(s.matches)), min(len(s.matches), mostPrefetched))
}

func (s *Scanned) prefetchElements(fetch func(p unsafe.Pointer, bytes int)) {
	elements := s.tree.Elements
	fetch(unsafe.Pointer(unsafe.SliceData(elements)), min(mostPrefetched, len(elements)*int(unsafe.Sizeof(elements[0]))))
}

func (s *Scanned) firstCandidates() []fsm.Candidate {
	return s.found.Listed()[:min(len(s.found.Listed()), mostAnticipated)]
}

func (s *Scanned) prefetchConstants() {
	const withText = int(unsafe.Sizeof(largeHome{}) - unsafe.Offsetof(largeHome{}.params))
	for _, c := range s.firstCandidates() {
		prefetch.Bytes(unsafe.Pointer(unsafe.SliceData(c.Block.Params)), withText)
	}
}
