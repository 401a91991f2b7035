package eval_test

import (
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

// evaluate gives documents to a query, one every ten seconds, and returns the results and the count of faults.
func evaluate(t *testing.T, query string, documents ...string) (results string, faults uint64) {
	t.Helper()
	tags := strings.NewReplacer("<r>", "", "</r>", "", "<r/>", "missing")
	e := core.New(core.Config{
		OnResult: func(r core.Result) { results += " " + tags.Replace(string(r.XML)) },
		OnAside: func(a core.Aside) {
			if a.Reason != core.BadValue {
				t.Errorf("%s: set aside: %s", query, a.Cause)
			}
		},
	})
	if err := e.PutEntry("prices", "all", []byte(`<t><item sku="a" price="2"/><item sku="b" price="10"/></t>`)); err != nil {
		t.Fatal(err)
	}
	if err := e.Subscribe("q", query); err != nil {
		t.Fatal(err)
	}
	for i, xml := range documents {
		finish := time.Unix(int64(10*(i+1)), 0)
		e.Publish(core.Document{
			Subject: "xml.in", Header: map[string][]string{"Trace-Id": {"first", "second"}},
			XML: []byte(xml), Start: finish.Add(-2 * time.Second), Finish: finish,
		})
	}
	return strings.TrimSpace(results), e.Stats().Faults
}

type expectation struct {
	expr, want string
	faults     uint64
}

func check(t *testing.T, where string, documents []string, cases []expectation) {
	t.Helper()
	for _, c := range cases {
		if got, faults := evaluate(t, where+" CONSTRUCT <r>{"+c.expr+"}</>", documents...); got != c.want || faults != c.faults {
			t.Errorf("%s gives %q with %d faults, want %q with %d", c.expr, got, faults, c.want, c.faults)
		}
	}
}

func TestOperators(t *testing.T) {
	check(t, `WHERE <a n=$n word=$word t=$t no=$no?/>, LET $twice = $n * 2, LET $when = time($t)`,
		[]string{`<a n="07" word="x" t="2026-03-01T09:00:00Z"/>`}, []expectation{
			{`1 + 2 * 3 - -4 / 8`, "7.5", 0},
			{`10 - 3 - 2`, "5", 0},
			{`-$n % 4`, "-3", 0},
			{`1h30m`, "5400", 0},
			{`$n = 7 AND $n != "7"`, "true", 0},
			{`NOT 1 = 2 AND 1 = 2 OR 2 = 2`, "true", 0},
			{`$twice = "14.0"`, "true", 0},
			{`$when + 1d - $t`, "86400", 0},
			{`$n IN ("x", 7)`, "true", 0},
			{`$word IN (7, "x")`, "true", 0},
			{`$word NOT IN {y, z}`, "true", 0},
			{`$no = $no OR $no != 1 OR $no IN (1) OR $no NOT IN (1)`, "false", 0},
			{`NOT contains($no, "x")`, "true", 0},
			{`if($no, "x", "y")`, "y", 0},
			{`coalesce($no, lower($no), $word)`, "x", 0},
			{`exists($n) AND NOT exists($no)`, "true", 0},
			{`$no + 1`, "missing", 0},
			{`$word IN (7, 8)`, "false", 1},
			{`abs($word * 2) + 1`, "missing", 1},
			{`coalesce(1 / 0, 5)`, "5", 1},
			{`1 = 1 OR 1 / 0 = 1`, "true", 0},
			{`if(true, 1, 1 / 0)`, "1", 0},
			{`matches($word, concat($word, "("))`, "missing", 1},
		})
}

func TestEventFunctions(t *testing.T) {
	check(t, `WHERE <a/> #A, <b/> #B, <c/> #C, #A ; (#B | #C)`, []string{"<a/>", "<b/>"}, []expectation{
		{`concat(number(start(#A)), " ", number(finish(#A)), " ", number(received(#B)))`, "8 10 20", 0},
		{`finish() - start()`, "12", 0},
		{`subject(#A)`, "xml.in", 0},
		{`header(#A, "trace-id")`, "first", 0},
		{`header(#A, "other")`, "missing", 0},
		{`finish(#C)`, "missing", 0},
		{`before(#A, #B) AND after(#B, #A) AND NOT meets(#A, #B)`, "true", 0},
		{`meets(#A, span(10, 11)) AND includes(span(0, "9999-01-01"), #A)`, "true", 0},
		{`before(#A, #C)`, "missing", 0},
		{`before(#A, span("soon", 11))`, "missing", 1},
	})
	got, _ := evaluate(t, `WHERE <a t=$t/> #A AT $t, start(#A) > 1 LATE 0s CONSTRUCT <r>{received(#A) - finish(#A)}</>`, `<a t="1"/>`, `<a t="3"/>`)
	if got != "17" {
		t.Errorf("on document time got %q", got)
	}
}

func TestAggregates(t *testing.T) {
	check(t, `WHERE <o><l sku=$sku q=$q/><tag>$tag</><none>$no</>?</> #O, <item sku=$sku price=$price/> IN TABLE prices`,
		[]string{`<o><l sku="a" q="1.0"/><l sku="b" q="x"/><l sku="a" q="1"/><tag>p</tag><tag>q</tag></o>`}, []expectation{
			{`concat(count($q), count(DISTINCT $q), count(DISTINCT $sku), count($tag), count(#O))`, "33221", 0},
			{`count(concat($q, $tag))`, "6", 0},
			{`sum($price)`, "14", 0},
			{`sum($price * 2)`, "28", 0},
			{`sum(DISTINCT $price)`, "12", 0},
			{`sum($q)`, "2", 1},
			{`avg($price)`, "4.666666666667", 0},
			{`concat(min($q), max($q), min($price), max($price))`, "1.01.0210", 2},
			{`concat(first($tag), last($tag))`, "pq", 0},
			{`join(DISTINCT $sku, ", ")`, "a, b", 0},
			{`concat(count($no), sum($no))`, "00", 0},
			{`coalesce(avg($no), min($no), first($no), join($no, ","))`, "missing", 0},
		})
	check(t, `WHERE <a k=$k/> #A, #A ; #A ; #A BY $k`, []string{`<a k="1"/>`, `<a k="1"/>`, `<a k="1"/>`}, []expectation{
		{`count(#A)`, "3", 0},
		{`count($k)`, "1", 0},
	})
}

func TestOrder(t *testing.T) {
	const values = `<a><v n="1" x="b"/><v n="2"/><v n="3" x="10"/><v n="4" x="2026-01-01"/><v n="5" x="9"/><v n="6" x="9.0"/></a>`
	for order, want := range map[string]string{"$x": "563412", "$x DESC": "356412", "$x, $n DESC": "653412", "$n % 2, -$n": "642531"} {
		if got, _ := evaluate(t, `WHERE <v n=$n x=$x?/> ORDER-BY `+order+` CONSTRUCT <r>{EACH $n}</>`, values); got != want {
			t.Errorf("ORDER-BY %s gives %s, want %s", order, got, want)
		}
	}
}
