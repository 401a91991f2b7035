package value

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/exmlql/exmlqld/interval"
)

// Schedule is the times of a cron expression, on the clocks of a zone. When those are put forward, a time that they skip
// comes at the change. When they are put back, a time comes only once, unless the schedule has every hour.
type Schedule struct {
	Text string
	Zone Zone
	spec cron.SpecSchedule
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// The weekdays fall on the same dates again after 28 years.
var calendarStart, calendarEnd = time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC), time.Date(2029, 1, 1, 0, 0, 0, 0, time.UTC)

// ParseSchedule reads five fields, six that start with the second, or a word such as @daily.
func ParseSchedule(text string, zone Zone) (*Schedule, error) {
	fields := strings.Fields(text)
	if strings.Contains(text, "TZ=") || strings.Contains(text, "@every") {
		return nil, errors.New(`a schedule has neither a zone nor @every; write the option ZONE "Europe/Berlin", or EVERY and a duration`)
	}
	s := &Schedule{Text: strings.Clone(strings.Join(fields, " ")), Zone: zone}
	if last := len(fields) - 1; last > 0 { // The library knows Sunday only as 0.
		fields[last] = strings.Trim(strings.NewReplacer(",7,", ",0,", "-7,", "-6,0,").Replace(","+fields[last]+","), ",")
	}
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf(`this schedule is wrong (%w); write the minute, hour, day, month and weekday, as in "0 18 * * MON-FRI"`, err)
	}
	s.spec = *parsed.(*cron.SpecSchedule)
	s.spec.Location = time.UTC
	if s.spec.Next(calendarStart).IsZero() {
		return nil, fmt.Errorf("the schedule %q never comes, as no such day exists", s.Text)
	}
	return s, nil
}

// String returns s as a query would have it.
func (s *Schedule) String() string { return fmt.Sprintf("SCHEDULE %q", s.Text) }

func (s *Schedule) hasEveryHour() bool { return bits.OnesCount64(s.spec.Hour<<40) == 24 }

// following is the library's Next, which by itself looks only five years ahead.
func following(spec *cron.SpecSchedule, t time.Time) time.Time {
	if next := spec.Next(t); !next.IsZero() {
		return next
	}
	return spec.Next(t.AddDate(4, 0, 0))
}

// After returns the first of the times that is after t.
func (s *Schedule) After(t interval.Time) interval.Time {
	spec, local := s.spec, t.UTC().In(s.Zone.location())
	if s.hasEveryHour() {
		spec.Location = local.Location()
		return interval.FromTime(following(&spec, local))
	}
	_, offset := local.Zone()
	for wall := t.UTC().Add(time.Duration(offset) * time.Second); ; {
		wall = following(&spec, wall)
		if next := interval.FromTime(firstShowing(wall.Unix(), local.Location())); next > t || next == interval.Latest {
			return next
		}
	}
}

// firstShowing returns when the clocks of a place first show a time, or a later one.
func firstShowing(wall int64, place *time.Location) time.Time {
	_, before := time.Unix(wall-secondsPerDay, 0).In(place).Zone()
	t := time.Unix(wall-int64(before), 0).In(place)
	_, after := t.Zone()
	if after == before {
		return t
	}
	changed, _ := t.ZoneBounds()
	return time.Unix(max(wall-int64(after), changed.Unix()), 0)
}

// Longest bounds the time from one of the times to the next.
func (s *Schedule) Longest() time.Duration {
	const all, day = 1<<64 - 1, 24 * time.Hour
	days, daily := s.spec, s.spec
	days.Second, days.Minute, days.Hour = 1, 1, 1
	daily.Dom, daily.Month, daily.Dow = all, all, all
	betweenDays, _, _ := longestGap(&days, calendarStart, calendarEnd)
	longest, first, last := longestGap(&daily, calendarStart.Add(-time.Second), calendarStart.Add(day))
	longest = max(longest, betweenDays-last.Sub(first))
	if s.Zone != 0 && (!s.hasEveryHour() || betweenDays > day) {
		longest += time.Hour // for the end of summer time
	}
	return longest
}

func longestGap(spec *cron.SpecSchedule, from, to time.Time) (longest time.Duration, first, last time.Time) {
	first = following(spec, from)
	last = first
	for next := following(spec, last); next.Before(to); next = following(spec, last) {
		longest, last = max(longest, next.Sub(last)), next
	}
	return longest, first, last
}

// Before returns the last of the times that is before t, given how far back that can be.
func (s *Schedule) Before(t interval.Time, longest time.Duration) interval.Time {
	low, high := t.Add(-longest).Add(-2*time.Hour), t
	for high-low > interval.Time(time.Second) {
		if middle := low + (high-low)/2; s.After(middle) < t {
			low = middle
		} else {
			high = middle
		}
	}
	return s.After(low)
}
