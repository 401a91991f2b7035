package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/event"
	"github.com/exmlql/exmlqld/internal/trace"
	"github.com/exmlql/exmlqld/patterns"
)

// A turn is one subscription's work on one document or timer.
type turn struct {
	subscription    *subscription
	results, asides int
	// faults is where a value that cannot be read is counted, for as many subscriptions as sharers says.
	faults  **faults
	sharers int
	// inCallback is set while a function of Config runs, whose panics are not ours to contain.
	inCallback bool
}

// A failure is why some work was given up.
type failure struct {
	reason Reason
	cause  string
}

// contain keeps a passed limit, or a fault of the engine, from reaching other subscriptions.
func (e *Engine) contain(work func()) (failed *failure) {
	finished := false
	defer func() {
		if finished || e.turn.inCallback {
			return
		}
		problem := recover()
		if overrun, ok := problem.(event.Overrun); ok {
			failed = &failure{OverLimit, "it " + string(overrun)}
		} else {
			failed = &failure{Failed, fmt.Sprint("internal error: ", problem)}
		}
		e.resetStages()
	}()
	work()
	finished = true
	return nil
}

// takeTurn points the stages at s, and does some work for it.
func (e *Engine) takeTurn(s *subscription, work func()) {
	e.turn = turn{subscription: s, faults: &s.faults, sharers: 1}
	e.eval.Params, e.graph.Plan, e.graph.Account = s.Params, s.program.Plan, e.accountOf(s)
	e.graph.BeginTurn()
	e.sender.Begin(s.program.outputs, patterns.Cause{})
	if e.tracing != nil {
		e.tracing.beginTurn(s)
	}
	if failed := e.contain(work); failed != nil {
		e.setAside(failed.reason, failed.cause)
	}
	if s.clock != nil {
		e.setWake(s)
	}
	if e.turn.asides > mostAsides {
		e.report(Aside{Reason: OverLimit, Subscription: s.Name, Cause: fmt.Sprintf("%d more were set aside, and are only counted", e.turn.asides-mostAsides)})
	}
	if s.account != nil {
		e.evict(s)
	}
}

// takeDocument gives s the occurrences that its blocks have found.
func (e *Engine) takeDocument(s *subscription) {
	all, ok := e.gather(s)
	switch {
	case !ok:
	case s.clock != nil:
		e.hold(s, all)
	case s.Plan.PerDocument:
		e.detectOnce(s, all)
	default:
		for len(all) > 0 {
			n := countWhile(all, func(o *event.Occurrence) bool { return o.First == all[0].First })
			e.takeStep(s, eventgraph.Step{Number: all[0].First, Time: e.now, Occurrences: all[:n]})
			all = all[n:]
		}
	}
}

func countWhile(all []*event.Occurrence, test func(*event.Occurrence) bool) int {
	n := 0
	for n < len(all) && test(all[n]) {
		n++
	}
	return n
}

// gather returns the occurrences in order of element, then of block. If one block has failed, s gets none.
func (e *Engine) gather(s *subscription) (all []*event.Occurrence, ok bool) {
	blocks := 0
	for i := range s.uses {
		found := s.uses[i].block.found
		if found == nil || e.input.sender == s.Name && !namesItsSource(found.block) {
			continue
		}
		if found.failure != nil {
			e.setAside(found.failure.reason, found.failure.cause)
			return nil, false
		}
		for _, cause := range found.BadTimes {
			e.setAside(BadTime, cause)
		}
		if blocks++; blocks == 1 {
			all = found.Occurrences
		} else {
			all = append(append(e.arena.Lists.Take(len(all) + len(found.Occurrences))[:0], all...), found.Occurrences...)
		}
	}
	if blocks > 1 {
		slices.SortStableFunc(all, func(a, b *event.Occurrence) int { return cmp.Compare(a.First, b.First) })
	}
	return all, true
}

func (e *Engine) takeStep(s *subscription, step eventgraph.Step) {
	e.sender.Observe(step.Occurrences)
	for _, detection := range e.graph.Take(s.program.graph, step) {
		e.sender.Accept(detection)
	}
}

// detectOnce gives one detection for the document, or for each set of BY values in it.
func (e *Engine) detectOnce(s *subscription, all []*event.Occurrence) {
	hasTargets := s.program.outputs.HasTargets()
	if len(all) == 1 && !hasTargets {
		e.sender.Accept(all[0])
		return
	}
	p := s.program.Plan
	own := slices.DeleteFunc(slices.Clone(all), func(o *event.Occurrence) bool { return int(o.Members[0].Block) != p.Root.Block })
	var detections []*event.Occurrence
	e.graph.Begin()
	for _, group := range e.graph.Group(own, p.By) {
		detections = append(detections, e.graph.Concatenate(group))
	}
	if hasTargets {
		slices.SortStableFunc(detections, func(a, b *event.Occurrence) int { return cmp.Compare(a.Last, b.Last) })
	}
	for _, d := range detections {
		n := countWhile(all, func(o *event.Occurrence) bool { return o.First <= d.Last })
		e.sender.Observe(all[:n])
		all = all[n:]
		e.sender.Accept(d)
	}
	e.sender.Observe(all)
}

// evict drops the oldest of what s stores, until that is within the limits.
func (e *Engine) evict(s *subscription) {
	limits, count := &e.config.Limits, 0
	if s.clock != nil && e.config.HoldDocumentTime {
		return
	}
	for a := s.account; a.Count > 0 && (a.Count > limits.Stored || a.Bytes > limits.StoredBytes); count++ {
		if e.tracing != nil {
			e.tracing.dropped(trace.Evicted, a.Oldest())
		}
		if oldest := a.Oldest(); oldest.Store().Role == claimRole {
			e.dropClaimed(oldest)
		} else {
			oldest.Remove()
		}
	}
	if count == 0 {
		return
	}
	if s.clock != nil {
		e.setWake(s)
	}
	s.setAside, e.stats.SetAside = s.setAside+uint64(count), e.stats.SetAside+uint64(count)
	e.report(Aside{Reason: Evicted, Subscription: s.Name, Cause: fmt.Sprintf(
		"it passed the limit of %d stored occurrences or %d stored bytes, so the oldest %d went", limits.Stored, limits.StoredBytes, count)})
}
