package value

import (
	"testing"
	"time"

	"github.com/exmlql/exmlqld/interval"
)

func TestSchedules(t *testing.T) {
	at := func(text string) interval.Time {
		parsed, err := time.Parse("2006-01-02 15:04", text)
		if err != nil {
			t.Fatal(err)
		}
		return interval.FromTime(parsed)
	}
	// The times are in UTC. Berlin's clocks go from 2:00 to 3:00 on 29 March 2026, and from 3:00 to 2:00 on 25 October.
	for _, c := range []struct {
		text, zone string
		longest    time.Duration
		times      []string
	}{
		{"30 2 * * *", "Europe/Berlin", 25 * time.Hour, []string{"2026-03-28 01:30", "2026-03-29 01:00", "2026-03-30 00:30"}},
		{"30 2 * * *", "Europe/Berlin", 25 * time.Hour, []string{"2026-10-24 00:30", "2026-10-25 00:30", "2026-10-26 01:30"}},
		{"15,45 2,3 * * *", "Europe/Berlin", 23*time.Hour + 30*time.Minute, []string{"2026-03-28 02:45", "2026-03-29 01:00", "2026-03-29 01:15", "2026-03-29 01:45"}},
		{"30 * * * *", "Europe/Berlin", time.Hour, []string{"2026-10-24 23:30", "2026-10-25 00:30", "2026-10-25 01:30", "2026-10-25 02:30"}},
		{"30 * * * *", "Europe/Berlin", time.Hour, []string{"2026-03-29 00:30", "2026-03-29 01:30", "2026-03-29 02:30"}},
		{"@daily", "America/Santiago", 25 * time.Hour, []string{"2026-09-05 04:00", "2026-09-06 04:00", "2026-09-07 03:00"}},
		{"0 18 * * MON-FRI", "UTC", 72 * time.Hour, []string{"2026-03-27 18:00", "2026-03-30 18:00", "2026-03-31 18:00"}},
		{"0 9 * * 6-7", "UTC", 6 * 24 * time.Hour, []string{"2026-03-28 09:00", "2026-03-29 09:00", "2026-04-04 09:00"}},
		{"0 0 29 2 *", "UTC", 1461 * 24 * time.Hour, []string{"2024-02-29 00:00", "2028-02-29 00:00"}},
	} {
		zone, _ := ParseZone(c.zone)
		s, err := ParseSchedule(c.text, zone)
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Longest(); got != c.longest {
			t.Errorf("%s: the longest period is %v, want %v", s, got, c.longest)
		}
		for i := range c.times[1:] {
			from, to := at(c.times[i]), at(c.times[i+1])
			for _, between := range []interval.Time{from, from.Add(25 * time.Minute / 2), from + (to-from)/24, to - 1} {
				if got := s.After(between); got != to {
					t.Errorf("%s: after %v comes %v, want %v", s, between, got, to)
				}
			}
			if got := s.Before(to, c.longest); got != from {
				t.Errorf("%s: before %v comes %v, want %v", s, to, got, from)
			}
		}
	}
}
