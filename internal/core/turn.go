package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/patterns"
)

// A turn is one subscription's work on one document or timer.
type turn struct {
	subscription    *subscription
	results, asides int
	spent           spending
	// faults is where a value that cannot be read is counted, for as many subscriptions as sharers says.
	faults  **faults
	sharers int
	// isShared is set while a block or a stem works for all its users.
	isShared bool
	// elements counts those among members, once for all the results of a large detection.
	members  []event.Member
	elements int
	// sending has the members of the result that is being delivered.
	sending []event.Member
	// stopped is why its outputs were given up, if they were. Detection goes on.
	stopped *failure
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
		} else if known, ok := problem.(*failure); ok {
			failed = known
		} else {
			failed = &failure{Failed, fmt.Sprint("internal error: ", problem)}
		}
		e.resetStages()
	}()
	work()
	finished = true
	return nil
}

// fewestWritten keeps a low limit on stored bytes from refusing a document, of which the newest part would be kept.
const fewestWritten = 256 << 20

// writtenBytes returns how much s may store for one input, and how much of that in large entries. Those are nearly
// always copies of one value, which all the shares of a subscription would make at once.
func (e *Engine) writtenBytes(s *subscription) (bytes, bulk int) {
	limits := &e.config.Limits
	bytes = max(limits.StoredBytes, fewestWritten)
	if bulk = bytes / 8; s.isConfined {
		bulk /= e.share.Count
	}
	return bytes, max(bulk, 3*min(limits.DocumentBytes, math.MaxInt/3))
}

// beginTurn points the stages at s.
func (e *Engine) beginTurn(s *subscription) {
	e.turn = turn{subscription: s, faults: &s.faults, sharers: 1}
	e.eval.Params, e.graph.Plan, e.graph.Account = s.Params, s.program.Plan, e.accountOf(s)
	e.eval.Now, e.graph.Grace = e.now, e.cause.grace
	if s.timeline != nil {
		e.graph.Grace.IsOpen = false
	}
	e.graph.BeginTurn()
	e.sender.Begin(s.program.outputs, patterns.Cause{})
	if e.tracing != nil {
		e.tracing.beginTurn(s)
	}
	e.sender.Muted = false
	e.space.Allow(e.writtenBytes(s))
	if e.input.sender != "" {
		e.resumeSpending(s)
	}
}

// takeTurn does some work for s.
func (e *Engine) takeTurn(s *subscription, work func()) {
	e.beginTurn(s)
	for _, failed := range [...]*failure{e.contain(work), e.turn.stopped} {
		if failed != nil {
			e.setAside(failed.reason, failed.cause)
		}
	}
	if overrun := e.graph.Overrun; overrun != "" {
		e.setAside(OverLimit, "it "+string(overrun))
	}
	if e.input.sender != "" {
		e.keepSpending(s)
	}
	if s.timeline != nil {
		e.limitLanes(s)
		e.setWake(s)
	}
	if most := e.mostAsides(); e.turn.asides > most {
		e.report(Aside{Reason: OverLimit, Subscription: s.Name, Cause: fmt.Sprintf("%d more were set aside, and are only counted", e.turn.asides-most)})
	}
	if s.graft != nil {
		e.checkShare(s)
	}
	if s.account != nil && e.isTooMuch(s.account.Count, s.account.Bytes) {
		e.evict(s)
	}
}

// takeDocument gives s the occurrences that its blocks have found.
func (e *Engine) takeDocument(s *subscription) {
	if e.piece != nil {
		e.piece.takeDocument(s)
		return
	}
	if e.refusesLate(s) || e.input.sender != "" && e.skipsResult(s) {
		return
	}
	if e.input.hasFailure {
		if failed := e.failureFor(s); failed != nil {
			if !s.isLaterShare { // Every share meets the same failure.
				e.setAside(failed.reason, failed.cause)
			}
			return
		}
	}
	switch all := e.gather(s); {
	case s.graft != nil:
		e.takeWithStem(s, all)
	case s.timeline != nil:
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

// foundFor returns what one of s's blocks has made of the input, or nil.
func (e *Engine) foundFor(s *subscription, number int) *finding {
	b := s.uses[number].block
	if !e.hears(s, b) {
		return nil
	}
	return b.found
}

// hears reports whether the input is for s's block. Its own result is only for one that names it.
func (e *Engine) hears(s *subscription, b *block) bool {
	return b != nil && (e.input.sender == "" || e.input.sender != s.Name || namesItsSource(b))
}

// failureFor returns the failure of one of s's blocks, which makes it skip the document.
func (e *Engine) failureFor(s *subscription) *failure {
	for number := range s.uses {
		if found := e.foundFor(s, number); found != nil && found.failure != nil {
			return found.failure
		}
	}
	return nil
}

// gather returns the occurrences in order of element, then of block.
func (e *Engine) gather(s *subscription) (all []*event.Occurrence) {
	blocks := 0
	for number := range s.uses {
		found := e.foundFor(s, number)
		if found == nil || s.uses[number].route == throughStem {
			continue
		}
		for _, cause := range found.BadTimes {
			e.setAside(BadTime, cause)
		}
		own := e.occurrencesFor(s, number, found.Occurrences)
		if blocks++; blocks == 1 {
			all = own
		} else {
			all = append(append(e.arena.Lists.Take(len(all) + len(own))[:0], all...), own...)
		}
	}
	if s.isConfined {
		all = e.ownKeys(s, all)
	}
	if blocks > 1 {
		slices.SortStableFunc(all, func(a, b *event.Occurrence) int { return cmp.Compare(a.First, b.First) })
	}
	return all
}

func (e *Engine) takeStep(s *subscription, step eventgraph.Step) {
	if s.program.outputs.HasTargets() {
		e.output(func() { e.sender.Observe(step.Occurrences) })
	}
	for _, detection := range e.graph.Take(s.program.graph, step) {
		if limit := e.config.Limits.Rows; len(detection.Rows) > limit {
			e.setAside(OverLimit, fmt.Sprintf("it gives more than the limit of %d rows", limit))
		} else {
			e.output(func() { e.sender.Accept(detection) })
		}
	}
}

// output does some work of the outputs, unless such work has failed in this turn.
// The failure must not reach the composite, a part of which others may share.
func (e *Engine) output(work func()) {
	if e.turn.stopped == nil {
		e.turn.stopped = e.contain(work)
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
