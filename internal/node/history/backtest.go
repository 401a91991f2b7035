package history

import (
	"context"
	"fmt"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Stretch is a part of the log, with both its ends. A zero Since is the log's start.
type Stretch struct{ Since, Until time.Time }

// Totals tell of a whole backtest.
type Totals struct {
	Documents, Results, SetAside int
	Warnings                     []string
}

// A trial is a draft in its scratch engine, which reports only on the stretch.
type trial struct {
	*scratch
	totals    Totals
	isCounted bool
	onResult  func(core.Result)
}

func (s *survey) newTrial(ctx context.Context, draft *exmlql.Subscription, standsFor string, since time.Time, onResult func(core.Result)) (t *trial, err error) {
	t = &trial{onResult: onResult}
	config := core.Config{OnResult: t.result, OnAside: t.aside}
	if t.scratch, err = s.newScratch(ctx, draft.Name(), []*exmlql.Subscription{draft}, config); err != nil {
		return nil, err
	}
	t.standsFor = standsFor
	t.warnIfShort(earliest(draft, since))
	if _, err = t.startDraft(ctx, draft, earliest(draft, since)); err != nil {
		return nil, err
	}
	first, err := s.firstAt(ctx, since)
	if err == nil {
		err = t.runThrough(ctx, first-1)
	}
	if t.machine.Engine().Now().Before(since) {
		t.machine.Engine().Advance(since)
	}
	t.isCounted = true
	return t, err
}

func (t *trial) result(result core.Result) {
	if t.isCounted && result.Subscription == t.name {
		t.totals.Results++
		t.onResult(result)
	}
}

func (t *trial) aside(aside core.Aside) {
	if !t.isCounted || aside.Subscription != t.name || aside.Reason == core.BadValue {
		return
	}
	if t.totals.SetAside++; t.totals.SetAside == 1 {
		t.warn("the first that %s set aside (%s) is at log entry %d: %s", t.name, aside.Reason, aside.Sequence, aside.Cause)
	}
}

// runTrials takes trials through the stretch in step, until it ends or isDone. It returns the totals of the first.
func (h History) runTrials(ctx context.Context, until time.Time, isDone func() bool, trials ...*trial) (Totals, error) {
	end, err := h.Log.FirstAfter(ctx, until)
	if err != nil {
		return Totals{}, err
	}
	lead := trials[0]
	missing, err := h.entries(ctx, lead.next, end-1, func(entry *journal.Entry) error {
		if entry.Kind == journal.Document {
			lead.totals.Documents++
		}
		for _, t := range trials {
			t.take(entry)
		}
		if isDone() {
			return stream.ErrEnough
		}
		return nil
	})
	if missing > 0 {
		lead.warn("%s", trimmedMeanwhile(missing))
	}
	for _, t := range trials {
		if err == nil && !isDone() {
			t.machine.Engine().Advance(until)
		}
		for _, warning := range t.warnings {
			lead.warn("%s", warning)
		}
	}
	lead.totals.Warnings = lead.warnings
	return lead.totals, err
}

// Backtest gives take the results that a draft would have sent during a stretch, had it been in force
// in place of any subscription of its name. It ends early, with partial totals, if take returns false.
func (h History) Backtest(ctx context.Context, draft *exmlql.Subscription, stretch Stretch, take func(core.Result) bool) (Totals, error) {
	s, err := h.survey(ctx)
	if err != nil {
		return Totals{}, err
	}
	isDone := false
	t, err := s.newTrial(ctx, draft, "", stretch.Since, func(result core.Result) { isDone = isDone || !take(result) })
	if err != nil {
		return Totals{}, err
	}
	return h.runTrials(ctx, stretch.Until, func() bool { return isDone }, t)
}

// Compare backtests a draft and the present text of the subscription against, and returns how their results differ.
func (h History) Compare(ctx context.Context, draft *exmlql.Subscription, against string, stretch Stretch) (*Difference, error) {
	now := h.copyPresent(against, false)
	text, ok := now.texts[against]
	if !ok {
		return nil, fmt.Errorf("%w: %s", explain.ErrNoSubscription, against)
	}
	old, err := warm.Compile(against, text)
	if err != nil {
		return nil, err
	}
	s, err := h.survey(ctx)
	if err != nil {
		return nil, err
	}
	c := newComparison()
	drafted, err := s.newTrial(ctx, draft, against, stretch.Since, func(result core.Result) { c.add(result, true) })
	if err != nil {
		return nil, err
	}
	standing, err := s.newTrial(ctx, old, "", stretch.Since, func(result core.Result) { c.add(result, false) })
	if err != nil {
		return nil, err
	}
	totals, err := h.runTrials(ctx, stretch.Until, c.isFull, drafted, standing)
	if err != nil {
		return nil, err
	}
	return c.difference(totals)
}
