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
	statement := func(entry string) string { return "<s><id>7</id>" + strings.Repeat(entry, entries) + "</s>" }
	for rest, want := range map[string]string{
		`, $c > 0 CONSTRUCT <r id=$id gap={sum($c) - sum($d)}/>`: `<r id="7" gap="4000"/>`,
		`, $d > 0 CONSTRUCT <r sum={sum($c)}/>`:                  `<r sum="6000"/>`,
		`, $c > 0, $d > 0 CONSTRUCT <r id=$id/>`:                 `<r id="7"/>`,
		`, $c > 0, $d > 0 FORWARD #S`:                            statement("<c>3</c><d>1</d>"),
		` FORWARD #S REPLACE $c WITH "x" REPLACE $d WITH "y"`:    statement("<c>x</c><d>y</d>"),
	} {
		r := start(t, `WHERE <s><id>$id</><c>$c</>?<d>$d</>?</> #S`+rest, 3*entries, unchanged)
		if got := r.publish(statement("<c>3</c><d>1</d>")); len(got) != 1 || got[0] != want {
			t.Errorf("%s: got %.80q, want %.80s", rest, got, want)
		}
	}
}

func TestAnEditKeepsFactoredRowsOnlyIfTheyServe(t *testing.T) {
	const query = `WHERE <s><c>$c</><d>$d</><e>$e</></> #S, <end/> #E, #S ; #E CONSTRUCT <r>%s</>`
	const apart, together, fewer = "<c>{sum($c)}</><d>{sum($d)}</>", "{sum($c * $d)}", "{sum($c)}"
	for edit, want := range map[[2]string]bool{{apart, together}: false, {together, apart}: true, {apart, fewer}: true, {together, fewer}: true} {
		var versions [2]*exmlql.Subscription
		for i, template := range edit {
			versions[i], _ = new(exmlql.Compiler).ParseOne("s", fmt.Sprintf(query, template))
		}
		if got := core.CarriesOver(versions[0], versions[1]); got != want {
			t.Errorf("from %s to %s, the state is kept: %v", edit[0], edit[1], got)
		}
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
	query += proptest.Pick(d, "", "", "", "", "<c k=$k/>", "!<c k=$a/>") + "</> #S"
	for i := range d.Between(0, 2) {
		form := proptest.Pick(d, ", %[1]s > 1", ", %[1]s != 2", ", %[1]s <= %[2]s", ", LET $x%[3]d IN split(concat(%[1]s, \" 1\"))", ", NOT <c k=%[1]s>3</>")
		query += fmt.Sprintf(form, variable(), variable(), i)
	}
	query += proptest.Pick(d, "", "", "", " HAVING sum($a) > count($c)", " BY $k", " ORDER-BY $b", " ORDER-BY $k LIMIT 3")
	if d.Between(0, 3) == 0 {
		form := proptest.Pick(d, " MERGE", " FORWARD #S", ` FORWARD #S REPLACE %[1]s WITH "0" REPLACE %[2]s WITH "9" IF %[2]s > 1`,
			` FORWARD #S REPLACE %s WITH %s IF %[2]s > 0`, ` FORWARD #S REPLACE %s WITH sum(%s)`, ` FORWARD #S REMOVE %s IF %s = 2`)
		query, _, _ = strings.Cut(query+fmt.Sprintf(form, proptest.Pick(d, "$b", "$c"), proptest.Pick(d, "$b", "$c")), "%!") // Not every form takes both.
		return query
	}
	query += " CONSTRUCT <r" + proptest.Pick(d, "", "", " a=$a", " c=$c") + ">"
	for range d.Between(0, 3) {
		form := proptest.Pick(d, "<e>{sum(%[1]s)}</>", `<e>{join(%[1]s, ",")}</>`, "<e>{last(%[1]s)}</>", "<e v=%[1]s/>", "<e v=%[1]s/>",
			"<e v=%s n={count(%s)}/>", "<e>{sum(%s * %s)}</>", "{EACH BY %s ORDER-BY sum(%s) DESC LIMIT 1 <e v=%[1]s/>}",
			"{WHERE %s > 0 ORDER-BY %[1]s LIMIT 2 CONSTRUCT <e v=%s/>}", "{WHERE %s > 1 CONSTRUCT <e v=%s/>}")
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
	"in_cidr($x, $low)":                   {"10.0.0.0/8", "10.1.2.3/16", "10.1.2.3", "10.2.0.1", "0.0.0.0/0", "::/0", "fd00::/8", "fd00::1", "::ffff:10.1.2.3", "no"},
	"starts_with($x, $low)":               {"", "a", "ab", "abc", "abd", "b", "aa", "é", "éa"},
	"starts_with($low, $x)":               {"", "a", "ab", "abc", "b"},
	"ends_with($x, $low)":                 {"", "a", "ba", "cba", "b", "é", "aé"},
	"ends_with(lower($x), $low)":          {"", "a", "A", "bA", "Ba", "ba", "É", "aé", "é"},
	"starts_with(upper($x), upper($low))": {"", "a", "A", "aB", "Ab", "ß", "SS", "ssa"},
	"$low <= $x, $x < $high":              {"0", "1", "2", "2.5", "-1", "-3", "100", "1e3", "0.001", "no", "2026-01-01", "2026-02-01"},
	"$x > $low AND $high >= $x":           {"0", "1", "2", "3", "4", "5"},
	"in_polygon($low, $high, $x)":         {"0,0 2,0 2,2 0,2", "1,-1 3,1 -1,3", "0", "-0", "1", "2", "2.5", "-1", "91", "no"},
	"$x <= $low":                          {"0", "1", "-1", "1.0", "7", "no", "z"},
}

func TestATableIndexFindsWhatReadingAllDoes(t *testing.T) {
	for test, values := range tableValues {
		t.Run(test, func(t *testing.T) {
			proptest.Check(t, 60, func(t *rapid.T) {
				pattern := proptest.Draw(t, "pattern", func(d proptest.Dice) string {
					return proptest.Pick(d, "<n l=$low h=$high/>", "<n><l>$low</><h>$high</></>", "<n h=$high><*.l>$low</></>?",
						"<n k=$k l=$low h=$high/>", "<n><k>$k</><l>$low</><h>$high</></>?", "<all><n k=$k/><n l=$low h=$high/></>")
				})
				query := "WHERE <e x=$x k=$k/>, " + pattern + " IN TABLE t, %s CONSTRUCT <r x=$x low=$low high=$high/>"
				hidden := "NOT (NOT (" + strings.Replace(test, ", $x <", " AND $x <", 1) + "))"
				indexed, whole := start(t, fmt.Sprintf(query, test), 0, unchanged), start(t, fmt.Sprintf(query, hidden), 0, unchanged)
				anyValue := func() string { return rapid.SampledFrom(values).Draw(t, "value") }
				anyKey := func() string {
					return rapid.SampledFrom([]string{"1", "1", "1.0", "2", "3", "4", "5", "6"}).Draw(t, "key")
				}
				for range 8 {
					key, entry := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"), "<all>"
					for range rapid.IntRange(0, 7).Draw(t, "count") {
						entry += fmt.Sprintf(`<n l="%s" h="%s" k="%s"><l>%[1]s</l><h>%[2]s</h><k>%s</k><h>%s</h><k>%s</k></n>`,
							anyValue(), anyValue(), anyKey(), anyValue(), anyKey())
					}
					for _, r := range []*run{indexed, whole} {
						if err := r.PutEntry("t", key, []byte(entry+"</all>")); err != nil {
							t.Fatal(err)
						}
					}
					document := fmt.Sprintf(`<all><e x="%s" k="%s"/><e x="%s" k="%s"/></all>`, anyValue(), anyKey(), anyValue(), anyKey())
					if got, want := indexed.publish(document), whole.publish(document); !slices.Equal(got, want) {
						t.Fatalf("got %q\nwant %q", got, want)
					}
				}
			})
		})
	}
}

// Reading all of the table, or all that has one of the two values, would pass the limit on rows.
func TestATableIsNotReadWhole(t *testing.T) {
	tests := []string{
		"in_cidr($ip, $net)", "starts_with($ip, $prefix)", "starts_with(lower($ip), lower($prefix))", "$low <= $x, $x < $high",
		"in_polygon($low, 1, $area)",
	}
	for key, tenants := range map[string]int{"": 1, "tenant=$tenant": 30} {
		var entry strings.Builder
		for i := range 90 * tenants {
			fmt.Fprintf(&entry, `<n tenant="%d" net="10.%d.0.0/16" prefix="10.%[2]d." low="%[2]d" high="%d"/>`, i/90, i%90, i%90+1)
		}
		for _, test := range tests {
			r := start(t, `WHERE <e tenant=$tenant ip=$ip x=$x area=$area/>, <n `+key+` net=$net prefix=$prefix low=$low high=$high/> IN TABLE t, `+
				test+` CONSTRUCT <r>$low</>`, 10, unchanged)
			if err := r.PutEntry("t", "k", []byte("<all>"+entry.String()+"</all>")); err != nil {
				t.Fatal(err)
			}
			if got := r.publish(`<e tenant="0" ip="10.77.1.1" x="77.5" area="76.5,0 77.5,0 77.5,2 76.5,2"/>`); !slices.Equal(got, []string{"<r>77</r>"}) {
				t.Errorf("%s: got %q", test, got)
			}
		}
	}
}

func TestAChildThatIsOnlyTestedKeepsNoEditFromItsState(t *testing.T) {
	const query = `WHERE <s><c>$c</><d>$d</></> #S, $d > 0, <end/> #E, #S ; #E `
	old, _ := new(exmlql.Compiler).ParseOne("s", query+`CONSTRUCT <r>{EACH <c>$c</>}</>`)
	for rest, want := range map[string]bool{
		`ORDER-BY $c CONSTRUCT <r>{EACH <c>$c</>}</>`:         true,
		`ORDER-BY $c LIMIT 2 CONSTRUCT <r>{EACH <c>$c</>}</>`: false, // It counts a row for each $d, which were not all stored.
		`CONSTRUCT <r>{sum($c * $d)}</>`:                      false,
	} {
		next, err := new(exmlql.Compiler).ParseOne("s", query+rest)
		if err != nil || core.CarriesOver(old, next) != want {
			t.Errorf("%s: %v; want the state to be kept: %v", rest, err, want)
		}
	}
}
