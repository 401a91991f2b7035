package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/journal"
)

// leadIn is how many entries before an explanation are replayed even if they are out of the subscription's
// reach. They can still have shifted which occurrences were paired or counted together, and cost little.
const leadIn = 100_000

// Explain tells what a subscription has done since options.Since, in the versions that it had at the time.
func (h History) Explain(ctx context.Context, name string, options explain.Options) (*explain.Explanation, error) {
	now := h.copyPresent(name, false)
	s, err := h.survey(ctx)
	if err != nil {
		return nil, err
	}
	versions := s.compiled(name, now)
	if len(versions) == 0 {
		return nil, fmt.Errorf("%w: %s", explain.ErrNoSubscription, name)
	}
	if err := options.Key.Check(versions[len(versions)-1]); err != nil {
		return nil, Mistake{err}
	}
	r, err := s.newScratch(ctx, name, versions, core.Config{})
	if err != nil {
		return nil, err
	}
	needed := options.Since
	for _, v := range versions {
		if t := earliest(v, options.Since); t.Before(needed) {
			needed = t
		}
	}
	if err := r.leadUpTo(ctx, needed, options.Since); err != nil {
		return nil, err
	}
	r.recorder = explain.Record(r.machine.Engine(), name, options)
	if err := r.runThrough(ctx, min(cmp.Or(options.Through, s.log.Last), s.log.Last)); err != nil {
		return nil, err
	}
	x, err := r.recorder.Explanation()
	if err != nil {
		return nil, Mistake{err}
	}
	r.warnOfPauses(now.isPaused, options.Since)
	x.Warnings = r.warnings
	return x, nil
}

// warnOfPauses tells when the results that an explanation shows were withheld.
func (r *scratch) warnOfPauses(isPaused bool, since time.Time) {
	from := ""
	for _, command := range r.pauses[r.name] {
		if command.Kind == journal.Pause {
			from = cmp.Or(from, fmt.Sprint(" from log entry ", command.Sequence))
			continue
		}
		if command.Time.After(since) && (from != "" || r.isTrimmed()) {
			r.warn("%s was paused%s until log entry %d, so its results of that time were not published", r.name, from, command.Sequence)
		}
		from = ""
	}
	if isPaused {
		r.warn("%s is paused%s, so its results are not published", r.name, from)
	}
}

// leadUpTo brings the subscription to the state that it had at since, from the documents after needed.
func (r *scratch) leadUpTo(ctx context.Context, needed, since time.Time) error {
	start, err := r.firstAt(ctx, since)
	if err != nil {
		return err
	}
	first, err := r.firstAt(ctx, needed)
	if err != nil {
		return err
	}
	start = min(start, r.log.Last+1)
	first = min(first, start-min(start-1, leadIn))
	// Nothing before its last change can matter, or is known before its first.
	for i, v := range r.versions[r.name] {
		if i == 0 || v.sequence <= start {
			first = max(first, v.sequence)
		}
	}
	r.warnIfShort(needed)
	if err := r.skipTo(ctx, first); err != nil {
		return err
	}
	return r.runThrough(ctx, start-1)
}
