package core

import (
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Stats are an engine's totals.
type Stats struct {
	Subscriptions, Stored, StoredBytes int
	// Faults counts the values that could not be read or computed.
	Documents, Results, SetAside, Faults uint64
	// Controls counts the control characters that were read as U+FFFD.
	Controls uint64
}

// Stats returns the totals, which count from the engine's start and include subscriptions since removed.
func (e *Engine) Stats() Stats {
	stats := e.stats
	stats.Subscriptions, stats.Stored, stats.StoredBytes = e.subscriptions.Len(), e.space.Count, e.space.Bytes
	return stats
}

// Status describes a subscription. Its counters run from when it was added.
type Status struct {
	Name, Text          string
	Priority            int
	Blocks              []BlockStatus
	Stored, StoredBytes int
	// Faults counts the values that could not be read or computed, and FaultSample describes the latest.
	Results, SetAside, Faults uint64
	FaultSample               string
}

// BlockStatus counts the occurrences of a block. Its Name has the #, or is empty.
type BlockStatus struct {
	Name    string
	Matches uint64
}

// Status describes the subscription with a name, if there is one.
func (e *Engine) Status(name string) (Status, bool) {
	s := e.find(name)
	if s == nil {
		return Status{}, false
	}
	status := Status{Name: s.Name, Text: s.Text, Priority: s.Plan.Priority, Results: s.results, SetAside: s.setAside}
	for i := range s.uses {
		status.Blocks = append(status.Blocks, BlockStatus{s.Plan.Blocks[i].Name, s.matches(i)})
	}
	if s.account != nil {
		status.Stored, status.StoredBytes = s.account.Count, s.account.Bytes
	}
	if s.graft != nil {
		shared := s.graft.stem.account
		status.Stored, status.StoredBytes = status.Stored+shared.Count, status.StoredBytes+shared.Bytes
	}
	if all := s.allFaults(); all.count > 0 {
		status.Faults, status.FaultSample = all.count, all.String()
	}
	return status, true
}

func (u *use) matches() uint64 { return u.block.matches - u.matchesBefore }

// allFaults adds the faults of the blocks and the stem to the subscription's own.
func (s *subscription) allFaults() (all faults) {
	var count uint64
	add := func(f *faults, before uint64) {
		if f.total() > before {
			if count += f.count - before; f.step >= all.step {
				all = *f
			}
		}
	}
	for i := range s.uses {
		if !s.isLaterShare {
			add(s.uses[i].block.faults, s.uses[i].faultsBefore)
		}
	}
	if s.graft != nil {
		add(s.graft.stem.faults, s.graft.faultsBefore)
	}
	add(s.faults, 0)
	all.count, all.reported = count, quota{}
	if s.faults != nil {
		all.reported = s.faults.reported
	}
	return all
}

// Subscriptions returns up to n names in order. For the next page, pass the last of them as after.
func (e *Engine) Subscriptions(after string, n int) []string {
	var names []string
	e.subscriptions.Ascend(named(after), func(s *subscription) bool {
		if len(names) < n && s.Name != after {
			names = append(names, s.Name)
		}
		return len(names) < n
	})
	return names
}

// PendingTimers describes the timers of one subscription that have yet to fire.
type PendingTimers struct {
	Subscription string
	Count        int
	// Next is the first one's time, on the subscription's own clock.
	Next time.Time
	// OpenRuns counts the runs that have no timer, as they end only at an event that fails their WHILE.
	OpenRuns int
}

func (p PendingTimers) isDue() bool { return p.Next.Before(interval.Latest.UTC()) }

// Pending lists the subscriptions that have timers or open runs, by name.
func (e *Engine) Pending() []PendingTimers {
	var all []PendingTimers
	e.subscriptions.Scan(func(s *subscription) bool {
		if pending := s.pending(); pending.Count+pending.OpenRuns > 0 {
			all = append(all, pending)
		}
		return true
	})
	return all
}

func (s *subscription) pending() PendingTimers {
	pending, next := PendingTimers{Subscription: s.Name}, interval.Latest
	for store := range s.timerStores {
		for timer := store.Oldest(); timer != nil; timer = timer.Newer() {
			if timer.Due == interval.Latest && holdsRuns(store) {
				pending.OpenRuns++
			} else {
				pending.Count, next = pending.Count+1, min(next, timer.Due)
			}
		}
	}
	pending.Next = next.UTC()
	return pending
}

func (s *subscription) timerStores(yield func(*state.Store) bool) {
	for number, spec := range s.program.Specs {
		_, isOurs := spec.Role.(role)
		if !isOurs && spec.Phase != state.Lapse && s.account != nil && !yield(s.account.Store(number)) {
			return
		}
	}
}

// holdsRuns reports whether a store of timers is that of a run with no GAP and no window.
func holdsRuns(timers *state.Store) bool {
	n, _ := eventgraph.Owner(timers)
	return n != nil && n.Op == plan.Session && n.Period == plan.Forever && n.Window == plan.Forever
}
