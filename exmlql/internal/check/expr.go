package check

import (
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// site is where an expression stands, which decides what it may read.
type site struct {
	scope *scope
	// clause names the place in messages.
	clause string
	// block is set if the expression runs while that block is matched.
	block *block
	// admit fails if a variable cannot be read here. It is nil if all can.
	admit func(name syntax.Word, col *column)
	// aggregates and detection say whether aggregates, and start() and finish(), have a meaning.
	aggregates, detection bool
	// previous is set in a WHILE.
	previous bool
}

const (
	predicateClause = "a predicate"
	rowOrderClause  = "ORDER-BY"
)

// outputSite is where the expressions that read a finished detection stand.
func (c *checker) outputSite(clause string) site {
	return site{scope: c.top, clause: clause, aggregates: true, detection: true, admit: c.admitFromDetection}
}

func (c *checker) admitFromDetection(name syntax.Word, col *column) {
	if len(col.binders) == 0 {
		return
	}
	if !c.root.carries.has(col) {
		c.failAbsent(name, c.blocks[col.binders[0]])
	}
	c.refuseDoubled(name, col)
}

// failAbsent explains why a detection holds nothing of b, which name is or belongs to.
func (c *checker) failAbsent(name syntax.Word, b *block) {
	subject := name.Text + " is"
	if name.Text != b.Name {
		subject = name.Text + " belongs to " + b.String() + ", which is"
	}
	if !c.root.blocks.has(b.index) {
		syntax.Fail(name.At, "%s only a TRIGGER's target and no part of the detection; put it in the composite to use it here", subject)
	}
	if name.Text != b.Name && c.root.Op == plan.Silence {
		syntax.Fail(name.At, "%s only under NOT, so it has no value here; write BY %s for a silence of each value", subject, name.Text)
	}
	syntax.Fail(name.At, "%s only under NOT, so a detection holds nothing of it", subject)
}

func (c *checker) refuseDoubled(name syntax.Word, col *column) {
	if col.Key || len(col.binders) == 0 {
		return
	}
	if b := c.blocks[col.binders[0]]; b.doubled {
		syntax.Fail(name.At, "%s is ambiguous, as %s stands on both sides of an operator; declare a second block to tell the two apart", name.Text, b)
	}
}

// admitted returns the variable of a name, if it can be read at s.
func (c *checker) admitted(name syntax.Word, s site) plan.Var {
	v := c.lookUp(name, s.scope)
	if s.admit != nil {
		s.admit(name, c.columns[v])
	}
	return v
}

// read returns the variable of a name, and notes what is needed of it.
func (c *checker) read(name syntax.Word, s site, need plan.Need) plan.Var {
	v := c.admitted(name, s)
	if col := c.columns[v]; s.block != nil {
		col.Needs |= need
	} else {
		col.keep(need)
	}
	return v
}

func (c *checker) newExpr(at int, op plan.ExprOp, args ...*plan.Expr) *plan.Expr {
	return &plan.Expr{Pos: c.pos(at), Op: op, Args: args, Var: plan.NoVar, Param: plan.NoParam, Zone: c.zone}
}

func (c *checker) readExpr(at int, op plan.ExprOp, v plan.Var) *plan.Expr {
	e := c.newExpr(at, op)
	e.Var = v
	return e
}

func (c *checker) expr(e *syntax.Expr, s site) *plan.Expr {
	switch e.Op {
	case plan.Constant:
		return c.constant(e, s)
	case plan.Read:
		return c.variable(e.Word, s, plan.NeedValue)
	case plan.Call:
		return c.call(e, s)
	case plan.And, plan.Or, plan.Not:
		compiled := c.newExpr(e.At, e.Op)
		for _, arg := range e.Args {
			compiled.Args = append(compiled.Args, c.condition(arg, s))
		}
		return compiled
	}
	c.warnOfBareTime(e, s)
	return c.newExpr(e.At, e.Op, c.exprs(e.Args, s)...)
}

func (c *checker) exprs(all []*syntax.Expr, s site) []*plan.Expr {
	compiled := make([]*plan.Expr, len(all))
	for i, e := range all {
		compiled[i] = c.expr(e, s)
	}
	return compiled
}

// condition compiles an expression that is tested, and refuses one that is plainly a number.
func (c *checker) condition(e *syntax.Expr, s site) *plan.Expr {
	compiled := c.expr(e, s)
	isNumber := e.Op == plan.Constant && e.Constant.Value.Kind() == value.Number || e.Op >= plan.Add && e.Op <= plan.Negate
	if isNumber || isAggregate(e) && (e.Text == "count" || e.Text == "sum" || e.Text == "avg") {
		syntax.Fail(startOf(e), "this is a number and not a test; compare it with something, as in … > 0")
	}
	return compiled
}

// presence compiles an expression of which it matters only whether it is missing.
func (c *checker) presence(e *syntax.Expr, s site) *plan.Expr {
	if e.Op == plan.Read {
		return c.readExpr(e.At, plan.Read, c.read(e.Word, s, 0))
	}
	return c.expr(e, s)
}

func (c *checker) variable(name syntax.Word, s site, need plan.Need) *plan.Expr {
	if name.Text[0] == '#' {
		syntax.Fail(name.At, "%s is a block and has no value; write finish(%[1]s) for its time, count(%[1]s) for its events, or bind its element with ELEMENT_AS", name.Text)
	}
	read := c.readExpr(name.At, plan.Read, c.read(name, s, need))
	col := c.columns[read.Var]
	col.readers = append(col.readers, read)
	return read
}

func (c *checker) constant(e *syntax.Expr, s site) *plan.Expr {
	compiled := c.newExpr(e.At, plan.Constant)
	if k := e.Constant; k.Literal {
		compiled.Op, compiled.Value = plan.Literal, value.FromPrinted(k.Value.Kind(), strings.Clone(k.Value.String()))
	} else {
		compiled.Param = c.param(k, s.block)
	}
	return compiled
}

// startOf returns the offset of the first operand or operator of e.
func startOf(e *syntax.Expr) int {
	if len(e.Args) == 0 {
		return e.At
	}
	return min(e.At, startOf(e.Args[0]))
}
