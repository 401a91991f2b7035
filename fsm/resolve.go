package fsm

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A resolver finds the need of one block: a shape with its constants.
//
// A block that is passed over reports no fault. Equalities and affixes count as part of the pattern, so they may
// hide one, and so may a block's narrowest range. The other tests must not. Where an earlier step reads a number or an
// address, the block is therefore also filed under that value being unreadable; and after a step that can fault in
// any other way, they are left out.
type resolver struct {
	params   []value.Value
	operands []operand
	// isCautious leaves out the tests that must not hide a fault.
	isCautious bool
	// unreadable has an atom for each way in which a step so far can fault.
	unreadable []need
}

// An operand is an expression whose value is that of a place.
type operand struct {
	place   *place
	reading reading
}

// needs returns one need for each group of a block's leaves.
func (s *Shape) needs(params []value.Value) []need {
	r := resolver{params: params}
	filters := r.filters(s)
	if len(r.unreadable) > 0 && filters.count(isBold) > 0 {
		filters = r.orUnreadable(s, filters.arranged())
	}
	parts := make([]need, 0, len(s.equalities)+2)
	for _, e := range s.equalities {
		parts = append(parts, e.place.is(params[e.param].String()))
	}
	n := all(append(parts, s.fixed, filters)...)

	const mostRequired = 4
	required := s.required
	if n.isFree() {
		required = slices.Concat(required, s.weak)
	}
	parts = append(parts[:0], needOfSubject(s.Subject(params)))
	for _, at := range required[:min(len(required), mostRequired)] {
		parts = append(parts, at.has(present))
	}
	n, rest := n.split()
	groups := []need{{parts: append(parts, n)}}
	for _, choice := range rest[:min(len(rest), mostGroups-1)] {
		// The equalities keep the group from being reached by documents that the block has nothing to do with.
		equalities := slices.DeleteFunc(slices.Clone(n.flat()), func(part need) bool { return part.kind != wholeText })
		groups = append(groups, all(append(equalities, choice)...))
	}
	return groups
}

// orUnreadable widens the need of the filters by the values that would be faults.
func (r *resolver) orUnreadable(s *Shape, filters need) need {
	// An unreadable value passes a test of its own and all below that, so the first tests on the way down need no more.
	for _, part := range filters.flat() {
		r.unreadable = slices.DeleteFunc(r.unreadable, func(n need) bool { return part.count(n.reads) == part.count(anyAtom) })
		if part.count(isBold) > 0 {
			break
		}
	}
	if len(r.unreadable) == 0 {
		return filters
	}
	cautious := resolver{params: r.params, isCautious: true}
	return anyOf(filters, all(cautious.filters(s), anyOf(r.unreadable...)))
}

func isBold(a *atom) bool { return a.isBold }

// reads reports whether a test reads the value whose being unreadable is the atom u.
func (u *atom) reads(test *atom) bool {
	if u.kind == noAddress {
		return test.place == u.place && test.kind == inNetwork
	}
	return test.place == u.place && (test.kind == number || test.kind == inRange)
}

func (r *resolver) filters(s *Shape) need {
	r.operands = make([]operand, len(s.places))
	for v, at := range s.places {
		r.operands[v].place = at
	}
	var parts, bounds []need
	wantsBound := !r.isCautious
	for _, step := range s.Block.Steps {
		o, isAlias := r.alias(step)
		switch {
		case isAlias:
			r.operands[step.Var] = o
		case step.Kind == plan.Filter:
			r.isCautious = r.isCautious || !r.watch(step.Expr)
			parts = append(parts, r.condition(step.Expr))
			if r.isCautious && wantsBound {
				bounds = append(bounds, r.bound(step.Expr))
			}
		case step.Kind == plan.InVariable || step.Kind == plan.InView || step.Pattern == nil && !r.isSafe(step.Expr):
			r.isCautious = true
		}
	}
	if ranges := joinRanges(all(bounds...).flat()); len(ranges) > 0 {
		parts = append(parts, slices.MinFunc(ranges, narrower))
	}
	return all(parts...)
}

func (r *resolver) alias(s *plan.Step) (operand, bool) {
	if s.Kind != plan.Let || len(s.Given) > 0 {
		return operand{}, false
	}
	return r.operand(s.Expr)
}

var readings = map[string]reading{"lower": inLowerCase, "upper": inUpperCase}

func (r *resolver) operand(e *plan.Expr) (operand, bool) {
	switch {
	case e.Op == plan.Read:
		return r.operands[e.Var], r.operands[e.Var].place != nil
	case e.Op == plan.Call && readings[e.Name] != asWritten:
		o, ok := r.operand(e.Args[0])
		return operand{o.place, readings[e.Name]}, ok && o.reading == asWritten
	}
	return operand{}, false
}

// constant returns the value of e, or a missing one if it is no constant.
func (r *resolver) constant(e *plan.Expr) value.Value {
	switch e.Op {
	case plan.Literal:
		return e.Value
	case plan.Constant:
		return r.params[e.Param]
	}
	return value.Value{}
}

// isSafe reports whether e gives text or nothing, and never a fault.
func (r *resolver) isSafe(e *plan.Expr) bool {
	_, isOperand := r.operand(e)
	return isOperand || r.constant(e).Kind() == value.Text
}

// watch notes how a filter can fault. It returns false if that is in some way that no atom tells.
func (r *resolver) watch(e *plan.Expr) bool {
	switch e.Op {
	case plan.And, plan.Or, plan.Not:
		return !slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return !r.watch(arg) })
	case plan.Exists:
		return e.Args[0].Op == plan.Read
	case plan.Equal, plan.NotEqual, plan.In, plan.NotIn, plan.Less, plan.LessOrEqual, plan.Greater, plan.GreaterOrEqual:
		return !slices.ContainsFunc(e.Args[1:], func(other *plan.Expr) bool { return !r.watchComparison(e.Op, e.Args[0], other) })
	case plan.Call:
		isComputed := func(arg *plan.Expr) bool { return r.constant(arg).IsMissing() }
		switch e.Name {
		case "contains", "starts_with", "ends_with":
			return r.isSafe(e.Args[0]) && r.isSafe(e.Args[1])
		case "like", "matches":
			return r.isSafe(e.Args[0]) && !slices.ContainsFunc(e.Args[1:], isComputed)
		case "in_cidr":
			return !slices.ContainsFunc(e.Args[1:], isComputed) && r.watchValue(e.Args[0], noAddress)
		}
	}
	return false
}

func (r *resolver) watchComparison(op plan.ExprOp, a, b *plan.Expr) bool {
	switch {
	case r.constant(b).Kind() == value.Number:
		return r.watchValue(a, noNumber)
	case r.constant(a).Kind() == value.Number:
		return r.watchValue(b, noNumber)
	}
	return !isOrder(op) && r.isSafe(a) && r.isSafe(b)
}

func isOrder(op plan.ExprOp) bool { return op >= plan.Less && op <= plan.GreaterOrEqual }

func (r *resolver) watchValue(e *plan.Expr, k kind) bool {
	o, ok := r.operand(e)
	if !ok || o.reading != asWritten {
		return false
	}
	if !slices.ContainsFunc(r.unreadable, func(n need) bool { return n.place == o.place && n.kind == k }) {
		r.unreadable = append(r.unreadable, o.place.has(k))
	}
	return true
}

// condition returns what holds whenever e is true.
func (r *resolver) condition(e *plan.Expr) need {
	var parts []need
	switch e.Op {
	case plan.And, plan.Or:
		for _, arg := range e.Args {
			parts = append(parts, r.condition(arg))
		}
	case plan.Equal:
		return all(r.test("=", e.Args[0], e.Args[1]), r.test("=", e.Args[1], e.Args[0]))
	case plan.In, plan.Call:
		name := e.Name
		if e.Op == plan.In {
			name = "="
		}
		for _, arg := range e.Args[1:] {
			parts = append(parts, r.test(name, e.Args[0], arg))
		}
	default:
		return r.boldly(r.bound(e))
	}
	if e.Op == plan.And {
		return all(parts...)
	}
	return anyOf(parts...)
}

// boldly returns a need that must not hide a fault, if it may be used.
func (r *resolver) boldly(n need) need {
	if r.isCautious {
		return need{}
	}
	n.isBold = n.place != nil
	for i := range n.parts {
		n.parts[i] = r.boldly(n.parts[i])
	}
	return n
}

// test returns the need of = or of a function, between an operand and a constant.
func (r *resolver) test(name string, subject, against *plan.Expr) need {
	o, isOperand := r.operand(subject)
	v := r.constant(against)
	var n need
	switch text := v.String(); {
	case !isOperand:
		return n
	case name == "=" && v.Kind() == value.Number && o.reading == asWritten:
		n = o.place.has(number)
		n.low, _ = v.Float()
		n.high = n.low
	case v.Kind() != value.Text:
	case name == "=" && o.reading == asWritten:
		n = o.place.is(text)
	case name == "=":
		n = r.literals(o, textStart+fold(text)+textEnd)
	case name == "starts_with":
		n = r.literals(o, textStart+fold(text))
	case name == "ends_with":
		n = r.literals(o, fold(text)+textEnd)
	case name == "contains":
		n = r.literals(o, fold(text))
	case name == "like":
		n = r.literals(o, literalsOfGlob(text)...)
	case name == "matches":
		n = r.boldly(o.needOfRegexp(text))
	case name == "in_cidr" && o.reading == asWritten:
		network, _ := value.ParseRange(text)
		n = r.boldly(need{atom: atom{place: o.place, kind: inNetwork, network: network.Masked()}})
	}
	if o.place.isOptional {
		return r.boldly(n)
	}
	return n
}

// literals returns the need of a text that holds all of some folded literals.
func (r *resolver) literals(o operand, literals ...string) need {
	var parts []need
	for _, text := range literals {
		for _, n := range o.holds(text).flat() {
			if !isAnchored(n.text) {
				n = r.boldly(n)
			}
			parts = append(parts, n)
		}
	}
	return all(parts...)
}

// bound returns the range that e puts a number in, if it is such a comparison.
func (r *resolver) bound(e *plan.Expr) need {
	for side := 0; side < 2 && isOrder(e.Op); side++ {
		o, isOperand := r.operand(e.Args[side])
		if v := r.constant(e.Args[1-side]); isOperand && o.reading == asWritten && v.Kind() == value.Number {
			limit, _ := v.Float()
			return o.place.beyond(limit, (e.Op <= plan.LessOrEqual) == (side == 0))
		}
	}
	return need{}
}
