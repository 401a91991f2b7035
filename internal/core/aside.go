package core

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// mostAsides bounds the reports of one turn, as each carries the whole document.
const mostAsides = 100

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
	if e.turn.asides++; e.turn.asides <= mostAsides {
		e.report(Aside{Reason: reason, Subscription: s.Name, Cause: cause})
	}
}

func (e *Engine) report(a Aside) {
	if e.config.OnAside == nil {
		return
	}
	source := &e.input.source
	a.Sequence, a.Subject, a.XML = source.Sequence, source.Subject, source.Bytes
	e.turn.inCallback = true
	e.config.OnAside(a)
	e.turn.inCallback = false
}

// setOccurrenceAside adds the occurrence's keys to the cause.
func (e *Engine) setOccurrenceAside(reason Reason, o *event.Occurrence, cause string) {
	if e.tracing != nil {
		e.tracing.setAside(reason, o, cause)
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
	e.countAside(reason, cause)
}

func (e *Engine) reportBadDeadline(o *event.Occurrence, cause string) {
	e.setOccurrenceAside(BadTime, o, cause)
}

// faults counts the values that could not be read or computed, and keeps the latest. A nil one has none.
type faults struct {
	count   uint64
	problem string
	sample  []byte
	// step orders the samples of a subscription and its blocks.
	step uint64
}

func (f *faults) total() uint64 {
	if f == nil {
		return 0
	}
	return f.count
}

func (f *faults) String() string { return fmt.Sprintf("%q %s", f.sample, f.problem) }

func (e *Engine) countFault(_ *plan.Expr, problem, sample string) {
	if *e.turn.faults == nil {
		*e.turn.faults = new(faults)
	}
	f := *e.turn.faults
	f.count, f.problem, f.sample, f.step = f.count+1, problem, append(f.sample[:0], sample...), e.steps
	e.stats.Faults += uint64(e.turn.sharers)
}
