package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A cause is why something does not match.
type cause struct {
	kind Kind
	pos  plan.Pos
	text string
	// isAlike is set if what was there instead looks like what was wanted.
	isAlike bool
	// isJoin is set if a value from outside the pattern was not found, which says little about any one element.
	isJoin bool
}

// A probe finds out why a pattern does not match. Whether it does is for the engine's matcher to say.
//
// It tries every way to match, part by part as they are written, and blames the part at which
// the attempt that got furthest failed.
type probe struct {
	*query
	page   *page
	budget *event.Budget
	// places counts where each variable is written in the pattern.
	places map[plan.Var]int
	// bound has the values of variables, and where each was found.
	bound map[plan.Var]finding
	// later are the optional and negated parts that wait for the required ones.
	later []deferred

	progress, furthest int
	best               *cause
	// quiet counts the optional and negated parts being tried, whose failures are no fault.
	quiet int
}

type finding struct {
	text    string
	element int32
	// isGiven marks one from outside the pattern.
	isGiven bool
	// isOpen marks a missing value that a later optional part may give.
	isOpen bool
}

type deferred struct {
	part    *plan.Pattern
	attr    *plan.AttrPattern
	element int32
}

func newProbe(q *query, page *page, pattern *plan.Pattern, budget *event.Budget) *probe {
	p := &probe{query: q, page: page, budget: budget, places: map[plan.Var]int{}, bound: map[plan.Var]finding{}}
	for _, v := range variablesIn(pattern, true) {
		p.places[v]++
	}
	return p
}

func (p *probe) work() { p.budget.Try(1) }

// fail notes a cause if no attempt has got further. Of those that get as far, one with a look-alike wins.
func (p *probe) fail(isAlike bool, describe func() cause) bool {
	if p.quiet == 0 && (p.best == nil || p.progress > p.furthest || p.progress == p.furthest && isAlike && !p.best.isAlike) {
		c := describe()
		c.isAlike = c.isAlike || isAlike
		p.best, p.furthest = &c, p.progress
	}
	return false
}

// passed goes on with one more thing matched.
func (p *probe) passed(next func() bool) bool {
	p.progress++
	defer func() { p.progress-- }()
	return next()
}

// matches tries a whole pattern, or an optional or negated part, at an element. Its own such parts come last.
func (p *probe) matches(part *plan.Pattern, e int32, next func() bool) bool {
	outer := p.later
	p.later = nil
	defer func() { p.later = outer }()
	return p.element(part, e, func() bool {
		later := slices.Clone(p.later)
		slices.SortStableFunc(later, func(a, b deferred) int { return cmp.Compare(a.rank(), b.rank()) })
		return p.deferred(later, next)
	})
}

func (d deferred) rank() int {
	if d.part != nil && d.part.Negated {
		return 1
	}
	return 0
}

func (p *probe) element(part *plan.Pattern, e int32, next func() bool) bool {
	p.work()
	if part.Index >= 0 && p.page.position(e) != part.Index {
		return p.fail(false, func() cause {
			return cause{kind: MissElement, pos: part.Pos, text: fmt.Sprintf("%s has no %s; positions count from 0", p.page.where(p.page.Elements[e].Parent), p.tag(part))}
		})
	}
	values := func() bool {
		at, whole := place{e, ""}, func() string { return p.page.Value(e) }
		content := whole
		if p.page.IsNil(e) {
			content = func() string { return absent }
		}
		return p.equals(part.Equals, part.Pos, at, content, func() bool {
			return p.bind(part.Content, part.Pos, at, content, func() bool { return p.bind(part.Element, part.Pos, at, whole, next) })
		})
	}
	inside := func() bool {
		return p.attributes(part.Attrs, e, func() bool { return p.children(part.Children, e, values) })
	}
	return p.bind([]plan.Var{part.Tag}, part.Pos, place{e, "name()"}, func() string { return normalized(p.page.Local(e)) }, func() bool {
		return p.bind([]plan.Var{part.IndexVar}, part.Pos, place{e, "position()"}, func() string { return strconv.Itoa(p.page.position(e)) }, func() bool {
			return p.passed(inside)
		})
	})
}

// A place is an element, or something that it has.
type place struct {
	element int32
	part    string
}

func (p *probe) spell(at place) string {
	if at.part == "" {
		return p.page.pathOf(at.element)
	}
	return p.page.pathOf(at.element) + "/" + at.part
}

func (p *probe) equals(wanted plan.Param, pos plan.Pos, at place, read func() string, next func() bool) bool {
	if wanted == plan.NoParam {
		return next()
	}
	want, got := p.Params[wanted].String(), read()
	if want == got {
		return p.passed(next)
	}
	how := difference(got, want)
	return p.fail(how != "", func() cause {
		return cause{kind: MissValue, pos: pos, text: fmt.Sprintf("%s is %s, not %s%s", p.spell(at), quoteOrNil(got), quote(want), aside(how))}
	})
}

func quoteOrNil(text string) string {
	if text == absent {
		return "marked xsi:nil"
	}
	return quote(text)
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return "; " + text
}

// bind gives variables a value, or tests those that have one.
func (p *probe) bind(vars []plan.Var, pos plan.Pos, at place, read func() string, next func() bool) bool {
	if len(vars) == 0 || vars[0] == plan.NoVar {
		return next()
	}
	v, got := vars[0], read()
	rest := func() bool { return p.bind(vars[1:], pos, at, read, next) }
	known, isBound := p.bound[v]
	switch {
	case !isBound:
		p.bound[v] = finding{text: got, element: at.element}
		defer delete(p.bound, v)
		return rest()
	case known.isOpen:
		p.bound[v] = finding{text: got, element: at.element}
		defer func() { p.bound[v] = known }()
		return rest()
	case known.text == got && got != absent:
		return p.passed(rest)
	}
	how := difference(got, known.text)
	return p.fail(how != "", func() cause {
		text := fmt.Sprintf("%s is %s, but %s is %s", p.spell(at), quoteOrNil(got), p.variable(v), quote(known.text))
		if known.text == absent {
			text = fmt.Sprintf("%s is missing, so %s cannot equal it", p.variable(v), p.spell(at))
		} else if !known.isGiven {
			text += " from " + p.page.pathOf(known.element)
		}
		return cause{kind: MissValue, pos: pos, text: text + aside(how), isJoin: known.isGiven || known.text == absent}
	})
}

// absent stands for a missing value. No XML holds it.
const absent = "\x00"

func (p *probe) attributes(all []plan.AttrPattern, e int32, next func() bool) bool {
	if len(all) == 0 {
		return next()
	}
	rest := func() bool { return p.attributes(all[1:], e, next) }
	if all[0].Optional {
		return p.postpone(deferred{attr: &all[0], element: e}, rest)
	}
	return p.attribute(&all[0], e, rest)
}

func (p *probe) attribute(wanted *plan.AttrPattern, e int32, next func() bool) bool {
	found := false
	first, end := p.page.Elements[e].Attr, p.page.Elements[e].AttrEnd
	if !wanted.Name.Qualified && !wanted.IsAny() {
		first, end = p.page.AttrsFor(e, wanted.Name.Local)
	}
	for a := first; a < end; a++ {
		if p.work(); !wanted.IsAny() && !fits(wanted.Name, p.page.AttrLocal(a), p.page.AttrURI(a)) {
			continue
		}
		found = true
		at, read := place{e, "@" + p.page.AttrLocal(a)}, func() string { return p.page.AttrValue(a) }
		value := func() bool {
			return p.equals(wanted.Equals, wanted.Pos, at, read, func() bool { return p.bind([]plan.Var{wanted.Var}, wanted.Pos, at, read, next) })
		}
		name := func() string { return normalized(p.page.AttrLocal(a)) }
		if p.passed(func() bool {
			return p.bind([]plan.Var{wanted.NameVar}, wanted.Pos, place{e, at.part + "/name()"}, name, value)
		}) {
			return true
		}
	}
	if !found && wanted.IsAny() {
		return p.fail(false, func() cause {
			return cause{kind: MissAttribute, pos: wanted.Pos, text: p.page.pathOf(e) + " has no attributes"}
		})
	}
	return !found && p.fail(false, func() cause { return p.whyNoAttribute(wanted, e) })
}

func (p *probe) children(all []*plan.Pattern, e int32, next func() bool) bool {
	if len(all) == 0 {
		return next()
	}
	part, rest := all[0], func() bool { return p.children(all[1:], e, next) }
	if part.Optional || part.Negated {
		return p.postpone(deferred{part: part, element: e}, rest)
	}
	ends := p.page.follow(part.Path, []int32{e}, p.work)
	if len(ends) == 0 {
		return p.fail(false, func() cause { return p.whyNoElement(part, []int32{e}, e) })
	}
	return p.tryEach(ends, func(end int32, next func() bool) bool { return p.element(part, end, next) }, rest)
}

// tryEach goes on from each way that a part matches. Ways that bind nothing which is
// written again all fare alike, so of those it goes on from only the first.
func (p *probe) tryEach(ends []int32, try func(int32, func() bool) bool, next func() bool) bool {
	later, tried := len(p.later), map[string]bool{}
	return slices.ContainsFunc(ends, func(end int32) bool {
		return try(end, func() bool {
			way := p.way(p.later[min(later, len(p.later)):])
			if tried[way] {
				return false
			}
			tried[way] = true
			return next()
		})
	})
}

func (p *probe) way(later []deferred) string {
	var way []byte
	for _, v := range slices.Sorted(maps.Keys(p.bound)) {
		if p.places[v] > 1 {
			way = fmt.Appendf(way, "%d=%q", v, p.bound[v].text)
		}
	}
	for _, d := range later {
		way = fmt.Appendf(way, " %d", d.element)
	}
	return string(way)
}
