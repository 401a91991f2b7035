package compose_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/exmlql"
)

var shorthand = regexp.MustCompile(`\b[a-f]\b`)

// expand makes a query of a composite over the letters a to f, each of which stands for an element of that name.
func expand(text string) string {
	if strings.Contains(text, "WHERE") {
		return text
	}
	var blocks []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(shorthand.FindAllString(text, -1)))) {
		blocks = append(blocks, fmt.Sprintf("<%s/> #%[1]s, ", name))
	}
	return "WHERE " + strings.Join(blocks, "") + shorthand.ReplaceAllString(text, "#$0")
}

// brief undoes expand, in a form.
var brief = strings.NewReplacer("<a/>", "a", "<b/>", "b", "<c/>", "c", "<d/>", "d", "<e/>", "e", "<f/>", "f").Replace

func parse(t interface{ Fatalf(string, ...any) }, text string) *exmlql.Subscription {
	s, err := new(exmlql.Compiler).ParseOne("query", expand(text))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return s
}

func TestThePapersRules(t *testing.T) {
	const filters = `WHERE <t v=$x/> #X, <t v=$y/> #Y, $x > 10, $y > 25, `
	for _, c := range []struct{ rule, query, exact, reduced string }{
		{"sequential lift", "(a ; b) ; c", "a ; b ; c", "a ; b ; c"},
		{"sequential lift", "a ; (b ; c)", "a ; (b ; c)", "a ; b ; c"},
		{"sequential lift", "a ; (b ; c) GLOBE", "a ; b ; c GLOBE", "a ; b ; c"},
		{"sequential lift", "(a ; b WITHIN 1s) ; c", "(a ; b WITHIN 1s) ; c", "a ; b ; c"},
		{"sequential merge", "a ; b ; a ; b ; c", "a ; b ; a ; b ; c", "(a ; b){2} ; c"},
		{"sequential merge", "a ; a{2} ; a ; a{3}", "a ; a{2} ; a ; a{3}", "a{7}"},
		{"sequential merge", "a ; (b ; a){2} ; b", "a ; (b ; a){2} ; b", "(a ; b){3}"},
		{"sequential merge", "a ; a ; b ; a ; a ; b", "a ; a ; b ; a ; a ; b", "(a{2} ; b){2}"},
		{"parallel lift", "c | (b | a)", "a | b | c", "a | b | c"},
		{"parallel lift", "c AND (b AND a)", "a AND b AND c", "a AND b AND c"},
		{"parallel lift", "c AND (b AND a) WITHIN 1s", "c AND (a AND b WITHIN 1s) WITHIN 1s", "a AND b AND c"},
		{"parallel merge", "a AND a", "a AND a", "a"},
		{"parallel merge", "(a ; b) | c | (a ; b)", "c | (a ; b) | (a ; b)", "c | (a ; b)"},
		{"covering", filters + "#X AND #Y", `[<t v=$x1/>, $x1 > 10] AND [<t v=$x1/>, $x1 > 25]`, `[<t v=$x1/>, $x1 > 25]`},
		{"covering", filters + "#Y | #X", `[<t v=$x1/>, $x1 > 10] | [<t v=$x1/>, $x1 > 25]`, `[<t v=$x1/>, $x1 > 10]`},
		{"covering", "a{2} AND a{3}", "a{2} AND a{3}", "a{3}"},
		{"repetitional lift", "(a{2}){3}", "a{6}", "a{6}"},
		{"repetitional lift", "(a{2}){3} CONTINUOUS", "(a{2} CONTINUOUS){3} CONTINUOUS", "a{6}"},
		{"repetitional merge", "(a ; b ; a ; b){3}", "(a ; b ; a ; b){3}", "(a ; b){6}"},
		{"special lift", "a{1} ; b", "a ; b", "a ; b"},
		{"special lift", "(a | a) ; b", "(a | a) ; b", "a ; b"},
		{"no expansion", "((a{1000}){1000} ; b){1000} ; (a{1000}){1000} ; b", "(a{1000000} ; b){1000} ; a{1000000} ; b", "(a{1000000} ; b){1001}"},
	} {
		s := parse(t, c.query)
		if exact, reduced := brief(compose.Canonical(s)), brief(compose.Reduced(s)); exact != c.exact || reduced != c.reduced {
			t.Errorf("%s of %s:\n got %s, reduced to %s\nwant %s, reduced to %s", c.rule, c.query, exact, reduced, c.exact, c.reduced)
		}
	}
}

// Each row has spellings of one pattern, and no two rows have the same pattern.
var spellings = [][]string{
	{"a ; b", "(a) ; (b) CHRONICLE", "WHERE <b/> #Y, <a/> #X, #X, #Y PRIORITY 3 CONSTRUCT <out/>", "WHERE <a><z>$z</>?</> ELEMENT_AS $e #X, <b/> #Y, #X ; #Y SPLIT $e"},
	{"b ; a"}, {"a -> b"}, {"a : b"}, {"a ; b RECENT", "a ; b LAST 4 RECENT"}, {"a ; b LAST 4"},
	{"a ; b WITHIN 90s", "a ; b WITHIN 1m30s"}, {"a ; b WITHIN 91s"}, {"a ; b ONCE PER 1m"}, {"a ; b ONCE PER 2m"},
	{"a AND b", "b AND a", "ANY(2, b, a)", "WHERE <b/> #B, <a/> #A"}, {"a || b", "b || a"}, {"a | b", "b OR a", "ANY(1, a, b)"},
	{"ANY(2, a, b, c)", "ANY(2, c, a, b)"}, {"(a _|_ b) c"}, {"(a _|_ c) b"},
	{"a ; NOT b ; NOT c ; d", "a ; NOT c ; NOT b ; d"}, {"a ; b* ; d"}, {"a ; b+ ; d"}, {"a ; NOT b ; d"},
	{"a ; NOT b FOR 1s"}, {"a ; (NOT b FOR 1s)"}, {"NOT b FOR 1s ; a"}, {"(NOT b FOR 1s) ; a"}, {"a ; NOT b FOR 2s"},
	{"a* EVERY 1s"}, {"a* OVER 1s", "a* OVER 1s RECENT"}, {"a"}, {"WHERE <a/>"}, {"a AND a", "WHERE <a/> #X, <a/> #Y"}, {"a | a"}, {"a{2}"}, {"a ; a"},
	{"a* OVER 1s HAVING count(a) > 3", "a* OVER 1s HAVING 3 < count(a) AND count(a) > 1"}, {"a* OVER 1s HAVING count(a) > 4"},
	{
		`WHERE <o id=$i s="x"><t>$t</><u>1</></> #O, <p><o>$i</><t>$u</></> #P, $t > 10, $t < $u, $u != 3, #O ; #P`,
		`WHERE <p><t>$b</><o>$k</></> #Q, <o s="x" id=$k><u>1</><t>$a</></> #R, 3 != $b AND $b > $a, 10.0 < $a, $a > 2, #R ; #Q`,
	},
	{`WHERE <o id=$i s="x"><t>$t</><u>1</></> #O, <p><o>$j</><t>$u</></> #P, $t > 10, $t < $u, $u != 3, #O ; #P`},
	{`WHERE <a x=$k y=$l/> #A, <b x=$k y=$l/> #B, #A ; #B`, `WHERE <a y=$k x=$l/> #A, <b x=$l y=$k/> #B, #A ; #B`},
	{`WHERE <a x=$k y=$l/> #A, <b x=$l y=$k/> #B, #A ; #B`},
	{`WHERE <a><v>$x</><v>$y</><v>$z</></>, $x < $y, $y < $z`, `WHERE <a><v>$r</><v>$p</><v>$q</></>, $r > $q, $p < $q`},
	{`WHERE <a><v>$x</><v>$y</><v>$z</></>, $x < $y, $x < $z`},
	{`WHERE <a k="1"/>`, `WHERE <a k=$v/>, $v = "1"`, `WHERE <a k=$v/>, $v IN ("1", "1")`}, {`WHERE <a k=$v/>, $v = 1`}, {`WHERE <a k=$v/>`}, {`WHERE <a k=$v/> BY $v`},
	{`WHERE <a k=$v/>, $v IN (1, 2)`, `WHERE <a k=$v/>, $v = 2 OR 1 = $v`},
	{`WHERE <a k=$v/>, $v > 10`, `WHERE <a k=$v/>, $v > 25 OR $v > 10`, `WHERE <a k=$v/>, $v >= 10, $v > 10, $v != 3`}, {`WHERE <a k=$v/>, $v >= 10`},
	{`WHERE <a k=$v/>, $v > "10"`}, {`WHERE <a k=$v/>, $v > "10", $v > "9"`}, {`WHERE <a k=$v/>, NOT ($v <= 10)`},
	{`WHERE <a><b><c>1</></></>`, `WHERE <a><b/c>1</><b/></>`}, {`WHERE <a><b.c>1</></>`}, {`WHERE <a/b><c>1</></>`}, {`WHERE <a.b><c>1</></>`}, {`WHERE <"a.b"><c>1</></>`}, {`WHERE <a|b/>`, `WHERE <b|a/>`},
	{`WHERE <a>!<b/></>`}, {`WHERE <^a/>`}, {`WHERE <a/> IN "xml.x"`}, {`WHERE <a><b[0]/></>`},
	{`NAMESPACE p = "u" WHERE <p:a/>`, `NAMESPACE q = "u" WHERE <q:a/>`}, {`NAMESPACE p = "v" WHERE <p:a/>`},
	{`NAMESPACE p = "u" WHERE XPATH "//p:a"`}, {`NAMESPACE p = "v" WHERE XPATH "//p:a"`},
	{`WHERE <a><b>$x</>?<c>$x</>?</>, $x > 1`}, {`WHERE <a><c>$x</>?<b>$x</>?</>, $x > 1`},
	{`WHERE <a t=$t/> #A AT $t`, `WHERE <a t=$u/> #A AT $u LATE 5s`}, {`WHERE <a t=$t/> #A AT $t LATE 6s`},
	{`WHERE <a k=$k/>, <r k=$k/> IN TABLE x`}, {`WHERE <a k=$k/>, <r k=$k/> IN TABLE y`}, {`WHERE <a k=$k/>, NOT <r k=$k/> IN TABLE x`},
	{`WHERE <a t=$t/> #A AT $t ZONE "Asia/Tokyo"`, `WHERE <a t=$u/> #A AT $u zone 'Asia/Tokyo'`}, {`WHERE <a t=$t/> #A AT $t ZONE "+01:00"`},
	{`WHERE <a t=$t/>, $t > "2026-03-01"`, `WHERE <a t=$t/>, $t > "2026-03-01" ZONE "UTC"`}, {`WHERE <a t=$t/>, $t > "2026-03-01" ZONE "Asia/Tokyo"`},
	{`WHERE <a x=$x y=$y/>, $x = $y`}, {`WHERE <a x=$x y=$x/>`}, {`WHERE <a x=$x y=$y/>, text($x) = $y`},
	// The order of operands matters only if one element can match both.
	{`WHERE <e><id>1</></> #A, <e><id>2</></> #B, #A AND #B`, `WHERE <e><id>1</></> #A, <e><id>2</></> #B, #B AND #A`},
	{`WHERE <e v=$x/> #A, <e v=$y/> #B, $x < 1, $y > 1, #A AND #B`, `WHERE <e v=$x/> #A, <e v=$y/> #B, $x < 1, $y > 1, #B AND #A`},
	{`WHERE <e/> #A, <e v="1"/> #B, #A AND #B`}, {`WHERE <e/> #A, <e v="1"/> #B, #B AND #A`},
	{`WHERE <e><v n="x">1</></> #A, <e><v n="y">2</></> #B, #A AND #B`}, {`WHERE <e><v n="x">1</></> #A, <e><v n="y">2</></> #B, #B AND #A`},
	{`WHERE <e v="1"/> #A, <e v=$y/> #B, $y = true, #A AND #B`}, {`WHERE <e v="1"/> #A, <e v=$y/> #B, $y = true, #B AND #A`},
	{`WHERE <e v="1.0"/> #A, <e v=$y/> #B, $y != "1", #A AND #B`}, {`WHERE <e v="1.0"/> #A, <e v=$y/> #B, $y != "1", #B AND #A`},
	{`WHERE <e v="5"/> #A, <e v=$y/> #B, $y < "x", #A AND #B`}, {`WHERE <e v="5"/> #A, <e v=$y/> #B, $y < "x", #B AND #A`},
	{`WHERE <e v="PT1M"/> #A, <e v=$y/> #B, $y > 5, #A AND #B`}, {`WHERE <e v="PT1M"/> #A, <e v=$y/> #B, $y > 5, #B AND #A`},
	{"(a ; b) AND (a ; c)", "(a ; c) AND (a ; b)"},
	{`WHERE <w k=$k/> #A, #A* OVER 3m EVERY 1m`, `WHERE <w k=$j/> #X, #X* OVER 180s EVERY 60s`},
	{`WHERE <w k=$k/> #A, #A* EVERY 1m`, `WHERE <w k=$k/> #A, #A* OVER 1m EVERY 1m`},
	{`WHERE <w k=$k/> #A, #A* GAP 1m`},
	{`WHERE <w k=$k/> #A, #A{2,} GAP 1m`},
	{`WHERE <w k=$k/> #A, #A+ WHILE $k > previous($k) GAP 1m`, `WHERE <w k=$j/> #X, #X+ GAP 60s WHILE previous($j) < $j`},
	{`WHERE <w k=$k/> #A, #A+ WHILE $k < previous($k) GAP 1m`},
	{`WHERE <w/> #A, <x/> #B, #A ; #B{1,2} FOR 1m`},
	{`WHERE <w/> #A, <x/> #B, #A ; #B+ FOR 1m`},
	{`WHERE <w/> #A, #A* EVERY SCHEDULE "0 9 * * *"`, `WHERE <w/> #A, #A* EVERY SCHEDULE " 0  9 * * *"`},
	{`WHERE <w/> #A, #A* EVERY SCHEDULE "0 9 * * *" ZONE "Europe/Oslo"`},
	{`WHERE SCHEDULE "0 9 * * *" #T`},
	{`WHERE SCHEDULE "0 8 * * *" #T`},
	{`WHERE <w>$p</>, <x/> IN xml($p)`, `WHERE <w>$q</>, <x/> IN XML($q)`},
	{`WHERE <w>$p</>, <x/> IN rdf($p)`},
	{`WHERE <w>$p</>, <x/> IN $p`},
	{`WHERE <w $n="1"/>`},
	{`WHERE <w $n="2"/>`},
	{`WHERE <w $n=$v/>, $n > $v`},
	{`WHERE <w $n=$v/>, $n < $v`},
	{`WHERE <w k=$k/>, sqrt($k) > 2`, `FUNCTION big($x) = sqrt($x) > 2 END WHERE <w k=$k/>, big($k)`},
}

func TestCanonicalFormsAreEqualForOnePatternOnly(t *testing.T) {
	seen := map[string]string{}
	for _, row := range spellings {
		form := compose.Canonical(parse(t, row[0]))
		if other, taken := seen[form]; taken {
			t.Errorf("%s and %s both give %s", other, row[0], form)
		}
		seen[form] = row[0]
		for _, query := range row[1:] {
			if got := compose.Canonical(parse(t, query)); got != form {
				t.Errorf("%s gives\n%s, but %s gives\n%s", row[0], form, query, got)
			}
		}
	}
}
