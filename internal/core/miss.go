package core

import (
	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/data/match"
)

// A missWatcher is told why a block that has had no occurrence gave none for elements that its pattern matched.
type missWatcher struct {
	report func(subscription string, block int, miss match.Miss)
	known  map[blockMiss]bool
}

type blockMiss struct {
	*fsm.Block
	match.Miss
}

// WatchMisses has each kind of miss reported once for each block, until that has an occurrence. It changes no state.
func (e *Engine) WatchMisses(report func(subscription string, block int, miss match.Miss)) {
	e.misses = &missWatcher{report, map[blockMiss]bool{}}
}

func (w *missWatcher) note(b *block, miss match.Miss) {
	if b.matches > 0 || miss == (match.Miss{}) || w.known[blockMiss{&b.Block, miss}] {
		return
	}
	w.known[blockMiss{&b.Block, miss}] = true
	for _, u := range b.lists() {
		for ; u != nil; u = u.next {
			users := []*subscription{u.subscription}
			if u.subscription.isStem() {
				users = u.subscription.graft.stem.users
			}
			for _, s := range users {
				w.tell(s, b, miss)
			}
		}
	}
}

func (w *missWatcher) tell(s *subscription, b *block, miss match.Miss) {
	for number := range s.uses {
		if s.uses[number].block == b {
			w.report(s.Name, number, miss)
		}
	}
}
