package core

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/data/trace"
)

func (e *Engine) isTooMuch(count, bytes int) bool {
	return count > 0 && (count > e.config.Limits.Stored || bytes > e.config.Limits.StoredBytes)
}

// evict drops the oldest of what s stores, until that is within the limits.
func (e *Engine) evict(s *subscription) {
	if s.clock != nil && e.config.HoldDocumentTime {
		return
	}
	count := e.dropOldest(s)
	if s.clock != nil {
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
		if oldest.Store().Role == claimRole {
			e.dropClaimed(oldest)
		} else {
			oldest.Remove()
		}
	}
	return count
}

func (e *Engine) reportEvicted(s *subscription, count int) {
	limits := &e.config.Limits
	s.setAside, e.stats.SetAside = s.setAside+uint64(count), e.stats.SetAside+uint64(count)
	e.report(Aside{Reason: Evicted, Subscription: s.Name, Cause: fmt.Sprintf(
		"it passed the limit of %d stored occurrences or %d stored bytes, so the oldest %d went", limits.Stored, limits.StoredBytes, count)})
}
