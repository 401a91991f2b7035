package serve

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// A rank is a subscription's place in a list: the highest count first, and then by name.
type rank struct {
	Count uint64
	Name  string
}

func (a rank) compare(b rank) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
}

func (s *API) listSubscriptions(ctx context.Context, r request) (any, error) {
	var query apitype.SubscriptionQuery
	if err := r.decodeOptions(&query, `{"search": "pay", "sort": "results", "never_matched": false, "after": "…", "limit": 100}`); err != nil {
		return nil, err
	}
	query.Limit = pageLimit(query.Limit)
	if counter := apitype.SortCounters[query.Sort]; counter != nil {
		return s.listByCounter(ctx, query, counter)
	} else if query.Sort != "" && query.Sort != "name" {
		return nil, node.Refuse(http.StatusBadRequest, "cannot sort by %.40q; use name, results, matches, stored, set_aside or faults", query.Sort)
	}
	return s.listByName(ctx, query)
}

// listByName reads no more counters than it needs, so that a page costs the same however many subscriptions there are.
func (s *API) listByName(ctx context.Context, query apitype.SubscriptionQuery) (reply apitype.SubscriptionPage, err error) {
	var names []string
	if query.Search == "" && !query.NeverMatched {
		names = s.names(query.After, query.Limit+1)
		s.node.Look(func(d *journal.Directory) { reply.Total = d.Count() })
	} else {
		names = s.search(query.Search)
		reply.Total = len(names)
		names = slices.DeleteFunc(names, func(name string) bool { return name <= query.After })
	}
	if !query.NeverMatched {
		names = names[:min(len(names), query.Limit+1)]
	}

	var found []apitype.Subscription
	count := 0
	err = s.describeEach(ctx, names, query, func(some []apitype.Subscription) bool {
		count += len(some)
		if len(found) <= query.Limit {
			found = append(found, some...)
		}
		return len(found) <= query.Limit || query.After == ""
	})
	if query.NeverMatched && query.After == "" {
		reply.Total = count
	} else if query.NeverMatched {
		reply.Total = 0
	}
	reply.Subscriptions, reply.Next = fitPage(found, query.Limit, s.conn.MaxPayload(), func(s apitype.Subscription) string { return s.Name })
	return reply, err
}

func (s *API) listByCounter(ctx context.Context, query apitype.SubscriptionQuery, counter func(apitype.Subscription) uint64) (reply apitype.SubscriptionPage, err error) {
	after := rank{Count: math.MaxUint64}
	if query.After != "" {
		if err := decodeCursor(query.After, &after); err != nil {
			return reply, err
		}
	}
	rankOf := func(s apitype.Subscription) rank { return rank{counter(s), s.Name} }

	var best []apitype.Subscription
	err = s.describeEach(ctx, s.search(query.Search), query, func(some []apitype.Subscription) bool {
		reply.Total += len(some)
		best = append(best, slices.DeleteFunc(some, func(s apitype.Subscription) bool { return rankOf(s).compare(after) <= 0 })...)
		slices.SortFunc(best, func(a, b apitype.Subscription) int { return rankOf(a).compare(rankOf(b)) })
		best = best[:min(len(best), query.Limit+1)]
		return true
	})
	reply.Subscriptions, reply.Next = fitPage(best, query.Limit, s.conn.MaxPayload(), func(s apitype.Subscription) string { return encodeCursor(rankOf(s)) })
	return reply, err
}

// describeEach gives take the subscriptions that a query keeps, some at a time, until that returns false.
func (s *API) describeEach(ctx context.Context, names []string, query apitype.SubscriptionQuery, take func([]apitype.Subscription) bool) error {
	for chunk := range slices.Chunk(names, maxPageItems+1) {
		found, err := s.describe(ctx, chunk...)
		if err != nil {
			return err
		}
		if query.NeverMatched { // The matches of a detector that is away are not counted here.
			found = slices.DeleteFunc(found, func(s apitype.Subscription) bool { return s.Away || hasMatched(s) })
		}
		if !take(found) {
			break
		}
	}
	return nil
}

// search returns, in order, the names that contain each word of a text in any case.
func (s *API) search(text string) []string {
	wanted := strings.Fields(strings.ToLower(text))
	return slices.DeleteFunc(s.names("", math.MaxInt32), func(name string) bool {
		return slices.ContainsFunc(wanted, func(word string) bool { return !strings.Contains(strings.ToLower(name), word) })
	})
}

// hasMatched counts open matches too, as those that were built from the log are in no counter.
func hasMatched(s apitype.Subscription) bool { return s.Results+s.Matches() > 0 || s.Stored > 0 }
