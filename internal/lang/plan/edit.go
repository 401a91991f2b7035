package plan

import "slices"

// Reach returns a block whose rows hold every node that an edit is meant for, whether or not b matches there.
// It keeps the way to the edit's variable and the fixed tests along it. What the edit reads is optional, and all else is gone.
func (b *Block) Reach(edit Edit) *Block {
	r := reach{way: []Var{edit.Var}, read: slices.Clone(edit.Own)}
	wide := *b
	wide.Steps, wide.From, wide.To, wide.Factors = nil, nil, nil, nil
	for _, step := range slices.Backward(b.Steps) {
		if kept := r.step(*step); kept != nil {
			wide.Steps = slices.Insert(wide.Steps, 0, kept)
		}
	}
	if b.Pattern != nil {
		wide.Pattern, _ = r.pattern(*b.Pattern)
	}
	return &wide
}

type reach struct {
	// way has the edited variable and those that it is found in. read has the others that are still needed.
	way, read []Var
}

func (r *reach) needs(v Var) bool { return slices.Contains(r.way, v) || slices.Contains(r.read, v) }

// step returns what is left of s, or nil. Steps are given last first, so it is known what the later ones need.
func (r *reach) step(s Step) *Step {
	if s.Kind == Let && len(s.Given) == 0 && r.needs(s.Var) {
		r.read = append(r.read, s.Reads...)
		return &s
	}
	if s.Pattern == nil || s.Not {
		return nil
	}
	binds := slices.DeleteFunc(slices.Clone(s.Pattern.Vars), func(v Var) bool { return slices.Contains(s.Given, v) || !r.needs(v) })
	if len(binds) == 0 {
		return nil
	}
	if slices.ContainsFunc(binds, func(v Var) bool { return slices.Contains(r.way, v) }) {
		s.Pattern, _ = r.pattern(*s.Pattern)
		s.Given = nil // A join is a test like any other.
		if s.Kind == InVariable {
			r.way = append(r.way, s.Var)
		}
	} else {
		optional := *s.Pattern
		s.Pattern, optional.Optional = &optional, true
		if s.Kind == InVariable {
			r.read = append(r.read, s.Var)
		}
	}
	r.read = slices.Concat(r.read, s.Given, s.Reads)
	return &s
}

// pattern returns what is left of p, and the variables that it was written with.
func (r *reach) pattern(p Pattern) (_ *Pattern, written []Var) {
	attrs, children := p.Attrs, p.Children
	p.Attrs, p.Children = nil, nil
	written = slices.Concat([]Var{p.Tag, p.IndexVar}, p.Content, p.Element)
	for _, a := range attrs {
		written = append(written, a.NameVar, a.Var)
		if a.Var == NoVar || r.needs(a.Var) || r.needs(a.NameVar) {
			a.Optional = a.Optional || a.Var != NoVar && !slices.Contains(r.way, a.Var)
			p.Attrs = append(p.Attrs, a)
		}
	}
	for _, child := range children {
		if child.Negated {
			continue
		}
		kept, vars := r.pattern(*child)
		written = append(written, vars...)
		switch {
		case len(vars) == 0:
			p.Children = append(p.Children, child)
		case slices.ContainsFunc(vars, r.needs):
			kept.Optional = !slices.ContainsFunc(vars, func(v Var) bool { return slices.Contains(r.way, v) })
			p.Children = append(p.Children, kept)
		}
	}
	return &p, slices.DeleteFunc(written, func(v Var) bool { return v == NoVar })
}
