package check

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// pendingStep is a compiled step that has yet to be given its turn.
type pendingStep struct {
	*plan.Step
	from *binding
	// waitsFor must be bound before it runs.
	waitsFor varSet
}

// schedule is the steps of a block or subquery so far.
type schedule struct {
	steps []*plan.Step
	// given tells what the rows bind from the start, and boundAfter how many steps it takes to bind the rest.
	given      func(plan.Var) bool
	boundAfter map[plan.Var]int
}

func (s *schedule) isBound(v plan.Var) bool { return s.given(v) || s.boundAfter[v] > 0 }

// steps compiles the extensions and filters of a block or subquery, and puts them in order: as
// written, except that each waits for what it reads, a filter comes as early as it can, and NOT last.
func (c *checker) steps(extensions []*binding, filters []*syntax.Expr, s site, given func(plan.Var) bool) []*plan.Step {
	var pending, negations []pendingStep
	for _, b := range extensions {
		if b.Not {
			negations = append(negations, c.step(b, s))
		} else {
			pending = append(pending, c.step(b, s))
		}
	}
	order := &schedule{given: given, boundAfter: map[plan.Var]int{}}
	c.runWhenReady(pending, order)
	filtersAfter := make([][]*plan.Step, len(order.steps)+1)
	c.runWhenReady(negations, order)

	s.clause = predicateClause
	for _, filter := range filters {
		step := &plan.Step{Pos: c.pos(startOf(filter)), Kind: plan.Filter, Expr: c.condition(filter, s), Var: plan.NoVar}
		after := 0
		for _, v := range readsOf(step.Expr) {
			after = max(after, order.boundAfter[v])
		}
		filtersAfter[after] = append(filtersAfter[after], step)
	}
	steps := filtersAfter[0]
	for i, step := range order.steps {
		if steps = append(steps, step); !step.Not {
			steps = append(steps, filtersAfter[i+1]...)
		}
	}
	return steps
}

func (c *checker) runWhenReady(pending []pendingStep, order *schedule) {
	for len(pending) > 0 {
		i := slices.IndexFunc(pending, func(p pendingStep) bool { return p.waitsFor.all(order.isBound) })
		if i < 0 {
			unbound := pending[0].waitsFor.where(func(v plan.Var) bool { return !order.isBound(v) })
			failCircular(syntax.Word{At: pending[0].from.At, Text: c.columns[unbound[0]].Name})
		}
		c.run(pending[i], order)
		pending = slices.Delete(pending, i, i+1)
	}
}

// run gives p its turn, which settles what it joins on and what it binds.
func (c *checker) run(p pendingStep, order *schedule) {
	p.Given = p.from.writes.where(order.isBound)
	order.steps = append(order.steps, p.Step)
	var joinedOn varSet
	sources := p.waitsFor
	if p.Kind == plan.InTable {
		joinedOn, sources = p.Given, p.Given
	}
	for _, v := range sources {
		joinedOn = joinedOn.union(c.columns[v].joinedOn)
	}
	for _, v := range p.from.binds.without(p.Given) {
		order.boundAfter[v] = len(order.steps)
		col := c.columns[v]
		if col.joinedOn = joinedOn; p.Kind == plan.InVariable && len(col.binders) == 0 {
			col.foundIn = p.Var
		}
	}
}

func (c *checker) step(b *binding, s site) pendingStep {
	p := pendingStep{Step: &plan.Step{Pos: c.pos(b.At), Kind: plan.InDocument, Var: plan.NoVar, Not: b.Not}, from: b}
	if b.Let != nil {
		c.let(p.Step, b, s)
		p.waitsFor = p.Reads
		return p
	}
	if b.Not && b.Pattern.Optional {
		syntax.Fail(b.At, "a pattern cannot be both forbidden with NOT and optional with ?")
	}
	p.Pattern = c.outermostPattern(b, s)
	for _, m := range c.joinsOfNegations(b, s) {
		p.waitsFor = append(p.waitsFor, c.find(m.Text, s.scope))
	}
	switch {
	case b.In.Text != "":
		p.Kind, p.Var = plan.InVariable, c.searched(b, s)
		p.waitsFor = append(p.waitsFor, p.Var)
	case b.Viewed != nil:
		p.Kind, p.View, p.Expr = plan.InView, b.View, c.viewed(b, s)
		p.Reads = readsOf(p.Expr)
		p.waitsFor = append(p.waitsFor, p.Reads...)
	case b.Table.Text != "":
		p.Kind, p.Table = plan.InTable, strings.Clone(b.Table.Text)
		c.tables[p.Table] = true
	}
	p.waitsFor = setOf(p.waitsFor...)
	return p
}

// joinsOfNegations returns where b writes, only under NOT or !, a variable that something else binds.
func (c *checker) joinsOfNegations(b *binding, s site) (joins []mention) {
	for _, m := range b.mentions {
		v := c.find(m.Text, s.scope)
		if col := c.columns[v]; col.forms == 0 || b.binds.has(v) {
			continue
		} else if s.block != nil && !col.binders.has(s.block.index) {
			syntax.Fail(m.At, "%s is bound only by another block, and this pattern belongs to %s; move it after the pattern that binds %[1]s, or use another name", m.Text, s.block)
		}
		joins = append(joins, m)
	}
	return joins
}

func (c *checker) searched(b *binding, s site) plan.Var {
	v := c.read(b.In, s, plan.NeedSearch)
	switch {
	case c.columns[v].forms&asMarkup == 0:
		syntax.Fail(b.In.At, "%s holds a value and no elements; bind it with ELEMENT_AS or CONTENT_AS to search in it, or write IN xml(%[1]s) if it is XML as text", b.In.Text)
	case b.Pattern.Root:
		syntax.Fail(b.Pattern.At, "^ marks a document's root, so a pattern IN %s cannot have it", b.In.Text)
	}
	c.warnOfSearchInText(b.In, c.columns[v])
	return v
}

// viewed compiles the argument of a view.
func (c *checker) viewed(b *binding, s site) *plan.Expr {
	s.clause = string(b.View) + "(…)"
	e := b.Viewed
	var forms form
	if c.isNode(e, s) {
		forms = c.columns[c.admitted(e.Word, s)].forms
	}
	switch {
	case b.Pattern.Root && b.View != plan.AsXML:
		syntax.Fail(b.Pattern.At, "^ marks a document's root, so a pattern IN %s cannot have it", s.clause)
	case b.View == plan.ByID && forms == 0:
		syntax.Fail(startOf(e), "id takes a variable that a pattern binds, as in <book author=$ref/>, <person/> IN id($ref)")
	case b.View == plan.ByID || b.View == plan.AsRDF && forms&asMarkup != 0:
		return c.variable(e.Word, s, plan.NeedValue|plan.NeedDocument)
	case b.View == plan.AsNodes && forms&asMarkup == 0:
		syntax.Fail(startOf(e), "nodes takes a variable that holds an element or its content, as with ELEMENT_AS $e")
	case b.View == plan.AsNodes:
		return c.variable(e.Word, s, plan.NeedSearch)
	}
	return c.expr(e, s)
}

func (c *checker) let(step *plan.Step, b *binding, s site) {
	s.clause = "LET"
	step.Kind, step.Var = plan.Let, b.binds[0]
	switch e := b.Let; {
	case !b.Each:
		step.Expr = c.expr(e, s)
	case e.Op != plan.Call || e.Text != "split":
		syntax.Fail(startOf(e), `LET … IN takes the parts of a text, as in LET %s IN split($list, ","); for one value, write =`, b.Var.Text)
	default:
		checkArguments(e, 1, 2)
		if step.Kind, step.Expr = plan.LetEach, c.expr(e.Args[0], s); len(e.Args) == 2 {
			step.Separator = c.expr(e.Args[1], s)
		}
	}
	step.Reads = readsOf(step.Expr, step.Separator)
	if _, isOwn := s.scope.names[b.Var.Text]; isOwn {
		col := c.columns[step.Var]
		col.lets = append(col.lets, step)
	}
	if slices.Contains(step.Reads, step.Var) {
		c.warn(b.Var.At, "LET cannot change %s, so this only tests that it has that value; give the new value another name", b.Var.Text)
	}
}
