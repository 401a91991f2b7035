package core

import (
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// State is a subscription as it stands. It, and all that is unpacked from it, is valid only during the call.
type State struct {
	*plan.Subscription
	// Stores are empty if nothing has been stored yet.
	Stores []*state.Store
	// Now is the arrival clock, and Clock the subscription's own. Either is interval.Earliest before it starts.
	Now, Clock interval.Time
	// Release ends the life of what has been unpacked so far, to bound the memory of a long look.
	Release func()
}

// Inspect calls look with the state of a subscription, and reports whether there is one.
func (e *Engine) Inspect(name string, look func(State)) bool {
	s := e.find(name)
	if s == nil {
		return false
	}
	view := State{Subscription: &s.Subscription, Now: e.now, Clock: e.now, Release: e.arena.Reset}
	if t := s.timeline; t != nil {
		view.Clock = max(t.latestStep, e.clockOf(t))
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

// ShareNothing makes the subscriptions that are added from now on detect all by themselves, for comparison.
func (e *Engine) ShareNothing() { e.sharesNothing = true }
