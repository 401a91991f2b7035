package history

import (
	"context"
	"slices"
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

// Warming is one or more subscriptions that have been run over the log, up to near its end.
type Warming struct {
	Drafts  []*exmlql.Subscription
	scratch *scratch
	run     *warm.Run
	// warnings has, by name, where the log was too short for each at its start.
	warnings map[string][]string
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

// Warm runs subscriptions over as much of the log as each can depend on. All that need only documents share one pass.
func (h History) Warm(ctx context.Context, drafts ...*exmlql.Subscription) (all []*Warming, err error) {
	now, err := h.lastTime(ctx) // by this machine's clock, the scratch engine could get ahead of the live one
	if err != nil {
		return nil, err
	}
	s, err := h.survey(ctx)
	if err != nil {
		return nil, err
	}
	runUp, err := s.runUp(ctx, now)
	if err != nil {
		return nil, err
	}
	var alone []*exmlql.Subscription
	for _, draft := range drafts {
		if warm.StandsAlone(draft) {
			alone = append(alone, draft)
		} else {
			all = append(all, &Warming{Drafts: []*exmlql.Subscription{draft}})
		}
	}
	if len(alone) > 0 {
		slices.SortStableFunc(alone, func(a, b *exmlql.Subscription) int { return runUp.from(a).Compare(runUp.from(b)) })
		all = append(all, &Warming{Drafts: alone})
	}
	for _, w := range all {
		if err := w.begin(ctx, s, runUp); err != nil {
			return nil, err
		}
	}
	for range min(len(all), 2) { // The first have fallen behind again while the others were run.
		for _, w := range all {
			if err := w.chase(ctx); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// begin adds each draft at the time from which it needs the log.
func (w *Warming) begin(ctx context.Context, s *survey, runUp runUp) (err error) {
	lead := w.Drafts[0]
	r, err := s.newScratch(ctx, lead.Name(), w.Drafts[:1], core.Config{})
	if err != nil {
		return err
	}
	at := runUp.from(lead)
	r.warnIfShort(runUp.needed(lead))
	if w.run, err = r.startDraft(ctx, lead, at); err != nil {
		return err
	}
	w.scratch, w.warnings = r, map[string][]string{lead.Name(): r.warnings}
	for _, draft := range w.Drafts[1:] {
		if from := runUp.from(draft); from.After(at) {
			at = from
			if err := r.runUntil(ctx, from); err != nil {
				return err
			}
		}
		own := scratch{survey: s, cast: r.cast, name: draft.Name()}
		own.warnIfShort(runUp.needed(draft))
		w.warnings[draft.Name()] = own.warnings
		if err := r.machine.Engine().Add(draft); err != nil {
			return Mistake{err}
		}
	}
	return nil
}

// runUntil takes the entries before a time, and moves on to that.
func (r *scratch) runUntil(ctx context.Context, t time.Time) error {
	if !t.After(r.log.FirstTime) {
		return nil
	}
	first, err := r.firstAt(ctx, t)
	if err == nil {
		err = r.runThrough(ctx, first-1)
	}
	r.machine.Engine().Advance(t)
	return err
}

func (w *Warming) chase(ctx context.Context) error {
	r := w.scratch
	for range mostRounds {
		state, err := r.Log.State(ctx)
		if err != nil || state.Last < r.next+nearEnough {
			return err
		}
		if err := r.runThrough(ctx, state.Last); err != nil {
			return err
		}
	}
	return nil
}

// Save goes on through the log entry that is its WarmBegin, and returns what its WarmState records are to carry.
func (w *Warming) Save(ctx context.Context, begin uint64) ([]byte, error) {
	if err := w.scratch.runThrough(ctx, begin); err != nil {
		return nil, err
	}
	return w.run.Save(), nil
}

// Warnings say where the log was too short for one of the drafts.
func (w *Warming) Warnings(name string) []string {
	sinceStart := w.scratch.warnings[len(w.warnings[w.scratch.name]):]
	return slices.Concat(w.warnings[name], sinceStart)
}
