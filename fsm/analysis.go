package fsm

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// An analysis finds what a block's pattern and filters demand of every match.
type analysis struct {
	*Shape
	operands map[plan.Var]operand
}

// An operand is an expression whose value is that of a place.
type operand struct {
	place *place
	lower bool
}

func (a *analysis) addPart(p *plan.Pattern, at route) {
	content, name := &place{route: at}, &place{route: at, source: fromName}
	if i := slices.IndexFunc(p.Attrs, isLabel); i >= 0 && len(at) > 0 {
		content.label = &p.Attrs[i]
	}
	if names := lastNames(p.Path); len(names) > 1 {
		var c condition
		for _, n := range names {
			c = append(c, test{place: name, constant: constant{plan.NoParam, value.Normalized(n)}})
		}
		a.conditions = append(a.conditions, c)
	}
	a.bind(name, p.Tag)
	a.bind(content, p.Content...)
	isLeaf := !a.addEquals(content, p.Equals)
	for _, attr := range p.Attrs {
		if !attr.Optional {
			isLeaf = false
			a.addAttribute(attr, &place{route: at, source: fromAttribute, attribute: attr.Name.Local})
		}
	}
	for _, child := range p.Children {
		if !child.Optional && !child.Negated {
			isLeaf = false
			a.addPart(child, at.then(child.Path))
		}
	}
	if isLeaf && len(at) > 0 {
		a.require(content, len(p.Content)+len(p.Element) > 0)
	}
}

func isLabel(attr plan.AttrPattern) bool { return !attr.Optional && attr.Equals != plan.NoParam }

func (a *analysis) addAttribute(attr plan.AttrPattern, at *place) {
	if a.bind(at, attr.Var); !a.addEquals(at, attr.Equals) {
		a.require(at, attr.Var != plan.NoVar)
	}
}

func (a *analysis) require(at *place, binds bool) {
	if binds {
		a.weak = append(a.weak, at)
	} else {
		a.required = append(a.required, at)
	}
}

func (a *analysis) addEquals(at *place, p plan.Param) bool {
	if p != plan.NoParam {
		a.conditions = append(a.conditions, condition{{place: at, constant: constant{param: p}}})
	}
	return p != plan.NoParam
}

func (a *analysis) bind(at *place, vars ...plan.Var) {
	for _, v := range vars {
		if _, known := a.operands[v]; !known && v != plan.NoVar {
			a.operands[v] = operand{place: at}
		}
	}
}

func (a *analysis) addStep(s *plan.Step) {
	switch s.Kind {
	case plan.Let:
		if o, ok := a.operand(s.Expr); ok && len(s.Given) == 0 {
			a.operands[s.Var] = o
		}
	case plan.Filter:
		if c := a.condition(s.Expr); c != nil {
			a.conditions = append(a.conditions, c)
		} else {
			a.addBound(s.Expr)
		}
	}
}

func (a *analysis) operand(e *plan.Expr) (operand, bool) {
	if e.Op == plan.Call && e.Name == "lower" {
		o, ok := a.operand(e.Args[0])
		return operand{o.place, true}, ok
	}
	o, ok := a.operands[e.Var]
	return o, ok && e.Op == plan.Read
}

func constantOf(e *plan.Expr) (constant, bool) {
	if e.Op == plan.Literal {
		return constant{plan.NoParam, e.Value}, true
	}
	return constant{param: e.Param}, e.Op == plan.Constant
}

var textOperators = map[string]operator{"starts_with": startsWith, "ends_with": endsWith, "like": isLike}

// condition returns tests of which one passes whenever e is true, or nil if it knows of none.
func (a *analysis) condition(e *plan.Expr) (c condition) {
	switch e.Op {
	case plan.Equal:
		return append(a.tests(equals, e.Args[0], e.Args[1:]), a.tests(equals, e.Args[1], e.Args[:1])...)
	case plan.In:
		return a.tests(equals, e.Args[0], e.Args[1:])
	case plan.Call:
		if op, ok := textOperators[e.Name]; ok {
			return a.tests(op, e.Args[0], e.Args[1:])
		}
	case plan.And:
		for i := 0; i < len(e.Args) && c == nil; i++ {
			c = a.condition(e.Args[i])
		}
	case plan.Or:
		for _, arg := range e.Args {
			more := a.condition(arg)
			if c = append(c, more...); more == nil {
				return nil
			}
		}
	}
	return c
}

func (a *analysis) tests(op operator, subject *plan.Expr, against []*plan.Expr) (c condition) {
	o, isOperand := a.operand(subject)
	for _, e := range against {
		k, isConstant := constantOf(e)
		if !isOperand || !isConstant {
			return nil
		}
		c = append(c, test{o.place, op, o.lower, k})
	}
	return c
}

func (a *analysis) addBound(e *plan.Expr) {
	if e.Op < plan.Less || e.Op > plan.GreaterOrEqual {
		return
	}
	for side := range 2 {
		o, isOperand := a.operand(e.Args[side])
		if k, isConstant := constantOf(e.Args[1-side]); isOperand && isConstant && !o.lower {
			a.bounds = append(a.bounds, bound{o.place, (e.Op <= plan.LessOrEqual) == (side == 0), k})
		}
	}
}
