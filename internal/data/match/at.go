package match

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// splitByTime sets apart the steps that read the interval which AT gives, and those that depend on them.
func splitByTime(b *plan.Block) (steps, timed []*plan.Step) {
	if b.From == nil {
		return b.Steps, nil
	}
	var late []plan.Var
	for _, s := range b.Steps {
		if !needsTime(s, late) {
			steps = append(steps, s)
			continue
		}
		timed = append(timed, s)
		if s.Pattern != nil {
			late = append(late, s.Pattern.Vars...)
		} else if s.Kind != plan.Filter {
			late = append(late, s.Var)
		}
	}
	return steps, timed
}

func needsTime(s *plan.Step, late []plan.Var) bool {
	needs := s.Kind == plan.InVariable && slices.Contains(late, s.Var) ||
		slices.ContainsFunc(s.Given, func(v plan.Var) bool { return slices.Contains(late, v) })
	for _, root := range []*plan.Expr{s.Expr, s.Separator} {
		if root != nil {
			root.Visit(func(e *plan.Expr) {
				needs = needs || e.Op == plan.Start || e.Op == plan.Finish || slices.Contains(late, e.Var)
			})
		}
	}
	return needs
}

// stamp gives each row its interval, in the last cell and in the block variable. It drops and reports those that have none.
func (m *Matcher) stamp(b *Block, source *event.Source, rows []event.Row, result *Result) []event.Row {
	kept, reported := rows[:0], map[string]bool{}
	for _, row := range rows {
		if !hasKeys(row, b.Keys) && len(b.timed) == 0 {
			continue
		}
		main := &row[len(b.Plan.Vars)]
		span, problem := m.spanOf(b, row)
		if problem != "" {
			if key := event.DescribeKey(b.Plan, row, b.Keys); key != "" {
				problem += ", for " + key
			}
			if report := fmt.Sprint(main.Node, problem); !reported[report] {
				reported[report], result.BadTimes = true, append(result.BadTimes, problem)
			}
			continue
		}
		m.key = binary.AppendVarint(binary.AppendVarint(m.key[:0], int64(span.Start)), int64(span.Finish))
		main.Kind, main.Text = value.Text, m.Arena.Text(m.key)
		main.Ref = m.eventRef(source, int32(main.Node), span, plan.NeedEnvelope)
		if b.Var != plan.NoVar {
			// Rows with different intervals count as different elements.
			row[b.Var].Node = mix(mix(row[b.Var].Node, uint64(span.Start)), uint64(span.Finish))
			row[b.Var].Ref = m.eventRef(source, int32(main.Node), span, b.Plan.Vars[b.Var].Needs)
		}
		kept = append(kept, row)
	}
	return kept
}

func (m *Matcher) spanOf(b *Block, row event.Row) (span interval.Interval, problem string) {
	span.Start, problem = m.timeOf(b.From, row)
	if span.Finish = span.Start; problem == "" && b.To != nil {
		span.Finish, problem = m.timeOf(b.To, row)
	}
	switch {
	case problem != "" || span.Start <= span.Finish:
	case span.Start == interval.Latest:
		problem = fmt.Sprintf("it starts after the year 2261, and finishes at %v", span.Finish)
	default:
		problem = fmt.Sprintf("it starts at %v, after it finishes at %v", span.Start, span.Finish)
	}
	return span, problem
}

func (m *Matcher) timeOf(e *plan.Expr, row event.Row) (_ interval.Time, problem string) {
	v := m.Eval.Value(e, row, nil)
	if v.IsMissing() {
		return 0, "the time of AT is missing"
	}
	t, ok := v.AsTime()
	if !ok {
		return 0, fmt.Sprintf("%.80q cannot be read as the time of an event", v.String())
	}
	if t == interval.Earliest {
		return 0, fmt.Sprintf("%.80q is before the year 1678, which is too early for an event", v.String())
	}
	return t, ""
}
