package eval

import (
	"hash/maphash"
	"math/bits"
	"slices"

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
	base := len(c.groupEnds)
	rows = c.gather(rows, by)
	going, start := true, int32(0)
	for i, top := base, len(c.groupEnds); going && i < top; i++ {
		end := c.groupEnds[i]
		going, start = f(rows[start:end:end]), end
	}
	c.groupEnds = truncated(c.groupEnds, base)
	return going
}

// gather returns the rows with each group's together, and pushes the groups' ends.
func (c *Context) gather(rows []event.Row, by []plan.Identity) []event.Row {
	c.charge(rows, by)
	count := len(c.numbering.number(rows, by))
	numbers := c.numbering.numbers
	c.groupEnds = extended(c.groupEnds, count)
	ends := c.groupEnds[len(c.groupEnds)-count:]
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
	c.numbering.release()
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
	numbers, firsts []int32
	// slots is a hash table of numbers plus one, at most half full.
	slots []int32
}

// number returns firsts, which like numbers lasts until release.
func (n *numbering) number(rows []event.Row, by []plan.Identity) []int32 {
	n.numbers, n.firsts = slices.Grow(n.numbers[:0], len(rows)), slices.Grow(n.firsts[:0], len(rows))
	n.slots = extended(n.slots[:0], 1<<bits.Len(uint(2*len(rows))))
	mask := uint64(len(n.slots) - 1)
	for i, row := range rows {
		at := hash(row, by) & mask
		for n.slots[at] != 0 && !same(row, rows[n.firsts[n.slots[at]-1]], by) {
			at = (at + 1) & mask
		}
		if n.slots[at] == 0 {
			n.firsts = append(n.firsts, int32(i))
			n.slots[at] = int32(len(n.firsts))
		}
		n.numbers = append(n.numbers, n.slots[at]-1)
	}
	return n.firsts
}

func (n *numbering) release() {
	n.numbers, n.firsts, n.slots = truncated(n.numbers, 0), truncated(n.firsts, 0), truncated(n.slots, 0)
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

// extended returns list with n zeros after it.
func extended(list []int32, n int) []int32 {
	list = slices.Grow(list, n)[:len(list)+n]
	clear(list[len(list)-n:])
	return list
}
