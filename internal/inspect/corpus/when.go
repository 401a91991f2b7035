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

// CountsFrom1970 reports whether a stamp's time looks as if it was written as a duration.
func CountsFrom1970(t time.Time) bool {
	const tenYears = 10 * 365 * 24 * 60 * 60
	return !t.IsZero() && t.Unix() < tenYears
}

// LateStartAdvice is for such a stamp in a corpus whose first document has none.
const LateStartAdvice = `a time such as "20m" counts from 1970, but the first document has no stamp and so arrived today. ` +
	`No time passes between them. To mend it, put <?exmlql finish="0s"?> before the first document`
