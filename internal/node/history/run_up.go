package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Which of the events within a subscription's reach are still open depends on what older ones have used up or suppressed,
// and so on back to a pause for their key. So a warm start begins this many times as far back, and at least this many entries.
const runUpReaches, runUpEntries = 4, 250_000

// An outage is one or more records of that kind, from an entry on, with the end of the last one's grace.
type outage struct {
	first uint64
	ends  time.Time
}

func (s *survey) noteOutage(entry *journal.Entry) {
	until, grace := entry.OutageEnd(entry.Time)
	if n := len(s.outages); n > 0 && !entry.Time.After(s.outages[n-1].ends) {
		s.outages[n-1].ends = later(s.outages[n-1].ends, until.Add(grace))
	} else {
		s.outages = append(s.outages, outage{entry.Sequence, until.Add(grace)})
	}
}

// decidedThrough returns the time up to which deadlines have fired. That is now, unless an outage holds them.
func (s *survey) decidedThrough(ctx context.Context, now time.Time) (time.Time, error) {
	for _, o := range slices.Backward(s.outages) {
		if o.ends.Before(now) {
			break
		}
		var err error
		if now, err = s.timeOf(ctx, o.first-1); err != nil {
			return now, err
		}
	}
	return now, nil
}

// timeOf gives an entry that has been trimmed the time at which the log begins.
func (s *survey) timeOf(ctx context.Context, sequence uint64) (time.Time, error) {
	if sequence < s.log.First {
		return s.log.FirstTime, nil
	}
	entry, err := s.Log.Last(ctx, sequence)
	if errors.Is(err, stream.ErrNoMessage) {
		return s.log.FirstTime, nil
	}
	return entry.Time, err
}

// A runUp says where warm starts begin.
type runUp struct{ decided, latest time.Time }

func (s *survey) runUp(ctx context.Context, now time.Time) (l runUp, err error) {
	if l.decided, err = s.decidedThrough(ctx, now); err == nil {
		l.latest, err = s.timeOf(ctx, s.log.Last-min(s.log.Last, runUpEntries))
	}
	return l, err
}

// needed is the time of the oldest document that can be part of a result, and from is where the run begins. Zero stands for any.
func (l runUp) needed(draft *exmlql.Subscription) time.Time { return earliest(draft, l.decided) }

func (l runUp) from(draft *exmlql.Subscription) time.Time {
	from := l.decided
	for range runUpReaches {
		from = earliest(draft, from)
	}
	if from.Before(l.decided) && l.latest.Before(from) {
		return l.latest
	}
	return from
}
