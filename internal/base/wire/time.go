package wire

import (
	"strings"
	"time"
)

// ParseTime reads all of RFC 3339, which package time does not: a "t" or "z" in lower case, a space
// for the "T", and a leap second. That counts as the first second of the next minute.
func ParseTime(text string) (time.Time, error) {
	const separator, seconds = len("2026-03-01"), len("2026-03-01T09:00:")
	t, err := time.Parse(time.RFC3339Nano, text)
	if err == nil || len(text) < seconds+len("00Z") {
		return t, err
	}
	usual, leap := []byte(strings.NewReplacer("t", "T", "z", "Z").Replace(text)), time.Duration(0)
	if usual[separator] == ' ' {
		usual[separator] = 'T'
	}
	if string(usual[seconds-1:seconds+2]) == ":60" {
		copy(usual[seconds:], "59")
		leap = time.Second
	}
	if t, err = time.Parse(time.RFC3339Nano, string(usual)); err != nil {
		return time.Time{}, err
	}
	return t.Add(leap), nil
}
