package exmlql_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

func parse(t testing.TB, query string) *exmlql.Subscription {
	t.Helper()
	return parseWith(t, new(exmlql.Compiler), query)
}

func parseWith(t testing.TB, c *exmlql.Compiler, query string) *exmlql.Subscription {
	t.Helper()
	s, err := c.ParseOne("q", query)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func inside(s *exmlql.Subscription) *plan.Subscription { return (*plan.Handle)(s).Subscription() }

func sameMeaning(a, b *exmlql.Subscription) bool {
	return inside(a).Plan.Shape == inside(b).Plan.Shape && slices.Equal(inside(a).Params, inside(b).Params)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %.300v, want one with %q", err, part)
	}
}

func TestNames(t *testing.T) {
	all, err := exmlql.Parse("rules/10-late.exmlql", []byte("WHERE <a/>"))
	if err != nil || all[0].Name() != "10-late" {
		t.Errorf("got %v, %v, want the file's base name", all, err)
	}
	_, err = exmlql.Parse("my rule.exmlql", []byte("WHERE <a/>"))
	wantError(t, err, "cannot be named after its file")

	var c exmlql.Compiler
	for given, want := range map[string]string{"": "written", "given": "given"} {
		if s, err := c.ParseOne(given, "SUBSCRIPTION written WHERE <a/>"); err != nil || s.Name() != want {
			t.Errorf("ParseOne(%q) gives %v, %v, want the name %s", given, s, err, want)
		}
	}
	_, err = c.ParseOne("", "WHERE <a/>")
	wantError(t, err, "has no name")
	_, err = c.ParseOne("a.b", "WHERE <a/>")
	wantError(t, err, `cannot be called "a.b"`)
	_, err = c.ParseOne("a", "SUBSCRIPTION a WHERE <a/> SUBSCRIPTION b WHERE <b/>")
	wantError(t, err, "only one subscription")

	for name, want := range map[string]bool{
		"a": true, "late-orders_2": true, "größe": true, strings.Repeat("x", 200): true,
		"": false, "-a": false, "a.b": false, "a b": false, "a*": false, strings.Repeat("x", 201): false,
	} {
		if exmlql.ValidName(name) != want {
			t.Errorf("ValidName(%q) is not %v", name, want)
		}
	}
}

const library = `NAMESPACE unused = "urn:unused"
NAMESPACE shop = "urn:shop" // the shop's
NAMESPACE out = "urn:out"
FUNCTION line($l) WHERE <sku>$s</> IN $l, $s != "none" CONSTRUCT <out:sku>$s</> END
FUNCTION lines($o) WHERE <line/> ELEMENT_AS $l IN $o CONSTRUCT {line($l)} END

// No declarations.
SUBSCRIPTION plain WHERE <a k=$k/>

SUBSCRIPTION calls WHERE <order kind="rush"/> ELEMENT_AS $o CONSTRUCT <r>{LINES($o)}</>

SUBSCRIPTION path WHERE XPATH "//shop:order"
`

func TestTextStandsAlone(t *testing.T) {
	all, err := exmlql.Parse("f", []byte(library))
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(library, "\n")
	for i, numbers := range [][]int{{6, 7}, {2, 3, 4, 9}, {1, 11}} {
		var want []string
		for _, n := range numbers {
			want = append(want, lines[n])
		}
		if got := all[i].Text(); got != strings.Join(want, "\n") {
			t.Errorf("the text of %s is:\n%s", all[i].Name(), got)
		}
		if again := parse(t, all[i].Text()); !sameMeaning(again, all[i]) || again.Text() != all[i].Text() {
			t.Errorf("the text of %s compiles to something else", all[i].Name())
		}
	}
	if got := fmt.Sprint(inside(all[1]).Params); got != "[none rush urn:out]" {
		t.Errorf("the constants are %s", got)
	}
}

func TestSharedPlanKeepsItsOwnPlaces(t *testing.T) {
	all, err := exmlql.Parse("f", []byte("SUBSCRIPTION a WHERE <a k=$k/>\nSUBSCRIPTION b\n  WHERE <a k=$k/>"))
	if err != nil {
		t.Fatal(err)
	}
	if inside(all[0]).Plan != inside(all[1]).Plan {
		t.Error("the plan is not shared")
	}
	if got := (*plan.Handle)(all[1]).Unshared().Plan.Blocks[0].Pos; got != (plan.Pos{Line: 3, Column: 9}) {
		t.Errorf("the block is at %v", got)
	}
	if got := all[1].Warnings()[0].Error(); !strings.HasPrefix(got, "f:3:14: warning: $k") {
		t.Errorf("the warning is %s", got)
	}
}

func TestShapes(t *testing.T) {
	for _, c := range []struct {
		a, b   string
		shared bool
	}{
		{`WHERE <a k="1">x</> IN "p"`, `where <a k='2'> "y z" </> in "q.>" // other`, true},
		{`WHERE <a k=$k/>, $k > 1`, `WHERE <a k=$k/> $k > -2.5`, true},
		{`WHERE <a k=$k/> CONSTRUCT <r>x $k</> TO "a"`, `WHERE <a k=$k/> CONSTRUCT <r>y$k</> TO "b.c"`, true},
		{`WHERE <a/> IN "p", <b/> IN "q"`, `WHERE <a/> IN "r", <b/> IN "s"`, true},
		{`WHERE <a/> IN "p", <b/> IN "q"`, `WHERE <a/> IN "p", <b/> IN "p"`, false},
		{`WHERE <a k=$k/>, $k > 1`, `WHERE <a k=$k/>, $k > "1"`, false},
		{`WHERE <a k=$k/>, $k > 1 - 2`, `WHERE <a k=$k/>, $k > 1 + 2`, false},
		{`WHERE <a k=$k/>, matches($k, "x")`, `WHERE <a k=$k/>, matches($k, "y")`, true},
		{`WHERE <a k=$k/>, extract($k, "x") = "1"`, `WHERE <a k=$k/>, extract($k, "y") = "1"`, false},
		{`WHERE <a k=$k/>, xpath($k, "x")`, `WHERE <a k=$k/>, xpath($k, "y")`, false},
		{`WHERE <a k="$k"/>`, `WHERE <a k="k"/>`, false},
		{`WHERE <a/> #A, #A{2} WITHIN 5s`, `WHERE <a/> #A, #A{2} WITHIN 6s`, false},
		{`NAMESPACE p = "x" WHERE <p:a/>`, `NAMESPACE p = "y" WHERE <p:a/>`, false},
		{`WHERE <a k=$k/> CONSTRUCT <r>$k $k</>`, `WHERE <a k=$k/> CONSTRUCT <r>$k$k</>`, false},
	} {
		var compiler exmlql.Compiler
		a, b := parseWith(t, &compiler, c.a), parseWith(t, &compiler, c.b)
		if shared := inside(a).Plan == inside(b).Plan; shared != c.shared {
			t.Errorf("%s\n%s\nshare a plan: %v", c.a, c.b, shared)
		}
		if !sameMeaning(b, parse(t, c.b)) {
			t.Errorf("%s compiles differently after %s", c.b, c.a)
		}
	}
}

func TestKnownShapeStillChecksItsConstants(t *testing.T) {
	var c exmlql.Compiler
	parseWith(t, &c, `WHERE <a/> IN "x" MERGE TO "y"`)
	_, err := c.ParseOne("q", `WHERE <a/> IN "x.." MERGE TO "y"`)
	wantError(t, err, "is not a subject")
	_, err = c.ParseOne("q", `WHERE <a/> IN "x" MERGE TO "y.>"`)
	wantError(t, err, "wildcards")
}

func TestKnownShapeStillWarnsOfItsConstants(t *testing.T) {
	for query, constants := range map[string][2]string{
		`WHERE <a/> IN "%s"`:                         {"xml.a", "https://example.com/a"},
		`WHERE <b/> IN "%s"`:                         {"xml.a", "exmlql.aside.late"},
		`WHERE <a/> CONSTRUCT <r/> TO "%s"`:          {"a", "mailto:a"},
		`WHERE <a>%s</>`:                             {"x", "“x”"},
		`WHERE <a b=$b/> CONSTRUCT <r>{$b + %s}</r>`: {"1", "1d"},
	} {
		var compiler exmlql.Compiler
		for i, constant := range constants {
			s, err := compiler.ParseOne("s", fmt.Sprintf(query, constant))
			if err != nil {
				t.Fatal(err)
			}
			if len(s.Warnings()) != i {
				t.Errorf("%s has the warnings %v", s.Text(), s.Warnings())
			}
		}
	}
}

func TestCacheForgetsWhatIsNotUsed(t *testing.T) {
	var c exmlql.Compiler
	used, unused := parseWith(t, &c, "WHERE <used/>"), parseWith(t, &c, "WHERE <unused/>")
	for i := range 300 {
		parseWith(t, &c, fmt.Sprintf("WHERE <a%d%s/>", i, strings.Repeat("x", 20_000)))
		if inside(parseWith(t, &c, used.Text())).Plan != inside(used).Plan {
			t.Fatalf("a plan in use was dropped after %d others", i)
		}
	}
	if again := parseWith(t, &c, unused.Text()); inside(again).Plan == inside(unused).Plan || !sameMeaning(again, unused) {
		t.Error("an unused plan was kept, or came back different")
	}
}

func TestConcurrentUse(t *testing.T) {
	var c exmlql.Compiler
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			for j := range 100 {
				s, err := c.ParseOne("q", fmt.Sprintf(`WHERE <a%d k="%d"/>`, j%10, i))
				if err != nil || inside(s).Params[0].String() != fmt.Sprint(i) {
					t.Errorf("got %v, %v", s, err)
				}
			}
		})
	}
	group.Wait()
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEncodings(t *testing.T) {
	const clean = "// 😀\nWHERE <stadt>Zürich</>\nCONSTRUCT <r>a\nb</>"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"byte order mark": "\uFEFF" + clean, "CRLF": windows, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": inUTF16("\uFEFF"+windows, binary.LittleEndian), "UTF-16BE": inUTF16("\uFEFF"+clean, binary.BigEndian),
		"UTF-16LE, no mark": inUTF16(clean, binary.LittleEndian), "UTF-16BE, no mark": inUTF16(clean, binary.BigEndian),
	} {
		all, err := exmlql.Parse("q", []byte(text))
		if err != nil || all[0].Text() != clean || !sameMeaning(all[0], parse(t, clean)) {
			t.Errorf("%s is not read as the clean form: %v", name, err)
		}
	}
	if !sameMeaning(parse(t, "WHERE <a>Zu\u0308rich</>"), parse(t, "WHERE <a>Zürich</>")) {
		t.Error("a decomposed accent gives another constant")
	}
	wantError(t, mistakesIn("WHERE\n<a>Z\xFCrich</>"), "2:5: the byte 0xFC is not UTF-8")
	wantError(t, mistakesIn("WHERE <a/>\x00"), "zero byte")
	wantError(t, mistakesIn(inUTF16("\uFEFFWHERE\r\n<ü/>, $x", binary.LittleEndian)), "2:7: no pattern")
}

// typical is a two-block subscription of the kind that is added in great numbers.
func typical(i int) string {
	return fmt.Sprintf(`WHERE <order customer="c%d" id=$id><total>$t</></> #O, <payment order=$id/> #P, $t > %d,
      #O ; NOT #P WITHIN 15m
CONSTRUCT <unpaid id=$id total=$t/>`, i, i%500)
}

func TestKnownShapeRetainsLittle(t *testing.T) {
	const count, mostBytes = 5000, 200
	texts, kept := make([]string, count), make([]*exmlql.Subscription, count)
	for i := range texts {
		texts[i] = typical(i)
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	var c exmlql.Compiler
	before := heap()
	for i, text := range texts {
		kept[i] = parseWith(t, &c, text)
	}
	if each := (heap() - before) / count; each > mostBytes {
		t.Errorf("a subscription retains %d bytes besides its text, want at most %d", each, mostBytes)
	}
	runtime.KeepAlive(texts)
	runtime.KeepAlive(kept)
}

func BenchmarkParseOne(b *testing.B) {
	text := typical(12345)
	b.Run("known shape", func(b *testing.B) {
		var c exmlql.Compiler
		for b.Loop() {
			if _, err := c.ParseOne("q", text); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("new shape", func(b *testing.B) {
		for b.Loop() {
			parse(b, text)
		}
	})
}

func TestStoredQueriesStillLoad(t *testing.T) {
	for _, query := range []string{
		`WHERE <e day=$d/>, $d > 2026-03-01`,
	} {
		c := exmlql.Compiler{Stored: true}
		s, err := c.ParseOne("old", query)
		if err != nil {
			t.Fatalf("%s does not load: %v", query, err)
		}
		s.Warnings()
		c.Stored = false
		if _, err := c.ParseOne("new", query); err == nil {
			t.Errorf("%s is accepted as new", query)
		}
	}
}

func TestAValueWhereXPathNeedsNodesIsAMistakeUnlessStored(t *testing.T) {
	const query = `WHERE XPATH "//a[count(@n + 1) > 0]"`
	if _, err := new(exmlql.Compiler).ParseOne("q", query); err == nil || !strings.Contains(err.Error(), "count() needs nodes") {
		t.Errorf("a new query gives %v", err)
	}
	if _, err := (&exmlql.Compiler{Stored: true}).ParseOne("q", query); err != nil {
		t.Errorf("a stored query gives %v", err)
	}
}

func TestAnAbbreviatedZoneIsAMistakeUnlessStored(t *testing.T) {
	const query = `WHERE <a t=$t/> #A AT time($t, "%F %R", "PST")`
	if _, err := new(exmlql.Compiler).ParseOne("q", query); err == nil || !strings.Contains(err.Error(), `unknown time zone "PST"`) {
		t.Errorf("a new query gives %v", err)
	}
	stored, err := (&exmlql.Compiler{Stored: true}).ParseOne("q", query)
	if err != nil {
		t.Fatal(err)
	}
	at := (*plan.Handle)(stored).Subscription().Plan.Blocks[0].From
	if got := at.Func([]value.Value{value.OfText("2026-07-01 09:00"), at.Args[1].Value, at.Args[2].Value}); got.String() != "2026-07-01T17:00:00Z" {
		t.Errorf("a stored query reads %v", got)
	}
	for _, zone := range []string{`"cet"`, `""`, `"Local"`, `"+25:00"`, `Berlin`} {
		if _, err := (&exmlql.Compiler{Stored: true}).ParseOne("q", "WHERE <a/> ZONE "+zone); err == nil {
			t.Errorf("ZONE %s is accepted", zone)
		}
	}
}
