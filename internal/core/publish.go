package core

import (
	"errors"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// An input is the document or timer being handled.
type input struct {
	// source is empty for a timer.
	source event.Source
	// sender is the subscription whose result this is, if it is one.
	sender      string
	findings    []*finding
	findingSlab slab.Slab[finding]
	faults      sharedFaults
	hasFailure  bool
	// missedEvicted says that the block at hand may have lost a match to a table's evicted entry.
	missedEvicted bool
	isLate        bool
	woken         []*subscription
	stems         []*stem
	changes       []change
	key           []byte
	// handed is the candidate that its Matches have left to the engine.
	handed fsm.Candidate
	// refused counts the occurrences that a subscription, refuser, sets aside for their times.
	refuser *subscription
	refused int
	litter  litter
}

// isSoundDocument is false for a timer, and for a document that is refused.
func (in *input) isSoundDocument() bool { return in.source.Base != 0 }

// A cause is a document or a timer, with all the results that it leads to through chains.
type cause struct {
	grace eventgraph.Grace
	// isAfterOutage marks the results of a timer that fell in an outage.
	isAfterOutage bool
	// spent is what subscriptions have used up on those results, and matched the work of blocks.
	spent   map[*subscription]spending
	matched map[*block]int64
}

// Publish moves time to the document's Finish, and then takes the document.
func (e *Engine) Publish(d Document) { e.PublishMatched(d, nil) }

// PublishMatched is Publish for a document that a Router has had.
func (e *Engine) PublishMatched(d Document, matches Matches) {
	s := e.scan(&d, matches)
	e.Anticipate(e.preview.coming)
	e.PublishScanned(s)
	s.document, s.matches = Document{}, nil
}

// PublishScanned is Publish for a document that has been scanned.
func (e *Engine) PublishScanned(s *Scanned) {
	if limits := e.config.Limits.forScanner(); s.limits != limits {
		s.scan(limits)
	}
	d := &s.document
	if !d.Finish.IsZero() {
		e.advance(instant(d.Finish))
	} else if !e.hasStarted() {
		e.advance(0)
	}
	finish := e.now
	if e.input.isLate, e.nextIsLate = e.nextIsLate, false; e.input.isLate {
		finish = min(e.now, instant(d.Finish))
	}
	span, sent := d.spanUpTo(finish), interval.Earliest
	if !d.Start.IsZero() {
		sent = instant(d.Start)
	}
	only := d.Header[wire.RetryFor]
	if len(only) > 0 || !e.canTake(s, span) {
		s.dropMatches()
	}
	e.cause = cause{grace: e.outage.graceFor(sent)}
	e.stats.Documents++
	e.stats.Controls += uint64(s.Controls())
	if len(only) > 0 {
		e.takeAlone(e.find(only[0]), s, span)
	} else {
		e.take(s, span, "")
	}
	e.takeResults()
}

// take gives a document, or the result of a subscription, to all that it concerns.
func (e *Engine) take(s *Scanned, span interval.Interval, sender string) {
	in, d := &e.input, &s.document
	in.source = event.Source{}
	in.source.Subject, in.source.Header, in.source.Bytes = d.Subject, d.Header, d.XML
	in.source.Charset, in.source.Span, in.source.Sequence = s.charset, span, d.Sequence
	defer e.endInput()
	if s.err != nil {
		e.refuse(s.err, "")
		if e.tracing != nil {
			e.tracing.document(s.err)
		}
		return
	}
	in.source.Tree, in.source.Base, in.sender = s.treeIfRead(), e.number(s.elements()), sender
	if len(s.matches) > 0 {
		e.takeMatches(s.matches)
	} else {
		e.tryCandidates(s)
	}
	if e.tracing != nil {
		e.tracing.document(nil)
	}
	if in.isLate {
		e.wakeForLate()
	} else if len(in.stems) > 0 || in.hasFailure {
		e.runStems()
	}
	if in.faults.byCounter != nil {
		e.reportSharedFaults()
	}
	if len(in.woken) > 1 {
		slices.SortFunc(in.woken, compareNames)
	}
	for _, woken := range in.woken {
		e.takeTurn(woken, func() { e.takeDocument(woken) })
	}
	if len(in.stems) > 0 {
		e.settleStems()
	}
	e.changeTables()
	for _, woken := range in.woken {
		e.closeAccount(woken)
	}
}

func (e *Engine) tryCandidates(s *Scanned) {
	candidates, isFound := s.found.Candidates(e.index)
	if !isFound {
		candidates = e.index.Find(&e.input.source, e.input.sender != "")
	}
	for i := range candidates {
		if !isFound || i >= mostAnticipated { // The account can come during the match.
			prefetchUser(candidates[i].Block)
			prefetchAccount(candidates[i].Block)
		}
		e.tryBlock(&candidates[i])
	}
}

func (e *Engine) refuse(err error, subscription string) {
	aside := Aside{Reason: Malformed, Subscription: subscription, Cause: err.Error()}
	if refusal, ok := errors.AsType[*xmlscan.Error](err); ok {
		aside.Line, aside.Column, aside.Cause = refusal.Line, refusal.Column, refusal.Cause
		if refusal.Limit {
			aside.Reason = OverLimit
		}
	}
	e.stats.SetAside++
	e.report(aside)
}

// endInput ends the life of all that was transient about a document or timer.
func (e *Engine) endInput() {
	in := &e.input
	for i, f := range in.findings {
		f.block.found, in.findings[i] = nil, nil
	}
	for i, s := range in.woken {
		s.isWoken, in.woken[i] = false, nil
	}
	for i, t := range in.stems {
		t.isWoken, in.stems[i] = false, nil
	}
	in.stems, in.hasFailure, in.isLate = in.stems[:0], false, false
	in.refuser = nil
	isUntidy := in.litter.add(len(in.source.Bytes))
	e.arena.ReleaseTrees() // The source may have one of them.
	in.findings, in.woken, in.source, in.sender = in.findings[:0], in.woken[:0], event.Source{}, ""
	e.matcher.Forget()
	e.xpath.Reset()
	if isUntidy {
		in.findingSlab.Reset()
		e.matcher.Reset()
		e.arena.Reset()
	}
	e.space.Release()
}

// litter weighs the inputs since an arena was cleared. Clearing costs about as much after one small document as after several.
type litter int

// add counts an input, and reports whether it is time to clear. If so, the count starts again.
func (l *litter) add(bytes int) (isTime bool) {
	const mostInputs, mostBytes = 4, 4 << 10
	if *l += litter(max(bytes, mostBytes/mostInputs)); *l < mostBytes {
		return false
	}
	*l = 0
	return true
}
