package explain_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

const paid = `WHERE <order id=$id/> #O, <payment id=$id/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$id/>`

type harness struct {
	*core.Engine
	t        *testing.T
	sequence uint64
}

func start(t *testing.T, query string) *harness {
	h := &harness{Engine: core.New(core.Config{}), t: t}
	h.Advance(time.Unix(0, 0))
	h.must(h.Subscribe("s", query))
	return h
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) publish(second int64, format string, args ...any) {
	h.sequence++
	h.Publish(core.Document{Subject: "in", XML: fmt.Appendf(nil, format, args...), Finish: time.Unix(second, 0), Sequence: h.sequence})
}

func (h *harness) explain(r *explain.Recorder) (*explain.Explanation, string) {
	h.t.Helper()
	x, err := r.Explanation()
	h.must(err)
	var text strings.Builder
	x.WriteText(&text)
	return x, text.String()
}

func (h *harness) wantText(r *explain.Recorder, phrases ...string) {
	h.t.Helper()
	_, text := h.explain(r)
	for _, phrase := range phrases {
		if absent, isNegated := strings.CutPrefix(phrase, "!"); strings.Contains(text, absent) == isNegated {
			h.t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

func TestEveryCaseIsExplainedAndUnchanged(t *testing.T) {
	all, err := cases.ReadAll(disk.FS, "../../../testdata/conformance")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range all {
		t.Run(c.Name, func(t *testing.T) {
			var recorders []*explain.Recorder
			runner := cases.Runner{AfterStep: func(e *core.Engine, _ core.Config) *core.Engine {
				for _, name := range e.Subscriptions("", 100)[len(recorders):] {
					recorders = append(recorders, explain.Record(e, name, explain.Options{}))
				}
				return e
			}}
			if err := runner.Test(c); err != nil {
				t.Fatal(err)
			}
			for _, r := range recorders {
				x, text := (&harness{t: t}).explain(r)
				data, _ := json.Marshal(x)
				var back explain.Explanation
				if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back.Plan, x.Plan) || len(back.Inputs) != len(x.Inputs) {
					t.Errorf("it does not survive JSON: %v", err)
				}
				if strings.Contains(string(data), string(explain.MissUnknown)) || slices.ContainsFunc(x.Inputs, lacksAFate) {
					t.Errorf("something is unexplained:\n%s", text)
				}
			}
		})
	}
}

func lacksAFate(in *explain.Input) bool {
	return slices.ContainsFunc(in.Occurrences, func(o *explain.Occurrence) bool { return len(o.Fate) == 0 })
}

func TestACrowdHidesNothing(t *testing.T) {
	h := start(t, paid)
	for i := range 5 {
		h.must(h.Subscribe(fmt.Sprint("twin", i), paid))
	}
	r := explain.Record(h.Engine, "twin4", explain.Options{})
	h.publish(1, `<payment id="1"/>`)
	h.wantText(r, `finds no #O waiting with id="1"  (twin4:1:52)`)
}

func TestIDsAreThoseOfPendingAndOfLaterExplanations(t *testing.T) {
	live := start(t, paid)
	whole := explain.Record(live.Engine, "s", explain.Options{})
	live.publish(1, `<order id="1"/>`)
	page, err := explain.Pending(live.Engine, "s", explain.PageRequest{})
	live.must(err)
	restored, err := core.Restore(live.AppendSnapshot(nil), core.Config{})
	live.must(err)
	scratch := &harness{restored, t, live.sequence}
	later := explain.Record(scratch.Engine, "s", explain.Options{})
	live.publish(2, `<payment id="1"/>`)
	scratch.publish(2, `<payment id="1"/>`)

	x, _ := live.explain(whole)
	y, _ := scratch.explain(later)
	order, payment, detection := x.Inputs[0].Occurrences[0], x.Inputs[1].Occurrences[0], x.Inputs[1].Occurrences[1]
	if !slices.Equal(detection.Members, []string{order.ID, payment.ID}) || !detection.Detection || order.Block != 0 || payment.Block != 1 {
		t.Errorf("the detection is %+v", detection)
	}
	if earlier := y.Inputs[0].Occurrences[1]; !earlier.Earlier || earlier.ID != order.ID || page.Waiting[0].Occurrence.ID != order.ID {
		t.Errorf("the order is %s, then %+v", order.ID, earlier)
	}
	if again := y.Inputs[0].Occurrences[2]; again.ID != detection.ID || !slices.Equal(again.Members, detection.Members) {
		t.Errorf("the detection is %+v, then %+v", detection, again)
	}
}

func TestSinceAndChanges(t *testing.T) {
	h := start(t, paid)
	r := explain.Record(h.Engine, "s", explain.Options{Since: time.Unix(5000, 0)})
	h.publish(1, `<order id="gone"/>`)
	h.publish(2000, `<order id="old"/>`)
	h.publish(6000, `<order id="new"/>`)
	h.wantText(r, "!gone", "!document 2 at", `#O of document 2, from earlier, with id="old"`, "at 01:33:20 it expires", "document 3 at")

	h.must(h.Subscribe("s", "\nWHERE <order id=$id/>, $id > 1"))
	h.publish(6001, `<order id="0"/>`)
	h.Remove("s")
	h.wantText(r, "it is replaced, and loses", `$id is "0"  (s:2:24)`, "it is removed", "!still waiting")
}

func TestTextThatIsOrderedLetterByLetter(t *testing.T) {
	h := start(t, `WHERE <a low=$low high=$high/>, $high > $low OR $low = "x"`)
	r := explain.Record(h.Engine, "s", explain.Options{})
	h.publish(1, `<a low="9" high="2"/>`)
	h.publish(1, `<a low="b" high="a"/>`)
	h.wantText(r, "!letter")
	h.publish(2, `<a low="200" high="1,900"/>`)
	h.publish(3, `<a low="3 March" high="2026-03-04"/>`)
	h.publish(4, `<a low="9,50" high="10,50"/>`)
	h.publish(5, `<a low="X" high="A"/>`)
	h.wantText(r, `"1,900" is not a number`, `"3 March" is not a time`, "neither is a number", "the case differs")
}

func TestAKeyThatTheSubscriptionLacks(t *testing.T) {
	h := start(t, paid)
	key, err := explain.ParseKey([]string{"ID=1"})
	h.must(err)
	_, fromRecorder := explain.Record(h.Engine, "s", explain.Options{Key: key}).Explanation()
	_, fromPending := explain.Pending(h.Engine, "s", explain.PageRequest{Key: key})
	for _, err := range []error{fromRecorder, fromPending} {
		if err == nil || err.Error() != "$ID is no key of s, which has $id" {
			t.Errorf("got %v", err)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	h := start(t, paid)
	spilled := 0
	r := explain.Record(h.Engine, "s", explain.Options{MaxBytes: 20_000, Spill: func(*explain.Input) { spilled++ }})
	for i := range 500 {
		h.publish(1, `<order id="%d"/>`, i)
	}
	h.publish(2, `<payment id="0"/>`)
	if x, _ := h.explain(r); len(x.Inputs) > 20 || x.Spilled != spilled || len(x.Inputs)+spilled != 501 {
		t.Errorf("it keeps %d inputs, and has spilled %d or %d", len(x.Inputs), x.Spilled, spilled)
	}
	h.wantText(r, `#O of document 1, from earlier, with id="0"`, "is used up by detection 1", "and more, of 499 in all")

	h = start(t, `WHERE <a/> #A, <b/> #B, #A ; #B GLOBE CONSTRUCT <r/>`)
	r = explain.Record(h.Engine, "s", explain.Options{})
	h.publish(1, "<m><a/>%s</m>", strings.Repeat("<b/>", 100))
	h.publish(1, "<m>%s</m>", strings.Repeat("<a/>", 1005))
	h.wantText(r, "(62 notes are left out)", "is part of detection 100", "5 more are left out")
}

func TestAHardPatternGivesUp(t *testing.T) {
	h := start(t, `WHERE <m><a v=$x/><a v=$y/><a v=$z/><a v=$w/><b x=$x y=$y z=$z w=$w/></>`)
	r := explain.Record(h.Engine, "s", explain.Options{})
	var children strings.Builder
	for i := range 300 {
		fmt.Fprintf(&children, `<a v="%d"/>`, i)
	}
	h.publish(1, "<m>%s</m>", children.String())
	h.publish(2, `<m><a v="1"/></m>`)
	h.wantText(r, "/m has no <b>; it has <a>", "!internal error")
}

func TestPendingPagesWhileTheEngineGoesOn(t *testing.T) {
	h := start(t, paid)
	var want, got []string
	for i := range 25 {
		if h.publish(1, `<order id="%d"/>`, i); i != 10 {
			want = append(want, fmt.Sprint(i))
		}
	}
	before := h.AppendSnapshot(nil)
	for request := (explain.PageRequest{Limit: 10}); ; {
		page, err := explain.Pending(h.Engine, "s", request)
		h.must(err)
		for _, w := range page.Waiting {
			got = append(got, w.Key[0].Value)
		}
		if request.After == "" {
			if !slices.Equal(before, h.AppendSnapshot(nil)) || page.Stored != 25 || page.Waiting[0].Until.Unix() != 3601 || page.Waiting[0].Fires {
				t.Errorf("the engine has changed, or the page is wrong: %+v", page)
			}
			h.publish(2, `<payment id="10"/>`) // the first of the next page
		}
		if request.After = page.Next; page.Next == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	page, err := explain.Pending(h.Engine, "s", explain.PageRequest{Key: explain.Key{{Name: "id", Value: "7"}}})
	if h.must(err); len(page.Waiting) != 1 || page.Waiting[0].Text != `#O of document 8 with id="7" waits for #P until 01:00:01` {
		t.Errorf("got %+v", page)
	}
	if _, err := explain.Pending(h.Engine, "s", explain.PageRequest{After: "x!"}); err == nil {
		t.Error("a bad cursor passed")
	}
	if _, err := explain.Pending(h.Engine, "other", explain.PageRequest{}); !errors.Is(err, explain.ErrNoSubscription) {
		t.Errorf("got %v", err)
	}
}

func TestPendingOfEachStore(t *testing.T) {
	const a, ab = "<a k=$k t=$t/> #A", "<a k=$k t=$t/> #A, <b k=$k/> #B"
	for query, want := range map[string]string{
		a + " AT $t LATE 3s":              `#A of document 1 waits for the document clock to reach 00:00:05 (fires)`,
		a + ", #A* EVERY 1m":              `#A of document 1 is collected by #A* EVERY 1m until 00:01:00 (fires)`,
		a + ", #A* OVER 1m":               `#A of document 1 counts for #A* OVER 1m until 00:01:10`,
		a + ", NOT #A FOR 1m BY $k":       `the event at 00:00:10 with k="x" starts a silence, which is detected if no #A comes by 00:01:10 (fires)`,
		a + " SET t[$k] = <e/>":           `the entry "x" that it has set in table t stays`,
		ab + ", #A ; #B* FOR 1m":          `#A of document 1 with k="x" waits until 00:01:10 to collect any #B (fires)`,
		ab + ", NOT #A FOR 1m ; #B":       `#A of document 1 with k="x" is kept for NOT #A FOR 1m until 00:01:10`,
		ab + " TRIGGER #B EXCLUSIVE":      `the detection at 00:00:10 with k="x" holds the trigger open for each #B, with no time limit`,
		ab + ", <c/> #C, ANY(2,#A,#B,#C)": `#A of document 1 with k="x" waits for 1 of #B and #C, with no time limit`,
	} {
		h := start(t, "WHERE "+strings.Replace(query, "<c/>", "<c k=$k/>", 1))
		h.publish(10, `<a k="x" t="5"/>`)
		page, err := explain.Pending(h.Engine, "s", explain.PageRequest{})
		h.must(err)
		var got string
		for _, w := range page.Waiting {
			if got += w.Text; w.Fires {
				got += " (fires)"
			}
		}
		if got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", query, got, want)
		}
	}
}

func TestPlansSpellWhatWasWritten(t *testing.T) {
	const pattern = `<^p:a[0] k="x" v=$v?><b//c|d>$w</>?!<(e/f)+/><$t[$i]/> ELEMENT_AS $e</>`
	for _, test := range []string{
		`NOT ($v + 1) * 2 > -$w`, `$v - ($w - 1h30m) IN (0x10, "it""s")`, `exists($w) OR xpath($e, "@x") = header(#A, "h")`,
		`before(span($v, $w), #A)`, `if($v = 1.50, coalesce($w, $t), lower($i)) != subject(#A)`,
	} {
		s, err := new(exmlql.Compiler).ParseOne("s", fmt.Sprintf("NAMESPACE p = 'u' WHERE %s #A, %s", pattern, test))
		if err != nil {
			t.Fatal(err)
		}
		if b := explain.Describe(s).Blocks[0]; b.Steps[0] != test || b.Pattern != strings.Replace(pattern, "b//c|d", "(b//c)|d", 1) {
			t.Errorf("got %s and %s", b.Pattern, b.Steps)
		}
	}
}
