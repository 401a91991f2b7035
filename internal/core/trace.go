package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
	"github.com/exmlql/exmlqld/patterns"
)

// tracing is nil until something is traced. The rest of the engine tests that, and otherwise knows nothing of it.
type tracing struct {
	engine *Engine
	byName map[string]trace.Tracer
	names  []string
	shapes int
	// isMoving is set while a subscription moves to a plan of its own, which is nothing to report.
	isMoving bool
}

// Trace reports to tracer on the subscription with a name, whether it is there already or comes later.
// It changes no result.
func (e *Engine) Trace(name string, tracer trace.Tracer) {
	t := e.tracing
	if t == nil {
		t = &tracing{engine: e, byName: map[string]trace.Tracer{}}
		e.space.OnExpire = func(entry *state.Entry) { t.dropped(trace.Expired, entry) }
	}
	t.byName[name] = tracer
	t.names = slices.Sorted(maps.Keys(t.byName))
	e.tracing = t
	if s := e.find(name); s != nil {
		t.moveToOwnPlan(s)
	}
}

func (t *tracing) moveToOwnPlan(s *subscription) {
	e, c := t.engine, &Capture{}
	e.writeClaimed(&c.head, s)
	e.withOwnState(s, func() { s.writeState(c) })
	t.isMoving = true
	defer func() { t.isMoving = false }()
	r := &event.Decoder{Reader: codec.NewReader(c.head.Bytes), Arena: &e.arena, Format: snapshotFormat}
	e.readEntries(r)
	e.readState(r, e.install(&s.Subscription, noStem))
}

// unshared returns s with a shape of its own. So it shares no block, and no shortcut for crowds passes it by.
func (t *tracing) unshared(s *plan.Subscription) *plan.Subscription {
	copied := *s
	s = t.byName[s.Name].Compile(&copied)
	t.shapes++
	s.Plan.Shape = fmt.Sprint("\x00traced", t.shapes)
	return s
}

func (t *tracing) adding(s *plan.Subscription) *plan.Subscription {
	if tracer := t.byName[s.Name]; tracer != nil {
		s = t.unshared(s)
		if !t.isMoving {
			tracer.Input(&trace.Input{Kind: trace.Added, Time: t.engine.now})
		}
	}
	return s
}

func (t *tracing) removed(name string) {
	if tracer := t.byName[name]; tracer != nil {
		tracer.Input(&trace.Input{Kind: trace.Removed, Time: t.engine.now})
	}
}

// document reports the input at hand, once all blocks have been tried or it has been refused.
func (t *tracing) document(refusal error) {
	for _, name := range t.names {
		t.documentFor(name, refusal)
	}
}

func (t *tracing) documentFor(name string, refusal error) {
	e := t.engine
	s, tracer := e.find(name), t.byName[name]
	if s == nil || tracer == nil {
		return
	}
	found := make([][]*event.Occurrence, len(s.uses))
	for i := range s.uses {
		if f := e.foundFor(s, i); f != nil {
			found[i] = e.occurrencesFor(s, i, f.Occurrences)
			e.wake(s)
		}
	}
	tracer.Input(&trace.Input{
		Kind: trace.Document, Time: e.now, Source: &e.input.source, Refusal: refusal,
		Sender: e.input.sender, Found: found, Tables: e.tables,
	})
}

func (t *tracing) timer(s *subscription, at interval.Time) {
	if tracer := t.byName[s.Name]; tracer != nil {
		tracer.Input(&trace.Input{Kind: trace.Timer, Time: at})
	}
}

func (t *tracing) tableChanged(kind trace.InputKind, table, key string) {
	for _, name := range t.names {
		if s := t.engine.find(name); s != nil && !t.isMoving && slices.Contains(s.Plan.Tables, table) {
			t.byName[name].Input(&trace.Input{Kind: kind, Time: t.engine.now, Table: table, Key: key})
		}
	}
}

func (t *tracing) beginTurn(s *subscription) {
	t.engine.graph.Trace = nil
	if tracer := t.byName[s.Name]; tracer != nil {
		t.engine.graph.Trace = tracer.Event
	}
}

func (t *tracing) held(o *event.Occurrence) {
	if report := t.engine.graph.Trace; report != nil {
		report(trace.Event{Kind: trace.Held, Occurrence: o, Until: o.Span.Finish})
	}
}

// released reports that a held occurrence is about to be given a step.
func (t *tracing) released(held *event.Occurrence, step event.Step) {
	if report := t.engine.graph.Trace; report != nil {
		o := *held
		o.Members = slices.Clone(o.Members)
		o.First, o.Last, o.Members[0].Step = step, step, step
		report(trace.Event{Kind: trace.Released, Occurrence: &o, Other: held})
	}
}

func (t *tracing) dropped(kind trace.Kind, entry *state.Entry) {
	s, _ := entry.Store().Account().Owner.(*subscription)
	if s == nil || t.byName[s.Name] == nil || entry.IsEmpty() {
		return
	}
	node, guard := eventgraph.Owner(entry.Store())
	t.byName[s.Name].Event(trace.Event{Kind: kind, Occurrence: entry.Occurrence(), Node: node, Guard: guard, Until: entry.Due})
}

func (t *tracing) effect(effect *trace.Effect) {
	if tracer := t.byName[t.engine.turn.subscription.Name]; tracer != nil {
		tracer.Effect(effect)
	}
}

func (t *tracing) sent(subject string, m *patterns.Message) {
	effect := &trace.Effect{Kind: trace.Sent, Subject: subject, XML: m.XML}
	if m.Forwarded != nil {
		effect.Forwarded, effect.Charset = &m.Members[0], m.Forwarded.Charset
	}
	t.effect(effect)
}

func (t *tracing) set(table, key string, xml []byte) {
	t.effect(&trace.Effect{Kind: trace.Set, Table: table, Key: key, XML: xml})
}

func (t *tracing) setAside(reason Reason, o *event.Occurrence, cause string) {
	t.effect(&trace.Effect{Kind: trace.SetAside, Occurrence: o, Reason: string(reason), Cause: cause})
}
