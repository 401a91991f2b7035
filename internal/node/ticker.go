package node

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

const (
	// tickSpacing is the least time from a log entry to a tick, so that timers close together share one.
	tickSpacing = 15 * time.Millisecond
	// tickMargin puts a tick after its timer, which does not fire at its very time.
	tickMargin = time.Millisecond
	// longestSleep makes the ticker notice a wall clock that has been set.
	longestSleep = time.Second
	// tickTimeout gives up on a tick that may have been lost.
	tickTimeout = time.Minute
)

// nextTick returns when to tick for the first timer that nothing in the log will set off. Times are in Unix nanoseconds.
func nextTick(timers []time.Time, logTime int64) int64 {
	now, due := time.Unix(0, logTime), time.Unix(0, math.MaxInt64).Add(-tickMargin)
	for _, timer := range timers {
		if !timer.Before(now) && timer.Before(due) {
			due = timer
		}
	}
	return max(due.UnixNano(), logTime+int64(tickSpacing)) + int64(tickMargin)
}

// alarm wakes the ticker if a tick is due before it means to look again.
type alarm struct {
	due     atomic.Int64
	earlier task.Signal
}

func (a *alarm) offer(due int64) {
	if due < a.due.Load() {
		a.earlier.Raise()
	}
}

// ticker lets timers fire in silence. A tick takes its turn in the log, so it cannot pass a waiting document.
type ticker struct {
	log    *Log
	reader *reader
	roster *roster
	clock  clock

	notBefore time.Time
	// skew is how far NATS's clock, which stamps the log, is known to be ahead of this machine's.
	skew time.Duration
}

func (t *ticker) run(ctx context.Context) error {
	sleep := time.NewTimer(0)
	defer sleep.Stop()
	for {
		select {
		case <-sleep.C:
		case <-t.roster.alarm.earlier:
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
	alarm := &t.roster.alarm
	alarm.due.Store(math.MaxInt64) // Any timer that is set meanwhile then wakes it.
	due := nextTick(t.roster.totals().timers, t.reader.now.Load())
	alarm.due.Store(due)
	return max(time.Unix(0, due).Sub(t.clock.now().Add(t.skew)), time.Until(t.notBefore))
}

func (t *ticker) tick(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tickTimeout)
	defer cancel()
	sent := t.clock.now()
	done, err := t.log.submitInTurn(ctx, []journal.Record{{Kind: journal.Tick}})
	if err != nil {
		if ctx.Err() == nil && t.log.Conn.IsConnected() {
			t.log.link.Logger.Warn().Err(err).Msg("a clock tick failed, so timers are late")
		}
		t.notBefore = time.Now().Add(longestSleep)
		return
	}
	// NATS stamped the tick between the sending and now.
	t.skew = min(max(0, done[0].Time.Sub(t.clock.now())), done[0].Time.Sub(sent))
}
