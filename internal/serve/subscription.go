package serve

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/inspect/vet"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// SubscriptionRecord checks a query before it enters the log, where a later release might read it differently.
func SubscriptionRecord(name, text string, limits core.Limits) (record journal.Record, warnings []string, err error) {
	if err := checkName(name); err != nil {
		return record, nil, err
	}
	compiler := exmlql.Compiler{MaxBytes: limits.QueryBytes, MaxDepth: limits.QueryDepth}
	subscription, err := compiler.ParseOne(name, text)
	if err != nil {
		return record, nil, node.Refuse(http.StatusBadRequest, "%v", err)
	}
	for _, warning := range subscription.Warnings() {
		warnings = append(warnings, warning.Error())
	}
	return journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(subscription.Text())}, warnings, nil
}

func checkName(name string) error {
	if !exmlql.ValidName(name) {
		return node.Refuse(http.StatusBadRequest, "%q is no name: use letters, digits, _ and -", name)
	}
	return nil
}

func (r request) checkSubscriptionName() error {
	if r.hasKey {
		return checkName(r.name + "." + r.key)
	}
	return checkName(r.name)
}

func noSubscription(name string) error {
	return node.Refuse(http.StatusNotFound, "there is no subscription %q", name)
}

// vet names what keeps a query from ever working with what this server has.
func (s *API) vet(name, text string) (warnings []string) {
	compiled, err := warm.Compile(name, text)
	if err != nil {
		return nil
	}
	for _, warning := range s.surroundings(compiled).Warnings(compiled) {
		warnings = append(warnings, warning.Error())
	}
	return warnings
}

// pauseWarnings is for an edit, which one might expect to end a pause.
func (s *API) pauseWarnings(name string) (warnings []string) {
	s.node.Look(func(d *journal.Directory) {
		if d.Tables().IsPaused(name) {
			warnings = []string{fmt.Sprintf(`%s stays paused, and publishes nothing until "exmlqld sub resume %[1]s"`, name)}
		}
	})
	return warnings
}

// surroundings returns what this server has, with only those subscriptions that some others may need.
func (s *API) surroundings(needy ...*exmlql.Subscription) *vet.Server {
	server := &vet.Server{Inputs: s.config.Inputs}
	if s.node.Site() != nil { // Other sites may have other inputs.
		server.Inputs = nil
	}
	s.node.Look(func(d *journal.Directory) {
		for _, table := range d.Tables().Tables() {
			server.Tables = append(server.Tables, table.Name)
		}
	})
	server.Subscriptions = func(yield func(*exmlql.Subscription) bool) {
		compiler := exmlql.Compiler{Stored: true}
		for _, name := range s.neededBy(needy) {
			if compiled, err := compiler.ParseOne(name, s.text(name)); err == nil && !yield(compiled) {
				return
			}
		}
	}
	return server
}

// neededBy names the senders that some subscriptions read. Any may be needed for a wildcard, or a table that subscriptions change.
func (s *API) neededBy(needy []*exmlql.Subscription) (names []string) {
	needsAll := false
	for _, subscription := range needy {
		ties := warm.TiesOf(subscription)
		for _, filter := range ties.Results {
			name, _, _ := strings.Cut(strings.TrimPrefix(filter, wire.OutPrefix), ".")
			names, needsAll = append(names, name), needsAll || name == "*" || name == ">"
		}
		s.node.Look(func(d *journal.Directory) { needsAll = needsAll || slices.ContainsFunc(ties.Reads, d.HoldsState) })
	}
	if needsAll {
		return s.names("", math.MaxInt32)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *API) deleteSubscription(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	change, err := s.command(ctx, journal.Record{Kind: journal.DeleteSubscription, Name: r.name}, noSubscription(r.name))
	if err == nil {
		change.Warnings = s.readerWarnings([]string{r.name}, nil)[r.name]
	}
	return change, err
}

func (s *API) setPriority(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	priority, err := strconv.ParseInt(strings.TrimSpace(string(r.body)), 10, 32)
	if err != nil {
		return nil, node.Refuse(http.StatusBadRequest, "the body must be a whole number, such as 10 or -1; higher goes first")
	}
	record := journal.Record{Kind: journal.SetPriority, Name: r.name, Body: strconv.AppendInt(nil, priority, 10)}
	return s.command(ctx, record, noSubscription(r.name))
}

// text returns the query that is in force under a name, or "".
func (s *API) text(name string) (text string) {
	s.node.Look(func(d *journal.Directory) { text, _ = d.Text(name) })
	return text
}

func (s *API) names(after string, n int) (names []string) {
	s.node.Look(func(d *journal.Directory) { names = d.Subscriptions(after, n) })
	return names
}

func (s *API) describe(ctx context.Context, names ...string) ([]apitype.Subscription, error) {
	found, err := s.node.Counters(ctx, names)
	if site := s.node.Site(); site != nil && err == nil {
		site.Count(ctx, found)
	}
	s.node.Look(func(d *journal.Directory) {
		for i := range found {
			found[i].Paused = d.Tables().IsPaused(found[i].Name)
		}
	})
	return found, err
}

// pauser returns the endpoint for a Pause or a Resume.
func (s *API) pauser(kind journal.Kind) endpoint {
	return func(ctx context.Context, r request) (any, error) {
		if err := r.checkSubscriptionName(); err != nil {
			return nil, err
		} else if s.text(r.name) == "" {
			return nil, noSubscription(r.name)
		}
		return s.command(ctx, journal.Record{Kind: kind, Name: r.name}, noSubscription(r.name))
	}
}

func (s *API) getSubscription(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	text := s.text(r.name)
	if text == "" {
		return nil, noSubscription(r.name)
	}
	found, err := s.describe(ctx, r.name)
	found[0].Text = text
	return found[0], err
}
