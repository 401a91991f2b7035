package explain

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// rowsAt runs the engine's matcher on the block, cut off after some of its steps.
func (q *inquest) rowsAt(stage int) map[int32][]event.Row {
	for len(q.rows) <= stage {
		rows := map[int32][]event.Row{}
		for _, o := range q.matcher.Match(q.stage(len(q.rows)), q.in.Source, q.page.everywhere()[1:]).Occurrences {
			e := elementOf(o, q.in.Source)
			rows[e] = append(rows[e], o.Rows...)
		}
		q.rows = append(q.rows, rows)
	}
	return q.rows[stage]
}

func (q *inquest) stage(steps int) *match.Block {
	stages := &q.stages[q.number]
	for len(*stages) <= steps {
		p, b := *q.Plan, *q.Block
		b.Steps, b.Keys = b.Steps[:len(*stages)], nil
		if !slices.ContainsFunc(b.Steps, readsTime) || !canTellTime(&b) {
			b.From, b.To = nil, nil
		}
		p.Blocks, p.Vars = slices.Clone(p.Blocks), slices.Clone(p.Vars)
		for v := range p.Vars {
			p.Vars[v].Needs |= plan.NeedValue
		}
		p.Blocks[q.number] = &b
		*stages = append(*stages, match.Compile(&p, q.number))
	}
	return (*stages)[steps]
}

func readsTime(s *plan.Step) (reads bool) {
	if s.Expr != nil {
		s.Expr.Visit(func(e *plan.Expr) { reads = reads || e.Op == plan.Start || e.Op == plan.Finish })
	}
	return reads
}

// canTellTime reports whether b, which may lack its last steps, binds all that its AT reads.
func canTellTime(b *plan.Block) bool {
	bound := []plan.Var{b.XPathAs, b.Var}
	if b.Pattern != nil {
		bound = append(bound, b.Pattern.Vars...)
	}
	for _, s := range b.Steps {
		if bound = append(bound, s.Var); s.Pattern != nil {
			bound = append(bound, s.Pattern.Vars...)
		}
	}
	can := b.From != nil
	for _, root := range []*plan.Expr{b.From, b.To} {
		if root != nil {
			root.Visit(func(e *plan.Expr) { can = can && (e.Op != plan.Read || slices.Contains(bound, e.Var)) })
		}
	}
	return can
}
