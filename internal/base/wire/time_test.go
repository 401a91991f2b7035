package wire

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2026-03-01t09:00:00z":        "2026-03-01T09:00:00Z",
		"2026-03-01 10:00:00.5+01:00": "2026-03-01T09:00:00.5Z",
		"2016-12-31T23:59:60.25Z":     "2017-01-01T00:00:00.25Z",
		"2016-12-31T23:59:61Z":        "",
		"2016-12-31T23:60:00Z":        "",
		"2026-03-01t09:00:00":         "",
	} {
		got, err := ParseTime(text)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%s is %v, %v; want %q", text, got, err, want)
		}
	}
}
