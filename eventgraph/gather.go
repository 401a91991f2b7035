package eventgraph

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// repeat detects a{n}.
func (v *Evaluator) repeat(n *node) []*event.Occurrence {
	var found []*event.Occurrence
	var done completions
	for _, a := range v.detect(n.operands[0]) {
		if done.excludes(v, n, a, false) || !v.fits(n, a) || v.isBarred(n, a) {
			continue
		}
		if before := v.store(n.stores[0]).Find(v.Key(a, n.keys)).Newest(); before != nil && a.First <= before.Last {
			if v.Trace != nil {
				v.note(trace.FailedRelation, n, before.Occurrence(), a)
			}
			continue
		}
		e := v.put(n, 0, a, a.Span.Start.Add(n.Window))
		if v.Trace != nil {
			v.Trace(trace.Event{Kind: trace.Stored, Node: n.Node, Occurrence: a, Until: e.Due, Count: e.Bucket().Len()})
		}
		v.limit(n, e, n.Last, a)
		v.dropLapsed(e.Bucket())
		if gathered := e.Bucket(); gathered.Len() >= n.Count {
			found = v.completeRepeat(found, n, gathered, a)
			done.add(v, n, a)
		}
	}
	return found
}

func (v *Evaluator) completeRepeat(found []*event.Occurrence, n *node, gathered *state.Bucket, newest *event.Occurrence) []*event.Occurrence {
	v.attempt(n, func() { found = v.Arena.Lists.Append(found, v.gather(gathered)) })
	v.drop(trace.UsedUp, n, gathered.Oldest(), newest)
	if slides := n.Context == plan.Recent || n.Context == plan.Continuous || n.Context == plan.Globe; !slides {
		for gathered.Len() > 0 {
			v.drop(trace.UsedUp, n, gathered.Oldest(), newest)
		}
	}
	if n.Context == plan.Exclusive {
		v.clearKey(n, newest)
	}
	return found
}

// gather returns all that a bucket holds as one occurrence.
func (v *Evaluator) gather(b *state.Bucket) *event.Occurrence {
	v.budget.Try(UnpackingWork * b.Len())
	all := v.Concatenate(v.unpack(b))
	v.budget.Try(len(all.Rows) - b.Len())
	return all
}

func (v *Evaluator) unpack(b *state.Bucket) []*event.Occurrence {
	all := v.Arena.Lists.Take(b.Len())[:0]
	for e := b.Oldest(); e != nil; e = e.Next() {
		all = append(all, e.Occurrence())
	}
	return all
}

// slide detects x* OVER d.
func (v *Evaluator) slide(n *node) []*event.Occurrence {
	var found []*event.Occurrence
	for _, x := range v.detect(n.operands[0]) {
		if !v.fits(n, x) {
			continue
		}
		e := v.put(n, 0, x, min(x.Span.Finish.Add(n.Period), x.Span.Start.Add(n.Window)))
		v.noteUntil(trace.Stored, n, x, e.Due)
		v.limit(n, e, n.Last, x)
		v.dropLapsed(e.Bucket())
		v.attempt(n, func() {
			all := v.summarize(n, e)
			if all == nil {
				all = v.gather(e.Bucket())
			}
			found = v.Arena.Lists.Append(found, all)
		})
	}
	return found
}

// Start sets the timers that run from a subscription's start, which counts as the given step.
func (v *Evaluator) Start(g *Graph, step Step) {
	for _, n := range g.silences {
		start := event.Extent{Span: interval.At(step.Time), Last: step.Number}
		v.beginSilence(n, &event.Occurrence{Extent: start, Rows: []event.Row{v.Arena.Row(len(v.Plan.Vars))}})
	}
}

// NeedsStart reports whether Start would set a timer.
func (g *Graph) NeedsStart() bool { return len(g.silences) > 0 }

// breakSilence restarts the timer of NOT x FOR d at each x.
func (v *Evaluator) breakSilence(n *node) {
	for _, x := range v.detect(n.operands[0]) {
		v.beginSilence(n, x)
	}
}

func (v *Evaluator) beginSilence(n *node, x *event.Occurrence) {
	start := v.Arena.Occurrences.New()
	start.Extent = event.Extent{Span: interval.At(x.Span.Finish), First: x.Last, Last: x.Last, FirstTime: x.Span.Finish, StartsAtInstant: true}
	start.Rows = x.Rows[:1]
	e := v.put(n, 0, start, x.Span.Finish.Add(n.Period))
	v.replaceWaiting(n, e, 1, x)
	v.noteUntil(trace.Waiting, n, x, e.Due)
}

func (v *Evaluator) endSilence(alarm *state.Entry) *event.Occurrence {
	silence := alarm.Occurrence()
	silence.Span.Finish, silence.Last = alarm.Due, v.step.Number
	return silence
}
