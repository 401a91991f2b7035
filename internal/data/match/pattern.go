package match

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A pattern is a compiled outermost pattern. It is matched into rows of nodes, with a column for each variable.
type pattern struct {
	scope
	root *part
	// vars has the variable of each column, or NoVar for one that the matcher needs for itself.
	vars []plan.Var
	// given are the columns whose values come from outside, and bound those that the pattern gives back.
	given, bound []int
	// searches counts the parts with a deep path.
	searches int
	// simple patterns compare no variable with another, so each part can be matched by itself.
	simple bool
}

// Every pattern has these columns.
const (
	questionColumn = iota
	mainColumn
	firstVariable
)

// A part is an element of a pattern.
type part struct {
	*plan.Pattern
	// search is its place among the matcher's searches, if its path is deep.
	search int
	path   path
	// tests are the attributes, and closed the children, that bind nothing.
	tests  []*plan.AttrPattern
	closed []*part
	// items bind variables, in the order in which they are written.
	items []*item
	// mayRepeat is set if two ends of the path can give the same row.
	mayRepeat bool
	// pinned parts lead to the value by which a table is searched.
	pinned bool
}

// An item is something that an element must, may or must not have.
type item struct {
	// form is what a node in column stands for. It is unused for a child.
	form   form
	column int
	attr   *plan.AttrPattern
	// nameColumn is for an attribute of any name.
	nameColumn int
	child      *part
	// deferred is set for an optional or negated item, whose column then holds the element that it is tried at.
	deferred *scope
	// joint adds the item's rows to those of the items before it.
	joint joint
}

// A scope is an item with all that it requires. Its optional and negated items are tried after that.
type scope struct {
	item    *item
	negated bool
	// anchor is the column of the element that the item is tried at, and origin numbers the rows that try it.
	anchor, origin int
	// joint adds the item's rows to those that try it.
	joint joint
	// binds are the columns that are missing if the item is optional and absent.
	binds []int
	// open are the columns of the item that only earlier optional items bind. It gives them a value if they have none.
	open  []int
	inner []*scope
}

type patternCompiler struct {
	*pattern
	// places counts where each variable is written. One that is written once under ! has none.
	places map[plan.Var]int
	// equal lists pairs of columns that a later filter wants equal.
	equal [][2]int
}

// compilePattern compiles source, which finds given bound already. The equal pairs only make it faster.
func compilePattern(source *plan.Pattern, floating bool, given []plan.Var, equal [][2]plan.Var) *pattern {
	c := patternCompiler{pattern: &pattern{vars: []plan.Var{plan.NoVar, plan.NoVar}, simple: true}, places: map[plan.Var]int{}}
	c.countPlaces(source, given)
	for _, v := range given {
		c.given = append(c.given, c.column(v))
	}
	for _, pair := range equal {
		c.equal = append(c.equal, [2]int{c.column(pair[0]), c.column(pair[1])})
	}
	c.simple = c.simple && len(given) == 0 && len(equal) == 0
	c.root = c.part(source, compilePath(source.Path, floating), &c.scope)
	c.item = &item{child: c.root}
	c.anchor, c.origin = noColumn, noColumn
	all := c.planScope(&c.scope, c.given, c.given, c.equal)
	c.joint.adds = append(c.joint.adds, mainColumn)
	eachPlace(source, false, func(v plan.Var, negated bool) {
		column := slices.Index(c.vars, v)
		if !negated && slices.Contains(all, column) && !slices.Contains(c.given, column) && !slices.Contains(c.bound, column) {
			c.bound = append(c.bound, column)
		}
	})
	slices.SortStableFunc(c.bound, func(a, b int) int {
		return slices.Index(source.Vars, c.vars[a]) - slices.Index(source.Vars, c.vars[b])
	})
	return c.pattern
}

func (c *patternCompiler) countPlaces(source *plan.Pattern, given []plan.Var) {
	live := map[plan.Var]bool{}
	eachPlace(source, false, func(v plan.Var, negated bool) {
		c.places[v]++
		live[v] = live[v] || !negated || c.places[v] > 1 || slices.Contains(given, v)
		c.simple = c.simple && c.places[v] == 1
	})
	for v, isLive := range live {
		if !isLive {
			delete(c.places, v)
		}
	}
}

func eachPlace(p *plan.Pattern, negated bool, visit func(v plan.Var, negated bool)) {
	vars := []plan.Var{p.Tag, p.IndexVar}
	for _, a := range p.Attrs {
		vars = append(vars, a.NameVar, a.Var)
	}
	for _, v := range slices.Concat(vars, p.Content, p.Element) {
		if v != plan.NoVar {
			visit(v, negated)
		}
	}
	for _, child := range p.Children {
		eachPlace(child, negated || child.Negated, visit)
	}
}

func (c *patternCompiler) column(v plan.Var) int {
	if i := slices.Index(c.vars, v); i >= 0 && v != plan.NoVar {
		return i
	}
	c.vars = append(c.vars, v)
	return len(c.vars) - 1
}

func (c *patternCompiler) part(source *plan.Pattern, path path, s *scope) *part {
	p := &part{Pattern: source, path: path}
	if path.deep {
		p.search = c.searches
		c.searches++
	}
	c.bind(p, asName, source.Tag)
	c.bind(p, asPosition, source.IndexVar)
	for i := range source.Attrs {
		a := &source.Attrs[i]
		switch binds := c.places[a.Var] > 0 || c.places[a.NameVar] > 0; {
		case binds && a.Optional:
			c.postpone(p, s, &scope{item: c.attribute(a)})
		case binds:
			p.items = append(p.items, c.attribute(a))
		case !a.Optional:
			p.tests = append(p.tests, a)
		}
	}
	if len(source.Children) == 0 {
		c.bind(p, asContent, source.Content...)
	}
	for _, child := range source.Children {
		c.child(p, s, shortened(child))
	}
	if len(source.Children) > 0 {
		c.bind(p, asContent, source.Content...)
	}
	c.bind(p, asElement, source.Element...)
	return p
}

func (c *patternCompiler) attribute(a *plan.AttrPattern) *item {
	it := &item{form: asAttribute, attr: a}
	if a.IsAny() {
		it.nameColumn, c.simple = c.column(a.NameVar), false
	}
	it.column = c.column(a.Var)
	return it
}

func (c *patternCompiler) bind(p *part, f form, vars ...plan.Var) {
	for _, v := range vars {
		if c.places[v] > 0 {
			p.items = append(p.items, &item{form: f, column: c.column(v)})
		}
	}
}

func (c *patternCompiler) child(p *part, s *scope, source *plan.Pattern) {
	own := s
	if source.Optional || source.Negated {
		own = &scope{negated: source.Negated}
	}
	child := c.part(source, compilePath(source.Path, false), own)
	switch {
	case len(child.items) == 0 && (!source.Optional || source.Negated):
		p.closed = append(p.closed, child)
	case len(child.items) == 0:
	case own != s:
		own.item = &item{child: child}
		c.postpone(p, s, own)
	default:
		p.items = append(p.items, &item{child: child})
		p.mayRepeat = p.mayRepeat || child.mayRepeat || !child.path.isFixed()
	}
}

func (c *patternCompiler) postpone(p *part, s, inner *scope) {
	inner.anchor, inner.origin = c.column(plan.NoVar), c.column(plan.NoVar)
	p.items = append(p.items, &item{form: asAnchor, column: inner.anchor, deferred: inner})
	s.inner = append(s.inner, inner)
}

// shortened joins the paths of elements that only lead to another, so that <*><*> is one search and not many.
func shortened(p *plan.Pattern) *plan.Pattern {
	for leadsOn(p) && countNames(p.Path)+countNames(p.Children[0].Path) <= plan.MaxPathNames {
		joined := *p.Children[0]
		joined.Path = &plan.Path{Op: plan.Concat, Parts: []*plan.Path{p.Path, joined.Path}}
		joined.Optional, joined.Negated = p.Optional, p.Negated
		p = &joined
	}
	return p
}

func leadsOn(p *plan.Pattern) bool {
	return len(p.Children) == 1 && !p.Children[0].Optional && !p.Children[0].Negated &&
		p.Tag == plan.NoVar && p.Index < 0 && p.IndexVar == plan.NoVar && p.Equals == plan.NoParam &&
		len(p.Attrs)+len(p.Content)+len(p.Element) == 0
}
