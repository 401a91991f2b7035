package core

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// This file is what sites need of an engine: subscriptions that run elsewhere, and documents that come late.

// Suspend drops a subscription's state and gives it no more documents, as its detector runs elsewhere.
func (e *Engine) Suspend(name string) {
	old := e.find(name)
	if old == nil {
		return
	}
	source, results, setAside := old.Subscription, old.results, old.setAside
	s := e.install(&source, noStem)
	s.results, s.setAside = results, setAside
	e.suspend(s)
}

// Resume ends a suspension, with what Export wrote elsewhere. Its counters go on.
func (e *Engine) Resume(name string, exported []byte) error {
	var results, setAside uint64
	var inForce plan.Subscription
	if old := e.find(name); old != nil {
		results, setAside, inForce = old.results, old.setAside, old.Subscription
		inForce.Params = slices.Clone(inForce.Params)
	}
	_, err := e.adoptWhole(exported)
	if s := e.find(name); s != nil {
		s.results, s.setAside = results, setAside
		if inForce.Plan != nil && inForce.Text != s.Text { // It was edited while its state was on the way.
			e.edit(s, &inForce)
		}
	}
	return err
}

// IsAway reports whether a subscription is suspended.
func (e *Engine) IsAway(name string) bool {
	s := e.find(name)
	return s != nil && s.isAway
}

func (e *Engine) suspend(s *subscription) {
	e.unlistParts(s)
	s.isAway = true
}

// Relay sends what a detector gave elsewhere, and passes a result on to the subscriptions that read it.
func (e *Engine) Relay(r Relayed) {
	s := e.find(r.Subscription)
	if s == nil {
		return
	}
	e.turn, e.cause = turn{subscription: s}, cause{grace: e.outage.graceFor(instant(r.Finish))}
	if r.Reason != "" {
		if Reason(r.Reason) != BadValue {
			s.setAside++
			e.stats.SetAside++
		}
		e.input.source.Subject, e.input.source.Bytes = r.Subject, r.XML
		e.report(Aside{Reason: Reason(r.Reason), Subscription: s.Name, Cause: r.Cause, Partial: r.Partial})
		e.endInput()
		return
	}
	result := Result{
		Subscription: s.Name, Subject: r.Subject, XML: r.XML, Start: r.Start, Finish: r.Finish,
		MemberCount: r.MemberCount, Faults: r.Faults, Forwarded: r.Forwarded, Charset: r.Charset, Incomplete: r.Incomplete,
	}
	e.deliver(s, &result)
	e.takeResults()
}

// NextIsLate makes the next document keep its own time. Subscriptions that need order set it aside.
func (e *Engine) NextIsLate() { e.nextIsLate = true }

// wakeForLate wakes all whose blocks have matched, also those that would leave it to a stem or wait for a key.
func (e *Engine) wakeForLate() {
	for _, f := range e.input.findings {
		if f.block.crowd != nil {
			e.wakeAll(f.block.crowd.users)
		}
	}
	for _, t := range e.input.stems {
		for _, s := range t.users {
			e.wake(s)
		}
	}
}

// refusesLate sets a late document aside, if it is one and s cannot take it out of its order.
func (e *Engine) refusesLate(s *subscription) bool {
	if !e.input.isLate || !s.Plan.NeedsOrder() {
		return false
	}
	e.setAside(Late, "it came from another site after later documents had been taken")
	return true
}

// How a snapshot says that a subscription runs.
const (
	runsAlone = iota
	runsOnStem
	runsAway
)

func (s *subscription) howItRuns() uint64 {
	switch {
	case s.graft != nil:
		return runsOnStem
	case s.isAway:
		return runsAway
	}
	return runsAlone
}
