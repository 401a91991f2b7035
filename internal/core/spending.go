package core

import (
	"fmt"
	"math"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/interval"
)

// The limits on rows, results and sizes each bound one thing, and their products are far too large. So what a
// subscription builds and does for one cause is bounded too, over all the results of others that it reads for that.

// spending is what a subscription has used up.
type spending struct {
	bytes int
	work  int64
	// isOver is set once that has passed a limit, and been reported.
	isOver bool
}

// resultOverhead makes the limit on bytes bound the number of small results in a chain too.
const resultOverhead = 64

// outputBytes leaves room for the largest result.
func (l *Limits) outputBytes() int {
	return max(l.OutputBytes, min(l.ResultBytes, math.MaxInt/2)+resultOverhead)
}

// spendBytes counts a message that has been built, and reports whether there is room for it. Past the limit, detection
// goes on and only the outputs stop.
func (e *Engine) spendBytes(n int) bool {
	spent, limit := &e.turn.spent, e.config.Limits.outputBytes()
	if spent.bytes > limit {
		return false
	}
	spent.bytes += n + resultOverhead
	if spent.bytes > limit {
		e.sender.Muted = true
		e.setAside(OverLimit, fmt.Sprintf("its results have more than the limit of %d bytes in all, so the rest are not sent", limit))
	}
	return spent.bytes <= limit
}

// forwarding is the document that timers have last forwarded. They can be as many as its elements.
type forwarding struct {
	by       *subscription
	document uint64
	at       interval.Time
	bytes    int
}

// spendAgain counts what earlier timers of this instant have sent of a document against the one at hand.
func (e *Engine) spendAgain(document *event.Source) {
	last, now := &e.forwarding, forwarding{by: e.turn.subscription, document: document.Base, at: e.now}
	if last.by == now.by && last.document == now.document && last.at == now.at {
		now.bytes = last.bytes
	}
	e.turn.spent.bytes = max(e.turn.spent.bytes, now.bytes)
	now.bytes = e.turn.spent.bytes + len(document.Bytes) + resultOverhead
	*last = now
}

// resumeSpending starts a turn on another's result where the last one ended.
func (e *Engine) resumeSpending(s *subscription) {
	e.turn.spent = e.cause.spent[s]
	e.sender.Muted = e.turn.spent.bytes > e.config.Limits.outputBytes()
}

// keepSpending ends such a turn.
func (e *Engine) keepSpending(s *subscription) {
	if e.cause.spent == nil {
		e.cause.spent = map[*subscription]spending{}
	}
	e.turn.spent.work += e.graph.Work()
	e.cause.spent[s] = e.turn.spent
}

// chainTooLong is the failure of a block that has done too much for the results of one cause.
var chainTooLong = &failure{OverLimit, "it takes more work on the results that one input has led to than the limit on rows allows, so it skips the rest"}

// skipsResult reports whether s has done too much for this cause to take another result.
func (e *Engine) skipsResult(s *subscription) bool {
	spent := &e.turn.spent
	if !spent.isOver && (spent.work > event.MostWork(e.config.Limits.Rows) || e.input.hasFailure && e.failureFor(s) == chainTooLong) {
		spent.isOver = true
		e.setAside(chainTooLong.reason, chainTooLong.cause)
	}
	return spent.isOver
}

// match matches a block into result, unless that has done too much for this cause.
func (e *Engine) match(b *block, c *fsm.Candidate, result *match.Result) (failed *failure) {
	isChained := e.input.sender != ""
	if isChained && e.cause.matched[b] > event.MostWork(e.config.Limits.Rows) {
		return chainTooLong
	}
	var work int64
	e.eval.Budget = e.matcher.Budget()
	failed = e.contain(func() {
		defer func() { work = e.matcher.Budget().Work() }() // A failure resets the matcher.
		e.matcher.MatchInto(result, b.Shape.Block, &e.input.source, c.Elements)
	})
	if failed != nil {
		*result = match.Result{}
	}
	if isChained {
		if e.cause.matched == nil {
			e.cause.matched = map[*block]int64{}
		}
		e.cause.matched[b] += work
	}
	return failed
}
