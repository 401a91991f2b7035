package match

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// CompileReach compiles the block that finds all the nodes for an edit.
func CompileReach(p *plan.Plan, edit plan.Edit) *Block {
	return compile(p, p.Blocks[edit.Block].Reach(edit))
}

// Rows returns the rows that b has in a document which it has matched before, with or without their keys.
// An element that has content in spite of its xsi:nil has it here, as that too must be edited.
// It works within the allowance at hand, and does not report again the faults that it meets.
func (m *Matcher) Rows(b *Block, source *event.Source) ([]event.Row, error) {
	now, onFault := m.Eval.Now, m.Eval.OnFault
	defer func() { m.Eval.Now, m.Eval.OnFault, m.isEditing = now, onFault, false }()
	m.Eval.Now, m.Eval.OnFault, m.isEditing = source.Span.Finish, nil, true
	all := m.elements.Take(len(m.Arena.Tree(source).Elements))
	for e := range all {
		all[e] = int32(e)
	}
	m.budget.Try(len(all))
	if rows, isDone := m.fewerRows(b, source, all); isDone {
		return rows, nil
	}
	rows, err := m.rowsOf(b, source, all)
	if len(b.timed) > 0 {
		rows = m.run(b.timed, m.stamp(b, source, rows, new(Result)), source)
	}
	return rows, err
}
