package core

import (
	"cmp"
	"time"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// mostAsides bounds the reports of one turn, as each carries the whole document.
func (e *Engine) mostAsides() int {
	const most, bytes = 100, 32 << 20
	return min(most, 1+bytes/(1+len(e.input.source.Bytes)))
}

// setAside counts and reports something that the subscription at hand could not use.
func (e *Engine) setAside(reason Reason, cause string) {
	if e.tracing != nil {
		e.tracing.setAside(reason, nil, cause)
	}
	e.countAside(reason, cause)
}

func (e *Engine) countAside(reason Reason, cause string) {
	s := e.turn.subscription
	s.setAside++
	e.stats.SetAside++
	e.turn.asides++
	if e.turn.asides <= e.mostAsides() {
		e.report(Aside{Reason: reason, Subscription: s.Name, Cause: cause})
	}
}

func (e *Engine) report(a Aside) {
	if e.config.OnAside == nil {
		return
	}
	source := &e.input.source
	a.Sequence, a.Subject, a.XML = source.Sequence, source.Subject, source.Bytes
	a.Partial = a.Partial || e.input.isSoundDocument() && e.usesPartOf(e.find(a.Subscription), a.Reason)
	e.turn.inCallback = true
	e.config.OnAside(a)
	e.turn.inCallback = false
}

// setOccurrenceAside adds the occurrence's keys to the cause.
func (e *Engine) setOccurrenceAside(reason Reason, o *event.Occurrence, cause string) {
	advice := ""
	if reason == Late || reason == Future {
		advice = e.zoneAdvice(o)
	}
	if e.tracing != nil {
		e.tracing.setAside(reason, o, cause+advice)
	}
	p := e.turn.subscription.program.Plan
	var keys []plan.Var
	for v := range p.Vars {
		if p.Vars[v].Key {
			keys = append(keys, plan.Var(v))
		}
	}
	if key := event.DescribeKey(p, o.Rows[0], keys); key != "" {
		cause += ", for " + key
	}
	e.countAside(reason, cause+advice)
}

func (e *Engine) reportBadDeadline(o *event.Occurrence, cause string) {
	e.setOccurrenceAside(BadTime, o, cause)
}

// zoneAdvice suggests ZONE for an occurrence whose time names no zone, and is about whole hours from its arrival.
func (e *Engine) zoneAdvice(o *event.Occurrence) string {
	const slack, widestOffset = 5 * time.Minute, 14 * time.Hour
	p, gap := e.turn.subscription.Plan, o.Span.Finish.UTC().Sub(e.now.UTC()).Abs()
	hours := gap.Round(time.Hour)
	if p.HasZone || !p.DocumentTime || hours == 0 || hours > widestOffset || (gap-hours).Abs() > slack {
		return ""
	}
	b := p.Blocks[o.Members[0].Block]
	if !e.eval.LacksZone(b, cmp.Or(b.To, b.From), o.Rows[0]) {
		return ""
	}
	return `; the time names no zone and was read as UTC, so if it is local, give the query a ZONE such as "Europe/Berlin"`
}
