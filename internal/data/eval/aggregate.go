package eval

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

func (c *Context) aggregate(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	if c.Known != nil {
		return (*c.Known)[slices.IndexFunc(*c.Known, func(k event.Known) bool { return k.Expr == e })].Value
	}
	a := e.Aggregate
	if a.Kind == plan.CountEvents {
		return value.OfInt(c.countEvents(a, group))
	}
	var separator value.Value
	if a.Kind == plan.Join {
		if separator = c.Value(e.Args[1], row, group); separator.IsMissing() {
			return separator
		}
	}
	base := len(c.stack)
	c.pushOperands(e, group)
	v := c.reduce(e, c.stack[base:], separator)
	c.popTo(base)
	return c.checked(e, v)
}

func (c *Context) countEvents(a *plan.Aggregate, group []event.Row) (count int64) {
	if a.Block >= 0 {
		for i := range c.Members {
			if int(c.Members[i].Block) == a.Block {
				count++
			}
		}
		return count
	}
	for _, row := range c.distinctRows(group, a.Once) {
		if !row[a.Once[0].Var].Missing() {
			count++
		}
	}
	return count
}

// pushOperands pushes the values that an aggregate takes from group, in order. None is missing.
func (c *Context) pushOperands(e *plan.Expr, group []event.Row) {
	base := len(c.stack)
	for _, row := range c.distinctRows(group, e.Aggregate.Once) {
		if v := c.Value(e.Args[0], row, nil); !v.IsMissing() {
			c.push(v)
		}
	}
	if e.Aggregate.Distinct {
		c.dropRepeats(base)
	}
}

// dropRepeats keeps, of the values above base, the first of those that print alike.
func (c *Context) dropRepeats(base int) {
	values := c.stack[base:]
	rows, cells := c.Arena.Rows(len(values)), c.Arena.Row(len(values))
	for i, v := range values {
		cells[i] = c.Cell(v)
		rows = append(rows, cells[i:i+1])
	}
	firsts := c.numbering.number(rows, []plan.Identity{{Var: 0, ByValue: true}})
	for kept, i := range firsts {
		values[kept] = values[i]
	}
	c.popTo(base + len(firsts))
	c.numbering.release()
}

func (c *Context) reduce(e *plan.Expr, values []value.Value, separator value.Value) value.Value {
	switch kind := e.Aggregate.Kind; {
	case kind == plan.Count:
		return value.OfInt(int64(len(values)))
	case kind == plan.Sum:
		sum, _ := c.sum(e, values)
		return sum
	case len(values) == 0:
		return value.Value{}
	case kind == plan.Avg:
		return c.average(e, values)
	case kind == plan.Min:
		return extreme(values, -1)
	case kind == plan.Max:
		return extreme(values, 1)
	case kind == plan.First:
		return values[0]
	case kind == plan.Last:
		return values[len(values)-1]
	}
	return value.Join(values, separator.String())
}

// sum adds up and counts the values that are numbers. Each of the others is a fault, and is skipped.
func (c *Context) sum(e *plan.Expr, values []value.Value) (sum value.Value, count int64) {
	sum = value.OfInt(0)
	for _, v := range values {
		if v = c.checked(e, v.ToNumber()); !v.IsMissing() {
			sum = c.checked(e, value.Add(sum, v))
			count++
		}
	}
	return sum, count
}

func (c *Context) average(e *plan.Expr, values []value.Value) value.Value {
	sum, count := c.sum(e, values)
	if count == 0 {
		return value.Value{}
	}
	return value.Divide(sum, value.OfInt(count))
}

// extreme returns, as it was written, the first value that no other sorts beyond in a direction.
func extreme(values []value.Value, direction int) value.Value {
	best, bestKey := values[0], values[0].Sortable()
	for _, v := range values[1:] {
		if key := v.Sortable(); value.Order(key, bestKey) == direction {
			best, bestKey = v, key
		}
	}
	return best
}
