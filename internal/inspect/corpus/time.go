package corpus

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/interval"
)

// ParseTime reads RFC 3339, or a duration since 1970-01-01T00:00:00Z such as 90s or 1d12h.
func ParseTime(text string) (time.Time, error) { return parseTime([]byte(text)) }

func parseTime(text []byte) (time.Time, error) {
	var t time.Time
	isTime := bytes.Contains(text, []byte(":"))
	if isTime && t.UnmarshalText(text) != nil {
		var err error
		t, err = wire.ParseTime(string(text))
		isTime = err == nil
	}
	if !isTime {
		since, err := ParseDuration(string(text))
		if err != nil {
			return time.Time{}, fmt.Errorf("%.60q is no time; write one such as 2026-03-01T09:00:00Z, or 90s for so long after 1970", text)
		}
		t = time.Unix(0, int64(since)).UTC()
	}
	if at := interval.FromTime(t); at == interval.Earliest || at == interval.Latest {
		return time.Time{}, fmt.Errorf("%.60q is outside the years 1678 to 2261", text)
	}
	return t, nil
}

// ParseDuration is time.ParseDuration with days, and without a sign.
func ParseDuration(text string) (time.Duration, error) {
	const hoursInDay = 24
	var whole time.Duration
	rest := text
	if days, after, ok := strings.Cut(text, "d"); ok {
		hours, err := time.ParseDuration(days + "h")
		if err != nil || strings.Trim(days, "0123456789.") != "" || hours > math.MaxInt64/hoursInDay {
			return 0, notDuration(text)
		}
		whole, rest = hours*hoursInDay, cmp.Or(after, "0")
	}
	part, err := time.ParseDuration(rest)
	if err != nil || strings.ContainsAny(rest, "+-") || whole+part < 0 {
		return 0, notDuration(text)
	}
	return whole + part, nil
}

func notDuration(text string) error {
	return fmt.Errorf("%.60q is no duration; write one such as 90s, 1h30m or 7d", text)
}
