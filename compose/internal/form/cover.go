package form

import "slices"

// maxSearchSteps bounds one comparison, which is NP-complete at worst. One that runs out finds no match.
const maxSearchSteps = 50_000

// A search looks for variables of a narrow pattern to stand for those of a wide one. Each of its methods
// calls next for every way in which its own part matches, until that says the rest matches too.
type search struct {
	// isFixed tells the variables that can stand only for themselves. It may be nil.
	isFixed func(*variable) bool
	pairs   []variablePair
	steps   int
}

type variablePair struct{ wide, narrow *variable }

func done() bool { return true }

func always(*variable) bool { return true }

// implies reports whether every row that passes the narrow test passes the wide one.
func implies(narrow, wide *term) bool {
	s := search{isFixed: always}
	return s.coverTest(wide, narrow, done)
}

// covers reports whether the wide part of a pattern matches wherever the narrow one does.
func covers(wide, narrow *term) bool {
	s := search{isFixed: always}
	return s.cover(wide, narrow, done)
}

func (s *search) isSpent() bool {
	s.steps++
	return s.steps > maxSearchSteps
}

func (s *search) pair(wide, narrow *variable, next func() bool) bool {
	if s.isFixed != nil && (s.isFixed(wide) || wide == narrow) {
		return wide == narrow && next()
	}
	for _, p := range s.pairs {
		if p.wide == wide || p.narrow == narrow {
			return p == variablePair{wide, narrow} && next()
		}
	}
	s.pairs = append(s.pairs, variablePair{wide, narrow})
	found := next()
	s.pairs = s.pairs[:len(s.pairs)-1]
	return found
}

// same matches terms that differ only in their variables.
func (s *search) same(a, b *term, next func() bool) bool {
	switch {
	case a.kind != b.kind || a.text != b.text || a.rank != b.rank || len(a.args) != len(b.args) || s.isSpent():
		return false
	case a.variable != nil:
		return s.pair(a.variable, b.variable, next)
	case a.isUnordered():
		return oneEach(a.args, b.args, make([]bool, len(b.args)), s.same, next)
	}
	return inOrder(a.args, b.args, s.same, next)
}

// cover matches a block or pattern with one that has all its conditions, and maybe more.
func (s *search) cover(wide, narrow *term, next func() bool) bool {
	if wide.isExpression() {
		return narrow.isExpression() && s.coverTest(wide, narrow, next)
	}
	if wide.kind != narrow.kind || wide.rank != narrow.rank || s.isSpent() {
		return false
	}
	switch wide.kind {
	case blockTerm:
		return wide.text == narrow.text && someEach(wide.args, narrow.args, s.cover, func() bool { return s.bindsAlike(wide, narrow) && next() })
	case elementTerm, xpathTerm:
		return wide.text == narrow.text && someEach(wide.args, narrow.args, s.cover, next)
	case sourceTerm:
		return subjectCovers(wide.text, narrow.text) && s.cover(wide.args[0], narrow.args[0], next)
	case extensionTerm:
		return wide.text == narrow.text && inOrder(wide.args, narrow.args, s.cover, next)
	case attributeTerm:
		if len(wide.args) == 0 {
			return wide.text == narrow.text && next()
		}
	}
	return s.same(wide, narrow, next)
}

// bindsAlike reports whether the narrow block leaves alone the variables that the wide one has only in optional or
// negated parts. A further place for such a variable is no further condition: it may give a value that was missing.
func (s *search) bindsAlike(wide, narrow *term) bool {
	required := map[*variable]bool{}
	eachRequired(wide.args[0].args[0], "", func(_ string, t *term) { required[t.variable] = true })
	return !slices.ContainsFunc(wide.uncertainVariables(), func(v *variable) bool {
		other := v
		if i := slices.IndexFunc(s.pairs, func(p variablePair) bool { return p.wide == v }); i >= 0 {
			other = s.pairs[i].narrow
		}
		return !required[v] && wide.placesOf(v) != narrow.placesOf(other)
	})
}

func (t *term) uncertainVariables() (all []*variable) {
	if t.kind == optionalTerm || t.kind == negatedTerm {
		return t.variables()
	}
	for _, arg := range t.args {
		all = append(all, arg.uncertainVariables()...)
	}
	return all
}

// placesOf counts a block's mentions of v outside its tests.
func (t *term) placesOf(v *variable) (count int) {
	for _, part := range t.args {
		part.eachVariable(func(mentioned *variable) {
			if mentioned == v && !part.isExpression() {
				count++
			}
		})
	}
	return count
}

func (s *search) coverTest(wide, narrow *term, next func() bool) bool {
	one := func(t *term) []*term { return []*term{t} }
	switch {
	case s.isSpent():
		return false
	case wide.is(commutativeTerm, "AND"):
		return someEach(wide.args, one(narrow), s.coverTest, next)
	case narrow.is(commutativeTerm, "OR"):
		return someEach(narrow.args, one(wide), func(n, w *term, next func() bool) bool { return s.coverTest(w, n, next) }, next)
	case wide.is(commutativeTerm, "OR") && slices.ContainsFunc(wide.args, func(w *term) bool { return s.coverTest(w, narrow, next) }):
		return true
	case narrow.is(commutativeTerm, "AND"):
		return someEach(one(wide), narrow.args, s.coverTest, next)
	}
	if x, outer, ok := boundIn(wide); ok {
		y, inner, ok := boundIn(narrow)
		return ok && inner.within(outer) && s.same(x, y, next)
	}
	return s.same(wide, narrow, next)
}

// A matcher is a method of search.
type matcher[T any] = func(wide, narrow T, next func() bool) bool

func inOrder[T any](wide, narrow []T, match matcher[T], next func() bool) bool {
	switch {
	case len(wide) != len(narrow):
		return false
	case len(wide) == 0:
		return next()
	}
	return match(wide[0], narrow[0], func() bool { return inOrder(wide[1:], narrow[1:], match, next) })
}

// someEach matches each wide item with any narrow one.
func someEach[T any](wide, narrow []T, match matcher[T], next func() bool) bool {
	if len(wide) == 0 {
		return next()
	}
	rest := func() bool { return someEach(wide[1:], narrow, match, next) }
	return slices.ContainsFunc(narrow, func(n T) bool { return match(wide[0], n, rest) })
}

// oneEach matches each wide item with a narrow one of its own, which it marks as taken.
func oneEach[T any](wide, narrow []T, taken []bool, match matcher[T], next func() bool) bool {
	if len(wide) == 0 {
		return next()
	}
	rest := func() bool { return oneEach(wide[1:], narrow, taken, match, next) }
	for i, n := range narrow {
		if taken[i] {
			continue
		}
		if taken[i] = true; match(wide[0], n, rest) {
			return true
		}
		taken[i] = false
	}
	return false
}
