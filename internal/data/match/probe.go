package match

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A probe is a field that every match of a pattern has, and a value by which a table's index can find it.
type probe struct {
	table.Index
	// The value is that of a given column or, with noColumn, a constant. With another test than Equal it is that of
	// subject, in subjectCase, and any column is the key.
	column      int
	constant    plan.Param
	subject     plan.Var
	subjectCase string
	// binds is the variable that takes the field's value, or NoVar.
	binds plan.Var
	// parts lead from the main element to the field.
	parts []*part
}

// chooseProbe prefers a given value to a filter among the steps that follow, and that to a constant. It takes both of the
// first two if the filter is narrow, as many entries may then share the value.
// It pins the parts that lead to the field.
func (p *pattern) chooseProbe(following []*plan.Step) *probe {
	fields := p.probes(nil, []*part{p.root})
	best := firstProbe(fields, func(x *probe) bool { return x.column != noColumn })
	if filter := p.probeOfFilters(fields, following); best == nil {
		best = filter
	} else if filter != nil && filter.Test <= table.Between {
		if levels, ok := levelsBetween(filter.parts, best.parts); ok {
			filter.IsKeyed, filter.Key, filter.column = true, table.Neighbour{Field: best.Field, Levels: levels}, best.column
			best = filter
		}
	}
	if best == nil {
		best = firstProbe(fields, func(x *probe) bool { return x.constant != plan.NoParam })
	}
	if best != nil {
		for _, part := range best.parts {
			part.pinned = true
		}
	}
	return best
}

func firstProbe(probes []*probe, test func(*probe) bool) *probe {
	if i := slices.IndexFunc(probes, test); i >= 0 {
		return probes[i]
	}
	return nil
}

// probeOfFilters looks among the filters right after the pattern for a test between one of its fields and an earlier value.
func (p *pattern) probeOfFilters(fields []*probe, following []*plan.Step) *probe {
	var found []*probe
	for _, s := range following {
		if s.Kind != plan.Filter {
			break
		}
		found = p.appendTests(found, fields, s.Expr)
	}
	for _, low := range found {
		high := firstProbe(found, func(x *probe) bool { return x.Test == table.AtLeast && x.subject == low.subject })
		if low.Test == table.AtMost && high != nil {
			if levels, ok := levelsBetween(low.parts, high.parts); ok {
				low.Test, low.High = table.Between, table.Neighbour{Field: high.Field, Levels: levels}
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return slices.MinFunc(found, func(a, b *probe) int { return int(a.Test) - int(b.Test) })
}

// tableTests has the test of a field for each operator or function, if the field is its first operand and if it is its last.
var tableTests = map[any][2]table.Test{
	"in_cidr": {table.Equal, table.Network}, "starts_with": {table.Extends, table.Prefix}, "ends_with": {table.Equal, table.Suffix},
	"in_polygon": {table.Latitude, table.Equal},
	plan.Less:    {table.AtMost, table.AtLeast}, plan.LessOrEqual: {table.AtMost, table.AtLeast},
	plan.Greater: {table.AtLeast, table.AtMost}, plan.GreaterOrEqual: {table.AtLeast, table.AtMost},
}

func (p *pattern) appendTests(found, fields []*probe, e *plan.Expr) []*probe {
	tests := tableTests[e.Op]
	switch e.Op {
	case plan.And:
		for _, arg := range e.Args {
			found = p.appendTests(found, fields, arg)
		}
		return found
	case plan.Call:
		tests = tableTests[e.Name]
	}
	for side, test := range tests {
		if test == table.Equal || len(e.Args) != 2 && test != table.Latitude {
			continue
		}
		ends := [2]*plan.Expr{e.Args[0], e.Args[len(e.Args)-1]}
		var cases [2]string
		for i, end := range ends {
			if isOfText := test >= table.Prefix && test <= table.Extends; isOfText && end.Op == plan.Call && (end.Name == "lower" || end.Name == "upper") {
				ends[i], cases[i] = end.Args[0], end.Name
			}
		}
		if ends[0].Op != plan.Read || ends[1].Op != plan.Read {
			continue
		}
		own, subject := ends[side].Var, ends[1-side].Var
		field := firstProbe(fields, func(x *probe) bool { return x.binds == own })
		if field != nil && !slices.Contains(p.bound, slices.Index(p.vars, subject)) {
			x := *field
			x.Test, x.Case, x.subject, x.subjectCase = test, cases[side], subject, cases[1-side]
			found = append(found, &x)
		}
	}
	return found
}

// levelsBetween counts the levels from the last of some parts up to the last that others have too, if that number is bounded.
func levelsBetween(parts, others []*part) (levels int, ok bool) {
	for i, part := range parts {
		if i < len(others) && part == others[i] {
			continue
		}
		if !part.path.plain || part.path.deep {
			return 0, false
		}
		levels += len(part.path.head)
	}
	return levels, true
}

func (p *pattern) probes(found []*probe, parts []*part) []*probe {
	last := parts[len(parts)-1]
	add := func(attribute string, column int, constant plan.Param) {
		x := &probe{column: noColumn, constant: constant, binds: plan.NoVar, parts: parts}
		x.Field = table.Field{Element: last.path.lastName(), Attribute: attribute}
		if column != noColumn {
			x.column, x.binds = p.givenFor(column), p.vars[column]
		}
		found = append(found, x)
	}
	add("", noColumn, last.Equals)
	for _, test := range last.tests {
		if !test.IsAny() {
			add(test.Name.Local, noColumn, test.Equals)
		}
	}
	for _, it := range last.items {
		switch {
		case it.child != nil:
			found = p.probes(found, append(slices.Clip(parts), it.child))
		case it.attr != nil && !it.attr.IsAny():
			add(it.attr.Name.Local, it.column, plan.NoParam)
		case it.form == asContent:
			add("", it.column, plan.NoParam)
		}
	}
	for _, child := range last.closed {
		if !child.Negated {
			found = p.probes(found, append(slices.Clip(parts), child))
		}
	}
	return found
}

// givenFor returns the given column that a column must equal, or noColumn.
func (p *pattern) givenFor(column int) int {
	for _, pair := range p.joint.equal {
		if pair[1] == column {
			return pair[0]
		}
	}
	return noColumn
}

// lastName returns the local name that all of p's ends have, whole or after a dot, or "".
func (p *path) lastName() string {
	steps := p.head
	if p.deep {
		steps = p.tail
	}
	if !p.plain || len(steps) == 0 {
		return ""
	}
	return steps[len(steps)-1].Local
}

func (q *inquiry) probeTable(t *table.Table) {
	probe := q.step.probe
	if probe.Test != table.Equal {
		for i, row := range q.askers {
			key, hasKey := "", true
			if probe.IsKeyed {
				key, hasKey = q.givenIn(q.questions[i], probe.column)
			}
			if cell := &row[probe.subject]; hasKey && !cell.Missing() {
				q.askEntries(t, key, value.InCase(probe.subjectCase, cell.Text), q.questions[i:i+1])
			}
		}
		return
	}
	if probe.column == noColumn {
		q.askEntries(t, "", q.constant(probe.constant), q.questions)
		return
	}
	for i, question := range q.questions {
		if text, ok := q.givenIn(question, probe.column); ok {
			q.askEntries(t, "", text, q.questions[i:i+1])
		}
	}
}

func (q *inquiry) givenIn(question []node, column int) (text string, ok bool) {
	if question[column] == missing {
		return "", false
	}
	return q.given[question[column].element()], true
}

// askEntries puts the questions to each entry whose field may pass the test with a text.
func (q *inquiry) askEntries(t *table.Table, key, text string, questions relation) {
	var entry *table.Entry
	t.Find(q.step.probe.Index, key, text, func(e *table.Entry, element int32) {
		if e != entry {
			if entry != nil {
				q.askDocument(entry.Source, questions)
			}
			entry, q.pins = e, nil
		}
		q.pins = q.elements.Append(q.pins, element)
	})
	if entry != nil {
		q.askDocument(entry.Source, questions)
	}
}

// An EmptySearch has found nothing in a table.
type EmptySearch struct {
	Table string
	// With IsByValue, only entries with Value in Field could have matched.
	IsByValue bool
	Field     table.Field
	Value     string
	// GoesOn says that the row lives on without a match, as under NOT or ?, or in a subquery.
	GoesOn bool
}

func (q *inquiry) reportEmpty(question int32, inSubquery bool) {
	s := q.step
	search := EmptySearch{Table: s.Table, GoesOn: s.Not || s.Pattern.Optional || inSubquery}
	if probe := s.probe; probe != nil && (probe.Test == table.Equal || probe.IsKeyed) {
		search.IsByValue, search.Field = true, probe.Field
		if probe.IsKeyed {
			search.Field = probe.Key.Field
		}
		if probe.column == noColumn {
			search.Value = q.constant(probe.constant)
		} else if text, ok := q.givenIn(q.questions[question], probe.column); ok {
			search.Value = text
		} else {
			return
		}
	}
	q.OnEmptySearch(search)
}
