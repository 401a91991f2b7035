package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// form is a way in which a variable is bound.
type form uint8

const (
	// asName is a name or a position: a value that was found at an element.
	asName form = 1 << iota
	asAttribute
	asContent
	asElement
	asComputed
	asBlock

	asMarkup = asContent | asElement
)

// column is what is known of one variable.
type column struct {
	plan.Variable
	id plan.Var
	// at is where it is first written, and repeated whether it is written anywhere else.
	at       int
	repeated bool
	// forms is zero for a variable that is only written under NOT or !.
	forms form
	// binders are the blocks that bind it. A subquery's variable has none.
	binders set[int]
	// kept is set if it is read after its block has matched.
	kept bool
	// joinedOn are, for what comes from a table, the variables by which its entry was found.
	joinedOn varSet
	// foundIn is the variable that a subquery searched to bind this one, or NoVar.
	foundIn plan.Var
	// arguments are, for a parameter of a function that calls itself, the variables that are passed to it.
	arguments []plan.Var
	// lets are the steps that compute it, and readers the expressions that read its value.
	lets    []*plan.Step
	readers []*plan.Expr
}

func (col *column) keep(need plan.Need) {
	col.kept, col.Needs, col.KeptNeeds = true, col.Needs|need, col.KeptNeeds|need
}

// scope holds the variables of a query, a subquery or a function's arguments.
type scope struct {
	names map[string]plan.Var
	outer *scope
}

func newScope(outer *scope) *scope { return &scope{names: map[string]plan.Var{}, outer: outer} }

// newColumn adds a variable. One that the compiler makes up has no text.
func (c *checker) newColumn(name syntax.Word) plan.Var {
	if len(c.columns) == maxColumns {
		syntax.Fail(name.At, "a query can have at most %d variables, counting those of a function once for each call", maxColumns)
	}
	v := plan.Var(len(c.columns))
	c.columns = append(c.columns, &column{Variable: plan.Variable{Name: strings.Clone(name.Text)}, id: v, at: name.At, foundIn: plan.NoVar})
	return v
}

// find returns the variable of a name, or NoVar. What an outer scope writes but does not bind is not seen.
func (c *checker) find(name string, inner *scope) plan.Var {
	for s := inner; s != nil; s = s.outer {
		if v, ok := s.names[name]; ok && (s == inner || c.columns[v].forms != 0) {
			return v
		}
	}
	return plan.NoVar
}

// declare notes one place where a pattern or a LET writes a variable.
func (c *checker) declare(m mention, s *scope) plan.Var {
	v := c.find(m.Text, s)
	if v == plan.NoVar {
		v = c.newColumn(m.Word)
		s.names[m.Text] = v
	} else {
		c.columns[v].repeated = true
		c.columns[v].Needs |= plan.NeedValue
	}
	// What an outer scope has bound keeps its node, and so its form.
	if _, own := s.names[m.Text]; own && !m.negated {
		c.columns[v].forms |= m.form
	}
	return v
}

// lookUp returns the variable, of either kind, that an expression or a clause names.
func (c *checker) lookUp(name syntax.Word, s *scope) plan.Var {
	if name.Text[0] == '#' {
		return c.blockVariable(name)
	}
	v := c.find(name.Text, s)
	if v == plan.NoVar || c.columns[v].forms == 0 {
		c.failUnbound(name, s)
	}
	c.columns[v].repeated = true
	return v
}

func (c *checker) failUnbound(name syntax.Word, inner *scope) {
	var known []string
	for s := inner; s != nil; s = s.outer {
		if _, written := s.names[name.Text]; written {
			syntax.Fail(name.At, "%s is only written under NOT or !, which bind nothing", name.Text)
		}
		known = slices.AppendSeq(known, maps.Keys(s.names))
	}
	if len(c.calls) > 0 && c.find(name.Text, c.top) != plan.NoVar {
		syntax.Fail(name.At, "a FUNCTION sees only its arguments; pass %s to it as one", name.Text)
	}
	syntax.Fail(name.At, "no pattern or LET binds %s%s", name.Text, suggestion(name.Text, known))
}

func (c *checker) blockNamed(name syntax.Word) *block {
	b := c.blocksByName[name.Text]
	if b == nil {
		syntax.Fail(name.At, "no pattern is called %s%s", name.Text, suggestion(name.Text, slices.Collect(maps.Keys(c.blocksByName))))
	}
	return b
}

// blockVariable returns a block's column, which it has only once something names it.
func (c *checker) blockVariable(name syntax.Word) plan.Var {
	if len(c.calls) > 0 {
		syntax.Fail(name.At, "a FUNCTION sees only its arguments; pass it what it needs of %s, as in f(finish(%[1]s))", name.Text)
	}
	b := c.blockNamed(name)
	if b.Var == plan.NoVar {
		b.Var = c.addToBlock(b, name, asBlock)
	}
	return b.Var
}

// addToBlock gives b a column that no pattern writes.
func (c *checker) addToBlock(b *block, name syntax.Word, f form) plan.Var {
	v := c.newColumn(name)
	col := c.columns[v]
	col.forms, col.binders, col.repeated = f, setOf(b.index), true
	col.keep(0)
	return v
}

// findKeys marks what two blocks bind, and what BY lists.
func (c *checker) findKeys() {
	for _, name := range c.query.By {
		c.Plan.By = append(c.Plan.By, c.lookUp(name, c.top))
	}
	by := setOf(c.Plan.By...)
	c.Plan.By = by
	for i, col := range c.columns {
		if v := plan.Var(i); len(col.binders) > 1 || by.has(v) {
			col.Key = true
			col.keep(plan.NeedValue)
			for _, b := range col.binders {
				c.blocks[b].Keys = append(c.blocks[b].Keys, v)
			}
		}
	}
}

// markQuoted has a variable count as quoted if it is only computed, and from nothing but what counts as quoted.
func (c *checker) markQuoted() {
	isUnquoted := func(let *plan.Step) bool { return let.Kind != plan.Let || !let.Expr.IsQuoted() }
	for changed := true; changed; {
		changed = false
		for _, col := range c.columns {
			if col.forms != asComputed || col.lets == nil || slices.ContainsFunc(col.lets, isUnquoted) {
				continue
			}
			for _, read := range col.readers {
				read.Quoted = true
			}
			col.lets, changed = nil, true
		}
	}
}

// namesIn appends the variables of both kinds that e names. It looks inside aggregates only if told to.
func namesIn(names []syntax.Word, e *syntax.Expr, insideAggregates bool) []syntax.Word {
	if e.Op == plan.Read {
		return append(names, e.Word)
	}
	if insideAggregates || !isAggregate(e) {
		for _, arg := range e.Args {
			names = namesIn(names, arg, insideAggregates)
		}
	}
	return names
}

// readsOf returns the columns that some compiled expressions read. Any of them may be nil.
func readsOf(exprs ...*plan.Expr) varSet {
	var reads []plan.Var
	for _, e := range exprs {
		if e != nil {
			e.Visit(func(part *plan.Expr) {
				if part.Var != plan.NoVar {
					reads = append(reads, part.Var)
				}
			})
		}
	}
	return setOf(reads...)
}

// spreadNeeds passes what is needed of a variable on to those that it was found in, or given by.
func (c *checker) spreadNeeds() {
	for changed := true; changed; {
		changed = false
		need := func(v plan.Var, needs plan.Need) {
			changed = changed || needs&^c.columns[v].KeptNeeds != 0
			c.columns[v].keep(needs)
		}
		for _, col := range slices.Backward(c.columns) {
			if col.foundIn != plan.NoVar && col.Needs&plan.NeedDocument != 0 {
				need(col.foundIn, plan.NeedDocument)
			}
			for _, v := range col.arguments {
				need(v, col.Needs)
			}
		}
	}
}
