package eventgraph_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// An ORDER-BY of a constant changes nothing, but makes OVER read its whole window each time.
func TestRunningAggregatesEqualRecomputedOnes(t *testing.T) {
	proptest.Check(t, 150, func(t *rapid.T) {
		stream := proptest.Draw(t, "stream", generateReadings)
		got := map[string][]core.Result{}
		config := core.Config{OnResult: func(r core.Result) {
			name := r.Subscription
			r.Subscription, r.Subject = "", ""
			got[name] = append(got[name], r)
		}}
		e := core.New(config)
		for name, option := range map[string]string{"running": "", "recomputed": "ORDER-BY 1"} {
			if err := e.Subscribe(name, fmt.Sprintf(stream.query, option)); err != nil {
				t.Fatal(err)
			}
		}
		for i, d := range stream.documents {
			if e.Publish(d); i%50 == 49 {
				e, _ = core.Restore(e.AppendSnapshot(nil), config)
			}
		}
		e.Flush()
		for i, want := range got["recomputed"] {
			if i >= len(got["running"]) || !reflect.DeepEqual(got["running"][i], want) {
				t.Fatalf("result %d differs: want %s, %d members from %v", i, want.XML, want.MemberCount, want.Start)
			}
		}
		if len(got["running"]) != len(got["recomputed"]) || len(got["running"]) == 0 {
			t.Fatalf("%d results against %d", len(got["running"]), len(got["recomputed"]))
		}
	})
}

type readings struct {
	query     string
	documents []core.Document
}

func (r readings) GoString() string { return r.query }

func generateReadings(d proptest.Dice) (r readings) {
	r.query = fmt.Sprintf(`WHERE <r k=$k><t>$t</><v>$v</>?</> #R %s, %s #R* OVER %ds %s BY $k %%s
		CONSTRUCT <w k=$k n={count(#R)} c={count($v)} d={count(DISTINCT $v)} sum={sum($v)} avg={avg($v)}
		  min={min($v)} max={max($v)} first={first($v)} last={last($v)} %s/>`,
		proptest.Pick(d, "", "", "AT $t"), proptest.Pick(d, "", "<b u=$u/>,"), proptest.Pick(d, 10, 40, 200),
		proptest.Pick(d, "", "", "LAST 12", "WITHIN 200s"), proptest.Pick(d, "", "x={sum($v * 2)}", "x={sum(coalesce($v, 1))}", "x={count($k)}"))
	// Where numbers are rare, min and max go from one class of value to another.
	values := []string{"", "NaN", "none", "none", "P1M", "2026-03-01", "2026-02-01T09:00:00Z", "PT2S"}
	if !d.OneIn(3) {
		values = append(values, "1", "1.0", "2.50", "-7", "0x10", "1e30", "12345678901234567890.5")
	}
	now := seconds(origin)
	for i := range d.Between(20, 120) {
		now = now.Add(time.Duration(proptest.Pick(d, 0, 1, 1, 1, 1, 2, 3, proptest.Pick(d, 1, 30))) * time.Second)
		text := ""
		for text == "" || d.OneIn(6) {
			text += fmt.Sprintf(`<r k="%d"><t>%d</t>`, proptest.Pick(d, 1, 1, 1, 2), now.Unix())
			if d.OneIn(20) {
				text += fmt.Sprintf("<t>%d</t>", now.Unix()+1)
			}
			for range proptest.Pick(d, 1, 1, 1, 0, 2) {
				text += "<v>" + proptest.Pick(d, values...) + "</v>"
			}
			text += "</r>"
		}
		start := now.Add(-time.Duration(proptest.Pick(d, 0, 0, 0, 5, 190)) * time.Second)
		r.documents = append(r.documents, core.Document{XML: []byte(`<b u="1">` + text + "</b>"), Start: start, Finish: now, Sequence: uint64(i)})
	}
	return r
}
