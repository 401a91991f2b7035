package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// explanation tells what a subscription has done, by replaying the log in a scratch engine. It may take long.
func (s *Server) explanation(ctx context.Context, name string, options explain.Options) (*explain.Explanation, error) {
	x, err := s.history().Explain(ctx, name, options)
	if where := s.elsewhere(name); err == nil && where != "" {
		x.Warnings = append(x.Warnings, where+", and has seen documents that this account lacks")
	}
	return x, asRefusal(err, name)
}

// pendingInProcessor lists a page of what a subscription is waiting with in the live engine.
func (s *Server) pendingInProcessor(ctx context.Context, name string, request explain.PageRequest) (*explain.Page, error) {
	if where := s.elsewhere(name); where != "" {
		return nil, refuse(http.StatusConflict, "what %s is waiting with cannot be listed while %s", name, where)
	}
	var page *explain.Page
	var mistake error
	if err := s.history().Look(ctx, func(e *core.Engine) { page, mistake = explain.Pending(e, name, request) }); err != nil {
		return nil, err
	}
	switch {
	case errors.Is(mistake, explain.ErrNoSubscription):
		return nil, noSubscription(name)
	case mistake != nil:
		return nil, refuse(http.StatusBadRequest, "%v", mistake)
	}
	return page, nil
}

func (s *Server) explainSubscription(_ context.Context, r request) (any, error) {
	var body client.ExplainOptions
	if err := cmp.Or(r.checkSubscriptionName(), r.decodeOptions(&body, `{"key": {"id": "42"}, "since": "1h"}`)); err != nil {
		return nil, err
	}
	key, badKey := keyOf(body.Key)
	since, badTime := parseWhen("since", cmp.Or(body.Since, "1h"), time.Now())
	if err := cmp.Or(badKey, badTime); err != nil {
		return nil, err
	}
	ctx, cancel := s.replayContext()
	defer cancel()
	room := s.replyRoom()
	x, err := s.explanation(ctx, r.name, explain.Options{Key: key, Since: since, MaxBytes: room})
	for err == nil && len(x.Inputs) > 0 && len(encodeJSON(x)) > room {
		oldest := (len(x.Inputs) + 3) / 4
		x.Inputs, x.Spilled = x.Inputs[oldest:], x.Spilled+oldest
	}
	return x, err
}

func (s *Server) listPending(ctx context.Context, r request) (any, error) {
	var body client.PendingOptions
	if err := cmp.Or(r.checkSubscriptionName(), r.decodeOptions(&body, `{"key": {"id": "42"}, "limit": 100}`)); err != nil {
		return nil, err
	}
	key, err := keyOf(body.Key)
	if err != nil {
		return nil, err
	}
	return s.fitPending(explain.PageRequest{Key: key, After: body.After, Limit: body.Limit}, func(request explain.PageRequest) (*explain.Page, error) {
		if s.isDivided() {
			return s.pendingInPartitions(ctx, r.name, request)
		}
		return s.pendingInProcessor(ctx, r.name, request)
	})
}

// fitPending asks for ever shorter pages until one fits in a reply.
func (s *Server) fitPending(request explain.PageRequest, list func(explain.PageRequest) (*explain.Page, error)) (*explain.Page, error) {
	for {
		page, err := list(request)
		if err != nil || page == nil || len(page.Waiting) <= 1 || len(encodeJSON(page)) <= s.replyRoom() {
			return page, err
		}
		request.Limit = len(page.Waiting) / 2
	}
}

func keyOf(values map[string]string) (explain.Key, error) {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		terms = append(terms, name+"="+values[name])
	}
	key, err := explain.ParseKey(terms)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	return key, nil
}
