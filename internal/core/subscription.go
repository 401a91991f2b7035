package core

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

type subscription struct {
	plan.Subscription
	program *program
	uses    []use
	// account is opened when it is needed, and never if the program stores nothing.
	account           *state.Account
	timeline          *timeline
	graft             *graft
	faults            *faults
	results, setAside uint64
	isWoken           bool
	// isConfined limits it to the engine's share of its keys or, if it isBySubject, of the subjects.
	isConfined, isBySubject bool
	// isLaterShare is set in all shares but the first, which alone reports and counts what they all meet.
	isLaterShare bool
	// isAway is set while its detector runs at another site.
	isAway bool
}

func byName(a, b *subscription) bool { return a.Name < b.Name }

func compareNames(a, b *subscription) int { return strings.Compare(a.Name, b.Name) }

func named(name string) *subscription {
	return &subscription{Subscription: plan.Subscription{Name: name}}
}

func (e *Engine) find(name string) *subscription {
	s, _ := e.subscriptions.Get(named(name))
	return s
}

// CompileStored compiles a query from a log, under the limits in force.
func (e *Engine) CompileStored(name, text string) (*exmlql.Subscription, error) {
	e.compiler.Stored = true
	return e.compiler.ParseOne(name, text)
}

// Subscribe compiles one query and adds it under a name. A mistake in it comes as an exmlql.ErrorList.
// The text may come from a log, so it is read as a stored query.
func (e *Engine) Subscribe(name, text string) error { return e.subscribe(name, text, true) }

// SubscribeNew is Subscribe for a text that nothing has checked yet.
func (e *Engine) SubscribeNew(name, text string) error { return e.subscribe(name, text, false) }

func (e *Engine) subscribe(name, text string, stored bool) error {
	e.compiler.Stored = stored
	compiled, err := e.compiler.ParseOne(name, text)
	if err != nil {
		return err
	}
	return e.Add(compiled)
}

// Add starts a subscription at the engine's time. One of the same name is replaced, and keeps its state if
// CarriesOver says so. Add refuses a cycle of subscriptions that waits for no timer.
func (e *Engine) Add(compiled *exmlql.Subscription) error { return e.add(compiled, true) }

// Replace is Add, except that any change of the text drops the state.
func (e *Engine) Replace(compiled *exmlql.Subscription) error { return e.add(compiled, false) }

func (e *Engine) add(compiled *exmlql.Subscription, keeps bool) error {
	source := (*plan.Handle)(compiled).Subscription()
	old := e.find(source.Name)
	if old != nil && old.Text == source.Text {
		return nil
	}
	if err := e.chains.admit(source); err != nil {
		return err
	}
	if old != nil && keeps && e.edit(old, source) {
		return nil
	}
	if s := e.install(source, e.chooseStem); e.hasStarted() {
		e.start(s)
	}
	return nil
}

func (e *Engine) install(source *plan.Subscription, choose func(*subscription) (*stem, *part)) *subscription {
	if e.tracing != nil {
		source = e.tracing.adding(source)
	}
	h := e.homes.newHome(source)
	s := &h.subscription
	s.program = e.programFor(s.Plan, e.sharesNothingWith(s))
	s.Plan = s.program.Plan
	if old, replaced := e.subscriptions.Set(s); replaced {
		e.uninstall(old)
	}
	if t, p := choose(s); t != nil {
		t.add(s, p)
	}
	for number := range s.uses {
		if s.uses[number].route != throughStem {
			e.attach(s, number, h.newBlock)
		}
	}
	e.listParts(s)
	if s.Plan.DocumentTime {
		s.timeline = newTimeline(s.program)
	}
	e.chains.add(&s.Subscription)
	return s
}

// start sets the timers of silences that count from the subscription's start, and of its schedules.
func (e *Engine) start(s *subscription) {
	for i := 0; !s.isAway && i < len(s.program.schedules); i++ {
		e.setSchedule(s, s.program.schedules[i], e.now)
	}
	if s.program.graph.NeedsStart() && !s.isAway {
		e.takeTurn(s, func() { e.graph.Start(s.program.graph, eventgraph.Step{Number: event.Step(e.number(1)), Time: e.now}) })
		e.endInput()
	}
}

// Remove ends a subscription, and reports whether there was one. The table entries that it made stay.
func (e *Engine) Remove(name string) bool {
	s, found := e.subscriptions.Delete(named(name))
	if found {
		e.uninstall(s)
		if e.tracing != nil {
			e.tracing.removed(name)
		}
	}
	return found
}

func (e *Engine) uninstall(s *subscription) {
	if s.graft != nil {
		e.leaveStem(s)
	}
	if s.account != nil {
		e.orphanEntries(s)
		s.account.Clear()
	}
	e.space.Release()
	e.unlistParts(s)
	for i := range s.uses {
		if s.uses[i].block != nil {
			e.detach(&s.uses[i])
		}
	}
	e.chains.remove(s.Name)
	e.releaseProgram(s.program)
	// Its home stays while another subscription has its block, and must then hold on to nothing else.
	s.vacate()
	e.homes.removed++
}

// vacate lets go of all that a removed subscription holds.
func (s *subscription) vacate() {
	clear(s.uses)
	s.Subscription, s.program, s.uses = plan.Subscription{}, nil, nil
	s.account, s.timeline, s.graft, s.faults = nil, nil, nil, nil
	s.results, s.setAside, s.isWoken, s.isConfined, s.isBySubject, s.isLaterShare, s.isAway = 0, 0, false, false, false, false, false
}

func (e *Engine) accountOf(s *subscription) *state.Account {
	if s.account != nil || len(s.program.Specs) == 0 {
		return s.account
	}
	if spare := s.program.spareAccounts; len(spare) > 0 {
		s.account = spare[len(spare)-1]
		s.account.Owner, s.program.spareAccounts = s, slices.Delete(spare, len(spare)-1, len(spare))
	} else {
		s.account = e.space.Open(&s.program.Layout, s)
	}
	if t := s.timeline; t != nil {
		t.account, s.account.ClockOf = s.account, t.clockOf
	}
	for number := range s.uses {
		if u := &s.uses[number]; u.route == inCrowd {
			passive, _ := s.program.graph.Passive(number)
			s.account.Store(passive.Store).Announce(u.block.crowd.topic)
		}
	}
	return s.account
}

// closeAccount passes an empty account on to the next subscription that needs one. Where few of many wait for anything at a
// time, their accounts then stay in the cache. A timeline, a stem and a piece keep theirs at hand.
func (e *Engine) closeAccount(s *subscription) {
	const mostSpare = 512
	if s.account == nil || s.timeline != nil || s.graft != nil || e.piece != nil || !s.account.Vacate() {
		return
	}
	if g := s.program; len(g.spareAccounts) < mostSpare {
		g.spareAccounts = append(g.spareAccounts, s.account)
	}
	s.account = nil
}
