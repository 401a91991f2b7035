// Package eval computes the expressions of a plan over rows.
package eval

import (
	"cmp"

	"github.com/exmlql/exmlqld/internal/base/slab"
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
	// Previous is a row of the event before the one that a WHILE tests.
	Previous event.Row
	// Now stands in for the arrival of text whose cell does not tell of its document.
	Now   interval.Time
	Arena *event.Arena
	XPath *xpaths.Evaluator
	// Budget, if set, is charged for the work that grows with the rows or with the length of their text.
	Budget *event.Budget
	// OnFault, if set, is told of each operation that gives missing because it cannot be done, and not
	// of those that then get that missing value. It is told at the variable that holds the bad
	// text, if one does. The sample is valid only during the call.
	OnFault func(at *plan.Expr, problem, sample string)

	// faults counts the calls of OnFault, and skipped identifies each unreadable value that an aggregate has passed over.
	faults  int
	skipped slab.Scratch[uint64]

	// stack holds the operands of the calls, aggregates and sorts in progress.
	stack     slab.Scratch[value.Value]
	numbering numbering
	// groupEnds holds where each group ends, for the calls of EachGroup in progress.
	groupEnds slab.Scratch[int32]
	order     slab.Scratch[int32]
	printed   []byte
}

// Value returns the value of e in row. Aggregates read group, which is nil outside HAVING and outputs.
func (c *Context) Value(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	switch e.Op {
	case plan.Constant:
		if e.Zone != 0 {
			return c.Params[e.Param].In(value.Setting{Zone: e.Zone})
		}
		return c.Params[e.Param]
	case plan.Literal:
		return e.Value
	case plan.Read:
		cell := &row[e.Var]
		c.Budget.Read(len(cell.Text))
		if cell.Kind == value.Text {
			return value.OfText(cell.Text).In(c.setting(e, cell.Ref))
		}
		return value.FromPrinted(cell.Kind, cell.Text)
	case plan.Add, plan.Subtract, plan.Multiply, plan.Divide, plan.Remainder:
		return c.checked(e, row, arithmetic[e.Op](c.Value(e.Args[0], row, group), c.Value(e.Args[1], row, group)))
	case plan.Negate:
		return c.checked(e, row, value.Negate(c.Value(e.Args[0], row, group)))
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
	case plan.Position:
		return position(&row[e.Var])
	case plan.Raw:
		return c.raw(e, &row[e.Var])
	case plan.Start, plan.Finish, plan.Received, plan.Subject, plan.Header:
		return c.envelope(e, row, group)
	case plan.Previous:
		return c.Value(e.Args[0], c.Previous, nil)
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

// setting is for the text that e reads from the document of ref, which may be nil or a table's.
func (c *Context) setting(e *plan.Expr, ref *event.Ref) value.Setting {
	if ref == nil || ref.Source.Span.Finish == 0 {
		return value.Setting{Zone: e.Zone, Arrival: c.Now}
	}
	return value.Setting{Zone: e.Zone, Arrival: ref.Source.Span.Finish}
}

// lastArrival is the setting for text that e makes from some values.
func lastArrival(e *plan.Expr, values []value.Value) value.Setting {
	last := value.Setting{Zone: e.Zone}
	for _, v := range values {
		if arrival := v.Setting().Arrival; arrival != 0 && (last.Arrival == 0 || arrival > last.Arrival) {
			last.Arrival = arrival
		}
	}
	return last
}

func (c *Context) call(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	base := len(c.stack.Items)
	for _, arg := range e.Args {
		c.stack.Push(c.Value(arg, row, group))
	}
	args := c.stack.Items[base:]
	if e.Name == "pow" || e.Name == "log" {
		const seriesWork = 1024 // They sum a series in decimal.
		c.Budget.Try(seriesWork)
	}
	made := lastArrival(e, args)
	if args[0].Setting().Arrival == 0 {
		args[0] = args[0].In(c.setting(e, nil))
	}
	v := e.Func(args).In(made)
	c.popTo(base)
	return c.checked(e, row, v)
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
func (c *Context) checked(at *plan.Expr, row event.Row, v value.Value) value.Value {
	if !v.IsFault() {
		return v
	}
	problem, sample := v.Fault()
	c.Report(cmp.Or(culprit(at, row, v), at), problem, sample)
	return value.Value{}
}

// culprit returns the first variable in e whose text a fault is about, or nil. The row may be nil.
func culprit(e *plan.Expr, row event.Row, fault value.Value) *plan.Expr {
	if e.Op == plan.Read && (row == nil || !row[e.Var].Missing() && fault.Blames(row[e.Var].Text)) {
		return e
	}
	for _, arg := range e.Args {
		if found := culprit(arg, row, fault); found != nil {
			return found
		}
	}
	return nil
}

// Report tells of a fault.
func (c *Context) Report(at *plan.Expr, problem, sample string) {
	c.faults++
	if c.OnFault != nil {
		c.OnFault(at, problem, sample)
	}
}

// Cell returns v as the cell of a variable. The caller sets its Node.
func (c *Context) Cell(v value.Value) event.Cell {
	return event.Cell{Kind: v.Kind(), Text: c.print(v)}
}

// Origin returns the Ref of a cell that holds computed text, which tells only when its document arrived.
func (c *Context) Origin(v value.Value) *event.Ref {
	ref := c.Arena.Refs.New()
	ref.Source, ref.Needs = &event.Source{Span: interval.At(v.Setting().Arrival)}, plan.NeedEnvelope
	return ref
}

// print returns v as it prints, in text that lasts as long as the input.
func (c *Context) print(v value.Value) string {
	if k := v.Kind(); k != value.Number && k != value.Time {
		return v.String()
	}
	c.printed = v.Append(c.printed[:0])
	return c.Arena.Text(c.printed)
}

func (c *Context) popTo(base int) {
	clear(c.stack.Items[base:])
	c.stack.Truncate(base)
}
