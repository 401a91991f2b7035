package match

import "github.com/exmlql/exmlqld/internal/data/event"

// Rows returns all the rows that b has in a document which it has matched before, with or without their keys.
// It works within the allowance at hand, and does not report again the faults that it meets.
func (m *Matcher) Rows(b *Block, source *event.Source) ([]event.Row, error) {
	now, onFault := m.Eval.Now, m.Eval.OnFault
	defer func() { m.Eval.Now, m.Eval.OnFault = now, onFault }()
	m.Eval.Now, m.Eval.OnFault = source.Span.Finish, nil
	all := m.elements.Take(len(m.Arena.Tree(source).Elements))
	for e := range all {
		all[e] = int32(e)
	}
	m.budget.Try(len(all))
	rows, err := m.rowsOf(b, source, all)
	if len(b.timed) > 0 {
		rows = m.run(b.timed, m.stamp(b, source, rows, new(Result)), source)
	}
	return rows, err
}
