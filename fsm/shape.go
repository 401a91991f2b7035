package fsm

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Shape is a block without its constants: how to match it, and what the index can test first.
type Shape struct {
	Block *match.Block

	main route
	// Every match passes all the conditions, and has a number inside the bounds of each place.
	conditions []condition
	bounds     []bound
	// required are places that a match has. Those that only bind a variable are weak.
	required, weak []*place
}

// A place is where a value is found, from the main element.
type place struct {
	route  route
	source source
	// attribute is a local name.
	attribute string
	// label is set for the content of an element that is told from its siblings by an attribute, as in <Data Name="Image">.
	label *plan.AttrPattern
}

type source uint8

const (
	fromContent source = iota
	fromAttribute
	fromName
	fromSubject
)

// A condition holds if one of its tests does.
type condition []test

type test struct {
	place *place
	op    operator
	// lower is set if the value is put in lower case first.
	lower    bool
	constant constant
}

type operator uint8

const (
	equals operator = iota
	startsWith
	endsWith
	isLike
)

// A bound is a lower or upper limit on the number that one variable holds.
type bound struct {
	place    *place
	upper    bool
	constant constant
}

// A constant is a subscription's param or, with NoParam, the literal.
type constant struct {
	param   plan.Param
	literal value.Value
}

func (c constant) in(params []value.Value) value.Value {
	if c.param == plan.NoParam {
		return c.literal
	}
	return params[c.param]
}

// Compile prepares one block of a plan.
func Compile(p *plan.Plan, number int) *Shape {
	a := analysis{Shape: &Shape{Block: match.Compile(p, number)}, operands: map[plan.Var]operand{}}
	pattern := a.Block.Pattern
	if pattern == nil {
		a.main = route{{label: anyElement}}
		return a.Shape
	}
	if !pattern.Root {
		a.main = route{{label: anyDepth}}
	}
	a.main = a.main.then(pattern.Path)
	a.addPart(pattern, nil)
	for _, s := range a.Block.Steps {
		a.addStep(s)
	}
	return a.Shape
}

// then returns r followed by a path. What a route cannot say of that becomes a wildcard.
func (r route) then(p *plan.Path) route {
	r = slices.Clip(r)
	switch {
	case p.Op == plan.Named:
		return append(r, step{p.Name.Local, p.Dotted})
	case p.Op == plan.Concat:
		for _, part := range p.Parts {
			r = r.then(part)
		}
		return r
	case p.Op == plan.OneOrMore:
		return r.deeper().then(p.Parts[0])
	case p.Op == plan.AnyName || p.Op == plan.Choice && !slices.ContainsFunc(p.Parts, isNoStep):
		return append(r, step{label: anyElement})
	}
	return r.deeper()
}

func isNoStep(p *plan.Path) bool { return p.Op != plan.Named && p.Op != plan.AnyName }

func (r route) deeper() route {
	if len(r) > 0 && r[len(r)-1].label == anyDepth {
		return r
	}
	return append(slices.Clip(r), step{label: anyDepth})
}

// lastNames returns the names in which p can end, or nil if it can end in any, or in a dotted run.
func lastNames(p *plan.Path) (names []string) {
	switch p.Op {
	case plan.Named:
		if !p.Dotted {
			return []string{p.Name.Local}
		}
	case plan.Concat, plan.OneOrMore:
		return lastNames(p.Parts[len(p.Parts)-1])
	case plan.Choice:
		for _, part := range p.Parts {
			more := lastNames(part)
			if names = append(names, more...); more == nil {
				return nil
			}
		}
	}
	return names
}
