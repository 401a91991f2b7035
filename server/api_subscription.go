package server

import (
	"context"
	"net/http"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// subscriptionRecord checks a query before it enters the log, where a later release might read it differently.
func subscriptionRecord(name, text string, limits core.Limits) (record journal.Record, warnings []string, err error) {
	if err := checkName(name); err != nil {
		return record, nil, err
	}
	compiler := exmlql.Compiler{MaxBytes: limits.QueryBytes, MaxDepth: limits.QueryDepth}
	subscription, err := compiler.ParseOne(name, text)
	if err != nil {
		return record, nil, refuse(http.StatusBadRequest, "%v", err)
	}
	for _, warning := range subscription.Warnings() {
		warnings = append(warnings, warning.Error())
	}
	return journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(subscription.Text())}, warnings, nil
}

func checkName(name string) error {
	if !exmlql.ValidName(name) {
		return refuse(http.StatusBadRequest, "%q is no name: use letters, digits, _ and -", name)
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
	return refuse(http.StatusNotFound, "there is no subscription %q", name)
}

func (s *Server) putSubscription(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	record, warnings, err := subscriptionRecord(r.name, string(r.body), s.options.Limits)
	if err != nil {
		return nil, err
	}
	more, err := s.divideForPriority(ctx, record)
	if err != nil {
		return nil, err
	}
	change, err := s.command(ctx, record, nil)
	change.Warnings = append(warnings, more...)
	return change, err
}

func (s *Server) deleteSubscription(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	return s.command(ctx, journal.Record{Kind: journal.DeleteSubscription, Name: r.name}, noSubscription(r.name))
}

func (s *Server) getSubscription(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	found, err := inspect(ctx, s.processor, func(e *core.Engine) *client.Subscription {
		if status, ok := e.Status(r.name); ok {
			return new(describe(status))
		}
		return nil
	})
	if err == nil && found == nil {
		err = noSubscription(r.name)
	}
	if err != nil {
		return nil, err
	}
	found.Away = s.elsewhere(r.name) != ""
	counted := []client.Subscription{*found}
	err = s.addCounters(ctx, counted)
	return counted[0], err
}

func (s *Server) listSubscriptions(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	found, err := inspect(ctx, s.processor, func(e *core.Engine) (found []client.Subscription) {
		for _, name := range e.Subscriptions(page.After, page.Limit+1) {
			status, _ := e.Status(name)
			status.Text = ""
			found = append(found, describe(status))
		}
		return found
	})
	for i := range found {
		found[i].Away = s.elsewhere(found[i].Name) != ""
	}
	if err == nil {
		err = s.addCounters(ctx, found)
	}
	var reply wire.SubscriptionPage[client.Subscription]
	reply.Subscriptions, reply.Next = fitPage(found, page.Limit, s.link.conn.MaxPayload(), func(s client.Subscription) string { return s.Name })
	return reply, err
}

func describe(status core.Status) client.Subscription {
	blocks := make([]client.Block, len(status.Blocks))
	for i, block := range status.Blocks {
		blocks[i] = client.Block{Name: block.Name, Matches: block.Matches}
	}
	return client.Subscription{
		Name: status.Name, Text: status.Text, Priority: status.Priority, Blocks: blocks,
		Stored: status.Stored, StoredBytes: status.StoredBytes, Results: status.Results, SetAside: status.SetAside,
		Faults: status.Faults, FaultSample: status.FaultSample,
	}
}
