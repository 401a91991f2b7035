package match

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Steps are the compiled steps of a block or subquery.
type Steps []*step

type step struct {
	*plan.Step
	vars    []plan.Variable
	pattern *pattern
	// probe is how a table is searched, or nil if all of it must be read.
	probe *probe
	// searched is the $v of IN $v, as the place of a fault.
	searched plan.Expr
}

// CompileSteps compiles the steps of a subquery.
func CompileSteps(p *plan.Plan, steps []*plan.Step) Steps {
	return compileSteps(p, steps, textsOf(p.Blocks))
}

// textsOf returns the variables that the blocks bind to nothing but text.
func textsOf(blocks []*plan.Block) []plan.Var {
	var texts, computed []plan.Var
	for _, b := range blocks {
		if b.Pattern != nil {
			texts = append(texts, requiredVars(b.Pattern)...)
		}
		for _, s := range b.Steps {
			switch {
			case s.Kind == plan.Let:
				computed = append(computed, s.Var)
			case s.Pattern != nil && !s.Not:
				texts = append(texts, requiredVars(s.Pattern)...)
			}
		}
	}
	return slices.DeleteFunc(texts, func(v plan.Var) bool { return slices.Contains(computed, v) })
}

// compileSteps is told of variables that an earlier pattern has bound to text.
func compileSteps(p *plan.Plan, sources []*plan.Step, texts []plan.Var) Steps {
	var steps Steps
	for i, source := range sources {
		s := &step{Step: source, vars: p.Vars}
		steps = append(steps, s)
		if source.Pattern == nil {
			continue
		}
		given := slices.Clone(source.Given)
		var equal [][2]plan.Var
		if !source.Not {
			own := slices.DeleteFunc(requiredVars(source.Pattern), func(v plan.Var) bool { return slices.Contains(given, v) })
			equal = equalities(sources[i+1:], own, texts)
			for _, pair := range equal {
				if !slices.Contains(own, pair[1]) && !slices.Contains(given, pair[1]) {
					given = append(given, pair[1])
				}
			}
			texts = append(slices.Clip(texts), own...)
		}
		s.pattern = compilePattern(source.Pattern, (source.Kind == plan.InDocument || source.Kind == plan.InTable || source.View == plan.AsXML) && !source.Pattern.Root, given, equal)
		s.searched = plan.Expr{Pos: source.Pos, Op: plan.Read, Var: source.Var, Param: plan.NoParam}
		if source.Kind == plan.InTable {
			s.probe = s.pattern.chooseProbe(sources[i+1:])
		}
	}
	return steps
}

// requiredVars returns the variables that every match of p binds.
func requiredVars(p *plan.Pattern) []plan.Var {
	vars := slices.Concat([]plan.Var{p.Tag, p.IndexVar}, p.Content, p.Element)
	for _, a := range p.Attrs {
		if !a.Optional {
			vars = append(vars, a.NameVar, a.Var)
		}
	}
	for _, child := range p.Children {
		if !child.Optional && !child.Negated {
			vars = append(vars, requiredVars(child)...)
		}
	}
	return slices.DeleteFunc(vars, func(v plan.Var) bool { return v == plan.NoVar })
}

// equalities finds the filters $a = $b, where $a is one of own, and $b of own or of earlier.
func equalities(steps []*plan.Step, own, earlier []plan.Var) (pairs [][2]plan.Var) {
	for _, s := range steps {
		if s.Kind != plan.Filter || s.Expr.Op != plan.Equal || s.Expr.Args[0].Op != plan.Read || s.Expr.Args[1].Op != plan.Read {
			continue
		}
		a, b := s.Expr.Args[0].Var, s.Expr.Args[1].Var
		if !slices.Contains(own, a) {
			a, b = b, a
		}
		if slices.Contains(own, a) && (slices.Contains(own, b) || slices.Contains(earlier, b)) {
			pairs = append(pairs, [2]plan.Var{a, b})
		}
	}
	return pairs
}

// Extend runs the steps of a subquery. It changes neither the rows nor their list.
func (m *Matcher) Extend(steps Steps, rows []event.Row) []event.Row {
	return m.run(steps, append(m.Arena.Rows(len(rows)), rows...), nil)
}

// run may overwrite the list of rows. Patterns with no IN read source.
func (m *Matcher) run(steps Steps, rows []event.Row, source *event.Source) []event.Row {
	for _, s := range steps {
		if len(rows) == 0 {
			break
		}
		m.budget.Try(len(rows))
		m.miss = missAt(s)
		switch s.Kind {
		case plan.Filter:
			rows = m.filter(s.Expr, rows)
		case plan.Let, plan.LetEach:
			rows = m.let(s, rows)
		default:
			rows = m.joinPattern(s, rows, source)
		}
	}
	return rows
}

func (m *Matcher) filter(test *plan.Expr, rows []event.Row) []event.Row {
	kept := rows[:0]
	for _, row := range rows {
		if m.Eval.True(test, row, nil) {
			kept = append(kept, row)
		}
	}
	return kept
}

func (m *Matcher) let(s *step, rows []event.Row) []event.Row {
	extended := m.Arena.Rows(len(rows))
	for _, row := range rows {
		var from uint64
		for _, v := range s.Reads {
			from = mix(from, row[v].Node)
		}
		v := m.Eval.Value(s.Expr, row, nil)
		var origin *event.Ref
		if v.Kind() == value.Text && s.vars[s.Var].Needs&plan.NeedEnvelope != 0 {
			origin = m.Eval.Origin(v)
		}
		if s.Kind == plan.Let {
			cell := m.Eval.Cell(v)
			cell.Ref = origin
			extended = m.bindComputed(extended, s, row, cell, from)
			continue
		}
		for position, part := range m.split(s, v, row) {
			if part = value.Trim(part); part != "" {
				extended = m.bindComputed(extended, s, row, event.Cell{Kind: value.Text, Text: part, Ref: origin}, mix(from, uint64(position)))
			}
		}
	}
	return extended
}

func (m *Matcher) split(s *step, v value.Value, row event.Row) []string {
	if s.Separator == nil {
		return strings.FieldsFunc(v.String(), func(r rune) bool { return r < 0x80 && value.IsSpace(byte(r)) })
	}
	separator := m.Eval.Value(s.Separator, row, nil)
	if separator.IsMissing() {
		return nil
	}
	return strings.Split(v.String(), separator.String())
}

// bindComputed appends row with the variable of a LET bound, or tested if it is bound already.
func (m *Matcher) bindComputed(rows []event.Row, s *step, row event.Row, cell event.Cell, from uint64) []event.Row {
	switch {
	case len(s.Given) > 0:
		if cell.Missing() || row[s.Var].Missing() || row[s.Var].Text != cell.Text {
			return rows
		}
	case !cell.Missing():
		row, cell.Node = m.Arena.Copy(row), from
		row[s.Var] = cell
	}
	m.budget.Hold(len(rows) + 1)
	return m.Arena.RowLists.Append(rows, row)
}
