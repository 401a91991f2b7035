package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

func extension(i int) string {
	return fmt.Sprintf(`WHERE <a id=$k%d/> #A, <b id=$k%[1]d/> #B, <c%[1]d id=$k%[1]d><i>$x</><i>$y</></> #C, #A ; #B ; #C WITHIN 1m
		CONSTRUCT <r%[1]d id=$k%[1]d/>`, i)
}

func (h *harness) expectStored(total int) {
	h.t.Helper()
	if got := h.Stats().Stored; got != total {
		h.t.Errorf("%d are stored, want %d", got, total)
	}
}

func TestALatecomerSharesOnceItHasSeenTheSame(t *testing.T) {
	h := start(t, core.Limits{}, "q0", extension(0), "q1", extension(1), "q2", extension(2))
	h.publish(`<a id="1"/>`)
	h.expectStored(2) // The first keeps its own.
	h.subscribe("q3", extension(3))
	h.publish(`<b id="1"/>`, `<c2 id="1"><i/></c2>`, `<c3 id="1"><i/></c3>`)
	h.expect(`<r2 id="1"/>`)
	h.wait(time.Hour)
	h.publish(`<a id="2"/>`, `<a id="3"/>`)
	h.restart()
	h.expectStored(4)
	if status := h.status("q3"); status.Stored != 2 || status.Blocks[0].Matches != 2 {
		t.Errorf("%+v", status)
	}
	h.publish(`<b id="2"/>`, `<c3 id="2"><i/></c3>`)
	h.expect(`<r3 id="2"/>`)
}

func TestASharerThatSkipsADocumentGoesItsOwnWay(t *testing.T) {
	h := start(t, core.Limits{Rows: 3}, "q0", extension(0), "q1", extension(1), "q2", extension(2))
	h.publish(`<a id="1"/>`, `<batch><a id="2"/><c1 id="9"><i/><i/></c1></batch>`)
	h.expectAside(core.OverLimit, "q1", "3 rows")
	for _, id := range []string{"1", "2"} {
		h.publish(fmt.Sprintf(`<batch><b id="%s"/><c1 id="%[1]s"><i/></c1><c2 id="%[1]s"><i/></c2></batch>`, id))
	}
	h.expect(`<r1 id="1"/>`, `<r2 id="1"/>`, `<r2 id="2"/>`)
}

func TestANameAndConstantsOutliveTheirSubscription(t *testing.T) {
	const query = `WHERE <a k="x"/> CONSTRUCT <r/>`
	h := start(t, core.Limits{}, "one", query, "two", query)
	h.publish(`<a k="x"/>`)
	h.Remove("one")
	if name := h.results[0].Subscription; name != "one" {
		t.Errorf("a result that was kept is now of %q", name)
	}
	h.publish(`<a k="x"/>`)
	h.expect(`<r/>`, `<r/>`, `<r/>`)
}
