package server

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func waitingQuery(filter, output string) string {
	return `WHERE <order id=$id sum=$sum/> #O, ` + filter + `<payment id=$id/> #P, #O ; #P ` + output
}

func TestEditingKeepsMatches(t *testing.T) {
	onShapes(t, allShapes, Options{SnapshotInterval: 100 * time.Millisecond}, func(r *rig) {
		t := r.t
		wantOpen := func(want int) {
			t.Helper()
			r.settle()
			if got := r.subscription("paid").Stored; got != want {
				t.Fatalf("%d matches are open, want %d", got, want)
			}
		}
		r.subscribe("paid", waitingQuery("", `CONSTRUCT <paid id=$id/>`))
		r.publishMany(`<order id="%d" sum="5"/>`, 0, 20)
		r.subscribe("paid", waitingQuery("", `CONSTRUCT <paid id=$id sum=$sum/>`)) // from the log
		wantOpen(20)
		r.trimLog()
		for _, output := range []string{
			"// why\nCONSTRUCT <paid id=$id sum=$sum/>",
			`PRIORITY 5 CONSTRUCT <paid id=$id sum=$sum/>`,
			`WITHIN 1h ONCE PER 1ms CONSTRUCT <done sum=$sum/>`,
			`WITHIN 2h FORWARD #P`, // This cannot be split.
		} {
			r.subscribe("paid", waitingQuery("", output))
			wantOpen(20)
		}
		r.restart()
		r.publish(`<payment id="7"/>`)
		wantOpen(19)
		r.wantStored(`<payment id="7"/>`)

		changed := waitingQuery(`$sum > 1, `, `FORWARD #P`)
		_, err := r.api.PutSubscription(r.context(), "paid", changed)
		wantError(t, err, "would lose 19 open matches")
		_, err = r.api.WarmSubscription(r.context(), "paid", changed)
		wantError(t, err, "--cold")
		wantOpen(19)
		_, err = r.api.ColdSubscription(r.context(), "paid", changed)
		r.must(err)
		wantOpen(0)
	})
}

func TestQueriesOfTheStartKeepMatches(t *testing.T) {
	onShapes(t, slices.Concat(oneDisk, []shape{onExistingNATS}), Options{Subscriptions: map[string]string{"paid": waitingQuery("", `CONSTRUCT <paid/>`)}}, func(r *rig) {
		r.publish(`<order id="1" sum="5"/>`)
		restartWith := func(text string, stored int) {
			r.t.Helper()
			r.options.Subscriptions["paid"] = text
			r.restart()
			if got := r.subscription("paid"); got.Text != text || got.Stored != stored {
				r.t.Fatalf("it is %+v", got)
			}
		}
		restartWith(waitingQuery(`$sum > 1, `, `CONSTRUCT <paid/>`), 1)
		r.trimLog()
		restartWith(waitingQuery(`$sum > 1, `, `CONSTRUCT <done id=$id/>`), 1)
		r.stop()
		r.options.Subscriptions["paid"] = waitingQuery("", `CONSTRUCT <done/>`)
		_ = r.refusesToStart("would lose 1 open match ")
		r.options.Cold = true
		r.start()
		if got := r.subscription("paid"); got.Stored != 0 {
			r.t.Errorf("it is %+v", got)
		}
	})
}

func TestAnEditKeepsTheDeadlinesThatAnOutageHolds(t *testing.T) {
	t.Parallel()
	const window = 500 * time.Millisecond
	query := func(least int) string {
		return fmt.Sprintf(`WHERE <order id=$i/> #O, $i >= %d, <pay id=$i/> #P, #O ; NOT #P WITHIN %v CONSTRUCT <unpaid id=$i/>`, least, window)
	}
	for _, when := range []string{"at the start", "in the grace"} {
		t.Run(when, func(t *testing.T) {
			onShapes(t, oneDisk, Options{Grace: 2 * time.Second, Subscriptions: map[string]string{"unpaid": query(0)}}, func(r *rig) {
				began := time.Now()
				r.publishMany(`<order id="%d"/>`, 1, 3)
				r.stop()
				if time.Since(began) > window*3/4 {
					r.t.Skip("the machine is too busy to stop before the deadline")
				}
				servertest.Eventually(r.t, "the deadline is long past", func() bool { return time.Since(began) > 2*window })
				if when == "at the start" {
					r.options.Subscriptions["unpaid"] = query(1)
				}
				r.start()
				r.subscribe("unpaid", query(1))
				r.publish(`<pay id="1"/>`)
				if m := r.next(r.watch(client.WatchOptions{FromStart: true})); !slices.Equal(m.Incomplete, []string{"outage"}) {
					r.t.Errorf("%s is without %v", m.XML, m.Incomplete)
				}
				r.wantStored(`<unpaid id="2"/>`)
			})
		})
	}
}

func TestARebuildKnowsWhatOlderEventsHaveUsedUp(t *testing.T) {
	t.Parallel()
	const window = time.Second
	query := func(least int) string {
		return fmt.Sprintf(`WHERE <order n=$n/> #O, $n >= %d, <pay n=$p/> #P, #O ; #P WITHIN %v CONSTRUCT <paid n=$n p=$p/>`, least, window)
	}
	r := startRig(t, Options{})
	r.subscribe("paid", query(0))
	sent := time.Now()
	r.publish(`<order n="1"/>`)
	began := time.Now() // The order's own time lies between the two.
	await := func(age time.Duration) {
		servertest.Eventually(t, "the first order is older", func() bool { return time.Since(began) > age })
	}
	await(window * 7 / 10)
	r.publish(`<both><order n="2"/><pay n="1"/></both>`)
	paid := time.Since(sent)
	await(window * 11 / 10)
	r.publish(`<other/>`)
	r.subscribe("paid", query(1))
	r.publish(`<pay n="2"/>`)
	if paid > window*9/10 || time.Since(began) > window*16/10 {
		t.Skip("the machine is too busy to keep within the window")
	}
	r.wantStored(`<paid n="1" p="1"/>`, `<paid n="2" p="2"/>`)
}
