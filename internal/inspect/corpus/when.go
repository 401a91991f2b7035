package corpus

import (
	"fmt"
	"time"
)

// ParseWhen reads a point in the past: a time, a duration before now, or "start", which gives the zero time.
func ParseWhen(text string, now time.Time) (time.Time, error) {
	if text == "start" {
		return time.Time{}, nil
	}
	if ago, err := ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	t, err := ParseTime(text)
	if err != nil {
		return t, fmt.Errorf("%.80q is not start, a time such as 2026-03-01T09:00:00Z, or a duration such as 15m", text)
	}
	return t, nil
}
