// Package eval computes the expressions of a plan over rows.
package eval

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
)

// Context is what an expression can read besides its rows. It belongs to one goroutine.
type Context struct {
	// Params are the subscription's constants.
	Params []value.Value
	// Span, Members and Known are the detection's.
	Span    interval.Interval
	Members []event.Member
	Known   *[]event.Known
	Arena   *event.Arena
	XPath   *xpaths.Evaluator
	// OnFault, if set, is told of each operation that gives missing because it cannot be done, and not
	// of those that then get that missing value. The sample is valid only during the call.
	OnFault func(at *plan.Expr, problem, sample string)

	// stack holds the operands of the calls, aggregates and sorts in progress.
	stack     []value.Value
	numbering numbering
	// groupEnds holds where each group ends, for the calls of EachGroup in progress.
	groupEnds []int32
	order     []int32
	printed   []byte
}

// Value returns the value of e in row. Aggregates read group, which is nil outside HAVING and outputs.
func (c *Context) Value(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	switch e.Op {
	case plan.Constant:
		return c.Params[e.Param]
	case plan.Literal:
		return e.Value
	case plan.Read:
		cell := &row[e.Var]
		if cell.Kind == value.Text {
			return value.OfText(cell.Text)
		}
		return value.FromPrinted(cell.Kind, cell.Text)
	case plan.Add, plan.Subtract, plan.Multiply, plan.Divide, plan.Remainder:
		return c.checked(e, arithmetic[e.Op](c.Value(e.Args[0], row, group), c.Value(e.Args[1], row, group)))
	case plan.Negate:
		return c.checked(e, value.Negate(c.Value(e.Args[0], row, group)))
	case plan.Call:
		return c.call(e, row, group)
	case plan.Coalesce:
		return c.coalesce(e, row, group)
	case plan.If:
		if c.True(e.Args[0], row, group) {
			return c.Value(e.Args[1], row, group)
		}
		return c.Value(e.Args[2], row, group)
	case plan.XPath:
		return c.xpath(e, row)
	case plan.Start, plan.Finish, plan.Received, plan.Subject, plan.Header:
		return c.envelope(e, row, group)
	case plan.Allen:
		return c.allen(e, row, group)
	case plan.Aggregated:
		return c.aggregate(e, row, group)
	}
	return value.OfBool(c.logic(e, row, group))
}

var arithmetic = [...]func(a, b value.Value) value.Value{
	plan.Add: value.Add, plan.Subtract: value.Subtract, plan.Multiply: value.Multiply,
	plan.Divide: value.Divide, plan.Remainder: value.Remainder,
}

func (c *Context) call(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	base := len(c.stack)
	for _, arg := range e.Args {
		c.push(c.Value(arg, row, group))
	}
	v := e.Func(c.stack[base:])
	c.popTo(base)
	return c.checked(e, v)
}

func (c *Context) coalesce(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	for _, arg := range e.Args {
		if v := c.Value(arg, row, group); !v.IsMissing() {
			return v
		}
	}
	return value.Value{}
}

// checked reports v if it is a fault, and then gives a plain missing value, so that no one reports it again.
func (c *Context) checked(at *plan.Expr, v value.Value) value.Value {
	if !v.IsFault() {
		return v
	}
	problem, sample := v.Fault()
	c.report(at, problem, sample)
	return value.Value{}
}

func (c *Context) report(at *plan.Expr, problem, sample string) {
	if c.OnFault != nil {
		c.OnFault(at, problem, sample)
	}
}

// Cell returns v as the cell of a variable. The caller sets its Node.
func (c *Context) Cell(v value.Value) event.Cell {
	return event.Cell{Kind: v.Kind(), Text: c.print(v)}
}

// print returns v as it prints, in text that lasts as long as the input.
func (c *Context) print(v value.Value) string {
	if k := v.Kind(); k != value.Number && k != value.Time {
		return v.String()
	}
	c.printed = v.Append(c.printed[:0])
	return c.Arena.Text(c.printed)
}

func (c *Context) push(v value.Value) { c.stack = append(c.stack, v) }

func (c *Context) popTo(base int) {
	clear(c.stack[base:])
	c.stack = truncated(c.stack, base)
}

// truncated cuts a scratch list to n items. One that a huge input has grown is not kept once it is empty.
func truncated[T any](list []T, n int) []T {
	const largestKept = 1 << 14
	if n == 0 && cap(list) > largestKept {
		return nil
	}
	return list[:n]
}
