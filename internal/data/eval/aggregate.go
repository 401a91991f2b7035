package eval

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

func (c *Context) aggregate(e *plan.Expr, row event.Row, group []event.Row) value.Value {
	if c.Known != nil {
		known := &(*c.Known)[slices.IndexFunc(*c.Known, func(k event.Known) bool { return k.Expr == e })]
		copy(c.skipped.Extend(len(known.Skipped)), known.Skipped)
		return known.Value
	}
	a := e.Aggregate
	if a.Kind == plan.CountEvents {
		return value.OfInt(c.countEvents(a, group))
	}
	var second value.Value
	if len(e.Args) > 1 {
		second = c.Value(e.Args[1], row, group)
		if second.IsMissing() {
			return second
		}
	}
	base := len(c.stack.Items)
	v := c.reduce(e, c.pushOperands(e, group), second)
	c.popTo(base)
	return c.checked(e, row, v)
}

func (c *Context) countEvents(a *plan.Aggregate, group []event.Row) (count int64) {
	if a.Block >= 0 {
		c.Budget.Try(len(c.Members))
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

// operands are the values that an aggregate takes, in order, and the row of each. None is missing.
type operands struct {
	values []value.Value
	rows   []event.Row
}

// pushOperands takes an aggregate's operands from group. The values lie on the stack.
func (c *Context) pushOperands(e *plan.Expr, group []event.Row) operands {
	base, distinct := len(c.stack.Items), c.distinctRows(group, e.Aggregate.Once)
	rows := c.Arena.Rows(len(distinct))
	c.stack.Grow(len(distinct))
	for _, row := range distinct {
		faults := c.faults
		switch v := c.Value(e.Args[0], row, nil); {
		case !v.IsMissing():
			c.stack.Push(v)
			rows = append(rows, row)
		case c.faults > faults:
			c.skipped.Push(hash(row, e.Aggregate.Once))
		}
	}
	if e.Aggregate.Distinct {
		rows = c.dropRepeats(base, rows)
	}
	return operands{c.stack.Items[base:], rows}
}

// dropRepeats keeps, of the values above base and their rows, the first of those that print alike.
func (c *Context) dropRepeats(base int, rows []event.Row) []event.Row {
	values := c.stack.Items[base:]
	printed, cells := c.Arena.Rows(len(values)), c.Arena.Row(len(values))
	for i, v := range values {
		cells[i] = c.Cell(v)
		printed = append(printed, cells[i:i+1])
	}
	firsts := c.numbering.number(printed, []plan.Identity{{Var: 0, ByValue: true}})
	for kept, i := range firsts {
		values[kept], rows[kept] = values[i], rows[i]
	}
	c.popTo(base + len(firsts))
	c.numbering.release()
	return rows[:len(firsts)]
}

func (c *Context) reduce(e *plan.Expr, all operands, second value.Value) value.Value {
	values := all.values
	switch kind := e.Aggregate.Kind; {
	case kind == plan.Count:
		return value.OfInt(int64(len(values)))
	case kind == plan.Sum:
		sum, _ := c.sum(e, all)
		return sum
	case kind == plan.Percentile:
		return value.Percentile(c.numbers(e, all), second)
	case kind == plan.Deviation:
		return value.Deviation(c.numbers(e, all))
	case len(values) == 0:
		return value.Value{}
	case kind == plan.Avg:
		return c.average(e, all)
	case kind == plan.Min || kind == plan.Max:
		return c.extreme(e, all)
	case kind == plan.First:
		return values[0]
	case kind == plan.Last:
		return values[len(values)-1]
	}
	c.Budget.Read(len(values) * len(second.String()))
	return value.Join(values, second.String()).In(lastArrival(e, values))
}

// skip reports the fault for which an aggregate passes over a row.
func (c *Context) skip(e *plan.Expr, row event.Row, fault value.Value) {
	c.checked(e, row, fault)
	c.skipped.Push(hash(row, e.Aggregate.Once))
}

// Skips returns a mark, for ForgetSkips, of what the aggregates have skipped so far.
func (c *Context) Skips() int { return len(c.skipped.Items) }

// ForgetSkips forgets what the aggregates have skipped since a mark.
func (c *Context) ForgetSkips(mark int) { c.skipped.Truncate(mark) }

// CountSkipped counts the unreadable values that aggregates have skipped, each once however many skipped it.
func (c *Context) CountSkipped() int {
	if len(c.skipped.Items) == 0 {
		return 0
	}
	return len(slices.Compact(slices.Sorted(slices.Values(c.skipped.Items))))
}

// numbers overwrites the values with those that are numbers, and skips the others.
func (c *Context) numbers(e *plan.Expr, all operands) []value.Value {
	kept := all.values[:0]
	for i, v := range all.values {
		if v = v.ToNumber(); v.IsMissing() {
			c.skip(e, all.rows[i], v)
		} else {
			kept = append(kept, v)
		}
	}
	return kept
}

// sum adds up and counts the values that are numbers, and skips the others.
func (c *Context) sum(e *plan.Expr, all operands) (sum value.Value, count int64) {
	sum = value.OfInt(0)
	for i, v := range all.values {
		if v = v.ToNumber(); v.IsMissing() {
			c.skip(e, all.rows[i], v)
			continue
		}
		sum = c.checked(e, all.rows[i], value.Add(sum, v))
		count++
	}
	return sum, count
}

func (c *Context) average(e *plan.Expr, all operands) value.Value {
	sum, count := c.sum(e, all)
	if count == 0 {
		return value.Value{}
	}
	return value.Divide(sum, value.OfInt(count))
}

// A class is what a value is to min and max, which take only the first class that they find.
type class int

const (
	numbers class = iota
	times
	texts
	unreadable
)

func classOf(key value.Value) class {
	switch key.Kind() {
	case value.Number:
		return numbers
	case value.Time:
		return times
	case value.Missing:
		return unreadable
	}
	return texts
}

// fault says why v, which sorts as key, is not of the class.
func (k class) fault(v, key value.Value) value.Value {
	switch {
	case key.IsFault():
		return key
	case k == numbers:
		return v.FaultAs(value.Number)
	}
	return v.FaultAs(value.Time)
}

// beats reports whether min or max prefers the key a to b.
func beats(kind plan.AggregateKind, a, b value.Value) bool {
	if kind == plan.Min {
		return value.Order(a, b) < 0
	}
	return value.Order(a, b) > 0
}

// extreme returns, as it was written, the first of the least or greatest values of the first class.
func (c *Context) extreme(e *plan.Expr, all operands) value.Value {
	var best, bestKey value.Value
	taken, isMixed := unreadable, false
	for _, v := range all.values {
		if v.IsBlank() {
			continue
		}
		key := v.Sortable()
		k := classOf(key)
		isMixed = isMixed || k == unreadable || k != taken && taken != unreadable
		if k < taken || k == taken && beats(e.Aggregate.Kind, key, bestKey) {
			best, bestKey, taken = v, key, k
		}
	}
	for i := 0; isMixed && i < len(all.values); i++ {
		v := all.values[i]
		if key := v.Sortable(); !v.IsBlank() && (key.IsFault() || classOf(key) != taken) {
			c.skip(e, all.rows[i], taken.fault(v, key))
		}
	}
	return best
}
