package eventgraph

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Grace describes an input that comes while the deadlines of an outage are held back.
type Grace struct {
	IsOpen bool
	// Sent is the earliest time at which the input may have been sent, and so what it is judged by against a deadline.
	Sent interval.Time
}

// HasDeadlines reports whether the graph waits for something not to happen.
func (g *Graph) HasDeadlines() bool { return g.root.hasDeadlines() }

func (n *node) hasDeadlines() (has bool) {
	n.visit(func(n *node) { has = has || n.Op == plan.Deadline || n.Op == plan.Silence || n.isScheduled })
	return has
}

// holdInOutages marks the stores of the nodes at and above a deadline, as one that fires late must find them as they were.
func holdInOutages(layout *state.Layout) {
	for _, spec := range layout.Specs {
		if n, _ := ownerOf(spec); n != nil {
			spec.IsHeld = n.hasDeadlines()
		}
	}
}

// sentAt returns the time by which x is judged against a deadline.
func (v *Evaluator) sentAt(x *event.Occurrence) interval.Time {
	if v.Grace.IsOpen {
		return min(x.Span.Finish, v.Grace.Sent)
	}
	return x.Span.Finish
}

// replaceWaiting is limit for timers. It spares those that are held although they were due before x was sent.
func (v *Evaluator) replaceWaiting(n *node, newest *state.Entry, count int, x *event.Occurrence) {
	if !v.Grace.IsOpen || count == 0 {
		v.limit(n, newest, count, x)
		return
	}
	var waiting []*state.Entry
	for e := newest.Bucket().Oldest(); e != nil; e = e.Next() {
		if e.Due >= v.sentAt(x) {
			waiting = append(waiting, e)
		}
	}
	for _, e := range waiting[:max(len(waiting)-count, 0)] {
		v.drop(trace.Replaced, n, e, x)
	}
}

// dropLapsed drops what is still in a bucket only because it is held, before a later step gathers from it.
func (v *Evaluator) dropLapsed(b *state.Bucket) {
	for v.Grace.IsOpen && b.Len() > 1 && b.Oldest().Due < v.step.Time {
		b.Oldest().Expire()
	}
}
