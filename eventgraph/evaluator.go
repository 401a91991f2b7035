package eventgraph

import (
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Evaluator takes steps. The engine points it at one subscription after another.
// Work for the outputs that passes what MaxRows allows ends in an event.Overrun panic.
type Evaluator struct {
	Arena *event.Arena
	Eval  *eval.Context
	Plan  *plan.Plan
	// Account holds the subscription's stores.
	Account *state.Account
	MaxRows int
	// Overrun is set once a node has given up an occurrence in this turn.
	Overrun event.Overrun
	Grace   Grace
	// OnBadTime is told of an occurrence whose UNTIL cannot be read.
	OnBadTime func(o *event.Occurrence, cause string)
	// Trace, if set, is told what happens to each occurrence.
	Trace func(trace.Event)
	// OnDetect, if set, is told what the operator at a path detects.
	OnDetect func(path string, found []*event.Occurrence)

	step Step
	// budget is the allowance at hand: that of the outputs, or a node's.
	budget     *allowance
	outputs    allowance
	allowances []allowance
	key        []byte
	hashes     []uint64
	partners   []*state.Entry
	// failed is the predicate that last turned a row down.
	failed *plan.Expr
	// period is the last that a schedule was asked for, as all keys want the same one.
	period scheduled
}

// Step is one matched element, or one timer that has fired.
type Step struct {
	Number event.Step
	Time   interval.Time
	// Occurrences are the element's, in order of block.
	Occurrences []*event.Occurrence
	// Feeds stand in for parts, which are then not evaluated.
	Feeds []Feed

	// fired is the node whose timer this is, and detected what that node gives.
	fired    *node
	detected *event.Occurrence
}

// Take takes a step, and returns what the graph's root detects.
func (v *Evaluator) Take(g *Graph, step Step) []*event.Occurrence {
	v.Arena.Shed()
	v.step = step
	return v.detect(g.root)
}

// Ring removes an entry whose alarm is due. If its node detects, it returns the step to take.
func (v *Evaluator) Ring(alarm *state.Entry, number event.Step) (Step, bool) {
	defer alarm.Remove()
	n := alarm.Store().Role.(*node)
	v.step = Step{Number: number, Time: alarm.Due, fired: n}
	switch n.Op {
	case plan.Deadline:
		v.attempt(n, func() { v.step.detected = v.passDeadline(n, alarm) })
	case plan.Silence:
		v.step.detected = v.endSilence(alarm)
	case plan.Session:
		v.step.detected = v.endSession(n, alarm, alarm.Due)
	default:
		v.step.detected = v.endPeriod(n, alarm)
	}
	return v.step, v.step.detected != nil
}

// Owner returns the node that a store belongs to, and the guard if it is one's, or nil.
func Owner(s *state.Store) (*plan.Node, *plan.Guard) {
	n, g := ownerOf(s.Spec)
	if n == nil {
		return nil, nil
	} else if g == nil {
		return n.Node, nil
	}
	return n.Node, g.Guard
}

func ownerOf(spec *state.Spec) (*node, *guard) {
	switch role := spec.Role.(type) {
	case *node:
		return role, nil
	case *guard:
		return role.node, role
	}
	return nil, nil
}

// detect returns the occurrences of n in the current step.
func (v *Evaluator) detect(n *node) []*event.Occurrence {
	if fed := v.step.feedOf(n); fed != nil {
		return fed.Occurrences
	}
	var found []*event.Occurrence
	switch n.Op {
	case plan.Leaf:
		return v.keep(n, v.occurrencesOf(n.Block))
	case plan.Either:
		for i := len(n.operands) - 1; i >= 0; i-- {
			for _, o := range v.detect(n.operands[i]) {
				found = v.Arena.Lists.Append(found, o)
			}
		}
		found = v.keep(n, found)
	case plan.FollowedBy, plan.Sequence, plan.Concatenation, plan.Timing, plan.Parallel, plan.Any:
		found = v.pairSides(n)
	case plan.Repeat:
		found = v.repeat(n)
	case plan.Lookback:
		found = v.lookBack(n)
	case plan.Over:
		found = v.slide(n)
	case plan.Deadline:
		v.awaitDeadline(n)
	case plan.Silence:
		v.breakSilence(n)
	case plan.Every:
		v.fillPeriod(n)
	case plan.Session:
		found = v.fillSession(n)
	}
	if v.step.fired == n {
		found = v.Arena.Lists.Append(nil, v.step.detected)
	}
	if v.OnDetect != nil && len(found) > 0 {
		v.OnDetect(n.path, found)
	}
	if v.Trace != nil {
		for _, o := range found {
			v.note(trace.Detected, n, o, nil)
		}
	}
	return found
}

func (v *Evaluator) occurrencesOf(block int) []*event.Occurrence {
	all := v.step.Occurrences
	from := 0
	for from < len(all) && int(all[from].Members[0].Block) != block {
		from++
	}
	to := from
	for to < len(all) && int(all[to].Members[0].Block) == block {
		to++
	}
	return all[from:to:to]
}

// keep applies the window and predicates of a node that only passes occurrences on.
func (v *Evaluator) keep(n *node, all []*event.Occurrence) []*event.Occurrence {
	if n.Window == plan.Forever && len(n.Predicates) == 0 {
		return all
	}
	var kept []*event.Occurrence
	for _, o := range all {
		if !v.fits(n, o) {
			continue
		}
		var passed *event.Occurrence
		v.attempt(n, func() { passed = v.Filter(o, n.Predicates) })
		if passed != nil {
			kept = v.Arena.Lists.Append(kept, passed)
		}
	}
	return kept
}

// fits reports whether o is inside n's window.
func (v *Evaluator) fits(n *node, o *event.Occurrence) bool {
	if o.Span.Within(n.Window) {
		return true
	}
	v.note(trace.TooLong, n, o, nil)
	return false
}

// Key returns the key of o's first row. It is valid until the next call.
func (v *Evaluator) Key(o *event.Occurrence, vars []plan.Var) []byte {
	v.key = event.AppendKey(v.key[:0], o.Rows[0], vars)
	v.budget.Read(len(v.key))
	return v.key
}

func (v *Evaluator) store(number int) *state.Store { return v.Account.Store(number) }

func (v *Evaluator) note(kind trace.Kind, n *node, o, other *event.Occurrence) {
	if v.Trace != nil {
		v.Trace(trace.Event{Kind: kind, Node: n.Node, Occurrence: o, Other: other})
	}
}

func (v *Evaluator) noteUntil(kind trace.Kind, n *node, o *event.Occurrence, until interval.Time) {
	if v.Trace != nil {
		v.Trace(trace.Event{Kind: kind, Node: n.Node, Occurrence: o, Until: until})
	}
}

// drop removes a stored occurrence because of another.
func (v *Evaluator) drop(kind trace.Kind, n *node, e *state.Entry, because *event.Occurrence) {
	if v.Trace != nil {
		v.note(kind, n, e.Primary().Occurrence(), because)
	}
	e.Remove()
}

// limit drops the oldest under newest's key until at most count remain. A count of zero is no limit.
func (v *Evaluator) limit(n *node, newest *state.Entry, count int, because *event.Occurrence) {
	for b := newest.Bucket(); count > 0 && b.Len() > count; {
		v.drop(trace.Replaced, n, b.Oldest(), because)
	}
}

// capacity returns how many occurrences of an operand n keeps for each key, or zero for all.
func (n *node) capacity() int {
	if n.Context == plan.Recent {
		return 1
	}
	return n.Last
}
