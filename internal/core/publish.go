package core

import (
	"errors"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// Scanned is a document whose XML has been checked, which other goroutines can
// do ahead of the engine. The zero value is ready, and reuses its memory.
type Scanned struct {
	document Document
	charset  string
	limits   xmlscan.Limits
	tree     xmlscan.Document
	err      error
	found    fsm.Found
}

// Scan checks a document, whose XML and Header must then stay unchanged until it is published.
func (s *Scanned) Scan(d Document, limits Limits) {
	s.document, s.charset = d, charsetOf(d.Header)
	s.scan(limits.forScanner())
}

// IsSound reports whether the document is well-formed and within the limits.
func (s *Scanned) IsSound() bool { return s.err == nil }

// Controls counts the control characters in the document that were read as U+FFFD.
func (s *Scanned) Controls() int { return s.tree.Controls }

func (s *Scanned) scan(limits xmlscan.Limits) {
	s.limits = limits
	s.found.Forget()
	s.err = s.tree.Scan(s.document.XML, s.charset, &s.limits)
}

func charsetOf(header map[string][]string) string {
	if len(header) == 0 {
		return ""
	}
	// Of several spellings the least is taken, so that the map's order does not matter.
	var spelling, contentType string
	for name, values := range header {
		if strings.EqualFold(name, wire.ContentType) && len(values) > 0 && (spelling == "" || name < spelling) {
			spelling, contentType = name, values[0]
		}
	}
	return xmlscan.Charset(contentType)
}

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
	// refused counts the occurrences that a subscription, refuser, sets aside for their times.
	refuser *subscription
	refused int
	// untidyBytes weighs the inputs since the arena was cleared.
	untidyBytes int
}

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
func (e *Engine) Publish(d Document) {
	s := e.scan(&d)
	e.PublishScanned(s)
	s.document = Document{}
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
	span := interval.At(e.now)
	if e.input.isLate, e.nextIsLate = e.nextIsLate, false; e.input.isLate {
		span = interval.At(min(e.now, instant(d.Finish)))
	}
	sent := interval.Earliest
	if !d.Start.IsZero() {
		sent = instant(d.Start)
		span.Start = min(span.Finish, sent)
	}
	e.cause = cause{grace: e.outage.graceFor(sent)}
	e.stats.Documents++
	e.stats.Controls += uint64(s.Controls())
	if only := d.Header[wire.RetryFor]; len(only) > 0 {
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
	in.source.Tree, in.source.Base, in.sender = &s.tree, e.number(len(s.tree.Elements)), sender
	candidates, isFound := s.found.Candidates(e.index)
	if !isFound {
		candidates = e.index.Find(&in.source, sender != "")
	}
	for i := range candidates {
		if !isFound || i >= mostAnticipated { // The account can come during the match.
			prefetchUser(candidates[i].Block)
			prefetchAccount(candidates[i].Block)
		}
		e.tryBlock(&candidates[i])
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
	in.untidyBytes += max(len(in.source.Bytes), mostUntidyBytes/mostUntidy)
	in.findings, in.woken, in.source, in.sender = in.findings[:0], in.woken[:0], event.Source{}, ""
	in.findingSlab.Reset()
	e.matcher.Reset()
	e.xpath.Reset()
	e.arena.ReleaseTrees()
	if in.untidyBytes >= mostUntidyBytes {
		in.untidyBytes = 0
		e.arena.Reset()
	}
	e.space.Release()
}

// The arena is cleared after so many inputs, or bytes of them. To clear it for one small document takes as long as for several.
const mostUntidy, mostUntidyBytes = 4, 4 << 10
