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
		change.Key, change.Warnings = "", slices.Concat(warnings, s.vet(r.name, string(r.body)), change.Warnings, s.pauseWarnings(r.name))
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

// A fate is what becomes of a subscription's state when its text is put in force. The API shows these words.
type fate string

const (
	dropped fate = "dropped"
	kept    fate = "kept"
	rebuilt fate = "rebuilt"
)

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
	replay, cancel := s.replayContext()
	defer cancel()
	switch state, err := s.chooseFate(replay, text, next, how); {
	case err != nil:
		return apitype.Change{}, err
	case state == rebuilt:
		s.warming.Lock()
		defer s.warming.Unlock()
		return s.startWarm(replay, next)
	case state == kept:
		record.Key = journal.KeepsState
	}
	return s.command(ctx, record, nil)
}

// chooseFate says how a subscription goes from a text, which is empty for a new one, to the next.
// It refuses, with the code 409, a change that would lose what the old version waits with.
func (s *API) chooseFate(ctx context.Context, text string, next *exmlql.Subscription, how start) (fate, error) {
	name := next.Name()
	switch {
	case how == coldStart, text == "" && how == usualStart:
		return dropped, nil
	case text == "":
		return rebuilt, nil
	}
	old, err := warm.Compile(name, text)
	if err != nil {
		return "", err
	}
	where := s.elsewhere(name)
	if core.CarriesOver(old, next) && (where == "" || site.CanEditElsewhere(old, next)) {
		return kept, nil
	} else if where != "" {
		return "", refuseLoss("the matches in progress of %s would be lost, as %s", name, where)
	}
	switch lost, err := s.node.CountBeyondLog(ctx, next); {
	case err != nil:
		return "", err
	case lost > 0:
		return "", refuseLoss("this change would lose %d open %s of %s: what is stored cannot serve the new text, and the log no longer reaches back to it",
			lost, plural(lost), name)
	case warm.ReachOf(next) == warm.Reach{}:
		return dropped, nil
	}
	return rebuilt, nil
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
