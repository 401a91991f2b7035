package eventgraph

import (
	"encoding/binary"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

type scheduled struct {
	node *plan.Node
	interval.Interval
}

// periodOf returns the first period of an Every that holds a time.
func (v *Evaluator) periodOf(n *node, t interval.Time) interval.Interval {
	if n.Schedule == nil {
		end := n.PeriodEnd(t)
		return interval.Interval{Start: end.Add(-n.Period), Finish: end}
	}
	if p := &v.period; p.node != n.Node || t < p.Start || t >= p.Finish {
		end := n.PeriodEnd(t)
		*p = scheduled{n.Node, interval.Interval{Start: n.Schedule.Before(end, n.Period), Finish: end}}
	}
	return v.period.Interval
}

// fillPeriod stores the x of an Every under its keys and its period. Hopping periods overlap, so there it is only by keys.
func (v *Evaluator) fillPeriod(n *node) {
	for _, x := range v.detect(n.operands[0]) {
		end, key := v.periodOf(n, x.Span.Finish).Finish, v.Key(x, n.keys)
		if n.Schedule != nil {
			key = binary.AppendVarint(key, int64(end))
		} else if n.Hop == 0 {
			key = binary.AppendVarint(key, int64(end)/int64(n.Period))
		}
		v.key = key
		e := v.store(n.stores[0]).Add(key, x, interval.Latest)
		if timers := v.store(n.periods); timers.Find(key) == nil {
			timers.Mark(key, &x.Extent, end)
		}
		if v.Trace != nil {
			v.noteUntil(trace.Waiting, n, x, n.LastPeriodEnd(x.Span.Finish))
		}
		v.limit(n, e, n.Last, x)
	}
}

func (v *Evaluator) endPeriod(n *node, alarm *state.Entry) *event.Occurrence {
	key, period := alarm.Bucket().Key(), v.periodOf(n, alarm.Due-1)
	gathered := v.store(n.stores[0]).Find(key)
	if gathered == nil {
		return nil // All of it was evicted.
	}
	// A timer that an outage has held back can find later events than its own.
	parts := slices.DeleteFunc(v.unpack(gathered), func(x *event.Occurrence) bool { return x.Span.Finish >= period.Finish })
	for gathered.Len() > 0 && (n.Hop == 0 || gathered.Oldest().Span.Finish < period.Start.Add(n.Hop)) {
		gathered.Oldest().Remove()
	}
	if gathered.Len() > 0 {
		v.store(n.periods).Mark(key, &alarm.Extent, alarm.Due.Add(n.Hop))
	}
	if len(parts) == 0 {
		return nil
	}
	all := v.Concatenate(parts)
	all.Span, all.Last = period, v.step.Number
	return all
}
