package event

import (
	"cmp"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Step numbers the matched elements and fired timers in the order in which they are taken.
type Step uint64

// Member is one matched element in an occurrence.
type Member struct {
	Step     Step
	Sequence uint64
	// Ref is set if the block's members are merged or forwarded.
	Ref   *Ref
	Block int32
}

// Extent is where an occurrence lies in time and among the steps.
type Extent struct {
	Span        interval.Interval
	First, Last Step
	// FirstTime is when the first step was taken.
	FirstTime interval.Time
	// StartsAtInstant is whether the first member is an instant.
	StartsAtInstant bool
}

// Place makes x the extent of one element. That is faster than a literal, which is built and then copied.
func (x *Extent) Place(span interval.Interval, step Step) {
	x.Span, x.First, x.Last, x.FirstTime, x.StartsAtInstant = span, step, step, span.Finish, span.IsInstant()
}

// Cover widens x to take in y.
func (x *Extent) Cover(y *Extent) {
	x.Span = x.Span.Union(y.Span)
	x.Last = max(x.Last, y.Last)
	if y.First < x.First {
		x.First, x.FirstTime, x.StartsAtInstant = y.First, y.FirstTime, y.StartsAtInstant
	}
}

// Occurrence is one happening of a block or of a node. Once passed on, it is never changed.
type Occurrence struct {
	Extent
	// WaitedFrom is, on an occurrence that a deadline ended, the last step before the wait.
	WaitedFrom Step
	Rows       []Row
	// Members are in order of step, then of block.
	Members []Member
	// Known, if set, has all the aggregates of a detection, which then holds only its first row.
	Known *[]Known
}

// Known is the value of an aggregate.
type Known struct {
	Expr  *plan.Expr
	Value value.Value
	// Skipped identifies the unreadable values that it passed over.
	Skipped []uint64
}

// SharesElement reports whether one element is a member of both a and b.
func SharesElement(a, b *Occurrence) bool {
	if a.Last < b.First || b.Last < a.First {
		return false
	}
	for x, y := a.Members, b.Members; len(x) > 0 && len(y) > 0; {
		switch {
		case x[0].Step == y[0].Step:
			return true
		case x[0].Step < y[0].Step:
			x = x[1:]
		default:
			y = y[1:]
		}
	}
	return false
}

// Combine returns the occurrence that has the members of all the parts, and the given rows.
func (a *Arena) Combine(rows []Row, parts ...*Occurrence) *Occurrence {
	o := a.Occurrences.New()
	o.Extent, o.Rows = parts[0].Extent, rows
	count := 0
	for _, part := range parts {
		count += len(part.Members)
	}
	o.Members = a.Members.Take(count)[:0]
	ordered := true
	for _, part := range parts {
		o.Cover(&part.Extent)
		if n := len(o.Members); n > 0 && len(part.Members) > 0 && o.Members[n-1].Step >= part.Members[0].Step {
			ordered = false
		}
		o.Members = append(o.Members, part.Members...)
	}
	if !ordered {
		slices.SortFunc(o.Members, compareMembers)
		o.Members = slices.CompactFunc(o.Members, func(x, y Member) bool { return compareMembers(x, y) == 0 })
	}
	return o
}

// Renumber returns a copy of o whose rows have a new width, with each column of from moved to that of to.
func (a *Arena) Renumber(o *Occurrence, from, to []plan.Var, width int) *Occurrence {
	moved := a.Occurrences.New()
	moved.Extent, moved.Rows, moved.Members = o.Extent, a.RowLists.Take(len(o.Rows)), a.Members.Take(len(o.Members))
	copy(moved.Members, o.Members)
	for i, row := range o.Rows {
		moved.Rows[i] = a.Row(width)
		for rank, v := range to {
			moved.Rows[i][v] = row[from[rank]]
		}
	}
	return moved
}

func compareMembers(x, y Member) int {
	return cmp.Or(cmp.Compare(x.Step, y.Step), cmp.Compare(x.Block, y.Block))
}
