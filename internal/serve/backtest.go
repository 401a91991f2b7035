package serve

import (
	"cmp"
	"context"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/node/history"
)

// A backtestCursor fixes the stretch, so that each page can run it again and get the same results.
type backtestCursor struct {
	history.Stretch
	Skip int
}

// A backtestPager fills a page with the results after the first Skip.
type backtestPager struct {
	wire.BacktestPage[apitype.BacktestTotals]
	backtestCursor
	seen, room int
	totalsOnly bool
}

func (s *API) backtestSubscription(ctx context.Context, r request) (any, error) {
	var body wire.BacktestRequest
	if err := cmp.Or(r.checkSubscriptionName(), r.decode(&body, `{"query": "WHERE <a/>", "since": "24h"}`)); err != nil {
		return nil, err
	}
	draft, _, err := s.compileDraft(r.name, body.Query)
	if err != nil {
		return nil, err
	}
	p := &backtestPager{room: s.replyRoom, totalsOnly: body.TotalsOnly}
	if body.After != "" {
		err = decodeCursor(body.After, &p.backtestCursor)
	} else {
		p.Stretch, err = s.parseStretch(ctx, cmp.Or(body.Since, "24h"), body.Until)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.replayContext()
	defer cancel()
	p.Results = []wire.BacktestResult{}
	totals, err := p.fill(ctx, s.node.History(), draft, body.Against)
	if p.Next == "" {
		p.Totals = &totals
	}
	return p.BacktestPage, asRefusal(err, body.Against)
}

func (p *backtestPager) fill(ctx context.Context, past history.History, draft *exmlql.Subscription, against string) (apitype.BacktestTotals, error) {
	if against == "" {
		totals, err := past.Backtest(ctx, draft, p.Stretch, func(result core.Result) bool { return p.add(result, "") })
		return backtestTotals(&history.Difference{Totals: totals}), err
	}
	difference, err := past.Compare(ctx, draft, against, p.Stretch)
	if err != nil {
		return apitype.BacktestTotals{}, err
	}
	for _, change := range difference.Changes {
		word := "disappears"
		if change.Appears {
			word = "appears"
		}
		if !p.add(change.Result, word) {
			break
		}
	}
	return backtestTotals(difference), nil
}

func backtestTotals(d *history.Difference) apitype.BacktestTotals {
	totals := apitype.BacktestTotals{Documents: d.Documents, Results: d.Results, SetAside: d.SetAside, Same: d.Same, Moved: d.Moved, Warnings: d.Warnings}
	for _, change := range d.Changes {
		if change.Appears {
			totals.Appear++
		} else {
			totals.Disappear++
		}
	}
	return totals
}

// add returns false once the page is full.
func (p *backtestPager) add(r core.Result, change string) bool {
	if p.seen++; p.seen <= p.Skip || p.totalsOnly {
		return true
	}
	result := wire.BacktestResult{
		Change: change, Subscription: r.Subscription, Subject: r.Subject, Start: r.Start.UTC(), Finish: r.Finish.UTC(),
		Members: r.Members, MemberCount: r.MemberCount, Faults: r.Faults, Charset: r.Charset, Payload: wire.PayloadOf(r.XML),
	}
	if p.room -= len(wire.JSON(result)) + len(","); p.room < 0 && len(p.Results) > 0 {
		p.Next = encodeCursor(backtestCursor{p.Stretch, p.seen - 1})
		return false
	}
	p.Results = append(p.Results, result)
	return true
}
