package serve

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/node"
)

// explanation tells what a subscription has done, by replaying the log in a scratch engine. It may take long.
func (s *API) explanation(ctx context.Context, name string, options explain.Options) (*explain.Explanation, error) {
	x, err := s.node.History().Explain(ctx, name, options)
	if where := s.elsewhere(name); err == nil && where != "" {
		x.Warnings = append(x.Warnings, where+", and has seen documents that this account lacks")
	}
	return x, asRefusal(err, name)
}

func (s *API) explainSubscription(_ context.Context, r request) (any, error) {
	var body apitype.ExplainOptions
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
	room := s.replyRoom
	x, err := s.explanation(ctx, r.name, explain.Options{Key: key, Since: since, Through: body.Through, MaxBytes: room})
	for err == nil && len(x.Inputs) > 0 && len(wire.JSON(x)) > room {
		oldest := (len(x.Inputs) + 3) / 4
		x.Inputs, x.Spilled = x.Inputs[oldest:], x.Spilled+oldest
	}
	return x, err
}

func (s *API) listPending(ctx context.Context, r request) (any, error) {
	var body apitype.PendingOptions
	if err := cmp.Or(r.checkSubscriptionName(), r.decodeOptions(&body, `{"key": {"id": "42"}, "limit": 100}`)); err != nil {
		return nil, err
	}
	key, err := keyOf(body.Key)
	if err != nil {
		return nil, err
	}
	if s.text(r.name) == "" {
		return nil, noSubscription(r.name)
	}
	return s.pendingAnywhere(ctx, r.name, explain.PageRequest{Key: key, After: body.After, Limit: body.Limit})
}

func keyOf(values map[string]string) (explain.Key, error) {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		terms = append(terms, name+"="+values[name])
	}
	key, err := explain.ParseKey(terms)
	if err != nil {
		return nil, node.Refuse(http.StatusBadRequest, "%v", err)
	}
	return key, nil
}
