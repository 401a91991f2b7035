package client

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// BacktestOptions choose the stretch of a backtest, and what to compare it with.
type BacktestOptions struct {
	// Since and Until are each a duration before now such as "15m", a time in RFC 3339, or "start". The default is the last 24 hours.
	Since, Until string
	// Against names a subscription in force. Only the results that differ from its are then given.
	Against string
}

// BacktestResult is a result that would have been sent. It has no ID.
type BacktestResult struct {
	Message
	// Change is set in a comparison: "appears" if only the draft sends it, and "disappears" if only the other does.
	Change string
}

// BacktestTotals tell of a whole backtest.
// It has Documents, Results, SetAside, Appear, Disappear, Same, Moved and Warnings.
type BacktestTotals = apitype.BacktestTotals

// Backtest runs a draft over the server's log, with the tables as they were, and gives take what it
// would have sent. Nothing is published or changed. An error from take ends it. With a nil take it only counts, which is faster.
func (c *Client) Backtest(ctx context.Context, name, text string, options BacktestOptions, take func(BacktestResult) error) (BacktestTotals, error) {
	request := wire.BacktestRequest{Query: text, Since: options.Since, Until: options.Until, Against: options.Against, TotalsOnly: take == nil}
	for {
		page, err := callWith[wire.BacktestPage[BacktestTotals]](ctx, c.patient(), wire.SubBacktest, name, request)
		for i := 0; i < len(page.Results) && err == nil; i++ {
			err = take(backtestResult(page.Results[i]))
		}
		if err != nil {
			return BacktestTotals{}, err
		}
		if page.Totals != nil {
			return *page.Totals, nil
		}
		request.After = page.Next
	}
}

func backtestResult(r wire.BacktestResult) BacktestResult {
	contentType := "application/xml"
	if r.Charset != "" {
		contentType += "; charset=" + r.Charset
	}
	return BacktestResult{Change: r.Change, Message: Message{
		Subject: r.Subject, Subscription: r.Subscription, XML: r.Bytes(), ContentType: contentType,
		Start: r.Start, Finish: r.Finish, Members: r.Members, MemberCount: r.MemberCount, Faults: r.Faults,
	}}
}

// ExportOptions choose a stretch of the log.
type ExportOptions struct {
	// Since and Until are as in BacktestOptions. The default is the whole log.
	Since, Until string
}

// ExportTotals tell of a whole export.
type ExportTotals struct {
	// Documents counts those written, and Refused those left out because the server cannot read them.
	Documents, Refused int
	// Until is the end of the stretch, on the server's clock.
	Until time.Time
	// Warnings say if the log begins after the stretch does.
	Warnings []string
}

// Export writes the documents of a stretch of the log as a corpus, with their subjects, times and headers.
func (c *Client) Export(ctx context.Context, w io.Writer, options ExportOptions) (totals ExportTotals, err error) {
	request := wire.ExportRequest{Since: options.Since, Until: options.Until}
	for {
		body, _ := json.Marshal(request) // it is plain data
		page, err := call[wire.ExportPage](ctx, c.patient(), wire.LogExport, body)
		if err != nil {
			return totals, err
		}
		if request.After == "" {
			totals.Until, totals.Warnings = page.Until, page.Warnings
		}
		totals.Documents += page.Documents
		totals.Refused += page.Refused
		if _, err := w.Write(page.Bytes()); err != nil || page.Next == "" {
			return totals, err
		}
		request.After = page.Next
	}
}
