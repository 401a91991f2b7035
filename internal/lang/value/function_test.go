package value

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// call calls a function as if none of its arguments were literal.
func call(t interface{ Fatal(...any) }, name string, args ...Value) Value {
	f, _ := Lookup(name)
	fn, _, err := f.Prepare(make([]Value, len(args)), 0)
	if err != nil {
		t.Fatal(err)
	}
	return fn(args)
}

// calls lists a function's name, its arguments and its result, in the notation of operand.
var calls = [][]string{
	{"contains", "Zürich", "ür", "?true"},
	{"contains", "Zürich", "zü", "?false"},
	{"contains", "#1234.5", "#34", "?true"},
	{"starts_with", "abc", "", "?true"},
	{"starts_with", "abc", "bc", "?false"},
	{"ends_with", "abc", "bc", "?true"},
	{"like", `C:\Windows\CMD.EXE`, `*\powershell.exe`, `*\cmd.exe`, "?true"},
	{"like", "ÉCOLE", "?cole", "?true"},
	{"like", "ΟΔΟΣ", "οδος", "?true"},
	{"like", "a\nb", "a*", "?true"},
	{"like", "abc", "b", "ab", "a.c", "[a]bc", "?false"},
	{"like", "a", "a*a", "?false"},
	{"like", "a", strings.Repeat("*", 1025), "!is too long"},
	{"matches", "order-42!", `\d+`, "?true"},
	{"matches", "order-42!", `^\d+$`, "?false"},
	{"matches", "x", "(", "!is not a regular expression"},
	{"extract", `C:\a\b.exe`, `([^\\]+)$`, "b.exe"},
	{"extract", "k=v", `(\w)=(\w)`, "k"},
	{"extract", "a12b", `\d+`, "12"},
	{"extract", "ab", `a(x*)b`, ""},
	{"extract", "ab", `a(x)?b`, "∅"},
	{"extract", "ab", `\d`, "∅"},
	{"replace", "a-b-c", "-", "+", "a+b+c"},
	{"replace", "abc", "x", "y", "abc"},
	{"replace", "ab", "", "-", "-a-b-"},
	{"replace", "k=v", `(\w)=(\w)`, "$2x$1 $0 $3", "vxk k=v "},
	{"replace", "k", `(?P<key>k)`, "${key}${1}0 $$1 $ ${ $key ${}", "kk0 $1 $ ${ $key ${}"},
	{"replace", "e-\u0301", "-", "", "é"},
	{"lower", "ÀB", "àb"},
	{"lower", "AB", "ab"},
	{"upper", "straße", "STRASSE"},
	{"upper", "?true", "TRUE"},
	{"length", "Zürich😀", "#7"},
	{"length", "#1.50", "#3"},
	{"substring", "Zürich", "#2", "ürich"},
	{"substring", "Zürich", "2", "3", "üri"},
	{"substring", "Zürich", "#0", "#2", "Z"},
	{"substring", "Zürich", "#-1e30", "Zürich"},
	{"substring", "Zürich", "#5", "#1e30", "ch"},
	{"substring", "Zürich", "#7", ""},
	{"substring", "Zürich", "#3", "#-1", ""},
	{"substring", "Zürich", "#1.5", "!is not a whole number"},
	{"substring", "Zürich", "#1", "x", "!is not a number"},
	{"concat", "a", "#1.50", "?true", "@2026-03-01", "a1.5true2026-03-01T00:00:00Z"},
	{"concat", "e", "\u0301", "é"},
	{"in_cidr", "10.1.2.3", "192.168.0.0/16", "10.0.0.0/8", "?true"},
	{"in_cidr", "11.0.0.0", "10.0.0.0/8", "::/0", "?false"},
	{"in_cidr", "::ffff:10.1.2.3", "10.9.9.9/8", "?true"},
	{"in_cidr", "10.1.2.3", "::ffff:10.0.0.0/104", "?true"},
	{"in_cidr", "fe80::1%eth0", "fe80::/10", "?true"},
	{"in_cidr", "::1", "::1", "?true"},
	{"in_cidr", "-", "10.0.0.0/8", "!is not an IP address"},
	{"in_cidr", "10.0.0.1", "10.0.0.0/33", "!is not an address range"},
	{"number", "0x3e7", "#999"},
	{"number", "@1970-01-01T00:01:00.5Z", "#60.5"},
	{"number", "1,5", "!is not a number"},
	{"number", "-1234,50", ",", "#-1234.5"},
	{"number", "1,5e2", ",", "#150"},
	{"number", "#1.5", ",", "#1.5"},
	{"number", "1.5", ",", "!is not a number"},
	{"number", "1.234,5", ",", "!is not a number"},
	{"number", "1", ";", "!is not a decimal mark"},
	{"abs", "-1.5", "#1.5"},
	{"abs", "x", "!is not a number"},
	{"floor", "-1.5", "#-2"},
	{"ceil", "-0.5", "#0"},
	{"bit_and", "0x1410", "0x10", "#16"},
	{"bit_and", "0x8020000000000000", "0x8000000000000000", "#9223372036854775808"},
	{"bit_and", "#-1", "#6", "#6"},
	{"bit_and", "1.5", "#1", "!is not a whole number"},
	{"round", "2.5", "#3"},
	{"round", "-2.5", "#-3"},
	{"round", "2.345", "#2", "#2.35"},
	{"round", "1250", "#-2", "#1300"},
	{"round", "1250", "#-1e30", "#0"},
	{"round", "1", "#0.5", "!is not a whole number"},
	{"format", "2", "#2", "2.00"},
	{"format", "-0.004", "#2", "0.00"},
	{"format", "2.5", "#0", "3"},
	{"format", "1", "#401", "!gives a result that is out of range"},
	{"time", "#86400", "@1970-01-02T00:00:00Z"},
	{"time", "20260302", "@2026-03-02T00:00:00Z"},
	{"time", "20260302060005.25-0530", "@2026-03-02T11:30:05.25Z"},
	{"time", "20260302+0100", "@2026-03-01T23:00:00Z"},
	{"time", "202603022561", "!is not a time"},
	{"time", "20261302", "@1970-08-23T12:08:22Z"},
	{"time", "2026030206", "@2034-03-15T10:10:06Z"},
	{"time", "PT5M", "!is not a time"},
	{"time", "1", "%d", "PST", "!is not a time zone"},
	{"time", "1", "%d", "europe/oslo", "!is not a time zone"},
	{"time", "1", "%d", "Europe", "!is not a time zone"},
	{"time", "2026-07-01", "%F", "CET", "@2026-06-30T22:00:00Z"},
	{"filetime", "134168292001234567", "@2026-03-01T09:00:00.1234567Z"},
	{"filetime", "0x0", "@1601-01-01T00:00:00Z"},
	{"filetime", "0x7FFFFFFFFFFFFFFF", "!gives a result that is out of range"},
	{"filetime", "-1", "!is not a time"},
	{"filetime", "PT1S", "!is not a time"},
	{"text", "#1.50", "1.5"},
	{"number", "PT1M", "#60"},
	{"time", "yesterday", "!is not a time"},
	{"time", "31.12.2025", "%d.%m.%Y", "Europe/Berlin", "@2025-12-30T23:00:00Z"},
	{"time", "@2026-03-01", "%d", "@2026-03-01T00:00:00Z"},
	{"time", "#20260301", "%Y%m%d", "@2026-03-01T00:00:00Z"},
	{"time", "1", "%V", "!is not a time layout"},
	{"time", "1", "%d", "Local", "!is not a time zone"},
	{"format_time", "2026-07-01T10:00:00Z", "%H:%M %Z", "Europe/Oslo", "12:00 CEST"},
	{"format_time", "#0", "%F %R %:z", "-03:30", "1969-12-31 20:30 -03:30"},
	{"format_time", "x", "%F", "!is not a time"},
	{"format_time", "#0", "%F", "../zoneinfo/UTC", "!is not a time zone"},
	{"sha256", "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
	{"base64_decode", "WsO8cmljaA==", "Zürich"},
	{"sqrt", "2.25", "#1.5"},
	{"pow", "2", "10", "#1024"},
	{"log", "1", "#0"},
	{"log", "8", "2", "#3"},
	{"distance", "59.9", "10.7", "59.9", "10.7", "#0"},
	{"in_polygon", "1", "1", "0,0 0,2 2,2 2,0 0,0", "?true"},
	{"in_polygon", "3", "1", "0,0 0,2 2,2 2,0 0,0", "?false"},
}

func TestFunctions(t *testing.T) {
	untested := Names()
	for _, c := range calls {
		name, texts, want := c[0], c[1:len(c)-1], c[len(c)-1]
		untested = slices.DeleteFunc(untested, func(s string) bool { return s == name })
		var args []Value
		for _, text := range texts {
			args = append(args, operand(t, text))
		}
		if got := notation(call(t, name, args...)); got != want {
			t.Errorf("%s%q = %q, want %q", name, texts, got, want)
		}
		f, _ := Lookup(name)
		if fn, _, err := f.Prepare(args, 0); !strings.HasPrefix(want, "!") && (err != nil || notation(fn(args)) != want) {
			t.Errorf("%s%q differs when its arguments are literals: %v", name, texts, err)
		}
		for i := range args {
			holed := slices.Clone(args)
			holed[i] = Value{}
			if got := call(t, name, holed...); got != (Value{}) {
				t.Errorf("%s%q = %s when argument %d is missing", name, texts, notation(got), i)
			}
		}
	}
	if len(untested) > 0 {
		t.Errorf("no case calls %v", untested)
	}
}

func TestBadLiteralsAreFoundEarly(t *testing.T) {
	for _, c := range []struct {
		call []string
		arg  int
		want string
	}{
		{[]string{"matches", "∅", "a(b"}, 1, "bad regular expression: missing closing ) in `a(b`"},
		{[]string{"in_cidr", "∅", "10.0.0.0/8", "10/8"}, 2, `"10/8" is not an address range`},
		{[]string{"number", "∅", ";"}, 1, `";" is not a decimal mark`},
		{[]string{"time", "∅", "%Y-%é"}, 1, "unknown directive %é"},
		{[]string{"time", "∅", "%G"}, 1, "the directive %G can be written by format_time, but not read"},
		{[]string{"format_time", "∅", "100%"}, 1, "the layout ends inside a % directive"},
		{[]string{"format_time", "∅", "%F", "Europe/Olso"}, 2, `unknown time zone "Europe/Olso"`},
		{[]string{"lower", "∅", "∅"}, 0, "lower cannot take 2 arguments"},
	} {
		f, _ := Lookup(c.call[0])
		var literals []Value
		for _, text := range c.call[1:] {
			literals = append(literals, operand(t, text))
		}
		_, arg, err := f.Prepare(literals, 0)
		if err == nil || arg != c.arg || !strings.HasPrefix(err.Error(), c.want) || f.WantsLiteral(arg) != (arg > 0) {
			t.Errorf("%q: argument %d, %v; want %d, %s", c.call, arg, err, c.arg, c.want)
		}
	}
}

func TestAComputedPatternMayChangeBetweenCalls(t *testing.T) {
	f, _ := Lookup("matches")
	fn, _, _ := f.Prepare(make([]Value, 2), 0)
	for _, c := range [][2]string{{"a", "?true"}, {"a", "?true"}, {"(", "!is not a regular expression"}, {"b", "?false"}} {
		if got := notation(fn([]Value{OfText("a"), OfText(c[0])})); got != c[1] {
			t.Errorf("%q gives %s, want %s", c[0], got, c[1])
		}
	}
}

func TestTextCannotGrowWithoutBound(t *testing.T) {
	mebibyte := OfText(strings.Repeat("x", 1<<20))
	if got := call(t, "replace", OfText(strings.Repeat("a", 40)), OfText("a"), mebibyte); !got.IsFault() {
		t.Errorf("replace made %d bytes", len(got.String()))
	}
	if got := Join(make([]Value, 40), mebibyte.String()); !got.IsFault() {
		t.Errorf("Join made %d bytes", len(got.String()))
	}
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	asRegexp := strings.NewReplacer("*", ".*", "?", ".")
	often(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.SampledFrom([]rune("aAbéÉ")), 0, 6, -1).Draw(t, "text")
		glob := rapid.StringOfN(rapid.SampledFrom([]rune("**?aBé")), 0, 6, -1).Draw(t, "glob")
		want := regexp.MustCompile("(?i)^" + asRegexp.Replace(glob) + "$").MatchString(text)
		if got := call(t, "like", OfText(text), OfText(glob)); got != OfBool(want) {
			t.Fatalf("like = %s", got)
		}
	})
}

func FuzzFunctions(f *testing.F) {
	for _, c := range calls {
		args := append(slices.Clone(c[1:len(c)-1]), "", "")
		f.Add(strings.TrimLeft(args[0], "#@"), strings.TrimLeft(args[1], "#@"), strings.TrimLeft(args[2], "#@"))
	}
	f.Fuzz(func(t *testing.T, a, b, c string) {
		args := []Value{OfText(a), OfText(b), OfText(c)}
		results := []Value{Add(args[0], args[1]), Subtract(args[0], args[1]), Divide(args[0], args[1]), Remainder(args[0], args[1])}
		for _, name := range Names() {
			function := functions[name]
			for n := function.MinArgs; n <= len(args) && (n <= function.MaxArgs || function.MaxArgs < 0); n++ {
				results = append(results, call(t, name, args[:n]...))
			}
		}
		for _, v := range results {
			if !v.IsMissing() && FromPrinted(v.Kind(), v.String()) != v {
				t.Errorf("%#v does not read back from how it prints", v)
			}
		}
	})
}

func TestAPatternCarriesItsTranslation(t *testing.T) {
	f, _ := Lookup("matches")
	call, _, _ := f.Prepare(make([]Value, 2), 0)
	for _, length := range []int{1, 48, 49, 176, 177, maxComputedPattern} {
		text := strings.Repeat("a", length)
		pattern, ok := f.AsPattern(OfText(text))
		runtime.GC()
		if pattern = pattern.Owned().In(Setting{Zone: 1}); !ok || pattern.String() != text || pattern.translation() == nil {
			t.Fatalf("a pattern of %d bytes has lost its text or translation", length)
		}
		if !call([]Value{OfText(text), pattern}).True() || call([]Value{OfText(text[1:]), pattern}).True() {
			t.Errorf("a pattern of %d bytes matches wrongly", length)
		}
	}
	if _, ok := f.AsPattern(OfText("(")); ok {
		t.Error("a mistake is taken for a pattern, so the checker would not see it")
	}
}

func TestSkippingToALeadChangesNoMatch(t *testing.T) {
	f, _ := Lookup("matches")
	for _, source := range []string{`(?i)ks\d`, `(?i)(k)\b`, `(?i)a\?$`, `a(?i)B`, `(?i)ab|c`, `(?i)^ab`, `(?i)a*b`} {
		call, _, _ := f.Prepare([]Value{{}, OfText(source)}, 0)
		for _, text := range []string{"", "x KS ks1", "\u212a\u017f1", "ak k", "axa?", "Ab ab", "xc", "xab", "b"} {
			if got := call([]Value{OfText(text), OfText(source)}).True(); got != regexp.MustCompile(source).MatchString(text) {
				t.Errorf("matches(%q, %q) is %v", text, source, got)
			}
		}
	}
}
