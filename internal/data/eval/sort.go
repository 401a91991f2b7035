package eval

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Sorted returns the rows in the order of keys, and at most limit of them unless that is zero.
func (c *Context) Sorted(rows []event.Row, keys []plan.OrderKey, limit int) []event.Row {
	if len(rows) < 2 || len(keys) == 0 {
		return rows
	}
	sorted := c.Arena.Rows(len(rows))
	for _, i := range c.rank(len(rows), keys, limit, func(i int) []event.Row { return rows[i : i+1] }) {
		sorted = append(sorted, rows[i])
	}
	return sorted
}

// Chosen returns the groups of an EACH that pass its HAVING, in its order and up to its LIMIT.
func (c *Context) Chosen(each *plan.Item, rows []event.Row) (chosen [][]event.Row) {
	var passed [][]event.Row
	c.EachGroup(rows, each.Items[0].By, func(group []event.Row) bool {
		if each.Having == nil || c.True(each.Having, group[0], group) {
			passed = append(passed, group)
		}
		return true
	})
	for _, i := range c.rank(len(passed), each.Order, each.Limit, func(i int) []event.Row { return passed[i] }) {
		chosen = append(chosen, passed[i])
	}
	return chosen
}

// rank sorts the numbers of n groups. Ties keep their order, and so do kinds of value in either direction. The list lasts until the next call.
func (c *Context) rank(n int, keys []plan.OrderKey, limit int, groupAt func(int) []event.Row) []int32 {
	c.Budget.Try(n * bits.Len(uint(n)) / 2)
	base, order := len(c.stack.Items), c.order.Extend(n)
	for i := range n {
		order[i] = int32(i)
		group := groupAt(i)
		for _, key := range keys {
			c.stack.Push(c.checked(key.Expr, group[0], c.Value(key.Expr, group[0], group).Sortable()))
		}
	}
	values := c.stack.Items[base:]
	slices.SortFunc(order, func(i, j int32) int {
		return cmp.Or(compareKeys(keys, values[int(i)*len(keys):], values[int(j)*len(keys):]), cmp.Compare(i, j))
	})
	c.popTo(base)
	c.order.Truncate(0)
	return order[:min(n, cmp.Or(limit, n))]
}

func compareKeys(keys []plan.OrderKey, a, b []value.Value) int {
	for k, key := range keys {
		order := value.Order(a[k], b[k])
		if key.Descending && value.SortAlike(a[k], b[k]) {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
