package eventgraph

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// An equality is a predicate $a = $b between two sides, by which partners are found in a hash index.
//
// The index only leaves out pairs that would fail with no fault. The predicates still decide on the others.
type equality struct {
	// columns has the variable of each side.
	columns [2]plan.Var
	// The comparisons up to this one can have no fault if their variables hold text, and those that are ordered hold numbers.
	compared, ordered []plan.Var
}

// equalityOf finds the first equality between two sides, if only comparisons of variables come before it.
func equalityOf(tests []*plan.Expr, left, right []plan.Var) *equality {
	var q equality
	isOnlyIn := func(v plan.Var, side, other []plan.Var) bool {
		return slices.Contains(side, v) && !slices.Contains(other, v)
	}
	for _, test := range conjuncts(tests) {
		if len(test.Args) != 2 || test.Args[0].Op != plan.Read || test.Args[1].Op != plan.Read {
			return nil
		}
		a, b := test.Args[0].Var, test.Args[1].Var
		switch test.Op {
		case plan.Less, plan.LessOrEqual, plan.Greater, plan.GreaterOrEqual:
			q.ordered = append(q.ordered, a, b)
		case plan.Equal, plan.NotEqual:
		default:
			return nil
		}
		q.compared = append(q.compared, a, b)
		for _, q.columns = range [][2]plan.Var{{a, b}, {b, a}} {
			if test.Op == plan.Equal && isOnlyIn(q.columns[0], left, right) && isOnlyIn(q.columns[1], right, left) {
				return &q
			}
		}
	}
	return nil
}

func conjuncts(tests []*plan.Expr) (all []*plan.Expr) {
	for _, test := range tests {
		if test.Op == plan.And {
			all = append(all, conjuncts(test.Args)...)
		} else {
			all = append(all, test)
		}
	}
	return all
}

// anyValue is the hash of a row that has to meet every partner.
const anyValue = 0

// hash returns what a row of one side is found by. It reports false if the row equals nothing.
func (q *equality) hash(row event.Row, side int) (uint64, bool) {
	for _, v := range q.compared {
		cell := &row[v]
		if cell.Missing() {
			continue
		}
		if cell.Kind != value.Text || slices.Contains(q.ordered, v) && value.OfText(cell.Text).Sortable().Kind() != value.Number {
			return anyValue, true
		}
	}
	cell := &row[q.columns[side]]
	return xxhash.Sum64String(value.EqualityKey(cell.Text)) | 1, !cell.Missing()
}

// fewEntries is as many as are tried one by one.
const fewEntries = 4

// An index lists the entries of one bucket by hash, oldest first. It is only a cache: it takes
// in new entries when it is next used, and is built again once most of those in it are gone.
type index struct {
	*equality
	lists  map[uint64][]listed
	newest uint64
	count  int
}

// listed names an entry, whose memory may since have gone to another.
type listed struct {
	entry *state.Entry
	order uint64
}

func (l listed) isGone() bool { return l.entry.Order() != l.order || !l.entry.IsStored() }

// indexOf returns the index of a bucket that holds one side of q. A node and its guards may each have one.
func (q *equality) indexOf(b *state.Bucket, side int) *index {
	all, _ := b.Cache().([]*index)
	i := slices.IndexFunc(all, func(x *index) bool { return x.equality == q })
	if i < 0 {
		i, all = len(all), append(all, &index{})
		b.SetCache(all)
	}
	x := all[i]
	if x.lists == nil || x.count > 2*b.Len() {
		*x = index{equality: q, lists: map[uint64][]listed{}}
	}
	var first *state.Entry
	for e := b.Newest(); e != nil && e.Order() > x.newest; e = e.Previous() {
		first = e
	}
	for e := first; e != nil; e = e.Next() {
		x.add(e, side)
	}
	return x
}

func (x *index) add(e *state.Entry, side int) {
	x.newest = e.Order()
	x.count++
	for _, row := range e.Primary().Occurrence().Rows {
		hash, ok := x.hash(row, side)
		if list := x.lists[hash]; ok && (len(list) == 0 || list[len(list)-1].order != e.Order()) {
			x.lists[hash] = append(list, listed{e, e.Order()})
		}
	}
}

// list leaves out the oldest entries while they are gone, as most contexts use those up first.
func (x *index) list(hash uint64) []listed {
	list := x.lists[hash]
	if len(list) > 0 && list[0].isGone() {
		for len(list) > 0 && list[0].isGone() {
			list = list[1:]
		}
		x.lists[hash] = list
	}
	return list
}

// A cursor walks the entries of a bucket, or only those that an index has listed.
type cursor struct {
	at            *state.Entry
	listed        []listed
	isNewestFirst bool
}

// next returns nil after the last.
func (c *cursor) next() *state.Entry {
	if e := c.at; e != nil {
		c.at = e.Next()
		if c.isNewestFirst {
			c.at = e.Previous()
		}
		return e
	}
	for len(c.listed) > 0 {
		var l listed
		if last := len(c.listed) - 1; c.isNewestFirst {
			l, c.listed = c.listed[last], c.listed[:last]
		} else {
			l, c.listed = c.listed[0], c.listed[1:]
		}
		if !l.isGone() {
			return l.entry
		}
	}
	return nil
}

// candidates returns, oldest first, the entries of a bucket that may pass q, if there is one, with an occurrence of the other side.
func (v *Evaluator) candidates(b *state.Bucket, q *equality, o *event.Occurrence, side int) cursor {
	// An explanation tells of each pair that fails.
	if q == nil || b.Len() <= fewEntries || v.Trace != nil {
		return cursor{at: b.Oldest()}
	}
	hashes := append(v.hashes[:0], anyValue)
	for _, row := range o.Rows {
		hash, ok := q.hash(row, side)
		if hash == anyValue {
			return cursor{at: b.Oldest()}
		}
		if ok {
			hashes = append(hashes, hash)
		}
	}
	v.hashes = hashes
	slices.Sort(hashes)
	return cursor{listed: q.indexOf(b, 1-side).union(slices.Compact(hashes))}
}

func (x *index) union(hashes []uint64) (all []listed) {
	isMerged := false
	for _, hash := range hashes {
		if list := x.list(hash); len(all) == 0 {
			all = slices.Clip(list)
		} else if len(list) > 0 {
			all, isMerged = append(all, list...), true
		}
	}
	if !isMerged {
		return all
	}
	slices.SortFunc(all, func(a, b listed) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(all)
}

// newestCandidates is candidates for the history of a guard, newest first.
func (v *Evaluator) newestCandidates(g *guard, o *event.Occurrence) cursor {
	history := v.store(g.history).Find(v.Key(o, g.keys))
	c := v.candidates(history, g.equality, o, 0)
	c.isNewestFirst = true
	if c.at != nil {
		c.at = history.Newest()
	}
	return c
}
