package eventgraph_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

var joinShapes = []string{
	"#A ; #B", "#A AND #B", "#A || #B", "#A ; NOT #B FOR 20s", "#A ; #B* FOR 20s", "NOT #B FOR 20s ; #A",
	"<c/> #C, #A ; NOT #B ; #C", "<c/> #C, #A ; #B+ ; #C", "<c/> #C, #C ; #A ; #B", "<c/> #C, #A ; #C ; #B",
}

// The index is not used for a test inside NOT, which otherwise changes nothing: no result, and no fault.
func TestFindingPartnersByHashEqualsTryingAll(t *testing.T) {
	results, faults := 0, uint64(0)
	proptest.Check(t, 200, func(t *rapid.T) {
		var query string
		history := proptest.Draw(t, "history", func(d proptest.Dice) []*document {
			query = fmt.Sprintf(`WHERE <a n=$n><v>$a</><k>$x</></> #A, <b><v>$b</><k>$y</></> #B, %s%%s, %s WITHIN 30s %s CONSTRUCT <r n=$n/>`,
				proptest.Pick(d, "", "", "$x != $y, ", "$x <= $y, ", "$a <= $y, ", "$x > $b, "),
				proptest.Pick(d, joinShapes...), proptest.Pick(d, contexts...))
			return crowdedHistory(d)
		})
		got, gotFaults := playJoin(t, fmt.Sprintf(query, "$b = $a"), history)
		want, wantFaults := playJoin(t, fmt.Sprintf(query, "NOT (NOT ($b = $a))"), history)
		if !slices.Equal(got, want) || gotFaults != wantFaults {
			t.Fatalf("%s has %d faults, not %d, or\n%s", query, gotFaults, wantFaults, firstDifference(got, want))
		}
		results, faults = results+len(got), faults+gotFaults
	})
	if !t.Failed() && (results == 0 || faults == 0) {
		t.Errorf("the generators give %d results and %d faults", results, faults)
	}
}

// crowdedHistory keeps many events inside one window.
func crowdedHistory(d proptest.Dice) (history []*document) {
	for number := range 80 {
		now := origin + number/2
		e := generateElement(d, number, true, len(spellings)-1)
		history = append(history, &document{elements: []*element{e}, start: now - d.Between(0, 3), finish: now, restarts: d.OneIn(40)})
	}
	return history
}

func playJoin(t *rapid.T, query string, history []*document) (transcript []string, faults uint64) {
	got := map[string][]string{}
	config := recording(got)
	e := core.New(config)
	if err := e.Subscribe("join", query); err != nil {
		t.Fatal(err)
	}
	for _, doc := range history {
		e = disturb(t, e, config, doc)
		e.Publish(core.Document{Subject: "xml.in", XML: []byte(doc.String()), Start: seconds(doc.start), Finish: seconds(doc.finish)})
	}
	e.Advance(seconds(endOfTime))
	return got["join"], e.Stats().Faults
}

// Trying each of 4,000 orders for each of 4,000 payments in one document would pass the limit on work.
func TestAnEqualityTriesOnlyItsPartners(t *testing.T) {
	const n = 4000
	for _, composite := range []string{"#O ; #P", "#O AND #P", "#O ; NOT #P", "#O ; #P+ FOR 1m"} {
		s := newStepper(t, core.Limits{Rows: 10 * n}, `WHERE <order sum=$a/> #O, <payment sum=$b/> #P, $a = $b, `+composite+` WITHIN 1h CONSTRUCT <r/>`)
		batch := []byte("<batch>")
		for i := range n {
			batch = fmt.Appendf(batch, `<order sum="%d.00"/>`, i)
		}
		for i := range n {
			batch = fmt.Appendf(batch, `<payment sum="%d.0"/>`, 2*(n-1-i))
		}
		s.Publish(core.Document{Subject: "xml.in", XML: append(batch, "</batch>"...), Finish: seconds(origin)})
		s.Advance(seconds(endOfTime))
		if s.results != n/2 || len(s.asides) > 0 {
			t.Errorf("%s: %d results, and set aside %v", composite, s.results, s.asides)
		}
	}
}
