package server

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
)

const (
	// tickSpacing is the least time from a log entry to a tick, so that timers close together share one.
	tickSpacing = 15 * time.Millisecond
	// tickMargin puts a tick after its timer, which does not fire at its very time.
	tickMargin = time.Millisecond
	// longestSleep makes the ticker notice a wall clock that has been set.
	longestSleep = time.Second
	// tickTimeout gives up on a tick that may have been lost. Until then a lagging engine gets no second one.
	tickTimeout = time.Minute
)

// tickTime returns when to tick for a timer, in Unix nanoseconds.
func tickTime(timer, now time.Time) int64 {
	if earliest := now.Add(tickSpacing); timer.Before(earliest) {
		timer = earliest
	}
	if timer = timer.Add(tickMargin); timer.After(time.Unix(0, math.MaxInt64)) {
		return math.MaxInt64
	}
	return timer.UnixNano()
}

// alarm tells the ticker when the next tick is due.
type alarm struct {
	due     atomic.Int64
	earlier signal
}

func (a *alarm) set(due int64) {
	if due < a.due.Swap(due) {
		a.earlier.raise()
	}
}

// ticker lets timers fire in silence. A tick takes its turn in the log, so it cannot pass a waiting document.
type ticker struct {
	log    *inputLog
	alarm  *alarm
	logger zerolog.Logger
	grace  time.Duration

	notBefore time.Time
	// skew is how far NATS's clock, which stamps the log, is known to be ahead of this machine's.
	skew time.Duration
}

func newTicker(s *Server, restarted bool) *ticker {
	t := &ticker{log: s.log, alarm: &s.processor.alarm, logger: s.logger, grace: s.options.Grace}
	if restarted {
		t.notBefore = time.Now().Add(t.grace)
	}
	return t
}

func (t *ticker) run(ctx context.Context) error {
	sleep := time.NewTimer(0)
	defer sleep.Stop()
	for reconnected := t.log.link.reconnected(); ; {
		select {
		case <-sleep.C:
		case <-t.alarm.earlier:
		case <-reconnected:
			reconnected, t.notBefore = t.log.link.reconnected(), time.Now().Add(t.grace)
		case <-ctx.Done():
			return nil
		}
		if t.untilDue() <= 0 {
			t.tick(ctx)
		}
		sleep.Reset(min(t.untilDue(), longestSleep))
	}
}

func (t *ticker) untilDue() time.Duration {
	due := time.Unix(0, t.alarm.due.Load())
	return max(due.Sub(time.Now().Add(t.skew)), time.Until(t.notBefore))
}

func (t *ticker) tick(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tickTimeout)
	defer cancel()
	sent := time.Now()
	done, err := t.log.submit(ctx, journal.Record{Kind: journal.Tick})
	if err != nil {
		if ctx.Err() == nil && t.log.Conn.IsConnected() {
			t.logger.Warn().Err(err).Msg("a clock tick failed, so timers are late")
		}
		t.notBefore = time.Now().Add(longestSleep)
		return
	}
	// NATS stamped the tick between the sending and now.
	t.skew = min(max(0, time.Until(done.Time)), done.Time.Sub(sent))
}
