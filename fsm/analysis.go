package fsm

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// An analysis finds what a block's main pattern demands of every match, and where it binds its variables.
type analysis struct {
	*Shape
	// written counts the places of each variable.
	written []int
}

func (a *analysis) addPart(p *plan.Pattern, at route, isOptional bool) {
	content, name := &place{route: at, isOptional: isOptional}, &place{route: at, source: fromName, isOptional: isOptional}
	if i := slices.IndexFunc(p.Attrs, isLabel); i >= 0 && len(at) > 0 {
		content.label = &p.Attrs[i]
	}
	if names := lastNames(p.Path); len(names) > 1 && !isOptional {
		var choices []need
		for _, n := range names {
			choices = append(choices, name.is(value.Normalized(n).String()))
		}
		a.fixed = all(a.fixed, anyOf(choices...))
	}
	a.bind(name, p.Tag)
	a.bind(nil, p.IndexVar)
	a.bind(nil, p.Element...)
	a.bind(content, p.Content...)
	isLeaf := !a.addEquals(content, p.Equals)
	for _, attr := range p.Attrs {
		if attr.IsAny() {
			a.bind(nil, attr.NameVar, attr.Var)
			continue
		}
		isLeaf = isLeaf && attr.Optional
		own := &place{route: at, source: fromAttribute, attribute: attr.Name.Local, isOptional: isOptional || attr.Optional}
		a.bind(own, attr.Var)
		if !a.addEquals(own, attr.Equals) {
			a.require(own, attr.Var != plan.NoVar)
		}
	}
	for _, child := range p.Children {
		if !child.Negated {
			isLeaf = isLeaf && child.Optional
			a.addPart(child, at.then(child.Path), isOptional || child.Optional)
		}
	}
	if isLeaf && len(at) > 0 {
		a.require(content, len(p.Content)+len(p.Element) > 0)
	}
}

func isLabel(attr plan.AttrPattern) bool {
	return !attr.Optional && !attr.IsAny() && attr.Equals != plan.NoParam
}

func (a *analysis) require(at *place, binds bool) {
	switch {
	case at.isOptional:
	case binds:
		a.weak = append(a.weak, at)
	default:
		a.required = append(a.required, at)
	}
}

func (a *analysis) addEquals(at *place, p plan.Param) bool {
	if p != plan.NoParam && !at.isOptional {
		a.equalities = append(a.equalities, equality{at, p})
	}
	return p != plan.NoParam
}

// bind notes a place of some variables, which is nil if the index cannot read it. A required place is best.
func (a *analysis) bind(at *place, vars ...plan.Var) {
	for _, v := range vars {
		if v == plan.NoVar {
			continue
		}
		a.written[v]++
		if known := a.places[v]; at != nil && (known == nil || known.isOptional) {
			a.places[v] = at
		}
	}
}

// forgetAmbiguous drops the optional places whose variable may get its value from another.
func (a *analysis) forgetAmbiguous() {
	for _, s := range a.Block.Steps {
		a.bind(nil, s.Given...)
	}
	for v, at := range a.places {
		if at != nil && at.isOptional && a.written[v] > 1 {
			a.places[v] = nil
		}
	}
}
