package match

import (
	"encoding/binary"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// In a document of up to fewElements, rows cannot multiply much.
const fewElements = 32

// fewerRows keeps independent children from multiplying. It returns false if the block must be matched whole.
func (m *Matcher) fewerRows(b *Block, source *event.Source, candidates []int32) (rows []event.Row, ok bool) {
	if len(b.factors) == 0 || len(m.Arena.Tree(source).Elements) <= fewElements {
		return nil, false
	}
	if rows, ok = m.singleRows(b, source, candidates); ok {
		return m.runSteps(b, rows, source), true
	}
	return m.factoredRows(b, source, candidates)
}

// singleRows is the short way if no child repeats, as in most documents.
func (m *Matcher) singleRows(b *Block, source *event.Source, candidates []int32) (rows []event.Row, ok bool) {
	p := b.pattern
	if !p.simple || !p.root.path.isToldByEnd() {
		return nil, false
	}
	m.focus(p, source)
	for _, e := range candidates {
		if !m.isMain(p.root, e) {
			continue
		}
		switch nodes := m.newRow(); m.bindItems(p.root, e, nodes) {
		case several:
			return nil, false
		case one:
			rows = m.appendRow(rows, b, e, nodes)
		case none:
		}
	}
	return rows, true
}

// factoredRows matches each factor by itself. Of their product it makes just the rows in which all factors but one
// have their first row. Those show every combination that the plan looks at, and in the same order.
func (m *Matcher) factoredRows(b *Block, source *event.Source, candidates []int32) (rows []event.Row, ok bool) {
	groups, ok := m.groupFactors(b, source, candidates)
	for _, group := range groups {
		if slices.ContainsFunc(group, func(own []event.Row) bool { return len(own) == 0 }) {
			continue
		}
		first := group[0][0]
		for i, own := range group {
			copyCells(first, own[0], b.Factors[i].Vars)
		}
		rows = m.Arena.RowLists.Append(rows, first)
		for i, own := range slices.Backward(group) {
			m.budget.Hold(len(rows) + len(own) - 1)
			rows = m.Arena.RowLists.Grow(rows, len(own)-1)
			for _, row := range own[1:] {
				for v := range row {
					if !slices.Contains(b.Factors[i].Vars, plan.Var(v)) {
						row[v] = first[v]
					}
				}
				rows = append(rows, row)
			}
		}
	}
	return rows, ok
}

func copyCells(to, from event.Row, vars []plan.Var) {
	for _, v := range vars {
		to[v] = from[v]
	}
}

// groupFactors returns the rows of each factor, for each combination of the main element and the variables that are
// in no factor. It returns false if those combinations take turns, so that their order would be lost.
func (m *Matcher) groupFactors(b *Block, source *event.Source, candidates []int32) (groups [][][]event.Row, ok bool) {
	var common []plan.Var
	for v := range plan.Var(len(b.Plan.Vars) + 1) {
		if !slices.ContainsFunc(b.Factors, func(f plan.Factor) bool { return slices.Contains(f.Vars, v) }) {
			common = append(common, v)
		}
	}
	var seen event.KeySet
	for i, factor := range b.factors {
		rows, _ := m.rowsOf(factor, source, candidates) // Only an XPath can fail.
		if len(rows) == 0 {
			return nil, true
		}
		last, kept := 0, rows[:0]
		for _, row := range rows {
			m.key = m.key[:0]
			for _, v := range common {
				m.key = binary.LittleEndian.AppendUint64(m.key, row[v].Node)
			}
			number, isNew := seen.Add(m.Arena, m.key)
			if isNew {
				groups = append(groups, make([][]event.Row, len(b.factors)))
			}
			switch {
			case i > 0 && len(groups[number][0]) == 0:
			case number < last:
				return nil, false
			default:
				kept, last = append(kept, row), number
				groups[number][i] = kept[len(kept)-len(groups[number][i])-1:]
			}
		}
	}
	return groups, true
}
