package compose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/compose"
)

var methods = []compose.Method{compose.ByIndex, compose.BySubstitution}

// catalogOf takes names and queries in turn.
func catalogOf(t *testing.T, pairs ...string) *compose.Catalog {
	c := compose.NewCatalog(nil)
	for pair := range slices.Chunk(pairs, 2) {
		put(t, c, compose.Service{Name: pair[0], Query: expand(pair[1])})
	}
	return c
}

func put(t *testing.T, c *compose.Catalog, s compose.Service) {
	t.Helper()
	if err := c.Put(s); err != nil {
		t.Fatal(err)
	}
}

func planOf(c *compose.Catalog, name string) compose.Plan {
	p, _ := c.Plan(name, compose.ByIndex)
	return p
}

func TestFigure5(t *testing.T) {
	c := compose.NewCatalog(nil)
	for i, rate := range []float64{10, 4, 3} {
		name := fmt.Sprint("e", i+1)
		put(t, c, compose.Service{Name: name, Declared: true, Location: fmt.Sprint("loc", i+1), Type: name, Rate: &rate})
	}
	put(t, c, compose.Service{Name: "e4", Declared: true, Location: "loc4", Query: "WHERE <e1/> #A, <e2/> #B, #A ; #B"})
	put(t, c, compose.Service{Name: "query", Query: "WHERE <e1/> #A, <e2/> #B, <e3/> #C, (#A ; #B) | #C"})
	for _, method := range methods {
		p, _ := c.Plan("query", method)
		got := fmt.Sprint(p.Composition, p.Traffic, p.Reuse)
		if want := "{@e3 | @e4 [e3 e4] {7 false}} {17 false} [{e1 direct false} {e2 direct false} {e3 direct true} {e4 direct true}]"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestKindsOfReuse(t *testing.T) {
	const (
		warm  = `WHERE <t v=$v/> #T, <b/> #B, $v > 10, #T ; #B `
		hot   = `WHERE <t v=$v/> #T, <b/> #B, $v > 25, #T ; #B `
		keyed = `WHERE <a k=$k j=$j><n>$n</></> #A, <b k=$k/> #B, `
	)
	for _, c := range []struct{ part, whole, want string }{
		{"a ; b", "a ; b ; c", "direct"},
		{"a ; b", "c ; NOT (a ; b) ; d", "direct"},
		{"b AND a", "(a AND b) ; c", "direct"},
		{"a ; b WITHIN 1m", "a ; b ; c WITHIN 1m", "direct"},
		{"a ; b", "a ; b ONCE PER 1m", "direct"},
		{"a ; b CONTINUOUS", "a ; b ; c EXCLUSIVE", "direct"},
		{"WHERE <a/>", "a ; b", "direct"},
		{keyed + "#A ; #B", keyed + "<c k=$k j=$j n=$m/> #C, $m > $n, #A ; #B ; #C", "direct"},
		{"a | c", "a | b | c", "indirect"},
		{"a AND c", "a AND b AND c", "indirect"},
		{"a{2}", "a{6}", "indirect"},
		{"b ; c GLOBE", "a ; b ; c GLOBE", "indirect"},
		{"a ; b WITHIN 1h GLOBE", "a ; b WITHIN 1m GLOBE", "indirect"},
		{warm + "GLOBE", hot + "GLOBE", "indirect"},
		{"WHERE <t v=$v/>, $v > 10", "WHERE <t v=$t/>, $t > 25", "indirect"},
		{"WHERE <t v=$v/>, $v > 10", hot, "indirect"},
		{`WHERE <t v=$v/>, $v IN ("a", "b")`, `WHERE <t v=$v/> #T, <u v=$v/> #U, $v = "b", #T ; #U`, "indirect"},
		{`WHERE <t><u/></> IN "xml.>"`, `WHERE <t k="1"><u>2</></> IN "xml.*.in"`, "indirect"},
		{"a* OVER 1m HAVING count(a) > 3", "a* OVER 1m HAVING count(a) > 9", "indirect"},

		{"b ; c", "a ; b ; c", "without regard to the rest"},
		{"a ; b", "a ; (b ; c)", "b that came before a"},
		{"a ; b ; c", "a ; (b ; c)", "b that came before a"},
		{"a", "a AND a", "direct"},
		{"a ; b WITHIN 1h", "a ; b ; c WITHIN 1m", "it has WITHIN 1h, and this has WITHIN 1m"},
		{"a ; b RECENT", "a ; b", "it has RECENT, and this has CHRONICLE"},
		{"a{2} GLOBE", "a{6} GLOBE", "without regard to the rest"},
		{warm, hot, "uses up their partners"},
		{"WHERE <a k=$x/> #A, <b k=$y/> #B, #A ; #B", "WHERE <a k=$k/> #A, <b k=$k/> #B, #A ; #B", "more keys"},
		{keyed + "#A ; #B", keyed + "<c n=$n/> #C, #A ; #B ; #C", "more keys"},
		{"WHERE <a t=$t/> #A AT $t", "WHERE <a t=$t/> #A AT $t, #A{2}", "clock"},

		{"a ; c", "a ; b ; c", ""},
		{"b ; a", "a ; b", ""},
		{"a{4}", "a{6}", ""},
		{"WHERE <t v=$v/>, $v > 25", "WHERE <t v=$v/>, $v > 10", ""},
		{"WHERE <t v=$v/>, $v > 10", "WHERE <t w=$v v=$w/>, $v > 25", ""},
		{"WHERE <a k=$k/> #A, <b k=$k/> #B, #A ; #B", "WHERE <a k=$x/> #A, <b k=$y/> #B, #A ; #B", ""},
		{`WHERE <t/> IN "xml.a"`, `WHERE <t k="1"/>`, ""},
		{"WHERE <t v=$v/> #T, $v > 10, NOT #T FOR 1m", "WHERE <t v=$v/> #T, $v > 25, NOT #T FOR 1m", ""},
	} {
		p, got := planOf(catalogOf(t, "part", c.part, "whole", c.whole), "whole"), ""
		for _, r := range p.Reuse {
			got += r.Kind
		}
		isExact := strings.HasSuffix(c.want, "direct")
		for _, a := range p.Advice {
			if a.Service != "" {
				got += a.Difference
			}
		}
		if (isExact || c.want == "") && got != c.want || !isExact && (!strings.Contains(got, c.want) || len(p.Reuses) > 0) {
			t.Errorf("%s in %s: got %q, want %q", c.part, c.whole, got, c.want)
		}
	}
}

func TestEachInexactRewriteIsAdvice(t *testing.T) {
	for query, want := range map[string]string{
		"a ; b ; c | d":          "",
		"a ; (b ; c)":            "sequential lift",
		"a ; b ; a ; b":          "sequential merge",
		"a AND b AND c LAST 1":   "parallel lift",
		"a AND a":                "parallel merge",
		"a{2} AND a{3}":          "covering",
		"(a{2}){3} WITHIN 1m":    "repetitional lift",
		"(a ; a){3} ONCE PER 1s": "sequential merge, repetitional lift, repetitional merge",
	} {
		var rules []string
		for _, a := range planOf(catalogOf(t, "query", query), "query").Advice {
			rules = append(rules, a.Rule)
		}
		if got := strings.Join(rules, ", "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestASequentialLiftSaysWhichSideDiffers(t *testing.T) {
	for query, want := range map[string]string{"(a ; b WITHIN 1s) ; c WITHIN 1m": "in (a ; b) ; c", "a ; (b ; c)": "a ; (b ; c) pairs"} {
		if advice := planOf(catalogOf(t, "query", query), "query").Advice; len(advice) != 1 || !strings.HasPrefix(advice[0].Difference, want) {
			t.Errorf("%s: got %+v, want %q", query, advice, want)
		}
	}
}

func TestTheForestMendsItsEdges(t *testing.T) {
	c := catalogOf(t, "abcd", "a ; b ; c ; d", "ab", "a ; b")
	check := func(want string) {
		t.Helper()
		if got := fmt.Sprint(planOf(c, "abcd").Reuse); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	check("[{ab direct true}]")
	put(t, c, compose.Service{Name: "abc", Query: expand("a ; b ; c")})
	check("[{ab direct false} {abc direct true}]")
	c.Remove("abc")
	check("[{ab direct true}]")
	put(t, c, compose.Service{Name: "ab", Query: expand("b ; a")})
	check("[]")
}

func TestCompletionFollowsItsSender(t *testing.T) {
	const (
		sender = `WHERE <a k=$k/> #A, <b k=$k/> #B, #A ; #B CONSTRUCT <ab><id>$k</></>`
		whole  = `WHERE <a k=$k/> #A, <b k=$k/> #B, <c k=$k/> #C, #A ; #B ; #C`
	)
	c := catalogOf(t, "whole", whole,
		"chained", `WHERE <ab><id>$i</></> IN "exmlql.out.sender" #R, <c k=$i/> #C, #R ; #C CONSTRUCT <abc k=$i/>`,
		"echo", `WHERE <abc/> IN "exmlql.out.chained"`)
	check := func(want ...string) {
		t.Helper()
		if got := planOf(c, "whole").Equivalents; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v; chained is %s", got, want, planOf(c, "chained").Canonical)
		}
	}
	check()
	put(t, c, compose.Service{Name: "sender", Query: sender})
	check("chained", "echo")
	if p := planOf(c, "chained"); fmt.Sprint(p.Reuse, p.Composition.Uses) != "[{sender chained true}] [sender]" {
		t.Errorf("got %+v", p)
	}
	// A value that may repeat gives several results for one detection.
	put(t, c, compose.Service{Name: "sender", Query: `WHERE <a k=$k><n>$n</></> #A, <b k=$k/> #B, #A ; #B CONSTRUCT <ab n=$n><id>$k</></>`})
	check()
	if p := planOf(c, "chained"); p.Advice[0].Rule != "completion" || p.Reduced != "<a k=$k1><n/></> ; <b k=$k1/> ; <c k=$k1/>" {
		t.Errorf("got %+v", p)
	}
	c.Remove("sender")
	check()
}

func TestAForwardedBlockIsCompletedOnlyAsAdvice(t *testing.T) {
	c := catalogOf(t, "warm", `WHERE <t v=$v/>, $v > 10`, "hot", `WHERE <t v=$v/> IN "exmlql.out.warm", $v > 25`)
	if p := planOf(c, "hot"); p.Reduced != "[<t v=$x1/>, $x1 > 25] PER DOCUMENT" || !strings.Contains(p.Canonical, "exmlql.out.warm") {
		t.Errorf("got %+v", p)
	}
}

func TestCyclesAndDoublingChainsEnd(t *testing.T) {
	c := catalogOf(t, "beat", `WHERE <tick/> IN "exmlql.out.beat" #T, <stop/> #S, #T ; NOT #S FOR 1s CONSTRUCT <tick/>`, "r0", `WHERE <a/> #A, #A CONSTRUCT <r/>`)
	for i := range 60 {
		put(t, c, compose.Service{Name: fmt.Sprint("r", i+1), Query: fmt.Sprintf(`WHERE <r/> IN "exmlql.out.r%d" #R, #R AND #R CONSTRUCT <r/>`, i)})
	}
	if p := planOf(c, "beat"); len(p.Reuses) > 0 || !strings.Contains(p.Canonical, "exmlql.out.beat") {
		t.Errorf("got %+v", p)
	}
	if p := planOf(c, "r60"); !slices.Contains(p.Reuses, "r59") || len(p.Reduced) > 1e5 {
		t.Errorf("got %v and %d bytes", p.Reuses, len(p.Reduced))
	}
}

func TestEquation1(t *testing.T) {
	for query, want := range map[string]float64{"a | b | c": 32, "a AND b AND c": 2, "a ; b ; c": 2, "(a | b){4} | c": 9.5, "ANY(2, a, b, c)": 16} {
		c := compose.NewCatalog(nil)
		put(t, c, compose.Service{Name: "first", Query: expand(query), BlockRates: []float64{10, 20, 2}})
		put(t, c, compose.Service{Name: "second", Query: expand(query), BlockRates: []float64{10, 20, 2}})
		if p := planOf(c, "second"); p.Traffic.PerSecond != 32 || p.Composition.Traffic != (compose.Traffic{PerSecond: want}) {
			t.Errorf("%s: got %v and %v, want %v", query, p.Traffic, p.Composition, want)
		}
		if uses := planOf(c, "first").Composition.Uses; len(uses) > 0 {
			t.Errorf("%s: each would use the other", query)
		}
	}
}

func TestMeasuredRatesChooseThePartition(t *testing.T) {
	for _, c := range []struct {
		ab, bc, cd float64
		want       string
	}{{3, 1, 3, "@ab AND @cd"}, {30, 1, 30, "a AND @bc AND d"}, {30, 30, 30, "a AND b AND c AND d"}} {
		catalog := compose.NewCatalog(nil)
		put(t, catalog, compose.Service{Name: "whole", Query: expand("a AND b AND c AND d"), BlockRates: []float64{10, 10, 10, 10}})
		for name, rate := range map[string]float64{"ab": c.ab, "bc": c.bc, "cd": c.cd} {
			put(t, catalog, compose.Service{Name: name, Query: expand(name[:1] + " AND " + name[1:]), Rate: &rate})
		}
		for _, method := range methods {
			if p, _ := catalog.Plan("whole", method); brief(p.Composition.Pattern) != c.want {
				t.Errorf("%+v: got %+v", c, p.Composition)
			}
		}
	}
}

func TestReducedCompositionTakesFactorsAndRuns(t *testing.T) {
	c := catalogOf(t, "bc", "b ; c", "twice", "d{2}")
	query := parse(t, "a ; b ; c ; d ; d{5}")
	for _, method := range methods {
		if got := brief(c.ComposeReduced(query, method).Pattern); got != "a ; @bc ; @twice{3}" {
			t.Errorf("got %s", got)
		}
		if got := c.Compose(query, method); len(got.Uses) > 0 {
			t.Errorf("the exact composition is %+v", got)
		}
	}
}
