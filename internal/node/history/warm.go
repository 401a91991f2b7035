package history

import (
	"context"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

// A warm start chases the end of the log until it is this near, or for this many rounds.
const (
	nearEnough = 1000
	mostRounds = 8
)

// Warming is a subscription that has been run over the log, up to near its end.
type Warming struct {
	scratch *scratch
	run     *warm.Run
}

// Reach returns where the log begins, and the time from which a warm start of a subscription needs it. Zero stands for any.
func (h History) Reach(ctx context.Context, draft *exmlql.Subscription) (first wire.Position, needed time.Time, err error) {
	now, err := h.lastTime(ctx)
	if err != nil {
		return first, needed, err
	}
	state, err := h.Log.State(ctx)
	first = wire.Position{Sequence: state.First, Time: state.FirstTime}
	if state.Messages == 0 {
		first.Time = time.Now()
	}
	return first, earliest(draft, now), err
}

// Warm runs a subscription over as much of the log as it can depend on.
func (h History) Warm(ctx context.Context, draft *exmlql.Subscription) (*Warming, error) {
	now, err := h.lastTime(ctx) // by this machine's clock, the scratch engine could get ahead of the live one
	if err != nil {
		return nil, err
	}
	s, err := h.survey(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.newScratch(ctx, draft.Name(), []*exmlql.Subscription{draft}, core.Config{})
	if err != nil {
		return nil, err
	}
	run, err := r.startDraft(ctx, draft, earliest(draft, now))
	if err != nil {
		return nil, err
	}
	for range mostRounds {
		state, err := h.Log.State(ctx)
		if err != nil {
			return nil, err
		}
		if state.Last < r.next+nearEnough {
			break
		}
		if err := r.runThrough(ctx, state.Last); err != nil {
			return nil, err
		}
	}
	return &Warming{r, run}, nil
}

// Save goes on through the log entry that is its WarmBegin, and returns what its WarmState records are to carry.
// The warnings say where the log was too short.
func (w *Warming) Save(ctx context.Context, begin uint64) (saved []byte, warnings []string, err error) {
	if err := w.scratch.runThrough(ctx, begin); err != nil {
		return nil, nil, err
	}
	return w.run.Save(), w.scratch.warnings, nil
}
