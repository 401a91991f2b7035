package core

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// A schedule is a SCHEDULE block. At each of its times the engine matches it against a document of its own making.
type schedule struct {
	*match.Block
	// store holds the timer for its next time.
	store int
}

func (g *program) addSchedules() {
	for number, b := range g.Plan.Blocks {
		if b.Schedule == nil {
			continue
		}
		p, own := *g.Plan, *b
		p.Blocks, own.Pattern = slices.Clone(p.Blocks), plan.SchedulePattern(b.Pos, true)
		p.Blocks[number] = &own
		c := &schedule{Block: match.Compile(&p, number)}
		c.store = g.Add(state.Spec{Name: fmt.Sprint("schedule", number), Phase: state.PeriodEnd, Uncounted: true, IsHeld: true, Role: c})
		g.schedules = append(g.schedules, c)
	}
}

func (e *Engine) setSchedule(s *subscription, c *schedule, after interval.Time) {
	e.accountOf(s).Store(c.store).Mark(nil, &event.Extent{Span: interval.At(after)}, c.Schedule.After(after))
}

func (e *Engine) ringSchedule(s *subscription, c *schedule, alarm *state.Entry) {
	at := alarm.Due
	alarm.Remove()
	e.setSchedule(s, c, at)
	source := &event.Source{Bytes: fmt.Appendf(nil, `<schedule at="%v"/>`, value.OfTime(at)), Span: interval.At(at), Base: e.number(1)}
	if found := e.matcher.Match(c.Block, source, []int32{0}).Occurrences; len(found) > 0 {
		s.uses[c.Number].matchesBefore -= uint64(len(found)) // The shared block has not counted them.
		e.takeStep(s, eventgraph.Step{Number: event.Step(source.Base), Time: at, Occurrences: found})
	}
}

// pauseSchedules stops them all, as they would never end, and returns how to go on from the engine's time.
func (e *Engine) pauseSchedules() (resume func()) {
	each := func(work func(*subscription, *schedule)) {
		e.subscriptions.Scan(func(s *subscription) bool {
			for i := 0; s.account != nil && !s.isAway && i < len(s.program.schedules); i++ {
				work(s, s.program.schedules[i])
			}
			return true
		})
	}
	each(func(s *subscription, c *schedule) { s.account.Store(c.store).Clear() })
	return func() { each(func(s *subscription, c *schedule) { e.setSchedule(s, c, e.now) }) }
}
