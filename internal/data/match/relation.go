package match

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A relation is a list of rows, each with all the columns of the pattern being matched.
type relation [][]node

func (m *Matcher) newRow() []node { return m.nodes.Take(len(m.pattern.vars)) }

func (m *Matcher) add(r relation, row []node) relation {
	m.budget.Hold(len(r) + 1)
	return m.rows.Append(r, row)
}

// Up to few rows are not worth hashing.
const few = 8

// join returns the left rows, extended by each right row that agrees with them.
func (m *Matcher) join(left, right relation, j *joint) relation {
	var joined relation
	if min(len(left), len(right)) > few && (len(j.equal) > 0 || j.same != noColumn) {
		return m.hashJoin(left, m.hashRows(right, j), j)
	}
	for _, l := range left {
		for _, r := range right {
			if m.agree(l, r, j) {
				if joined = m.add(joined, m.extended(l, r, j)); len(j.adds) == 0 {
					break
				}
			}
		}
	}
	return joined
}

// A hashed relation is ready to be the right side of a join.
type hashed struct {
	rows   relation
	hashes []node
	// The chains hold the numbers of rows, counted from 1.
	heads, next []int32
}

func (h *hashed) slot(hash node) *int32 { return &h.heads[int(hash>>1)&(len(h.heads)-1)] }

func (m *Matcher) hashRows(rows relation, j *joint) hashed {
	n := len(rows)
	h := hashed{rows: rows, hashes: m.nodes.Take(n), heads: m.elements.Take(1 << bits.Len(uint(n))), next: m.elements.Take(n)}
	for i, r := range slices.Backward(rows) {
		h.hashes[i] = m.hash(r, j, 1)
		slot := h.slot(h.hashes[i])
		h.next[i], *slot = *slot, int32(i+1)
	}
	return h
}

func (m *Matcher) hashJoin(left relation, right hashed, j *joint) relation {
	var joined relation
	for _, l := range left {
		// Only rows with the same hash count as work, so that the seed cannot move a limit.
		hash := m.hash(l, j, 0)
		for i := *right.slot(hash); i > 0; i = right.next[i-1] {
			if r := right.rows[i-1]; right.hashes[i-1] == hash && m.agree(l, r, j) {
				if joined = m.add(joined, m.extended(l, r, j)); len(j.adds) == 0 {
					break
				}
			}
		}
	}
	return joined
}

var seed = maphash.MakeSeed()

func (m *Matcher) hash(row []node, j *joint, side int) node {
	var hash uint64
	if j.same != noColumn {
		hash = mix(hash, uint64(row[j.same]))
	}
	for _, pair := range j.equal {
		if n := row[pair[side]]; n.hasValue() {
			hash = mix(hash, maphash.String(seed, comparedPart(m.value(n), pair)))
		} else {
			hash = mix(hash, uint64(side)) // It equals nothing, so it need not meet its like.
		}
	}
	return node(hash)
}

// mix combines two numbers into a hash. Its results are stored as the nodes of LET, so it cannot change.
func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	return (high ^ low) * 0xbf58476d1ce4e5b9
}

func (m *Matcher) agree(l, r []node, j *joint) bool {
	if m.budget.Try(1); j.same != noColumn && l[j.same] != r[j.same] {
		return false
	}
	for _, pair := range j.equal {
		if a, b := l[pair[0]], r[pair[1]]; !a.hasValue() || !b.hasValue() || !areEqual(m.value(a), m.value(b), pair) {
			return false
		}
	}
	return true
}

// areEqual compares one variable with itself letter for letter, and two variables as = does.
func areEqual(a, b string, columns [2]int) bool {
	return a == b || columns[0] != columns[1] && value.SameAmount(a, b)
}

// comparedPart is the same for two texts if they areEqual.
func comparedPart(text string, columns [2]int) string {
	if columns[0] == columns[1] {
		return text
	}
	return value.EqualityKey(text)
}

func (m *Matcher) extended(l, r []node, j *joint) []node {
	row := m.newRow()
	copy(row, l)
	for _, column := range j.adds {
		row[column] = r[column]
	}
	return row
}

func compareColumns(a, b []node, columns []int) int {
	for _, column := range columns {
		if order := cmp.Compare(a[column].place(), b[column].place()); order != 0 {
			return order
		}
	}
	return 0
}

func withoutRepeats(r relation) relation {
	slices.SortFunc(r, slices.Compare)
	return slices.CompactFunc(r, slices.Equal)
}
