package match

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A probe is a value that every match of a pattern has in a known field, so that a table's index can find it.
type probe struct {
	field table.Field
	// The value is that of a given column or, with noColumn, a constant.
	column   int
	constant plan.Param
	// parts lead from the main element to the field.
	parts []*part
}

// chooseProbe prefers a given value to a constant, and pins the parts that lead to it.
func (p *pattern) chooseProbe() *probe {
	probes := p.probes(nil, []*part{p.root})
	if len(probes) == 0 {
		return nil
	}
	best := probes[max(0, slices.IndexFunc(probes, func(x *probe) bool { return x.column != noColumn }))]
	for _, part := range best.parts {
		part.pinned = true
	}
	return best
}

func (p *pattern) probes(found []*probe, parts []*part) []*probe {
	last := parts[len(parts)-1]
	add := func(attribute string, column int, constant plan.Param) {
		if column != noColumn || constant != plan.NoParam {
			found = append(found, &probe{table.Field{Element: last.path.lastName(), Attribute: attribute}, column, constant, parts})
		}
	}
	add("", noColumn, last.Equals)
	for _, test := range last.tests {
		add(test.Name.Local, noColumn, test.Equals)
	}
	for _, it := range last.items {
		switch {
		case it.child != nil:
			found = p.probes(found, append(slices.Clip(parts), it.child))
		case it.attr != nil:
			add(it.attr.Name.Local, p.givenFor(it.column), plan.NoParam)
		case it.form == asContent:
			add("", p.givenFor(it.column), plan.NoParam)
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
	if probe.column == noColumn {
		q.askEntries(t, q.constant(probe.constant), q.questions)
		return
	}
	for i, question := range q.questions {
		if n := question[probe.column]; n != missing {
			q.askEntries(t, q.given[n.element()], q.questions[i:i+1])
		}
	}
}

// askEntries puts the questions to each entry whose field has the value.
func (q *inquiry) askEntries(t *table.Table, value string, questions relation) {
	var entry *table.Entry
	t.Find(q.step.probe.field, value, func(e *table.Entry, element int32) {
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
