package plan

import (
	"fmt"
	"reflect"
)

// DetectsAs reports whether two subscriptions have the same blocks and composite, with the same constants and
// names of variables. They can differ in their windows, in what they keep, and in all that follows a detection.
func (s *Subscription) DetectsAs(other *Subscription) bool {
	return s.Plan.DocumentTime == other.Plan.DocumentTime && s.signDetection() == other.signDetection()
}

func (s *Subscription) signDetection() string {
	w := signer{whole: s}
	for number := range s.Plan.Blocks {
		w.blocks = append(w.blocks, number)
	}
	w.write(reflect.ValueOf(s.Plan.Root))
	w.write(reflect.ValueOf(s.Plan.Blocks))
	return w.text.String()
}

// detecting clears the fields that DetectsAs leaves out, and spells out the variables and constants.
func (s *Subscription) detecting(x any) any {
	switch x := x.(type) {
	case Var:
		if x != NoVar {
			return fmt.Sprint(s.Plan.Vars[x].Name, s.Plan.namesakesBefore(x))
		}
	case Param:
		if x != NoParam {
			return s.Params[x]
		}
	case Block:
		x.Var, x.Keep, x.MemberNeeds, x.Params, x.Factors = NoVar, nil, 0, nil, nil
		return x
	case Guard:
		x.For = 0
		return x
	case Node:
		x.Vars = nil
		if x.Op != Leaf && x.Op != Session {
			x.Window = 0
		}
		if x.Op != Every && x.Op != Session {
			x.Period = 0
		}
		return x
	}
	return x
}

func (p *Plan) namesakesBefore(v Var) (n int) {
	for _, earlier := range p.Vars[:v] {
		if earlier.Name == p.Vars[v].Name {
			n++
		}
	}
	return n
}

// Counterpart returns the variable of another plan that a snapshot would take v from, or NoVar.
func (p *Plan) Counterpart(v Var, in *Plan) Var {
	for i, variable := range in.Vars {
		if variable.Name == p.Vars[v].Name && in.namesakesBefore(Var(i)) == p.namesakesBefore(v) {
			return Var(i)
		}
	}
	return NoVar
}
