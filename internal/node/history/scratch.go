package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A scratch is an engine that goes through the log for the sake of one subscription.
type scratch struct {
	*survey
	*cast
	machine *journal.Machine
	name    string
	// isDraft is set once the subscription is the caller's, and no longer the log's.
	isDraft bool
	// standsFor is a subscription whose retries a draft gets too.
	standsFor string
	// notMissed has what a draft has made use of, though the live subscription had to be given it again.
	notMissed map[miss]bool
	staged    journal.Warmer
	// isOfSite is set once the log has shown itself to be a site's.
	isOfSite bool
	// next is the entry to take next, and warming the key of the last WarmBegin that was taken.
	next    uint64
	warming string
	// recorder is set while the subscription is explained.
	recorder *explain.Recorder
	// hasBegun is set once a draft has been given a document.
	hasBegun bool

	warnings []string
}

// newScratch returns an engine as it was where the log begins, with all that the leads, which are called name, depend on.
func (s *survey) newScratch(ctx context.Context, name string, leads []*exmlql.Subscription, config core.Config) (*scratch, error) {
	c := newCast(leads)
	now := &present{}
	if s.isTrimmed() {
		now = s.copyPresent(name, !c.isEmpty())
		// The survey must know of every command that the copy shows.
		if err := s.extend(ctx); err != nil {
			return nil, err
		}
	}
	if !c.isEmpty() {
		c.recruit(s.compiledAll(now))
	}
	config.Limits = now.limits
	r := &scratch{survey: s, cast: c, machine: journal.NewMachine(config), name: name, next: s.log.First, notMissed: map[miss]bool{}}
	r.seed(now)
	return r, nil
}

// seed enters what is older than the log. What it cannot enter under today's limits, it tells of.
func (r *scratch) seed(now *present) {
	e := r.machine.Engine()
	for key, xml := range now.entries {
		if r.tables[key.Table] && !r.written[key.Table] && r.isUntouched(key) {
			if err := e.PutEntry(key.Table, key.Key, xml); err != nil {
				r.warn("an entry of the table %s is left out: %v", key.Table, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now.texts)) {
		if (name == r.name || r.feeders[name]) && len(r.versions[name]) == 0 {
			if err := e.Subscribe(name, now.texts[name]); err != nil {
				r.warn("the subscription %s is left out: %v", name, err)
			}
		}
	}
}

func (r *scratch) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// earliest returns the time of the oldest document that matters to the results of s from t on. Zero stands for any.
func earliest(s *exmlql.Subscription, t time.Time) time.Time {
	if reach := warm.ReachOf(s); reach.Unbounded == "" && !t.IsZero() {
		return t.Add(-reach.Length)
	}
	return time.Time{}
}

// warnIfShort tells of what the log cannot show of the time from needed on.
func (r *scratch) warnIfShort(needed time.Time) {
	if r.reset.Time.After(needed) {
		r.warn("the clock was reset at log entry %d, and no document before that is used", r.reset.Sequence)
	}
	if !r.isTrimmed() {
		return
	}
	begins := formatTime(r.log.FirstTime)
	if needed.IsZero() {
		r.warn("the log is too short: it begins at %s, and documents of any age can matter to %s", begins, r.name)
	} else if needed.Before(r.log.FirstTime) {
		r.warn("the log is too short: it begins at %s, and %s needs it from %s", begins, r.name, formatTime(needed))
	}
	unknown := map[string]int{}
	for key, first := range r.changed {
		if first.Time.After(needed) {
			unknown[key.Table]++
		}
	}
	for _, table := range slices.Sorted(maps.Keys(r.tables)) {
		switch {
		case r.written[table]:
			r.warn("subscriptions change the table %s, so it is rebuilt from the log, without what it held before %s", table, begins)
		case r.dropped[table].Time.After(needed):
			r.warn("the table %s was removed at %s, and what it held before %s is not known", table, formatTime(r.dropped[table].Time), begins)
		case unknown[table] > 0:
			r.warn("the log does not show what %s of the table %s held before being changed, so until then they count as absent", words.Count(unknown[table], "key"), table)
		}
	}
}

// skipTo moves on to just before an entry. It leaves out the documents, unless feeders need them.
func (r *scratch) skipTo(ctx context.Context, sequence uint64) error {
	if r.next <= r.reset.Sequence { // a reset makes a new engine, so the caller must not get hold of the old one
		if err := r.skipDocuments(ctx, r.reset.Sequence); err != nil {
			return err
		}
	}
	if len(r.feeders) > 0 {
		return r.runThrough(ctx, sequence-1)
	}
	return r.skipDocuments(ctx, sequence-1)
}

func (r *scratch) skipDocuments(ctx context.Context, last uint64) error {
	first := r.next
	r.next = max(r.next, last+1)
	defer func() { r.warming = "" }()
	return r.commands(ctx, first, last, r.take)
}

func (r *scratch) runThrough(ctx context.Context, last uint64) error {
	missing, err := r.entries(ctx, r.next, last, func(entry *journal.Entry) error {
		r.take(entry)
		return nil
	})
	if r.next = max(r.next, last+1); missing > 0 {
		r.warn("%s", trimmedMeanwhile(missing))
	}
	return err
}

// take applies an entry, unless it is a command that does not concern the cast.
func (r *scratch) take(entry *journal.Entry) {
	if batch := followBatches(&r.staged, entry); batch != nil {
		r.takeBatch(entry, batch)
		return
	}
	switch kind := entry.Kind; {
	case kind == journal.Document && r.isDraft && !r.hasBegun:
		r.hasBegun = true
		r.warnOfAbsentFeeders(entry.Sequence)
	case kind.IsOfTable():
		if !r.tables[entry.Name] {
			return
		}
	case kind.IsOfDetector() && !r.feeders[entry.Name]:
		return
	case kind == journal.Document && entry.Merged != nil && !r.isOfSite:
		r.isOfSite = true
		r.warn("of the documents of other sites, this site's log has only those that something running here wanted at the time")
	case !kind.IsOfSubscription():
	case !r.follows(entry.Name):
		return
	case kind == journal.WarmBegin:
		r.warming = entry.Key
	case kind == journal.WarmCommit && entry.Key != r.warming:
		// Part of it has been trimmed or skipped, so it has to start cold.
		entry = &journal.Entry{Position: entry.Position, Record: journal.Record{Kind: journal.PutSubscription, Name: entry.Name, Body: entry.Body}}
	}
	if r.recorder != nil {
		r.recorder.ExpectWarm(entry.Kind == journal.WarmCommit || entry.Keeps())
	}
	if entry.Kind == journal.Document && len(r.retried) > 0 {
		r.takeAmongRetries(entry)
	} else {
		_ = r.machine.Apply(entry)
	}
}

// follows reports whether the engine has a subscription as the log does.
func (r *scratch) follows(name string) bool {
	if name == r.name {
		return !r.isDraft
	}
	return r.feeders[name]
}

func (r *scratch) takeBatch(commit *journal.Entry, batch *journal.Batch) {
	if own := batch.Find(r.name); r.recorder != nil && own != nil {
		r.recorder.ExpectWarm(own.Kind == journal.WarmCommit || own.Keeps())
	}
	_ = r.machine.ApplyBatch(commit, batch, r.follows)
}

// warnOfAbsentFeeders tells of what the draft depends on that was not there yet at its first document.
func (r *scratch) warnOfAbsentFeeders(sequence uint64) {
	for _, name := range slices.Sorted(maps.Keys(r.feeders)) {
		if versions := r.versions[name]; name != r.name && len(versions) > 0 && versions[0].sequence > sequence {
			r.warn("%s depends on %s, which the log has only from entry %d, so it gets nothing from that for earlier documents", r.name, name, versions[0].sequence)
		}
	}
}

// startDraft moves on to the time from which a draft is to run, and adds it there.
func (r *scratch) startDraft(ctx context.Context, draft *exmlql.Subscription, from time.Time) (*warm.Run, error) {
	for _, filter := range warm.TiesOf(draft).Results {
		if !isSentBy(filter, r.name) && !r.hasSender(filter) {
			r.warn("%s reads %s, to which no subscription on the server sends", r.name, filter)
		}
	}
	first, err := r.firstAt(ctx, from)
	if err == nil {
		err = r.skipTo(ctx, first)
	}
	if err != nil {
		return nil, err
	}
	// A silence must not count from before the log begins.
	if r.log.Messages > 0 {
		r.machine.Engine().Advance(later(from, cmp.Or(r.reset.Time, r.log.FirstTime)))
	}
	r.isDraft = true
	run, err := warm.Begin(r.machine.Engine(), draft)
	if err != nil {
		return nil, Mistake{err}
	}
	return run, nil
}
