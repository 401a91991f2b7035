package core

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/interval"
)

// A link is a result on its way to the subscriptions that read it.
type link struct {
	document Document
	sender   string
	charset  string
	span     interval.Interval
}

// chain queues a result if some block may read it.
func (e *Engine) chain(s *subscription, r *Result) {
	if len(e.chains.readers) == 0 || e.chains.heard[s.Name]+e.chains.heard[anySender] == 0 {
		return
	}
	if e.chains.isSpinning {
		e.setAside(OverLimit, fmt.Sprintf("its result is not passed on, as timers have set each other %d times while no time passed", mostRounds))
		return
	}
	l := link{sender: s.Name, charset: r.Charset, span: interval.At(e.now), document: Document{
		Subject: r.Subject, XML: r.XML, Sequence: e.input.source.Sequence,
		Header: map[string][]string{wire.Subscription: {s.Name}},
	}}
	if !r.Forwarded && s.timeline == nil {
		l.span.Start = min(e.now, instant(r.Start))
	}
	if n := len(r.Members); l.document.Sequence == 0 && n > 0 {
		l.document.Sequence = r.Members[n-1]
	}
	e.chains.queue = append(e.chains.queue, l)
}

// takeResults takes the queued results as documents, breadth first.
func (e *Engine) takeResults() {
	for len(e.chains.queue) > 0 {
		l := e.chains.queue[0]
		e.chains.queue[0], e.chains.queue = link{}, e.chains.queue[1:]
		e.chained.document, e.chained.charset = l.document, l.charset
		e.chained.scan(e.config.Limits.forScanner())
		e.take(&e.chained, l.span, l.sender)
	}
}

// namesItsSource is false for a block that reads any subscription's results, which leaves out its own.
func namesItsSource(b *block) bool { return senderOf(b.Shape.Subject(b.Params)) != anySender }
