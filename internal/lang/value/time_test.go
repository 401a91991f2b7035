package value

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/interval"
)

func TestParseTime(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-01T09:30:00Z": {
			"2026-03-01T09:30:00Z", "2026-03-01t09:30:00z", "2026-03-01 09:30:00", "2026-03-01T09:30", " 2026-03-01T09:30Z\n",
			"2026-03-01T10:30:00+01:00", "2026-03-01T04:00-0530", "2026-03-01 11:30:00 +02", "2026-03-01T09:30:00-00:00",
			"2026-03-01 09:30:00 UTC", "2026-03-01T09:30:00.000Z", "2026-03-01T09:29:60Z",
			"Sun, 01 Mar 2026 09:30:00 GMT", "Sun, 1 Mar 2026 10:30:00 +0100", "01 Mar 26 04:30 EST", "1 mar 2026 02:30 PDT",
			"Sunday, 01 March 2026 09:30:00 UT", "01 Mar 2026 09:30", "Sun, 01 Mar 2026 9:30:00 GMT",
			"1772357400", "1772357400000", "1772357400000000", "1772357400000000000", "1.7723574e9",
		},
		"2026-03-01T00:00:00Z":           {"2026-03-01", "2026-03-01Z", "2026-02-28T24:00:00Z"},
		"2026-03-01T05:00:00Z":           {"2026-03-01-05:00"},
		"2026-03-01T09:30:00.25Z":        {"2026-03-01T09:30:00.250Z", "2026-03-01T09:30:00,25Z", "1772357400.25", "1772357400250"},
		"2026-03-01T09:30:00.123456789Z": {"2026-03-01T09:30:00.1234567899Z", "1772357400123456789"},
		"2024-02-29T00:00:00Z":           {"2024-02-29"},
		"1969-03-01T00:00:00Z":           {"01 Mar 69 00:00 GMT"},
		"1969-12-31T23:59:58.5Z":         {"-1.5"},
		"5138-11-16T09:46:39Z":           {"99999999999", "99999999999000", "99999999999000000"},
		"1973-03-03T09:46:40Z":           {"1e11", "1e14", "1e17"},
		"0001-01-01T00:00:00Z":           {"0001-01-01T00:00:00"},
		"9999-12-31T23:59:59Z":           {"9999-12-31T23:59:59Z"},
	} {
		for _, text := range texts {
			if v, ok := ParseTime(text); !ok || v.String() != want {
				t.Errorf("%q reads as %s, want %s", text, notation(v), want)
			}
		}
	}
	for _, text := range []string{
		"", "now", "09:30:00", "2026-03", "2026-3-1", "2026/03/01", "01.03.2026", "2026-02-29", "2026-13-01", "2026-00-10", "2026-04-31",
		"2026-03-01T", "2026-03-01T09", "2026-03-01T24:00:01", "2026-03-01T09:60", "2026-03-01T09:30:61", "2026-03-01T09:30:00.",
		"2026-03-01T09:30+24:00", "2026-03-01T09:30 IST", "2026-03-01T09:30Z!", "9999-12-31T23:59:59-01:00",
		"Sun, 32 Mar 2026 09:30 GMT", "Sun, 01 Mxr 2026 09:30 GMT", "1e30",
	} {
		if v, ok := ParseTime(text); ok {
			t.Errorf("%q reads as %s", text, v)
		}
	}
}

func TestAsTimeStopsAtTheEndsOfTime(t *testing.T) {
	for text, want := range map[string]interval.Time{"1970-01-02": 86400e9, "#0": 0, "9999-01-01": interval.Latest, "0001-01-01": interval.Earliest} {
		if got, ok := operand(t, text).AsTime(); !ok || got != want {
			t.Errorf("%s gives %s, %t", text, got, ok)
		}
	}
	for _, text := range []string{"x", "∅"} {
		if got, ok := operand(t, text).AsTime(); ok {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestFormatTime(t *testing.T) {
	at := operand(t, "@2027-01-03T15:04:05.012345678Z")
	for layout, want := range map[string]string{
		"%Y %C %y %m %d %e %j":        "2027 20 27 01 03  3 003",
		"%H %k %I %l %M %S %p %P":     "15 15 03  3 04 05 PM pm",
		"%L %f %N %2N":                "012 012345 012345678 01",
		"%a %A %b %h %B":              "Sun Sunday Jan Jan January",
		"%G %g %V %U %W %u %w":        "2026 26 53 01 00 7 0",
		"%z %:z %Z %s":                "+0000 +00:00 UTC 1798988645",
		"%-d %_m %0e":                 "3  1 03",
		"%F %T %R %D":                 "2027-01-03 15:04:05 15:04 01/03/27",
		"%c|%x|%X|%r":                 "Sun Jan  3 15:04:05 2027|01/03/27|15:04:05|03:04:05 PM",
		"%%Y%n%t Mon 2006 år January": "%Y\n\t Mon 2006 år January",
	} {
		if got := call(t, "format_time", at, OfText(layout)); got != OfText(want) {
			t.Errorf("%q gives %q, want %q", layout, notation(got), want)
		}
	}
}

func TestTimeInALayout(t *testing.T) {
	const refused = "!is not a time in the given layout"
	for _, c := range [][4]string{
		{"20260301093000", "%Y%m%d%H%M%S", "UTC", "@2026-03-01T09:30:00Z"},
		{"20260301093000.25+0100", "%Y%m%d%H%M%S.%f%z", "Asia/Tokyo", "@2026-03-01T08:30:00.25Z"},
		{"3/1/26 12:05 am", "%m/%d/%y %I:%M %p", "UTC", "@2026-03-01T00:05:00Z"},
		{"3/1/26  1:05 PM", "%D %l:%M %p", "UTC", "@2026-03-01T13:05:00Z"},
		{"01/Mar/2026:09:30:00 -0500", "%d/%b/%Y:%T %z", "UTC", "@2026-03-01T14:30:00Z"},
		{"Sun Mar  1 09:30:00 2026", "%c", "+01:00", "@2026-03-01T08:30:00Z"},
		{"7 2026-060", "%u %Y-%j", "UTC", "@2026-03-01T00:00:00Z"},
		{"-1", "%s", "Europe/Oslo", "@1969-12-31T23:59:59Z"},
		{"1.25", "%s.%f", "UTC", "@1970-01-01T00:00:01.25Z"},
		{"09:30", "%R", "UTC", "@1970-01-01T09:30:00Z"},
		{"2026-03-01 09:30 CST", "%F %R %Z", "Asia/Shanghai", "@2026-03-01T01:30:00Z"},
		{"2026-03-01 09:30 CST", "%F %R %Z", "UTC", "@2026-03-01T15:30:00Z"},
		{"2026-03-29 02:30", "%F %R", "Europe/Oslo", "@2026-03-29T01:30:00Z"},
		{"2026-03-29 03:30", "%F %R", "Europe/Oslo", "@2026-03-29T01:30:00Z"},
		{"2026-10-25 02:30", "%F %R", "Europe/Oslo", "@2026-10-25T00:30:00Z"},
		{"2026-10-25 02:30 CET", "%F %R %Z", "Europe/Oslo", "@2026-10-25T01:30:00Z"},
		{"2026-03-01 09:30 XYZ", "%F %R %Z", "UTC", refused},
		{"2026-366", "%Y-%j", "UTC", refused},
		{"30.02.2026", "%d.%m.%Y", "UTC", refused},
		{"13:00 PM", "%I:%M %p", "UTC", refused},
		{"2026-03-01 and more", "%F", "UTC", refused},
		{"2026-03", "%F", "UTC", refused},
	} {
		if got := notation(call(t, "time", OfText(c[0]), OfText(c[1]), OfText(c[2]))); got != c[3] {
			t.Errorf("time%q = %s, want %s", c[:3], got, c[3])
		}
	}
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	often(t, func(t *rapid.T) {
		seconds := rapid.Int64Range(firstSecond+secondsPerDay, lastSecond-secondsPerDay).Draw(t, "seconds")
		zone := time.FixedZone("", 60*rapid.IntRange(-23*60, 23*60).Draw(t, "minutes east"))
		at := time.Unix(seconds, rapid.Int64Range(0, nanosPerSecond-1).Draw(t, "nanos")).In(zone)
		v, _ := ParseTime(at.Format(time.RFC3339Nano))
		if v.String() != at.UTC().Format(time.RFC3339Nano) {
			t.Fatalf("%s reads as %s", at, notation(v))
		}
		if mail, _ := ParseTime(at.Format(time.RFC1123Z)); mail != unixTime(seconds, 0) {
			t.Fatalf("%s reads as %s", at.Format(time.RFC1123Z), notation(mail))
		}
		layout := OfText("%A %e %B %Y, %r %N %z")
		if back := call(t, "time", call(t, "format_time", v, layout, OfText(at.Format("-07:00"))), layout); back != v {
			t.Fatalf("%s comes back from a layout as %s", v, notation(back))
		}
		epoch := OfTime(0)
		if back := Add(epoch, Subtract(v, epoch)); back != v {
			t.Fatalf("%s comes back from arithmetic as %s", v, notation(back))
		}
	})
}
