package eventgraph

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Join appends to dst each pair of rows that agree on their keys and pass the tests,
// the left varying slowest. The right rows bring the columns vars.
func (v *Evaluator) Join(dst, left, right []event.Row, vars []plan.Var, tests []*plan.Expr) []event.Row {
	v.failed = nil
	var row event.Row
	for _, l := range left {
		v.budget.Try(len(right))
		for _, r := range right {
			if row == nil {
				row = v.Arena.Row(len(l))
			}
			copy(row, l)
			if v.merge(row, r, vars) && v.passes(row, tests) {
				dst, row = v.Arena.RowLists.Append(dst, row), nil
				v.holdRows(len(dst))
			}
		}
	}
	return dst
}

// merge copies cells into row. A key keeps its left node, and must agree.
func (v *Evaluator) merge(row, right event.Row, vars []plan.Var) bool {
	for _, column := range vars {
		switch cell := &right[column]; {
		case cell.Missing():
		case row[column].Missing() || !v.Plan.Vars[column].Key:
			row[column] = *cell
		case row[column].Text != cell.Text:
			return false
		}
	}
	return true
}

func (v *Evaluator) passes(row event.Row, tests []*plan.Expr) bool {
	for _, test := range tests {
		if !v.Eval.True(test, row, nil) {
			v.failed = test
			return false
		}
	}
	return true
}

// Filter returns o with only the rows that pass the tests, or nil if none does.
func (v *Evaluator) Filter(o *event.Occurrence, tests []*plan.Expr) *event.Occurrence {
	if len(tests) == 0 {
		return o
	}
	rows := v.Arena.Rows(len(o.Rows))
	for _, row := range o.Rows {
		if v.passes(row, tests) {
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 {
		v.noteFailure(nil, o, nil)
		return nil
	}
	filtered := v.Arena.Occurrences.New()
	*filtered = *o
	filtered.Rows = rows
	return filtered
}

// noteFailure reports the predicate that left no rows. There is none if the rows disagreed on a key.
func (v *Evaluator) noteFailure(n *plan.Node, o, other *event.Occurrence) {
	if v.Trace != nil && v.failed != nil {
		v.Trace(trace.Event{Kind: trace.FailedPredicate, Node: n, Occurrence: o, Other: other, Expr: v.failed})
	}
}

// Concatenate returns one occurrence with the members of all the parts, and their rows one after another.
func (v *Evaluator) Concatenate(parts []*event.Occurrence) *event.Occurrence {
	count := 0
	for _, part := range parts {
		count += len(part.Rows)
	}
	rows := v.Arena.Rows(count)
	for _, part := range parts {
		rows = append(rows, part.Rows...)
	}
	return v.Arena.Combine(rows, parts...)
}

// Group splits occurrences by the values of keys, in order of first appearance.
func (v *Evaluator) Group(all []*event.Occurrence, keys []plan.Var) [][]*event.Occurrence {
	var groups [][]*event.Occurrence
	var seen event.KeySet
	for _, o := range all {
		i, isNew := seen.Add(v.Arena, v.Key(o, keys))
		if isNew {
			groups = append(groups, nil)
		}
		groups[i] = v.Arena.Lists.Append(groups[i], o)
	}
	return groups
}
