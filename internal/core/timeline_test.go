package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

const (
	week   = 7 * 24 * time.Hour
	paired = `WHERE <a k=$k t=$t/> #A AT $t, <b k=$k t=$u/> #B AT $u, #A ; #B WITHIN 1m CONSTRUCT <r k=$k/>`
)

func timed(name string, key any, after time.Duration) string {
	return fmt.Sprintf(`<%s k="%v" t="%s"/>`, name, key, epoch.Add(after).Format(time.RFC3339Nano))
}

func TestTheHorizonFollowsTheClockThroughASilence(t *testing.T) {
	h := start(t, core.Limits{}, "q", paired)
	h.publish(timed("a", 1, 0), timed("a", 2, 0))
	h.wait(week + 5*time.Second) // The clock is 5s behind.
	h.restart()
	h.publish(timed("b", 1, 0), timed("b", 3, -1))
	h.expectAside(core.Late, "q", "horizon", `k="3"`)
	h.wait(time.Minute)
	h.expect(`<r k="1"/>`)
	before := h.status("q").Stored
	h.wait(1)
	if after := h.status("q").Stored; before != 1 || after != 0 {
		t.Errorf("%d are stored when the horizon reaches the end of the window, and %d just after", before, after)
	}
}

func TestKeysAreForgottenPastTheLimit(t *testing.T) {
	const most = 1 << 16
	h := start(t, core.Limits{Stored: 10}, "q", `WHERE <a k=$k t=$t/> #A AT $t BY $k LATE 0s HAVING $k = "old" CONSTRUCT <r/>`)
	for i := range most + 2 {
		h.wait(time.Microsecond)
		h.publish(timed("a", i, time.Duration(i+1)*time.Microsecond))
	}
	h.publish(timed("a", "old", time.Microsecond))
	h.expectAside(core.Late, "q", "horizon")
	h.publish(timed("a", "old", 10*time.Microsecond))
	h.expect("<r/>")
}

// A backlog fires many timers at one arrival time, which is no cycle.
func TestABacklogsResultsAreAllPassedOn(t *testing.T) {
	h := start(t, core.Limits{},
		"q", `WHERE <a k=$k t=$t/> #A AT $t, <b k=$k t=$u/> #B AT $u, #A ; NOT #B FOR 1s WITHIN 1h CONSTRUCT <r/>`,
		"reader", `WHERE <r/> IN "exmlql.out.q" CONSTRUCT <seen/>`)
	h.publish(timed("b", 0, 0))
	for i := range 300 {
		h.publish(timed("a", 1, time.Duration(2*i-1000)*time.Second))
	}
	h.wait(time.Minute)
	if sent, seen := h.status("q").Results, h.status("reader").Results; sent != 300 || seen != 300 || len(h.asides) > 0 {
		t.Errorf("%d sent, %d seen, and %d set aside", sent, seen, len(h.asides))
	}
}

func BenchmarkDocumentTime(b *testing.B) {
	e := core.New(core.Config{})
	if err := e.Subscribe("q", paired); err != nil {
		b.Fatal(err)
	}
	for i := 0; b.Loop(); i++ {
		after := time.Duration(i) * 10 * time.Millisecond
		e.Publish(core.Document{XML: []byte(timed([]string{"a", "b"}[i%2], i/2, after)), Finish: epoch.Add(after)})
	}
}
