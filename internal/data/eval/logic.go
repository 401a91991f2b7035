package eval

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

var comparisons = [...]value.Comparison{
	plan.Equal: value.Equal, plan.NotEqual: value.NotEqual,
	plan.Less: value.Less, plan.LessOrEqual: value.LessOrEqual,
	plan.Greater: value.Greater, plan.GreaterOrEqual: value.GreaterOrEqual,
}

// True reports whether e holds in row. Logic has two values: what is missing does not hold.
func (c *Context) True(e *plan.Expr, row event.Row, group []event.Row) bool {
	switch e.Op {
	case plan.Equal, plan.NotEqual, plan.Less, plan.LessOrEqual, plan.Greater, plan.GreaterOrEqual,
		plan.Or, plan.And, plan.Not, plan.In, plan.NotIn, plan.Exists:
		return c.logic(e, row, group)
	}
	return c.checked(e, row, c.Value(e, row, group).ToBool()).True()
}

// logic computes the operators that always give true or false.
func (c *Context) logic(e *plan.Expr, row event.Row, group []event.Row) bool {
	switch e.Op {
	case plan.Equal, plan.NotEqual, plan.Less, plan.LessOrEqual, plan.Greater, plan.GreaterOrEqual:
		a, b := c.comparand(e.Args[0], row, group), c.comparand(e.Args[1], row, group)
		return c.checked(e, row, comparisons[e.Op].Test(a, b)).True()
	case plan.Or, plan.And:
		decisive := e.Op == plan.Or
		for _, arg := range e.Args {
			if c.True(arg, row, group) == decisive {
				return decisive
			}
		}
		return !decisive
	case plan.Not:
		return !c.True(e.Args[0], row, group)
	case plan.In:
		return c.in(e, row, group)
	case plan.NotIn:
		return c.notIn(e, row, group)
	case plan.Exists:
		return !c.Value(e.Args[0], row, group).IsMissing()
	}
	panic(fmt.Sprintf("unknown operator %d in an expression", e.Op))
}

// comparand returns one side of a comparison.
func (c *Context) comparand(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	v := c.Value(e, row, group)
	if e.IsQuoted() {
		return v.Quoted()
	}
	return v
}

// in is x = a OR x = b …. A list may mix numbers and words, so text that
// one member cannot be compared with is a fault only if no other equals it.
func (c *Context) in(e *plan.Expr, row event.Row, group []event.Row) bool {
	x := c.comparand(e.Args[0], row, group)
	if x.IsMissing() {
		return false
	}
	var fault value.Value
	for _, member := range e.Args[1:] {
		equal := value.Equal.Test(x, c.comparand(member, row, group))
		if equal.True() {
			return true
		}
		if !fault.IsFault() {
			fault = equal
		}
	}
	c.checked(e, row, fault)
	return false
}

// notIn is x != a AND x != b ….
func (c *Context) notIn(e *plan.Expr, row event.Row, group []event.Row) bool {
	x := c.comparand(e.Args[0], row, group)
	for _, member := range e.Args[1:] {
		if !c.checked(e, row, value.NotEqual.Test(x, c.comparand(member, row, group))).True() {
			return false
		}
	}
	return !x.IsMissing()
}
