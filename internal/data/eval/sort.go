package eval

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Sort orders rows by keys, in place. Ties keep their order, and missing goes last in either direction.
func (c *Context) Sort(rows []event.Row, keys []plan.OrderKey) {
	if len(rows) < 2 || len(keys) == 0 {
		return
	}
	c.Budget.Try(len(rows) * bits.Len(uint(len(rows))) / 2)
	base, order := len(c.stack), c.order[:0]
	for i, row := range rows {
		order = append(order, int32(i))
		for _, key := range keys {
			c.push(c.checked(key.Expr, row, c.Value(key.Expr, row, nil).Sortable()))
		}
	}
	values := c.stack[base:]
	slices.SortFunc(order, func(i, j int32) int {
		return cmp.Or(compareKeys(keys, values[int(i)*len(keys):], values[int(j)*len(keys):]), cmp.Compare(i, j))
	})
	unsorted := append(c.Arena.Rows(len(rows)), rows...)
	for to, from := range order {
		rows[to] = unsorted[from]
	}
	c.popTo(base)
	c.order = truncated(order, 0)
}

func compareKeys(keys []plan.OrderKey, a, b []value.Value) int {
	for k, key := range keys {
		order := value.Order(a[k], b[k])
		if key.Descending && !a[k].IsMissing() && !b[k].IsMissing() {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
