package server

import (
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// It does not run in parallel, and judges the median, as a busy machine can delay any one.
func TestTimerFiresOnASilentServer(t *testing.T) {
	r := startRig(t, Options{})
	r.subscribe("unpaid", unpaidQuery("30ms"))
	watcher := r.watch(client.WatchOptions{})
	var delays []time.Duration
	for n := range 9 {
		r.publish(`<order id="%d"/>`, n)
		m := r.next(watcher)
		delays = append(delays, time.Since(m.Finish))
		if m.Finish.Sub(m.Start) != 30*time.Millisecond {
			t.Errorf("the result runs from %v to %v", m.Start, m.Finish)
		}
	}
	slices.Sort(delays)
	t.Log(delays)
	if delays[0] < 0 || delays[len(delays)/2] > 50*time.Millisecond {
		t.Errorf("the timers fired %v after their times", delays)
	}
}

func TestIdleLogGetsNoTicks(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("unpaid", unpaidQuery("1h"))
	last := r.publish(`<order id="1"/>`)
	time.Sleep(1250 * time.Millisecond)
	if now := r.state(wire.LogStream).Last; now != last {
		t.Errorf("the log grew from %d to %d", last, now)
	}
}

func TestLagCausesNoAbsence(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("unpaid", unpaidQuery("1s"))
	r.publish(`<order id="1"/>`)
	r.publish(`<order id="2"/>`)
	r.settle()
	release := r.holdEngine()
	paid := r.publish(`<pay id="1"/>`)
	servertest.Eventually(t, "a tick is in the log", func() bool { return r.state(wire.LogStream).Last > paid })
	if status, err := r.api.Status(r.context()); err != nil || status.Lag != 2 {
		t.Errorf("the status is %+v, %v; want a lag of the payment and one tick", status, err)
	}
	release()
	r.next(r.watch(client.WatchOptions{FromStart: true}))
	r.wantStored(`<unpaid id="2"/>`)
}

func TestTimersDueWhileDownFireAfterTheGrace(t *testing.T) {
	t.Parallel()
	const window, grace = 700 * time.Millisecond, 300 * time.Millisecond
	r := startRig(t, Options{Grace: grace, Subscriptions: map[string]string{"unpaid": unpaidQuery("700ms")}})
	r.publishMany(`<order id="%d"/>`, 1, 4)
	r.stop()
	time.Sleep(window)
	restarted := time.Now()
	r.start()
	watcher := r.watch(client.WatchOptions{FromStart: true})
	for range 3 {
		if m := r.next(watcher); m.Finish.Sub(m.Start) != window || m.Finish.After(restarted) {
			t.Errorf("%s runs from %v to %v", m.XML, m.Start, m.Finish)
		}
	}
	if waited := time.Since(restarted); waited < grace {
		t.Errorf("the timers fired after %v", waited)
	}
	r.abort()
	r.start()
	r.wantStored(`<unpaid id="1"/>`, `<unpaid id="2"/>`, `<unpaid id="3"/>`)
}

func TestClockThatWasAheadIsReset(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.subscribe("unpaid", unpaidQuery("10ms"))
	_, err := r.api.PutEntry(r.context(), "rates", "EUR", []byte("<rate/>"))
	r.must(err)
	r.settle()
	tomorrow := journal.Entry{Position: wire.Position{Sequence: r.state(wire.LogStream).Last, Time: time.Now().Add(24 * time.Hour)}}
	r.server.node.Look(func(d *journal.Directory) { _, _ = d.Apply(&tomorrow) })
	r.onEngine(func(e *core.Engine) { e.Advance(tomorrow.Time) })
	r.publish(`<order id="1"/>`)
	r.wantOutput("--reset-clock")

	r.options.ResetClock = true
	r.restart()
	r.publish(`<pay id="1"/>`)
	r.publish(`<order id="2"/>`)
	if m := r.next(r.watch(client.WatchOptions{FromStart: true})); time.Since(m.Finish).Abs() > time.Minute {
		t.Errorf("%s has the time %v", m.XML, m.Finish)
	}
	_, err = r.api.Entry(r.context(), "rates", "EUR")
	r.must(err)

	r.restart() // with a clock that is right, the option drops nothing
	r.publish(`<pay id="2"/>`)
	r.wantStored(`<unpaid id="2"/>`, `<paid id="2"/>`)
}

func TestAnOutageCausesNoAbsence(t *testing.T) {
	options := Options{Grace: DefaultGrace, Subscriptions: map[string]string{"unpaid": unpaidQuery("2s")}}
	onShapes(t, embedded, options, func(r *rig) {
		t := r.t
		r.publishMany(`<order id="%d"/>`, 0, 200)
		deadline := time.Now().Add(2 * time.Second)
		r.abort()
		time.Sleep(time.Until(deadline))
		r.start()
		r.publish(`<other/>`)
		r.subscribe("echo", echoQuery)
		r.publishMany(`<pay id="%d"/>`, 1, 200)
		m := r.next(r.watch(client.WatchOptions{FromStart: true}))
		if m.Finish.After(deadline) || !slices.Equal(m.Incomplete, []string{"outage"}) {
			t.Errorf("%s ends at %v, without %v", m.XML, m.Finish, m.Incomplete)
		}
		r.wantStored(`<unpaid id="0"/>`)
		past, _ := r.backtest(unpaidQuery("2s"), client.BacktestOptions{})
		wantList(t, past, `<unpaid id="0"/>`)
		wantList(t, r.replayExport(unpaidQuery("2s")), `<unpaid id="0"/>`)
	})
}
