package core

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
)

func (e *Engine) isTooMuch(count, bytes int) bool {
	return count > 0 && (count > e.config.Limits.Stored || bytes > e.config.Limits.StoredBytes)
}

// evict drops the oldest of what s stores, until that is within the limits.
func (e *Engine) evict(s *subscription) {
	if s.timeline != nil && e.config.HoldDocumentTime {
		return
	}
	count := e.dropOldest(s)
	if s.timeline != nil {
		e.setWake(s)
	}
	e.reportEvicted(s, count)
}

func (e *Engine) dropOldest(s *subscription) (count int) {
	for a := s.account; e.isTooMuch(a.Count, a.Bytes); count++ {
		oldest := a.Oldest()
		if e.tracing != nil {
			e.tracing.dropped(trace.Evicted, oldest)
		}
		e.doubt(s, oldest)
		if oldest.Store().Role == claimRole {
			e.doubtTable(oldest)
			e.dropClaimed(oldest)
		} else {
			s.remove(oldest)
		}
	}
	return count
}

// remove takes out an entry before its time.
func (s *subscription) remove(entry *state.Entry) {
	if s.timeline != nil {
		s.timeline.laneOf(entry)
	}
	entry.Remove()
}

// fewestLanes keeps a low limit on stored occurrences from changing what is late.
const fewestLanes = 1 << 16

// limitLanes bounds the keys whose steps a timeline remembers. It first moves the horizon
// up, so that what it forgets can only make occurrences late, and then gives up on slow keys.
func (e *Engine) limitLanes(s *subscription) {
	t, now, most := s.timeline, moment{time: e.now}, max(e.config.Limits.Stored, fewestLanes)
	ended := 0
	for len(t.lanes) > most && !e.config.HoldDocumentTime {
		t.sweep(now, e.clockOf(t))
		oldest := t.queues[expiring].first().time
		if len(t.lanes) <= most {
			break
		} else if oldest < min(t.latestStep, t.queues[runnable].first().time) {
			t.forgotten = oldest + 1
		} else if t.catchUp(now) {
			ended++
		} else {
			break
		}
	}
	if ended > 0 {
		e.setAside(Evicted, fmt.Sprintf("it passed the limit of %d keys, so it no longer waits for the slowest %d", most, ended))
	}
}

func (e *Engine) reportEvicted(s *subscription, count int) {
	limits := &e.config.Limits
	s.setAside, e.stats.SetAside = s.setAside+uint64(count), e.stats.SetAside+uint64(count)
	e.report(Aside{Reason: Evicted, Subscription: s.Name, Cause: fmt.Sprintf(
		"it passed the limit of %d stored occurrences or %d stored bytes, so the oldest %d went", limits.Stored, limits.StoredBytes, count)})
}
