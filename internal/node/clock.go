package node

import (
	"time"

	"github.com/rs/zerolog"
)

// clockTolerance is the smallest jump of the wall clock that is reported.
const clockTolerance = 2 * time.Second

func isAhead(engineTime time.Time) bool { return time.Until(engineTime) > clockTolerance }

// clockWatch reports a wall clock that jumps, or that is behind the engine's time.
type clockWatch struct {
	checked  time.Time
	wasAhead bool
}

func (c *clockWatch) check(engineTime time.Time, metrics *Metrics, logger zerolog.Logger) {
	now := time.Now()
	// Round(0) drops the monotonic reading, which no one can set.
	if jump := now.Round(0).Sub(c.checked.Round(0)) - now.Sub(c.checked); !c.checked.IsZero() && jump.Abs() > clockTolerance {
		metrics.clockJumps.Inc()
		logger.Warn().Stringer("by", jump.Round(time.Millisecond)).Msg("the wall clock jumped")
	}
	c.checked = now

	metrics.clockAhead.Set(max(time.Until(engineTime), 0).Seconds())
	if isAhead(engineTime) && !c.wasAhead {
		logger.Error().Stringer("by", time.Until(engineTime).Round(time.Second)).
			Msg("the log's time is ahead of the wall clock, and stands still until that catches up; wait, or start with --reset-clock")
	}
	c.wasAhead = isAhead(engineTime)
}
