package value

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/interval"
)

// operand reads the tables' notation: #1.5 is a number, @2026-03-01 a time, ?true
// a boolean, 'x a quoted literal, ∅ is missing, and anything else is text.
func operand(t testing.TB, s string) Value {
	t.Helper()
	if s == "∅" {
		return Value{}
	}
	if text, isQuoted := strings.CutPrefix(s, "'"); isQuoted {
		return OfText(text).Quoted()
	}
	for mark, kind := range map[string]Kind{"#": Number, "@": Time, "?t": Boolean, "?f": Boolean} {
		if strings.HasPrefix(s, mark) {
			v := FromPrinted(kind, s[1:])
			if v.Kind() != kind {
				t.Fatalf("bad operand %s", s)
			}
			return v
		}
	}
	return OfText(s)
}

// notation is the inverse of operand. It writes a fault as ! and its phrase.
func notation(v Value) string {
	if phrase, _ := v.Fault(); phrase != "" {
		return "!" + phrase
	}
	return [...]string{Missing: "∅", Number: "#", Time: "@", Boolean: "?"}[v.Kind()] + v.String()
}

func TestValuesPrintAndReadBack(t *testing.T) {
	for want, v := range map[string]Value{
		"∅":                               {},
		"a b":                             OfText("a b"),
		"?true":                           OfBool(true),
		"?false":                          OfBool(false),
		"#-9223372036854775808":           OfInt(-1 << 63),
		"#5400":                           OfDuration(90 * time.Minute),
		"#0.000000001":                    OfDuration(1),
		"@1970-01-01T00:00:01.5Z":         OfTime(1_500_000_000),
		"@1969-12-31T23:59:59.999999999Z": OfTime(-1),
		"@2262-04-11T23:47:16.854775807Z": OfTime(interval.Latest),
	} {
		if got := notation(v); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if back := FromPrinted(v.Kind(), v.String()); back != v {
			t.Errorf("%s reads back as %s", want, notation(back))
		}
	}
}

func TestToBool(t *testing.T) {
	for from, want := range map[string]string{
		"true": "?true", "false": "?false", "?true": "?true", "∅": "∅",
		"TRUE": "?true", "False": "?false", "1": "?true", "0": "?false",
		"yes": "!is not true or false", "1.0": "!is not true or false", "": "!is not true or false", "#1": "!is not true or false",
	} {
		if got := notation(operand(t, from).ToBool()); got != want {
			t.Errorf("%q as a boolean is %s, want %s", from, got, want)
		}
	}
	if OfText("true").ToNumber().True() {
		t.Error("a fault whose sample is true holds")
	}
}

func TestTrimKnowsOnlyXMLSpace(t *testing.T) {
	if got := Trim(" \t\r\n\u00a0a b\f \n"); got != "\u00a0a b\f" {
		t.Errorf("got %q", got)
	}
}

func TestFaultSampleIsShortAndWhole(t *testing.T) {
	_, sample := OfText("x" + strings.Repeat("é", 500)).ToNumber().Fault()
	if want := "x" + strings.Repeat("é", 49) + "…"; sample != want || !utf8.ValidString(sample) {
		t.Errorf("got %q", sample)
	}
}

func TestCompare(t *testing.T) {
	const less, equal, greater, never = "< <= !=", "<= = >=", "!= >= >", ""
	operators := []struct {
		sign string
		c    Comparison
	}{{"<", Less}, {"<=", LessOrEqual}, {"=", Equal}, {"!=", NotEqual}, {">=", GreaterOrEqual}, {">", Greater}}
	for _, c := range []struct{ a, b, holding, fault string }{
		{"#9", "#10", less, ""},
		{"007", "#7", equal, ""},
		{"#8.85", "8.850", equal, ""},
		{"0x10", "#15", greater, ""},
		{"#1e30", "#999999999999999999999999999999.5", greater, ""},
		{"007", "7", "<= != >=", ""},
		{"9", "10", less, ""},
		{"9", "'10x", greater, ""},
		{"100.00", "100.0", equal, ""},
		{"+100", "0100.", equal, ""},
		{"-0.0", "0", equal, ""},
		{".50", "0.5", equal, ""},
		{"-1.0", "1", less, ""},
		{"10.0", "1", greater, ""},
		{"1e2", "100.0", "<= != >=", ""},
		{"100.00", "'100.0", "<= != >=", ""},
		{"PT12M", "#720", equal, ""},
		{"PT60S", "PT1M", "<= != >=", ""},
		{"PT9S", "PT12M", less, ""},
		{"-P1DT.5S", "#-86400.5", equal, ""},
		{"P0Y0M1DT0H", "86399", greater, ""},
		{"P1M", "#1", never, "is not a number of seconds, as years and months vary in length"},
		{"P1Y", "ABC", greater, ""},
		{"PT1H", "@1970-01-01", never, "is not a time"},
		{"20260302", "2026-03-01T12:00:00Z", greater, ""},
		{"202603020600", "202603020630+0100", greater, ""},
		{"202603020600", "@2026-03-02T06:00:00Z", equal, ""},
		{"20260303", "202603020600", less, ""},
		{"?true", "1", equal, ""},
		{"FALSE", "?false", equal, ""},
		{"?true", "yes", never, "is not true or false"},
		{"", "?false", never, "is not true or false"},
		{"Z", "a", less, ""},
		{"\uffff", "\U00010000", less, ""},
		{"", "", equal, ""},
		{"2026-03-01T10:00:00+02:00", "2026-03-01T09:00:00Z", less, ""},
		{"2026-03-01", "Sun, 01 Mar 2026 00:00:00 GMT", "<= != >=", ""},
		{"1900000000", "2026-03-01", greater, ""},
		{"2026-03-01", "'later", less, ""},
		{"@2026-03-01", "2026-03-01T01:00+01:00", equal, ""},
		{"#1772323200000", "@2026-03-01", equal, ""},
		{"?true", "true", equal, ""},
		{"?false", "?true", less, ""},
		{"∅", "∅", never, ""},
		{"#1", "∅", never, ""},
		{"abc", "#1", never, "is not a number"},
		{"#0", "", never, "is not a number"},
		{"?true", "#1", never, "is not a number"},
		{"@2026-03-01", "soon", never, "is not a time"},
	} {
		var holding []string
		for _, op := range operators {
			result := op.c.Test(operand(t, c.a), operand(t, c.b))
			if result.True() {
				holding = append(holding, op.sign)
			}
			if phrase, _ := result.Fault(); phrase != c.fault {
				t.Errorf("%q %s %q has the fault %q, want %q", c.a, op.sign, c.b, phrase, c.fault)
			}
		}
		if got := strings.Join(holding, " "); got != c.holding {
			t.Errorf("%q and %q satisfy %q, want %q", c.a, c.b, got, c.holding)
		}
	}
}

func TestANumberOrTimeHasNoOrderWithOtherText(t *testing.T) {
	for _, c := range [][3]string{
		{"950", "1,500.50", "is not a number"},
		{"'80", "", "is not a number"},
		{"PT5M", "soon", "is not a number"},
		{"2026-03-01", "3 March", "is not a time"},
		{"2026-03-01", "PT5M", "is not a time"},
		{"'PT5M", "P1M", "is not a number of seconds, as years and months vary in length"},
	} {
		a, b := operand(t, c[0]), operand(t, c[1])
		for _, result := range []Value{Less.Test(a, b), Less.Test(b, a), GreaterOrEqual.Test(a, b)} {
			if phrase, sample := result.Fault(); phrase != c[2] || sample != c[1] {
				t.Errorf("ordering %q and %q gives %s of %q", c[0], c[1], notation(result), sample)
			}
		}
	}
}

func TestWhatIsNoDuration(t *testing.T) {
	for _, text := range strings.Fields("P PT -P P1 PT1 P1DT P1H PT1D P1.5D PT1S1M P-1D PT.S PT1..S pt1s P1W P1DX PTT1S") {
		if got := OfText(text).Sortable(); got.Kind() != Text {
			t.Errorf("%s is read as %s", text, notation(got))
		}
	}
}

func TestOrderIsNumbersThenTimesThenText(t *testing.T) {
	sorted := []string{"-1e30", "#-1", "9", "0xA", "1900000000", "@1970-01-01", "2026-03-01", "", "10x", "?false", "z", "∅"}
	for i, a := range sorted {
		for j, b := range sorted {
			if got := Order(operand(t, a).Sortable(), operand(t, b).Sortable()); got != max(-1, min(i-j, 1)) {
				t.Errorf("Order(%q, %q) = %d", a, b, got)
			}
		}
	}
}

func TestArithmetic(t *testing.T) {
	operators := map[string]func(a, b Value) Value{"+": Add, "-": Subtract, "*": Multiply, "/": Divide, "%": Remainder}
	for _, c := range [][4]string{
		{"0.1", "+", "0.2", "#0.3"},
		{"1.50", "+", "#1.50", "#3"},
		{"#9223372036854775807", "+", "#1", "#9223372036854775808"},
		{"#-9223372036854775807", "-", "#1", "#-9223372036854775808"},
		{"#1e399", "*", "#10", "!gives a result that is out of range"},
		{"#2", "/", "#3", "#0.666666666667"},
		{"#0.0000000000005", "/", "#1", "#0"},
		{"#0.0000000000015", "/", "#-1", "#-0.000000000002"},
		{"#-7", "%", "#3", "#-1"},
		{"#7.5", "%", "#-2", "#1.5"},
		{"#1", "/", "0.0", "!is divided by zero"},
		{"#1", "%", "#0", "!is divided by zero"},
		{"x", "*", "#2", "!is not a number"},
		{"x", "+", "#2", "!is not a number or a time"},
		{"x", "+", "∅", "∅"},
		{"∅", "-", "x", "∅"},
		{"∅", "/", "#0", "∅"},
		{"@2026-03-01", "+", "#0.5", "@2026-03-01T00:00:00.5Z"},
		{"60", "+", "2026-03-01", "@2026-03-01T00:01:00Z"},
		{"@2026-03-01", "-", "#86400", "@2026-02-28T00:00:00Z"},
		{"2026-03-01", "-", "60", "@2026-02-28T23:59:00Z"},
		{"@2026-03-01", "-", "60", "@2026-02-28T23:59:00Z"},
		{"@2026-03-01", "-", "-PT1M", "@2026-03-01T00:01:00Z"},
		{"@2026-03-01", "-", "P3650D", "@2016-03-03T00:00:00Z"},
		{"@2026-03-01", "-", "100000000", "#1672323200"},
		{"@2026-03-01", "-", "20260228", "#86400"},
		{"20260301", "+", "#1", "#20260302"},
		{"2026-03-01", "+", "PT1H30M", "@2026-03-01T01:30:00Z"},
		{"1772323201", "-", "@2026-03-01", "#1"},
		{"2026-03-01T00:00:00.25Z", "-", "2026-03-01T00:00:01Z", "#-0.75"},
		{"@9999-12-31", "-", "@0000-01-01T00:00:00.000000001Z", "#315569433599.999999999"},
		{"@9999-12-31", "+", "#86400", "!gives a result that is out of range"},
		{"@2026-03-01", "+", "#1e50", "!gives a result that is out of range"},
		{"@2026-03-01", "+", "@2026-03-01", "!is not a number"},
		{"#5", "-", "@2026-03-01", "!is not a number"},
		{"@2026-03-01", "-", "x", "!is not a time"},
		{"@2026-03-01", "*", "#2", "!is not a number"},
	} {
		if got := notation(operators[c[1]](operand(t, c[0]), operand(t, c[2]))); got != c[3] {
			t.Errorf("%s %s %s = %s, want %s", c[0], c[1], c[2], got, c[3])
		}
	}
	for from, want := range map[string]string{"1.5": "#-1.5", "#0": "#0", "∅": "∅", "x": "!is not a number"} {
		if got := notation(Negate(operand(t, from))); got != want {
			t.Errorf("-%s = %s, want %s", from, got, want)
		}
	}
}

func TestOrdinaryOperationsDoNotAllocate(t *testing.T) {
	price, count, at := OfText("1234.50"), OfText("7"), OfText("2026-03-01T09:00:00.25+01:00")
	buf := make([]byte, 0, 256)
	if n := testing.AllocsPerRun(10, func() {
		buf = Divide(Subtract(Multiply(price, count), price), count).Append(buf[:0])
		buf = Add(at, Remainder(price, count)).Append(buf)
		buf = Less.Test(at, at).Append(Greater.Test(price, OfInt(100)).Append(buf))
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
