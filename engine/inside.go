package engine

import (
	"github.com/exmlql/exmlqld/internal/inside"
)

// An insider is the engine as the other packages of this module see it.
type insider Engine

func init() {
	inside.Of = func(e any) inside.Engine { return (*insider)(e.(*Engine)) }
}

func (i *insider) Inspect(name string, look func(inside.State)) bool {
	e := (*Engine)(i)
	s := e.find(name)
	if s == nil {
		return false
	}
	view := inside.State{Subscription: &s.Subscription, Now: e.now, Clock: e.now, Release: e.arena.Reset}
	if s.clock != nil {
		view.Clock = max(s.clock.lastStep, s.clock.at(e.now, s.Plan.Late))
		if e.config.HoldDocumentTime {
			view.Clock = s.clock.lastStep
		}
	}
	defer e.arena.Reset()
	e.withOwnState(s, func() {
		for number := 0; s.account != nil && number < len(s.program.Specs); number++ {
			view.Stores = append(view.Stores, s.account.Store(number))
		}
		look(view)
	})
	return true
}

func (i *insider) ShareNothing() { i.sharesNothing = true }
