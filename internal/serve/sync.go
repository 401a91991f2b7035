package serve

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/history"
)

// A syncPlan is the way from what is in force to a set of subscriptions.
type syncPlan struct {
	apitype.SyncReport
	// batch has all changes but the drafts, whose state has yet to be built. before has the texts that they replace.
	batch  journal.Batch
	drafts []*exmlql.Subscription
	before map[string]string
}

// syncTo makes the server match a set of texts, at one log entry.
func (s *API) syncTo(texts map[string]string, options apitype.SyncOptions) (apitype.SyncReport, error) {
	ctx, cancel := s.replayContext()
	defer cancel()
	wanted, err := s.compileSet(texts, options)
	if err != nil {
		return apitype.SyncReport{}, err
	}
	if !options.DryRun {
		s.warming.Lock()
		defer s.warming.Unlock()
		// The tick lets the directory get past any earlier command.
		if _, err := s.node.Log().Submit(ctx, journal.Record{Kind: journal.Tick}); err != nil {
			return apitype.SyncReport{}, err
		}
	}
	plan, err := s.planSync(ctx, wanted, options)
	if err == nil && !options.DryRun && len(plan.Changes) > 0 {
		err = s.commitSync(ctx, plan)
	}
	return plan.SyncReport, asRefusal(err, "")
}

// compileSet returns the subscriptions under their full names.
func (s *API) compileSet(texts map[string]string, options apitype.SyncOptions) (map[string]*exmlql.Subscription, error) {
	if len(texts) == 0 {
		return nil, node.Refuse(http.StatusBadRequest, "a sync needs at least one subscription, so that an empty folder removes nothing")
	} else if options.Cold && options.Warm {
		return nil, node.Refuse(http.StatusBadRequest, "a sync cannot be both cold and warm")
	}
	compiler := exmlql.Compiler{MaxBytes: s.config.Limits.QueryBytes, MaxDepth: s.config.Limits.QueryDepth}
	wanted := map[string]*exmlql.Subscription{}
	for _, given := range slices.Sorted(maps.Keys(texts)) {
		if err := checkName(given); err != nil {
			return nil, err
		}
		name := apitype.WithPrefix(options.Prefix, given)
		if wanted[name] != nil {
			return nil, node.Refuse(http.StatusBadRequest, "with the prefix %s, two subscriptions are called %s; rename one", options.Prefix, name)
		}
		compiled, err := compiler.ParseOne(name, texts[given])
		if err != nil {
			return nil, node.Refuse(http.StatusBadRequest, "%v", err)
		}
		wanted[name] = compiled
	}
	return wanted, nil
}

func (s *API) planSync(ctx context.Context, wanted map[string]*exmlql.Subscription, options apitype.SyncOptions) (*syncPlan, error) {
	plan := &syncPlan{before: s.differences(wanted, options)}
	plan.Changes, plan.Unchanged = []apitype.SyncChange{}, len(wanted)
	for names := range slices.Chunk(slices.Sorted(maps.Keys(plan.before)), maxPageItems) {
		counters, err := s.node.Counters(ctx, names)
		if err != nil {
			return plan, err
		}
		for i, name := range names {
			change := apitype.SyncChange{Name: name, Open: counters[i].Stored}
			if err := s.planChange(ctx, plan, &change, wanted[name], options); err != nil {
				return plan, err
			}
			plan.Changes = append(plan.Changes, change)
		}
	}
	s.vetSync(plan, wanted)
	s.vetRemovals(plan)
	return plan, s.admit(plan)
}

// differences returns the texts in force of all that is to change, with "" for what is new.
func (s *API) differences(wanted map[string]*exmlql.Subscription, options apitype.SyncOptions) map[string]string {
	before := map[string]string{}
	s.node.Look(func(d *journal.Directory) {
		for name, next := range wanted {
			if text, _ := d.Text(name); text != next.Text() {
				before[name] = text
			}
		}
		if !options.Prune {
			return
		}
		for _, name := range d.Subscriptions(options.Prefix[:max(len(options.Prefix)-1, 0)], math.MaxInt32) {
			if wanted[name] == nil && strings.HasPrefix(name, options.Prefix) {
				before[name], _ = d.Text(name)
			}
		}
	})
	return before
}

// planChange takes nil for a subscription that is to be removed.
func (s *API) planChange(ctx context.Context, plan *syncPlan, change *apitype.SyncChange, next *exmlql.Subscription, options apitype.SyncOptions) error {
	old, record := plan.before[change.Name], journal.Record{Kind: journal.DeleteSubscription, Name: change.Name}
	change.Outcome, change.State = string(journal.Deleted), string(dropped)
	if next != nil {
		plan.Unchanged--
		state, err := s.chooseFate(ctx, old, next, startOf(options))
		if refusal, ok := errors.AsType[*apitype.Error](err); ok && options.DryRun && refusal.Code == http.StatusConflict {
			change.Refusal = refusal.Message
		} else if err != nil {
			return err
		}
		record = journal.Record{Kind: journal.PutSubscription, Name: change.Name, Body: []byte(next.Text()), Compiled: next}
		change.Outcome, change.State = string(journal.Replaced), string(state)
	}
	if old == "" {
		change.Outcome = string(journal.Created)
	}
	if options.DryRun {
		change.Diff = words.Cut(words.Diff(old, string(record.Body)), s.replyRoom/4)
	}

	switch fate(change.State) {
	case rebuilt:
		plan.drafts = append(plan.drafts, next)
		return nil
	case kept:
		record.Key = journal.KeepsState
	case dropped:
		if old == "" {
			change.State = ""
		}
	}
	plan.batch.Records = append(plan.batch.Records, record)
	return nil
}

func startOf(options apitype.SyncOptions) start {
	switch {
	case options.Cold:
		return coldStart
	case options.Warm:
		return warmStart
	}
	return usualStart
}

// vetSync adds the warnings that each subscription will deserve once all are in force.
func (s *API) vetSync(plan *syncPlan, wanted map[string]*exmlql.Subscription) {
	var changed []*exmlql.Subscription
	for _, change := range plan.Changes {
		if next := wanted[change.Name]; next != nil {
			changed = append(changed, next)
		}
	}
	server := s.surroundings(changed...)
	standing := server.Subscriptions
	server.Subscriptions = func(yield func(*exmlql.Subscription) bool) {
		for _, next := range changed {
			if !yield(next) {
				return
			}
		}
		for other := range standing {
			if _, changes := plan.before[other.Name()]; !changes && !yield(other) {
				return
			}
		}
	}
	for i, change := range plan.Changes {
		if next := wanted[change.Name]; next != nil {
			for _, warning := range append(next.Warnings(), server.Warnings(next)...) {
				plan.Changes[i].Warnings = append(plan.Changes[i].Warnings, warning.Error())
			}
			plan.Changes[i].Warnings = append(plan.Changes[i].Warnings, s.pauseWarnings(change.Name)...)
		}
	}
}

func (s *API) vetRemovals(plan *syncPlan) {
	var removed []string
	for _, change := range plan.Changes {
		if change.Outcome == string(journal.Deleted) {
			removed = append(removed, change.Name)
		}
	}
	if len(removed) == 0 {
		return
	}
	warnings := s.readerWarnings(removed, plan.before)
	for i, change := range plan.Changes {
		plan.Changes[i].Warnings = append(plan.Changes[i].Warnings, warnings[change.Name]...)
	}
}

// readerWarnings tells, for each of some sorted names that are removed, who reads its results and may then report false absences.
// It passes over the readers that are changing too.
func (s *API) readerWarnings(removed []string, changing map[string]string) map[string][]string {
	// To remove many, one by one, must not compile every reader each time.
	telltale := wire.OutPrefix
	if len(removed) == 1 {
		telltale += removed[0]
	}
	warnings, compiler := map[string][]string{}, exmlql.Compiler{Stored: true}
	for _, name := range s.names("", math.MaxInt32) {
		text := s.text(name)
		if _, changes := changing[name]; changes || !strings.Contains(text, telltale) {
			continue
		}
		reader, err := compiler.ParseOne(name, text)
		if err != nil {
			continue
		}
		for _, filter := range warm.TiesOf(reader).Results {
			sender, _, _ := strings.Cut(strings.TrimPrefix(filter, wire.OutPrefix), ".")
			_, isRemoved := slices.BinarySearch(removed, sender)
			warning := fmt.Sprintf("%s reads the results of %s, and gets none once that is removed", name, sender)
			if isRemoved && len(warnings[sender]) < mostReadersNamed && !slices.Contains(warnings[sender], warning) {
				warnings[sender] = append(warnings[sender], warning)
			}
		}
	}
	return warnings
}

// mostReadersNamed keeps a change small enough for a reply.
const mostReadersNamed = 10

// admit finds a cycle before any state is built.
func (s *API) admit(plan *syncPlan) (err error) {
	trial := &journal.Batch{Records: slices.Clone(plan.batch.Records)}
	trial.AddRun(nil, plan.drafts)
	s.node.Look(func(d *journal.Directory) { err = d.Admit(trial) })
	if err != nil {
		return node.Refuse(http.StatusBadRequest, "%v", err)
	}
	return nil
}

// commitSync changes nothing before its last record.
func (s *API) commitSync(ctx context.Context, plan *syncPlan) (err error) {
	var warmings []*history.Warming
	if len(plan.drafts) > 0 {
		if warmings, err = s.node.History().Warm(ctx, plan.drafts...); err != nil {
			return err
		}
	}
	record := journal.Record{Kind: journal.WarmBegin, Key: rand.Text()}
	begin, err := s.node.Log().Submit(ctx, record)
	if err != nil {
		return err
	}
	for _, warming := range warmings {
		saved, err := warming.Save(ctx, begin.Sequence)
		if err != nil {
			return err
		}
		plan.addRun(warming, saved)
	}
	if err := s.writeState(ctx, record, plan.batch.Encode()); err != nil {
		return err
	}

	record.Kind = journal.SyncCommit
	done, err := s.node.Log().Submit(ctx, record)
	if errors.Is(done.Refusal, journal.ErrOvertaken) && s.node.Site() != nil {
		s.restoreHomes(ctx, plan)
	}
	if done.Refusal != nil {
		return node.Refuse(http.StatusConflict, "%v", done.Refusal)
	}
	plan.Sequence = done.Sequence
	return err
}

func (plan *syncPlan) addRun(warming *history.Warming, saved []byte) {
	plan.batch.AddRun(saved, warming.Drafts)
	for _, draft := range warming.Drafts {
		i, _ := slices.BinarySearchFunc(plan.Changes, draft.Name(), func(c apitype.SyncChange, name string) int { return strings.Compare(c.Name, name) })
		plan.Changes[i].Warnings = append(plan.Changes[i].Warnings, warming.Warnings(draft.Name())...)
	}
}

// restoreHomes tells a site what is in force, as it may have taken a batch that the log has then dropped.
func (s *API) restoreHomes(ctx context.Context, plan *syncPlan) {
	for _, change := range plan.Changes {
		record := journal.Record{Kind: journal.DeleteSubscription, Name: change.Name}
		if text := s.text(change.Name); text != "" {
			record = journal.Record{Kind: journal.PutSubscription, Name: change.Name, Key: journal.KeepsState, Body: []byte(text)}
		}
		_ = s.node.Log().Append(ctx, record) // The sync has failed already.
	}
}
