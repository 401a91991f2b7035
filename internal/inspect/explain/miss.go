package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
)

const (
	// mostMisses bounds the elements of one document whose miss of one block is explained.
	mostMisses = 10
	// mostRows bounds the work of explaining one block's misses, as the engine's limit of that name does.
	mostRows = 100_000
)

// An examiner looks into what has failed. It has a matcher of its own, so the engine's limits and counts are not touched.
type examiner struct {
	*query
	filter     filter
	mostMisses int
	// stages has, for each block, copies that end after none, one, two… of its steps.
	stages [][]*match.Block

	arena   event.Arena
	xpath   xpaths.Evaluator
	eval    eval.Context
	matcher match.Matcher
	budget  event.Budget
	faults  []string
}

func newExaminer(q *query, f filter) *examiner {
	x := &examiner{query: q, filter: f, stages: make([][]*match.Block, len(q.Plan.Blocks))}
	x.renew()
	return x
}

// renew also serves after a panic, which may have left the stages half way.
func (x *examiner) renew() {
	x.eval = eval.Context{Params: x.Params, Arena: &x.arena, XPath: &x.xpath, OnFault: func(_ *plan.Expr, problem, sample string) {
		if len(x.faults) == 0 {
			x.faults = append(x.faults, quote(sample)+" "+problem)
		}
	}}
	x.matcher = match.Matcher{Arena: &x.arena, Eval: &x.eval, MaxRows: mostRows}
}

func (x *examiner) reset() {
	x.matcher.Reset()
	x.xpath.Reset()
	x.arena.Reset()
}

// misses explains what in a document came near a block but did not match it.
func (x *examiner) misses(in *trace.Input, page *page) (notes []Note) {
	var unmatched []string
	isConcerned := slices.ContainsFunc(in.Found, func(found []*event.Occurrence) bool { return len(found) > 0 })
	for number, b := range x.Plan.Blocks {
		if b.Schedule != nil {
			continue
		}
		// Results and inputs are kept apart, and an author is not surprised by that unless the subject fits.
		if subject := x.subjectOf(b); strings.HasPrefix(subject, wire.OutPrefix) != (in.Sender != "") && !wire.Matches(subject, in.Source.Subject) {
			unmatched = append(unmatched, x.wantOf(b))
			continue
		}
		q := &inquest{examiner: x, Block: b, number: number, in: in, page: page}
		for _, c := range q.run() {
			notes = append(notes, Note{Kind: c.kind, Text: x.blockName(number) + " does not match: " + c.text, Place: x.place(c.pos), Block: &number})
		}
		unmatched, isConcerned = append(unmatched, x.wantOf(b)), isConcerned || q.hasMainElement
	}
	if len(notes) > 0 || isConcerned || in.Sender != "" || !x.filter.isUnder(page.Document, 0) {
		return notes
	}
	return []Note{{Kind: NoMatch, Text: fmt.Sprintf("no block matches: its root is <%s>, and it has nothing for %s",
		brief(page.Local(0), longestValue), listOf(slices.Compact(unmatched), "or"))}}
}

func (q *query) subjectOf(b *plan.Block) string {
	if b.Subject == plan.NoParam {
		return ""
	}
	return q.Params[b.Subject].String()
}

func (q *query) wantOf(b *plan.Block) string {
	if b.XPath != nil {
		return brief(q.source(b), longestCode)
	}
	if subject := q.subjectOf(b); subject != "" {
		return q.tag(b.Pattern) + " IN " + literal(subject)
	}
	return q.tag(b.Pattern)
}
