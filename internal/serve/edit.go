package serve

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/site"
)

// A start says how a subscription is to begin.
type start int

const (
	// usualStart keeps or rebuilds the state of a changed subscription, and starts a new one empty.
	usualStart start = iota
	// warmStart builds the state of a new one from the log too.
	warmStart
	// coldStart drops any state.
	coldStart
)

// putter returns the endpoint that puts a subscription in force in some way.
func (s *API) putter(how start) endpoint {
	return func(ctx context.Context, r request) (any, error) {
		if err := r.checkSubscriptionName(); err != nil {
			return nil, err
		}
		record, warnings, err := SubscriptionRecord(r.name, string(r.body), s.config.Limits)
		if err != nil {
			return nil, err
		}
		change, err := s.put(ctx, record, how)
		change.Key, change.Warnings = "", slices.Concat(warnings, s.vet(r.name, string(r.body)), change.Warnings)
		return change, asRefusal(err, r.name)
	}
}

// putConfigured changes the subscriptions of the configuration. The node has added those that are new.
func (s *API) putConfigured() error {
	how := usualStart
	if s.config.Cold {
		how = coldStart
	}
	for _, record := range s.config.Subscriptions {
		if s.text(record.Name) == string(record.Body) {
			continue
		}
		change, err := s.put(s.life, record, how)
		if err != nil {
			return fmt.Errorf("putting the subscription %s in force: %w", record.Name, err)
		}
		for _, warning := range change.Warnings {
			s.config.Logger.Warn().Str("subscription", record.Name).Msg(warning)
		}
	}
	return nil
}

// put loses no match in progress, unless it is told to start cold.
func (s *API) put(ctx context.Context, record journal.Record, how start) (apitype.Change, error) {
	text := s.text(record.Name)
	if how == coldStart || text == string(record.Body) || text == "" && how == usualStart {
		return s.command(ctx, record, nil)
	}
	next, err := warm.Compile(record.Name, string(record.Body))
	if err != nil {
		return apitype.Change{}, err
	}
	if text != "" {
		old, err := warm.Compile(record.Name, text)
		if err != nil {
			return apitype.Change{}, err
		}
		where := s.elsewhere(record.Name)
		if core.CarriesOver(old, next) && (where == "" || site.CanEditElsewhere(old, next)) {
			record.Key = journal.KeepsState
			return s.command(ctx, record, nil)
		} else if where != "" {
			return apitype.Change{}, refuseLoss("the matches in progress of %s would be lost, as %s", record.Name, where)
		}
	}
	return s.rebuild(record, next, text != "")
}

// rebuild starts a subscription warm, if the log has all that the version before it waits with.
func (s *API) rebuild(record journal.Record, next *exmlql.Subscription, replaces bool) (apitype.Change, error) {
	s.warming.Lock()
	defer s.warming.Unlock()
	ctx, cancel := s.replayContext()
	defer cancel()
	if replaces {
		lost, err := s.node.CountBeyondLog(ctx, next)
		if err != nil {
			return apitype.Change{}, err
		} else if lost > 0 {
			return apitype.Change{}, refuseLoss("this change would lose %d open %s of %s: what is stored cannot serve the new text, and the log no longer reaches back to it",
				lost, plural(lost), record.Name)
		}
	}
	if reach := warm.ReachOf(next); replaces && reach.Unbounded == "" && reach.Length == 0 {
		return s.command(ctx, record, nil)
	}
	return s.startWarm(ctx, next)
}

func plural(matches int) string {
	if matches == 1 {
		return "match"
	}
	return "matches"
}

func refuseLoss(format string, args ...any) error {
	return node.Refuse(http.StatusConflict, format+"; nothing has changed. To start it empty, give --cold, or use sub.cold in the API", args...)
}
