package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

func (p *probe) postpone(d deferred, next func() bool) bool {
	outer := p.later
	p.later = append(slices.Clip(outer), d)
	defer func() { p.later = outer }()
	return next()
}

func (p *probe) deferred(all []deferred, next func() bool) bool {
	if len(all) == 0 {
		return next()
	}
	d, rest := all[0], func() bool { return p.deferred(all[1:], next) }
	if d.rank() == 0 {
		return p.optional(d, rest)
	}
	p.quiet++
	ends := p.page.follow(d.part.Path, []int32{d.element}, p.work)
	restore := p.markMissing(variablesIn(d.part, true), false)
	culprit := slices.IndexFunc(ends, func(e int32) bool { return p.matches(d.part, e, func() bool { return true }) })
	restore()
	p.quiet--
	if culprit < 0 {
		return p.passed(rest)
	}
	return p.fail(false, func() cause {
		return cause{kind: MissForbidden, pos: d.part.Pos, text: fmt.Sprintf("%s is there, which %s forbids", p.page.pathOf(ends[culprit]), brief(p.pattern(d.part), longestCode))}
	})
}

// optional goes on with each match of a part or, if it has none, with its variables missing.
func (p *probe) optional(d deferred, next func() bool) bool {
	quiet, progress, matched := p.quiet, p.progress, false
	open := slices.DeleteFunc(d.variables(), func(v plan.Var) bool {
		known, isBound := p.bound[v]
		return isBound && !known.isOpen
	})
	goOn := func() bool {
		defer p.markMissing(open, true)()
		inner, innerProgress := p.quiet, p.progress
		p.quiet, p.progress, matched = quiet, progress, true
		defer func() { p.quiet, p.progress = inner, innerProgress }()
		return next()
	}
	p.quiet++
	var done bool
	if d.attr != nil {
		done = p.attribute(d.attr, d.element, goOn)
	} else {
		done = slices.ContainsFunc(p.page.follow(d.part.Path, []int32{d.element}, p.work), func(e int32) bool { return p.matches(d.part, e, goOn) })
	}
	if p.quiet--; matched {
		return done
	}
	for _, v := range d.variables() {
		if _, isBound := p.bound[v]; !isBound {
			p.bound[v] = finding{text: absent, isOpen: true}
			defer delete(p.bound, v)
		}
	}
	return next()
}

// markMissing opens or closes those of some variables that are missing, and returns how to undo that.
func (p *probe) markMissing(vars []plan.Var, isOpen bool) (restore func()) {
	before := map[plan.Var]finding{}
	for _, v := range vars {
		if known := p.bound[v]; known.text == absent && known.isOpen != isOpen {
			before[v], p.bound[v] = known, finding{text: absent, isOpen: isOpen}
		}
	}
	return func() { maps.Copy(p.bound, before) }
}

func (d deferred) variables() []plan.Var {
	if d.attr != nil {
		return slices.DeleteFunc([]plan.Var{d.attr.NameVar, d.attr.Var}, func(v plan.Var) bool { return v == plan.NoVar })
	}
	return variablesIn(d.part, false)
}

// variablesIn lists a variable once for each place where it is written.
func variablesIn(part *plan.Pattern, underNegation bool) []plan.Var {
	vars := slices.Concat([]plan.Var{part.Tag, part.IndexVar}, part.Content, part.Element)
	for _, a := range part.Attrs {
		vars = append(vars, a.NameVar, a.Var)
	}
	for _, child := range part.Children {
		if underNegation || !child.Negated {
			vars = append(vars, variablesIn(child, underNegation)...)
		}
	}
	return slices.DeleteFunc(vars, func(v plan.Var) bool { return v == plan.NoVar })
}
