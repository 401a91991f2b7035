package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
)

const bystander = `WHERE <^r/> CONSTRUCT <seen/>`

func repeat(n int, format string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(format, "%d", fmt.Sprint(i)))
	}
	return all.String()
}

func TestLimitsOnBothSides(t *testing.T) {
	items := func(n int) string { return "<r>" + repeat(n, "<i>%d</i>") + "</r>" }
	text := func(n int) string { return "<r>" + strings.Repeat("x", n) + "</r>" }
	for name, c := range map[string]struct {
		limits        core.Limits
		query         string
		within, past  string
		sentPast      int
		nameOfALimit  string
		resultsWithin int
	}{
		"rows of a block": {
			core.Limits{Rows: 9}, `WHERE <r><i>$a</><i>$b</></> CONSTRUCT <n>{count($a)}</>`,
			items(3), items(4), 0, "9 rows", 1,
		},
		"rows of a subquery": {
			core.Limits{Rows: 3}, `WHERE <r/> ELEMENT_AS $r CONSTRUCT <n>{WHERE <i>$a</> IN $r CONSTRUCT <a>$a</>}</>`,
			items(3), items(4), 0, "3 rows", 1,
		},
		"results":      {core.Limits{Results: 3}, `WHERE <i>$a</> SPLIT <a>$a</>`, items(3), items(4), 3, "3 results", 3},
		"result bytes": {core.Limits{ResultBytes: 17}, `WHERE <r>$a</> CONSTRUCT <a>$a</>`, text(10), text(11), 0, "17 bytes", 1},
		"merged bytes": {core.Limits{ResultBytes: 24}, `WHERE <r/> #R MERGE INTO m`, text(10), text(11), 0, "24 bytes", 1},
		"subject bytes": {
			core.Limits{SubjectBytes: 23}, `WHERE <r>$a</> CONSTRUCT <a/> TO "$a"`,
			text(10), text(11), 0, "limit of 23", 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, c.limits, "q", c.query, "z", bystander)
			h.publish(c.within)
			if len(h.results) != c.resultsWithin+1 || len(h.asides) > 0 {
				t.Fatalf("within the limit: %d results, asides %v", len(h.results), h.asides)
			}
			h.results = nil
			h.publish(c.past)
			h.expectAside(core.OverLimit, "q", c.nameOfALimit)
			h.results = h.results[c.sentPast:]
			h.expect("<seen/>")
			if h.publish(c.within); len(h.results) != c.resultsWithin+1 {
				t.Errorf("the next document gave %d results", len(h.results))
			}
		})
	}
}

func TestRowsOfADetection(t *testing.T) {
	h := start(t, core.Limits{Rows: 4}, "q", `WHERE <a><i>$x</></> #A, <b><i>$y</></> #B, #A ; #B RECENT CONSTRUCT <n>{count($y)}</>`)
	h.publish("<a><i>1</i><i>2</i></a>", "<b><i>1</i><i>2</i></b>")
	h.expect("<n>2</n>")
	h.publish("<b><i>1</i><i>2</i><i>3</i></b>")
	h.expectAside(core.OverLimit, "q", "4 rows")
	h.expect()
}

func TestOnlyADetectionsOwnRowsCount(t *testing.T) {
	const blocks = `WHERE <a><i>$x</></> #A, <b><i>$y</></> #B, `
	h := start(t, core.Limits{Rows: 2},
		"inner", blocks+`<c v=$v/> #C, (#A ; #B) ; #C, $x + $y = $v CONSTRUCT <inner>{count($x)}</>`,
		"many", `WHERE <i>$x</> #I, <c/> #C, #I ; #C GLOBE HAVING $x = 1 CONSTRUCT <many/>`)
	h.publish("<a><i>1</i><i>2</i></a>")
	h.publish("<b><i>3</i><i>4</i></b>", `<c v="6"/>`)
	h.expect("<inner>1</inner>", "<many/>")
}

// The part #A ; #B is shared from the second subscription on. Each meets a limit above it, or in it, in mid-document.
func TestSharingChangesNothingAtTheLimits(t *testing.T) {
	const part = `WHERE <a k=$k/> #A, <b k=$j/> #B, <c k=$c/> ELEMENT_AS $e #C, `
	many := func(format string) string { return repeat(1200, format) }
	for name, c := range map[string]struct{ query, document string }{
		"in the part": {part + `(#A ; #B) -> #C, $k < $j - 1e6`, many(`<a k="%d"/>`) + many(`<b k="%d"/>`)},
		"above it":    {part + `#C -> (#A ; #B), $c < $j - 1e6`, many(`<c k="%d"/>`) + many(`<a k="%d"/><b k="%d"/>`)},
		"in an output": {
			part + `(#A ; #B) -> #C CONSTRUCT <r>{WHERE <i>$i</> IN $e CONSTRUCT $i}</>`,
			`<a k="1"/><b k="1"/><c k="1">` + repeat(2001, "<i>%d</i>") + "</c>",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, core.Limits{Rows: 2000}, "alone", c.query, "sharing", c.query)
			h.publish("<r>"+c.document+`<c k="-2e6"/><a k="-2e6"/><b k="7"/><c k="-2e6"/><a k="-3e6"/></r>`, `<r><b k="8"/><c k="8"/></r>`)
			seen := map[string][]string{}
			for _, r := range h.results {
				seen[r.Subscription] = append(seen[r.Subscription], string(r.XML))
			}
			for _, a := range h.asides {
				seen[a.Subscription] = append(seen[a.Subscription], a.Cause)
			}
			if len(h.asides) != 2 || !slices.Equal(seen["alone"], seen["sharing"]) || h.status("alone").Stored != h.status("sharing").Stored {
				t.Errorf("%.300q\nstored: %d and %d", seen, h.status("alone").Stored, h.status("sharing").Stored)
			}
		})
	}
}

func TestTheStepsOfADocumentShareOneAllowanceOfWork(t *testing.T) {
	batch := func(n int) string { return "<r>" + repeat(n, `<a k="%d"/>`) + repeat(n, `<b k="%d"/>`) + "</r>" }
	for _, composite := range []string{`#A ; #B, $k < $j - 1e6`, `#A ; #B GLOBE HAVING $k < $j - 1e6`} {
		h := start(t, core.Limits{Rows: 20_000}, "q", `WHERE <a k=$k/> #A, <b k=$j/> #B, `+composite, "z", bystander)
		h.publish(batch(100))
		h.expect("<seen/>")
		h.publish(batch(10_000))
		h.expectAside(core.OverLimit, "q", "more work", "20000 rows")
		h.publish(batch(1))
		h.expect("<seen/>", "<seen/>")
	}
}

func TestTheOldestAreEvicted(t *testing.T) {
	const query = `WHERE <o id=$id>$text</> #O, <p id=$id/> #P, #O ; #P CONSTRUCT <paid id=$id n={length($text)}/>`
	for name, limits := range map[string]core.Limits{"count": {Stored: 2}, "bytes": {StoredBytes: 3000}} {
		t.Run(name, func(t *testing.T) {
			h := start(t, limits, "q", query)
			order := func(id int) string { return fmt.Sprintf(`<o id="%d">%s</o>`, id, strings.Repeat("x", 1000)) }
			h.publish(order(1), order(2))
			h.expect()
			h.publish(order(3))
			h.expectAside(core.Evicted, "q", "oldest 1")
			h.publish(`<p id="1"/>`, `<p id="2"/>`, `<p id="3"/>`)
			h.expect(`<paid id="2" n="1000"/>`, `<paid id="3" n="1000"/>`)
			if status := h.status("q"); status.SetAside != 1 || status.Stored != 0 || status.StoredBytes != 0 {
				t.Errorf("%+v", status)
			}
		})
	}
}

func TestManyAsidesFromOneDocumentAreCounted(t *testing.T) {
	h := start(t, core.Limits{}, "q", `WHERE <i>$t</> #I AT $t CONSTRUCT <i/>`)
	h.publish("<r>" + repeat(150, "<i>x%d</i>") + "</r>")
	if last := h.asides[len(h.asides)-1]; len(h.asides) != 101 || !strings.Contains(last.Cause, "50 more") || h.status("q").SetAside != 150 {
		t.Errorf("%d asides, the last %q, and %d counted", len(h.asides), last.Cause, h.status("q").SetAside)
	}
}

// The limit on rows also bounds work, so any of these would be refused if its cost were quadratic.
func TestCostFollowsTheDocument(t *testing.T) {
	const many, deep = 20_000, 4000
	chains := "<r>" + strings.Repeat(strings.Repeat("<a>", deep)+"<x>1</x>"+strings.Repeat("</a>", deep), 5) + "</r>"
	siblings := "<r>" + repeat(many, `<a k="%d">%d</a><b k="%d">%d</b>`) + "</r>"
	for _, c := range []struct {
		where, document string
		count           int
	}{
		{`<r><a>$x</><b>$x</></>`, siblings, many},
		{`<r><a>$x</><b>$y</></>, $x = $y`, siblings, many},
		{`<a>$x</>, <b>$x</>`, siblings, many},
		{`<a>$x</>, <b>$y</>, $y = $x`, siblings, many},
		{`<a>$x</>, NOT <b k=$x><c/></>`, siblings, many},
		{`<r><a>$x</><b k=$x>$y</>?</>, exists($y)`, siblings, many},
		{`<r><a>$x</>!<b k=$x><c/></></>`, siblings, many},
		{`<r><a[$x]/></>`, siblings, many},
		{`<r>$all</>, <a>$x</> IN $all, <b>$x</> IN $all`, siblings, many},
		{`<r><*><*><x>$x</></></></>`, chains, 5},
		{`<*><*><x>$x</></></>`, chains, 5},
		{`<a><*.y/><*.x>$x</></>`, chains, 0},
		{`<r><* k=$k?><*><x>$x</></></></>`, chains, 5},
	} {
		t.Run(c.where, func(t *testing.T) {
			h := start(t, core.Limits{Rows: 65_000}, "q", "WHERE "+c.where+" CONSTRUCT <n>{count($x)}</>")
			if h.publish(c.document); c.count == 0 {
				h.expect()
			} else {
				h.expect(fmt.Sprintf("<n>%d</n>", c.count))
			}
		})
	}
}

func TestASubqueryJoinsWithoutSearchingAgain(t *testing.T) {
	const many = 20_000
	document := "<r>" + repeat(many, `<a k="%d"/><b k="%d" v="v%d"><c/></b>`) + "</r>"
	for _, where := range []string{
		`<b k=$k v=$v/> IN $all`,
		`<b k=$j v=$v/> IN $all, $j = $k`,
		`<b k=$k v=$v><d>$_d</>? !<e/></> IN $all, NOT <z k=$k/> IN $all`,
	} {
		t.Run(where, func(t *testing.T) {
			h := start(t, core.Limits{Rows: 65_000}, "q", `WHERE <r><a k=$k/></> CONTENT_AS $all
				CONSTRUCT <r>{EACH <a k=$k>{WHERE `+where+` CONSTRUCT $v}</>}</>`)
			h.publish(document)
			h.expect("<r>" + repeat(many, `<a k="%d">v%d</a>`) + "</r>")
		})
	}
}

func TestResultsListTheirFirstMembersAndCountAll(t *testing.T) {
	for query, results := range map[string]int{
		`WHERE <i>$x</> #I SPLIT <n>$x</>`:                                                 100,
		`WHERE <i>$x</> #I, <i/> #J, <e/> #E, #I* FOR 1s ; #J* FOR 1s ; #E SPLIT <n>$x</>`: 100,
	} {
		h := start(t, core.Limits{}, "q", query)
		h.publish("<r>"+repeat(100, "<i>%d</i>")+"</r>", "<e/>")
		want := 100 + strings.Count(query, "<e/>")
		if last := h.results[len(h.results)-1]; len(h.results) != results || len(last.Members) != core.MaxMembers || last.MemberCount != want {
			t.Errorf("%s: %d results, the last with %d of %d members", query, len(h.results), len(last.Members), last.MemberCount)
		}
	}
}
