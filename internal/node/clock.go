package node

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"
)

// clockTolerance is the smallest jump of the wall clock that is reported.
const clockTolerance = 2 * time.Second

// clock is the wall clock as it was at the start, moved on by the monotonic one. So a jump fires no timer.
type clock struct {
	// began has both readings. It is zero on an existing NATS, which stamps the log by a wall clock.
	began time.Time
}

func (c clock) now() time.Time {
	if c.began.IsZero() {
		return time.Now().Round(0)
	}
	return c.began.Round(0).Add(time.Since(c.began))
}

func (c clock) isBehind(logTime time.Time) bool { return logTime.Sub(c.now()) > clockTolerance }

// clockWatch reports a wall clock that jumps, and a clock that is behind the log's time.
type clockWatch struct {
	clock   clock
	metrics *Metrics
	logger  zerolog.Logger

	// drift is how far the wall clock was from the monotonic one at the last check, since first.
	first     time.Time
	drift     time.Duration
	wasBehind bool
}

func (c *clockWatch) check(logTime time.Time) {
	now := time.Now()
	c.first = cmp.Or(c.first, now)
	drift := now.Round(0).Sub(c.first.Round(0)) - now.Sub(c.first) // Round(0) drops the monotonic reading, which no one can set.
	if jump := drift - c.drift; jump.Abs() > clockTolerance {
		message := "the wall clock jumped"
		if !c.clock.began.IsZero() {
			message += "; the server's time runs on as before until its next start"
		}
		c.metrics.clockJumps.Inc()
		c.logger.Warn().Stringer("by", jump.Round(time.Millisecond)).Msg(message)
	}
	c.drift = drift
	ahead := logTime.Sub(c.clock.now())
	c.metrics.clockAhead.Set(max(ahead, 0).Seconds())
	if ahead > clockTolerance && !c.wasBehind {
		c.logger.Error().Stringer("by", ahead.Round(time.Second)).
			Msg("the log's time is ahead of the wall clock, and stands still until that catches up; wait, or start with --reset-clock")
	}
	c.wasBehind = ahead > clockTolerance
}
