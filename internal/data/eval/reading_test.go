package eval_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

func TestOnlyQuotedTextIsTakenAtItsWord(t *testing.T) {
	check(t, `WHERE <a x=$x y=$y blank=$blank no=$no?/>`, []string{`<a x="100.00" y="100" blank=""/>`}, []expectation{
		{`$x = $y AND $x IN ("a", $y) AND NOT $x != $y AND NOT $x NOT IN ($y)`, "true", 0},
		{`$x = "100" OR $x IN {100} OR text($x) = $y OR $x IN (text($y))`, "false", 0},
		{`coalesce($no, "100") = $x`, "true", 0},
		{`$blank < "80"`, "false", 1},
		{`text($blank) < "80" AND $x < "A"`, "true", 0},
		{`$blank = false OR $blank != false`, "false", 2},
	})
}

func TestQuotedTextStaysSoThroughLet(t *testing.T) {
	const where = `WHERE <a x=$x y=$y no=$no?/>, LET $again = $text, LET $text = text($x), LET $plain = $x, LET $part IN split(text($x))`
	check(t, where, []string{`<a x="100.00" y="100"/>`}, []expectation{
		{`$text = $y OR $y IN ($again)`, "false", 0},
		{`coalesce(text($no), $text) = $y OR if(true, $text, "") = $y`, "false", 0},
		{`$plain = $y AND $part = $y`, "true", 0},
	})
	const call = `FUNCTION same($a, $b) WHERE $a = $b CONSTRUCT "same" END WHERE <a x=$x y=$y/> CONSTRUCT <r>{same(%s, $y)}</>`
	for argument, want := range map[string]string{"$x": "same", "text($x)": "missing"} {
		if got, _ := evaluate(t, fmt.Sprintf(call, argument), `<a x="100.00" y="100"/>`); got != want {
			t.Errorf("with %s, the function gives %q", argument, got)
		}
	}
}

// Joins by = go through hash tables and the indexes of tables, once there are enough rows.
func TestJoinsOnAmounts(t *testing.T) {
	var document strings.Builder
	for i := range 12 {
		fmt.Fprintf(&document, `<a n="%d.0"/><b n="0%[1]d"/><b n="-%[1]d.5"/><c n="%[1]d"/>`, i)
	}
	for where, want := range map[string]string{
		`<o><a n=$x/><b n=$y/></>, $x = $y`:                          "12",
		`<o><a n=$x/></>, <b n=$y/>, $x = $y`:                        "12",
		`<o><c n=$x/><b n=$y/></>, $x = $y`:                          "0",
		`<o><a n=$y/><c n=$y/></>`:                                   "0",
		`<o><a n=$x/></>, <item price=$y/> IN TABLE prices, $x = $y`: "2",
		`<o><b n=$x/></>, <item price=$y/> IN TABLE prices, $x = $y`: "0",
		`<o><a n=$y/></>, <item price=$y/> IN TABLE prices`:          "0",
		`<o><c n=$y/></>, <item price="2.0"/> IN TABLE prices`:       "0",
	} {
		got, _ := evaluate(t, "WHERE "+where+" CONSTRUCT <r>{count($y)}</>", "<o>"+document.String()+"</o>")
		if got != want && (got != "" || want != "0") {
			t.Errorf("%s joins %q, want %s", where, got, want)
		}
	}
}

func TestMinAndMaxTakeOneClass(t *testing.T) {
	for values, c := range map[string]expectation{
		"9||NaN|10|2026-03-01":       {want: "10", faults: 2},
		"2026-03-01|n/a||2026-02-01": {want: "2026-03-01", faults: 1},
		"b||a":                       {want: "b"},
		"|":                          {want: "missing"},
		"PT9S|PT12M|P1M":             {want: "PT12M", faults: 1},
	} {
		c.expr = "max($v)"
		check(t, `WHERE <a><v>$v</></>`, []string{"<a><v>" + strings.ReplaceAll(values, "|", "</v><v>") + "</v></a>"}, []expectation{c})
	}
}

// A time is settled by the arrival of its own document, though it is read long after, and after a restart.
func TestTimesAreReadByTheirOwnArrival(t *testing.T) {
	const syslog, berlin = `"%b %e %R"`, `ZONE "Europe/Berlin"`
	for _, c := range []struct{ text, arrival, option, expr, want string }{
		{"Dec 31 23:59", "2026-01-01T00:00:30Z", "", `time($t, ` + syslog + `)`, "2025-12-31T23:59:00Z"},
		{"Jan  1 00:01", "2025-12-31T23:59:30Z", "", `time($same, ` + syslog + `)`, "2026-01-01T00:01:00Z"},
		{"Feb 29 12:00", "2026-02-01T00:00:00Z", "", `time(first($t), ` + syslog + `)`, "2024-02-29T12:00:00Z"},
		{"001", "2026-07-02T12:00:00Z", "", `time(xpath($a, "@t"), "%j")`, "2026-01-01T00:00:00Z"},
		{"Mar 4", "2026-03-04T09:00:00Z", "", `time(concat($t, " ", $hour), ` + syslog + `)`, "2027-03-04T09:00:00Z"},
		{"2025-10-26 02:30", "2025-10-26T00:31:00Z", "", `time($t, "%F %R", "Europe/Berlin")`, "2025-10-26T00:30:00Z"},
		{"2025-10-26 02:30", "2025-10-26T01:00:00Z", berlin, `time($t)`, "2025-10-26T00:30:00Z"},
		{"202510260230", "2025-10-26T01:31:00Z", berlin, `time($same)`, "2025-10-26T01:30:00Z"},
		{"2026-03-29 02:30", "2026-03-29T01:31:00Z", berlin, `$t + 0`, "2026-03-29T01:30:00Z"},
		{"2026-07-01T08:30:00Z", "2026-07-01T08:31:00Z", berlin, `$t > "2026-07-01 10:00"`, "true"},
		{"2026-07-01 10:00", "2026-07-01T08:01:00Z", berlin, `format_time(time($t, "%F %R"), "%R %z")`, "10:00 +0200"},
		{"2026-07-01 10:00", "2026-07-01T08:01:00Z", berlin, `format_time($t, "%R", "UTC")`, "08:00"},
	} {
		var got string
		config := core.Config{OnResult: func(r core.Result) { got = string(r.XML) }}
		e := core.New(config)
		err := e.Subscribe("q", `WHERE <a t=$t/> ELEMENT_AS $a #A, LET $same = concat($t), <b hour=$hour/> #B, #A ; #B `+c.option+` CONSTRUCT <r>{`+c.expr+`}</>`)
		if err != nil {
			t.Fatal(err)
		}
		arrival, _ := time.Parse(time.RFC3339, c.arrival)
		e.Publish(core.Document{XML: []byte(`<a t="` + c.text + `"/>`), Finish: arrival})
		if e, err = core.Restore(e.AppendSnapshot(nil), config); err != nil {
			t.Fatal(err)
		}
		e.Publish(core.Document{XML: []byte(`<b hour="09:00"/>`), Finish: arrival.AddDate(0, 10, 0)})
		if got != "<r>"+c.want+"</r>" {
			t.Errorf("%s of %q gives %s, want %s", c.expr, c.text, got, c.want)
		}
	}
}
