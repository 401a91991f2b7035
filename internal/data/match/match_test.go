package match_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// A run is one subscription on an engine of its own.
type run struct {
	*core.Engine
	plan    *plan.Plan
	results []string
}

type failer interface{ Fatalf(string, ...any) }

func start(t failer, query string, maxRows int, change func(*plan.Plan)) *run {
	s, err := new(exmlql.Compiler).ParseOne("s", query)
	if err != nil {
		t.Fatalf("%v", err)
	}
	r := &run{plan: (*plan.Handle)(s).Subscription().Plan}
	change(r.plan)
	r.Engine = core.New(core.Config{
		Limits:   core.Limits{Rows: maxRows},
		OnResult: func(result core.Result) { r.results = append(r.results, string(result.XML)) },
		OnAside: func(a core.Aside) {
			if a.Reason != core.BadValue {
				t.Fatalf("%s: %s: %s", query, a.Reason, a.Cause)
			}
		},
	})
	if err := r.Add(s); err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

func unchanged(*plan.Plan) {}

func (r *run) publish(document string) []string {
	r.results = nil
	r.Publish(core.Document{Subject: "xml.in", XML: []byte(document), Finish: time.Unix(1, 0)})
	return r.results
}

func TestIndependentSiblingsDoNotMultiply(t *testing.T) {
	const entries = 2000
	r := start(t, `WHERE <s><id>$id</><c>$c</>?<d>$d</>?</>, $c > 0 CONSTRUCT <r id=$id gap={sum($c) - sum($d)}/>`, 3*entries, unchanged)
	got := r.publish("<s><id>7</id>" + strings.Repeat("<c>3</c><d>1</d>", entries) + "</s>")
	if want := `<r id="7" gap="4000"/>`; len(got) != 1 || got[0] != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestFactorsChangeNoResult(t *testing.T) {
	var ran, factored int
	proptest.Check(t, 400, func(t *rapid.T) {
		query, document := proptest.Draw(t, "query", generateBatchQuery), proptest.Draw(t, "document", generateBatch)
		r, whole := start(t, query, 0, unchanged), start(t, query, 0, func(p *plan.Plan) { p.Blocks[0].Factors = nil })
		got, want := r.publish(document), whole.publish(document)
		if !slices.Equal(got, want) {
			t.Fatalf("got %q\nwant %q", got, want)
		}
		ran++
		factored += min(len(r.plan.Blocks[0].Factors), len(want), 1)
	})
	if factored < ran*3/40 { // -short runs fewer.
		t.Errorf("only %d cases had factors and results", factored)
	}
}

func generateBatchQuery(d proptest.Dice) string {
	variable := func() string { return proptest.Pick(d, "$a", "$b", "$c", "$a", "$b", "$k") }
	query := "WHERE <s>"
	for _, child := range []string{"<a>$a</>", "<b k=$k>$b</>", "<c>$c</>"} {
		query += child + proptest.Pick(d, "", "?")
	}
	query += proptest.Pick(d, "", "", "", "", "<c k=$k/>", "!<c k=$a/>") + "</>"
	for i := range d.Between(0, 2) {
		form := proptest.Pick(d, ", %[1]s > 1", ", %[1]s != 2", ", %[1]s <= %[2]s", ", LET $x%[3]d IN split(concat(%[1]s, \" 1\"))", ", NOT <c k=%[1]s>3</>")
		query += fmt.Sprintf(form, variable(), variable(), i)
	}
	query += proptest.Pick(d, "", "", "", " HAVING sum($a) > count($c)", " BY $k", " ORDER-BY $b", " ORDER-BY $k LIMIT 3") + " CONSTRUCT <r" + proptest.Pick(d, "", "", " a=$a", " c=$c") + ">"
	for range d.Between(2, 3) {
		form := proptest.Pick(d, "<e>{sum(%[1]s)}</>", `<e>{join(%[1]s, ",")}</>`, "<e>{last(%[1]s)}</>", "<e v=%[1]s/>", "<e v=%[1]s/>",
			"<e v=%s n={count(%s)}/>", "<e>{sum(%s * %s)}</>", "{EACH BY %s ORDER-BY sum(%s) DESC LIMIT 1 <e v=%[1]s/>}")
		query += fmt.Sprintf(form, variable(), variable())
	}
	return query + "</>"
}

func generateBatch(d proptest.Dice) string {
	document := "<all>" + strings.Repeat("<padding/>", 32)
	for range d.Between(1, 2) {
		document += "<s>"
		for range d.Between(3, 12) {
			document += fmt.Sprintf(`<%s k="%d">%d</%[1]s>`, proptest.Pick(d, "a", "b", "c"), d.Between(1, 3), d.Between(1, 4))
		}
		document += "</s>"
	}
	return document + "</all>"
}

var tableValues = map[string][]string{
	"in_cidr($x, $low)":           {"10.0.0.0/8", "10.1.2.3/16", "10.1.2.3", "10.2.0.1", "0.0.0.0/0", "::/0", "fd00::/8", "fd00::1", "::ffff:10.1.2.3", "no"},
	"starts_with($x, $low)":       {"", "a", "ab", "abc", "abd", "b", "aa", "é", "éa"},
	"starts_with($low, $x)":       {"", "a", "ab", "abc", "b"},
	"ends_with($x, $low)":         {"", "a", "ba", "cba", "b", "é", "aé"},
	"$low <= $x, $x < $high":      {"0", "1", "2", "2.5", "-1", "-3", "100", "1e3", "0.001", "no", "2026-01-01", "2026-02-01"},
	"$x > $low AND $high >= $x":   {"0", "1", "2", "3", "4", "5"},
	"in_polygon($low, $high, $x)": {"0,0 2,0 2,2 0,2", "1,-1 3,1 -1,3", "0", "-0", "1", "2", "2.5", "-1", "91", "no"},
	"$x <= $low":                  {"0", "1", "-1", "1.0", "7", "no", "z"},
}

func TestATableIndexFindsWhatReadingAllDoes(t *testing.T) {
	for test, values := range tableValues {
		t.Run(test, func(t *testing.T) {
			proptest.Check(t, 40, func(t *rapid.T) {
				pattern := proptest.Draw(t, "pattern", func(d proptest.Dice) string {
					return proptest.Pick(d, "<n l=$low h=$high/>", "<n><l>$low</><h>$high</></>", "<n h=$high><*.l>$low</></>?")
				})
				query := "WHERE <e x=$x/>, " + pattern + " IN TABLE t, %s CONSTRUCT <r x=$x low=$low high=$high/>"
				hidden := "NOT (NOT (" + strings.Replace(test, ", $x <", " AND $x <", 1) + "))"
				indexed, whole := start(t, fmt.Sprintf(query, test), 0, unchanged), start(t, fmt.Sprintf(query, hidden), 0, unchanged)
				anyValue := func() string { return rapid.SampledFrom(values).Draw(t, "value") }
				for range 8 {
					key, entry := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"), "<all>"
					for range rapid.IntRange(0, 4).Draw(t, "count") {
						entry += fmt.Sprintf(`<n l="%s" h="%s"><l>%[1]s</l><h>%[2]s</h><h>%s</h></n>`, anyValue(), anyValue(), anyValue())
					}
					for _, r := range []*run{indexed, whole} {
						if err := r.PutEntry("t", key, []byte(entry+"</all>")); err != nil {
							t.Fatal(err)
						}
					}
					document := fmt.Sprintf(`<all><e x="%s"/><e x="%s"/></all>`, anyValue(), anyValue())
					if got, want := indexed.publish(document), whole.publish(document); !slices.Equal(got, want) {
						t.Fatalf("got %q\nwant %q", got, want)
					}
				}
			})
		})
	}
}

// Reading all of the table would pass the limit on rows.
func TestATableIsNotReadWhole(t *testing.T) {
	var entry strings.Builder
	for i := range 90 {
		fmt.Fprintf(&entry, `<n net="10.%d.0.0/16" prefix="10.%[1]d." low="%[1]d" high="%d"/>`, i, i+1)
	}
	for _, test := range []string{"in_cidr($ip, $net)", "starts_with($ip, $prefix)", "$low <= $x, $x < $high", "in_polygon($low, 1, $area)"} {
		r := start(t, `WHERE <e ip=$ip x=$x area=$area/>, <n net=$net prefix=$prefix low=$low high=$high/> IN TABLE t, `+test+` CONSTRUCT <r>$low</>`, 10, unchanged)
		if err := r.PutEntry("t", "k", []byte("<all>"+entry.String()+"</all>")); err != nil {
			t.Fatal(err)
		}
		if got := r.publish(`<e ip="10.77.1.1" x="77.5" area="76.5,0 77.5,0 77.5,2 76.5,2"/>`); !slices.Equal(got, []string{"<r>77</r>"}) {
			t.Errorf("%s: got %q", test, got)
		}
	}
}
