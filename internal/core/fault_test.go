package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

func TestTenBadValuesOfAKindAreReportedInAMinute(t *testing.T) {
	h := start(t, core.Limits{}, "s", `WHERE <a n=$n t=$t?/>, $n > 1 OR time($t) > 1`)
	for i := range 12 {
		h.publish(fmt.Sprintf(`<a n="x%d"/>`, i))
		h.restart()
	}
	h.publish(`<a n="0" t="soon"/>`)
	if first := h.asides[0]; first.Sequence != 1 || first.Subject != "xml.in" {
		t.Errorf("the first aside is of document %d on %q", first.Sequence, first.Subject)
	}
	for i := range 10 {
		h.expectAside(core.BadValue, "s", fmt.Sprintf(`"x%d" is not a number, in $n`, i))
	}
	h.expectAside(core.BadValue, "s", `"soon" is not a time, in $t`)
	h.expect()
	h.wait(time.Minute)
	h.publish(`<a n="again"/>`)
	h.expectAside(core.BadValue, "s", "again")
	if status := h.status("s"); status.Faults != 14 || status.SetAside != 0 {
		t.Errorf("%d faults and %d set aside", status.Faults, status.SetAside)
	}
}

// Of five subscriptions with one block and one part, some use them directly, some in a crowd and some through a stem.
func TestEachSharerHearsOfABadValueInItsOwnWords(t *testing.T) {
	for _, composite := range []string{"#A ; #B WITHIN 1h", "(#A ; #B) ; #C WITHIN 1h"} {
		h := start(t, core.Limits{})
		names := strings.Fields("p q r s u")
		for i, name := range names {
			third := ""
			if strings.Contains(composite, "#C") {
				third = "<" + name + " k=$k/> #C,"
			}
			h.subscribe(name, strings.Repeat("\n", i)+fmt.Sprintf("WHERE <a k=$k n=$%s/> #A, <b k=$k n=$%[1]s2 m=$%[1]s3/> #B, %s\n$%[1]s2 > 0, $%[1]s < $%[1]s3, %[3]s", name, third, composite))
		}
		h.publish(`<b k="1" n="many" m="1"/>`)
		for i, name := range names {
			h.expectAside(core.BadValue, name, fmt.Sprintf(`"many" is not a number, in $%s2 at %[1]s:%d:1`, name, i+2))
		}
		h.publish(`<a k="1" n="1"/>`, `<b k="1" n="1" m="1,5"/>`)
		slices.SortFunc(h.asides, func(a, b core.Aside) int { return strings.Compare(a.Subscription, b.Subscription) })
		for i, name := range names {
			h.expectAside(core.BadValue, name, fmt.Sprintf(`"1,5" is not a number, in $%s3 at %[1]s:%d:15`, name, i+2))
		}
		h.expect()
	}
}

func TestSubscriptionsOfOneShapeEachNameTheirOwnPlace(t *testing.T) {
	h := start(t, core.Limits{},
		"long", `WHERE <a n=$n/>, $n != "a long text" CONSTRUCT <r>{1 / $n}</>`,
		"short", `WHERE <a n=$n/>, $n != "a" CONSTRUCT <r>{1 / $n}</>`)
	h.publish(`<a n="0"/>`)
	h.expectAside(core.BadValue, "long", "divided by zero at long:1:54")
	h.expectAside(core.BadValue, "short", "divided by zero at short:1:44")
}

func TestAResultCountsWhatItsAggregatesSkipped(t *testing.T) {
	for query, want := range map[string][]int{
		`CONSTRUCT <r sum={sum($v)} avg={avg($v)} max={max($v)}/>`: {3},
		`CONSTRUCT <r max={max($v)}/>`:                             {2},
		`CONSTRUCT <r sum={sum(number($v))}/>`:                     {3},
		`CONSTRUCT <r n={count($v)}/>`:                             {0},
		`BY $k SPLIT <r k=$k sum={sum($v)}/>`:                      {1, 2, 0},
		`SPLIT <r sum={sum($v)}/> CONSTRUCT <r/>`:                  {3, 0},
		`HAVING max($v) > 0 FORWARD #A CONSTRUCT <r/>`:             {2, 2},
	} {
		h := start(t, core.Limits{}, "s", `WHERE <all><a k=$k><v>$v</></></> #A `+query)
		h.publish(`<all><a k="1"><v>1</v><v>NaN</v></a><a k="2"><v>NaN</v><v/></a><a k="3"><v>2</v></a></all>`)
		var got []int
		for _, r := range h.results {
			got = append(got, r.Faults)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: the results have %v faults, want %v", query, got, want)
		}
	}
}

func TestATimeThatIsWholeHoursAwaySuggestsZone(t *testing.T) {
	for _, c := range []struct {
		at, text  string
		suggested bool
	}{
		{`AT $t`, "2026-03-01 11:04", true},
		{`AT $t`, "202603012300", true},
		{`AT time($t, "%d.%m.%Y %R") + 1s`, "01.03.2026 11:00", true},
		{`AT $u, LET $u = time($t)`, "2026-03-01 11:00", true},
		{`AT $t`, "2026-03-01 04:00", true},
		{`AT $t`, "2026-03-01 11:06", false},
		{`AT $t`, "2026-03-02 00:00", false},
		{`AT $t`, "2026-03-01 11:00Z", false},
		{`AT $t`, "1772362800", false},
		{`AT time($t, "%F %R", "UTC")`, "2026-03-01 11:00", false},
		{`AT $t ZONE "UTC"`, "2026-03-01 11:00", false},
	} {
		h := start(t, core.Limits{}, "s", `WHERE <a t=$t/> #A `+c.at)
		if strings.HasSuffix(c.text, "04:00") {
			h.publish(`<a t="2026-03-01T08:59:00Z"/>`)
			h.wait(10 * time.Second)
		}
		h.publish(`<a t="` + c.text + `"/>`)
		if len(h.asides) != 1 || strings.Contains(h.asides[0].Cause, "ZONE") != c.suggested {
			t.Errorf("%s of %q: %+v", c.at, c.text, h.asides)
		}
	}
}
