package eval

import (
	"hash/maphash"
	"math/bits"

	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// EachGroup calls f with the rows of each distinct combination of by, in order of first
// appearance, until f returns false. It reports whether it got to the end. f may call it again.
func (c *Context) EachGroup(rows []event.Row, by []plan.Identity, f func(group []event.Row) bool) bool {
	if len(rows) == 0 {
		return true
	}
	if len(rows) == 1 || len(by) == 0 {
		return f(rows)
	}
	base := len(c.groupEnds.Items)
	rows = c.gather(rows, by)
	going, start := true, int32(0)
	for i, top := base, len(c.groupEnds.Items); going && i < top; i++ {
		end := c.groupEnds.Items[i]
		going, start = f(rows[start:end:end]), end
	}
	c.groupEnds.Truncate(base)
	return going
}

// gather returns the rows with each group's together, and pushes the groups' ends.
func (c *Context) gather(rows []event.Row, by []plan.Identity) []event.Row {
	c.charge(rows, by)
	defer c.numbering.release()
	count := len(c.numbering.number(rows, by))
	numbers := c.numbering.numbers.Items
	ends := c.groupEnds.Extend(count)
	if count == 1 {
		ends[0] = int32(len(rows))
		return rows
	}
	for _, n := range numbers {
		ends[n]++
	}
	start := int32(0)
	for n, size := range ends {
		ends[n], start = start, start+size
	}
	gathered := c.Arena.RowLists.Take(len(rows))
	for i, n := range numbers {
		gathered[ends[n]] = rows[i]
		ends[n]++
	}
	return gathered
}

// distinctRows returns the first row of each distinct combination of by.
func (c *Context) distinctRows(rows []event.Row, by []plan.Identity) []event.Row {
	if len(rows) <= 1 {
		return rows
	}
	c.charge(rows, by)
	distinct := rows
	if firsts := c.numbering.number(rows, by); len(firsts) < len(rows) {
		distinct = c.Arena.Rows(len(firsts))
		for _, i := range firsts {
			distinct = append(distinct, rows[i])
		}
	}
	c.numbering.release()
	return distinct
}

// charge counts the work of telling rows apart.
func (c *Context) charge(rows []event.Row, by []plan.Identity) {
	c.Budget.Try(len(rows))
	for _, id := range by {
		for i := 0; id.ByValue && i < len(rows); i++ {
			c.Budget.Read(len(rows[i][id.Var].Text))
		}
	}
}

// numbering numbers the distinct combinations in some rows, in linear time and in memory that it reuses.
type numbering struct {
	// numbers has the number of each row, and firsts the first row of each number.
	numbers, firsts slab.Scratch[int32]
	// slots is a hash table of numbers plus one, at most half full.
	slots slab.Scratch[int32]
}

// number returns firsts, which like numbers lasts until release.
func (n *numbering) number(rows []event.Row, by []plan.Identity) []int32 {
	n.release() // A limit may have cut the last use short.
	n.numbers.Grow(len(rows))
	n.firsts.Grow(len(rows))
	if n.numberInOrder(rows, by); len(n.numbers.Items) < len(rows) {
		n.numberByHash(rows, by)
	}
	return n.firsts.Items
}

// numberInOrder needs no table, for as long as each row has a later node than all before it, or repeats the first or the latest.
// The rows of one document mostly do.
func (n *numbering) numberInOrder(rows []event.Row, by []plan.Identity) {
	var latest uint64
	for i, row := range rows {
		var node uint64
		if len(by) > 0 && !by[0].ByValue && !row[by[0].Var].Missing() {
			node = row[by[0].Var].Node
		}
		number := int32(len(n.firsts.Items))
		switch {
		case i == 0 || node > latest:
			n.firsts.Push(int32(i))
			latest = node
		case same(row, rows[0], by):
			number = 0
		case same(row, rows[n.firsts.Items[number-1]], by):
			number--
		default:
			return
		}
		n.numbers.Push(number)
	}
}

// numberByHash goes on from the rows that have their numbers.
func (n *numbering) numberByHash(rows []event.Row, by []plan.Identity) {
	slots := n.slots.Extend(1 << bits.Len(uint(2*len(rows))))
	mask := uint64(len(slots) - 1)
	slotOf := func(row event.Row) *int32 {
		at := hash(row, by) & mask
		for slots[at] != 0 && !same(row, rows[n.firsts.Items[slots[at]-1]], by) {
			at = (at + 1) & mask
		}
		return &slots[at]
	}
	for number, first := range n.firsts.Items {
		*slotOf(rows[first]) = int32(number + 1)
	}
	for i := len(n.numbers.Items); i < len(rows); i++ {
		slot := slotOf(rows[i])
		if *slot == 0 {
			n.firsts.Push(int32(i))
			*slot = int32(len(n.firsts.Items))
		}
		n.numbers.Push(*slot - 1)
	}
}

func (n *numbering) release() {
	n.numbers.Truncate(0)
	n.firsts.Truncate(0)
	n.slots.Truncate(0)
}

// seed is random so that no document can be made to collide. It changes no result.
var seed = maphash.MakeSeed()

func hash(row event.Row, by []plan.Identity) (h uint64) {
	for _, id := range by {
		switch cell := &row[id.Var]; {
		case cell.Missing():
			h = maphash.Comparable(seed, h)
		case id.ByValue:
			h = bits.RotateLeft64(h, 29)*3 + maphash.String(seed, cell.Text)
		default:
			h = maphash.Comparable(seed, h+cell.Node)
		}
	}
	return h
}

func same(a, b event.Row, by []plan.Identity) bool {
	for _, id := range by {
		x, y := &a[id.Var], &b[id.Var]
		if x.Missing() != y.Missing() || id.ByValue && x.Text != y.Text || !id.ByValue && !x.Missing() && x.Node != y.Node {
			return false
		}
	}
	return true
}
