package server

import (
	"slices"
	"testing"
	"time"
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
