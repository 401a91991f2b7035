package eval

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// envelope computes the functions that read an event rather than its XML.
func (c *Context) envelope(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	if e.Var == plan.NoVar {
		return endOf(c.Span, e.Op)
	}
	ref := row[e.Var].Ref
	if ref == nil {
		return value.Value{}
	}
	switch e.Op {
	case plan.Received:
		return value.OfTime(ref.Source.Span.Finish)
	case plan.Subject:
		return value.Normalized(ref.Source.Subject).In(c.setting(e, ref))
	case plan.Header:
		return header(ref.Source.Header, c.Value(e.Args[0], row, group)).In(c.setting(e, ref))
	}
	return endOf(ref.Span, e.Op)
}

func endOf(span interval.Interval, end plan.ExprOp) value.Value {
	if end == plan.Start {
		return value.OfTime(span.Start)
	}
	return value.OfTime(span.Finish)
}

// header returns the first value of a header. With no exact match it ignores
// case, and then takes the least name, so that the map's order does not matter.
func header(headers map[string][]string, name value.Value) value.Value {
	if name.IsMissing() {
		return value.Value{}
	}
	wanted := name.String()
	values, exact := headers[wanted]
	if !exact {
		least := ""
		for known, list := range headers {
			if strings.EqualFold(known, wanted) && (least == "" || known < least) {
				least, values = known, list
			}
		}
	}
	if len(values) == 0 {
		return value.Value{}
	}
	return value.Normalized(values[0])
}

// allen tests a relation on the ranks of its four times, as a time in a document may lie beyond an interval.Time.
func (c *Context) allen(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	var times [4]value.Value
	for i, arg := range e.Args {
		if times[i] = c.checked(arg, row, c.Value(arg, row, group).ToTime()); times[i].IsMissing() {
			return value.Value{}
		}
	}
	var ranks [4]interval.Time
	for i := range times {
		for j := range i {
			switch value.Order(times[i], times[j]) {
			case 1:
				ranks[i]++
			case -1:
				ranks[j]++
			}
		}
	}
	a, b := interval.Interval{Start: ranks[0], Finish: ranks[1]}, interval.Interval{Start: ranks[2], Finish: ranks[3]}
	return value.OfBool(e.Relation.Holds(a, b))
}

func (c *Context) xpath(e *plan.Expr, row event.Row) value.Value {
	ref := row[e.Var].Ref
	if ref == nil || len(ref.Source.Bytes) == 0 && ref.Source.Tree == nil {
		return value.Value{}
	}
	text, err := c.XPath.String(e.Path, c.Arena.Tree(ref.Source), ref.Element)
	// Each evaluation has a limit of its own, and this bounds their sum.
	const unitsPerRow = 16
	c.Budget.Try(c.XPath.Work() / unitsPerRow)
	if err != nil {
		c.Report(e, "could not be evaluated", err.Error())
		return value.Value{}
	}
	c.Budget.Read(len(text))
	return value.Normalized(text).In(c.setting(e, ref))
}

func (c *Context) raw(e *plan.Expr, cell *event.Cell) value.Value {
	ref, text := cell.Ref, cell.Text
	switch {
	case cell.Missing():
		return value.Value{}
	case ref == nil || ref.Source.Bytes == nil:
	case cell.Attribute() >= 0:
		tree := c.Arena.Tree(ref.Source)
		text = tree.AttrText(tree.Elements[ref.Element].Attr + cell.Attribute())
	case ref.Form != event.AsValue:
		text = c.Arena.Tree(ref.Source).Text(ref.Element)
	}
	c.Budget.Read(len(text))
	return value.OfText(text).In(c.setting(e, ref))
}

func position(cell *event.Cell) value.Value {
	if cell.Ref == nil {
		return value.Value{}
	}
	return value.OfInt(int64(cell.Ref.Element))
}
