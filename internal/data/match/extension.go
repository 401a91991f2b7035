package match

import (
	"encoding/binary"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// An inquiry matches a pattern for many rows at once. Rows that give it the same values ask the same question.
type inquiry struct {
	*Matcher
	step      *step
	questions relation
	// askers has a row that asks each question, and answers has the cells of each of its matches.
	askers  []event.Row
	answers [][]event.Row
}

// joinPattern extends each row by the matches of a pattern. Under NOT or ? it keeps the rows that have none.
func (m *Matcher) joinPattern(s *step, rows []event.Row, source *event.Source) []event.Row {
	q := inquiry{Matcher: m, step: s}
	asked := q.gather(rows)
	switch {
	case s.Kind == plan.InDocument:
		q.askDocument(source, q.questions)
	case s.Kind == plan.InVariable:
		q.askVariables()
	case s.Kind == plan.InView:
		q.askViews()
	case s.probe != nil:
		q.probeTable(m.Tables[s.Table])
	default:
		m.Tables[s.Table].From("", func(e *table.Entry) bool {
			q.askDocument(e.Source, q.questions)
			return true
		})
	}
	var joined []event.Row
	for i, row := range rows {
		answers := q.answers[asked[i]]
		if len(answers) == 0 && s.Kind == plan.InTable && m.OnEmptySearch != nil {
			q.reportEmpty(asked[i], source == nil)
		}
		if len(answers) == 0 && (s.Not || s.Pattern.Optional) {
			joined = m.Arena.RowLists.Append(joined, row)
		}
		if s.Not {
			continue
		}
		m.budget.Hold(len(joined) + len(answers))
		for _, answer := range answers {
			extended := m.Arena.Copy(row)
			for j, column := range s.pattern.bound {
				extended[s.pattern.vars[column]] = answer[j]
			}
			joined = m.Arena.RowLists.Append(joined, extended)
		}
	}
	return joined
}

// gather finds the distinct questions, and returns the number of each row's.
func (q *inquiry) gather(rows []event.Row) []int32 {
	p, asked := q.step.pattern, q.elements.Take(len(rows))
	q.pattern, q.given = p, q.given[:0]
	var seen event.KeySet
	for i, row := range rows {
		number, isNew := seen.Add(q.Arena, q.keyOf(row))
		if asked[i] = int32(number); !isNew {
			continue
		}
		question := q.rowWith(questionColumn, node(number))
		for _, column := range p.given {
			if cell := &row[p.vars[column]]; cell.Missing() {
				question[column] = missing
			} else {
				question[column], q.given = nodeAt(int32(len(q.given)), 0, asGiven), append(q.given, cell.Text)
			}
		}
		q.questions, q.askers = q.add(q.questions, question), q.Arena.RowLists.Append(q.askers, row)
	}
	q.answers = make([][]event.Row, len(q.questions))
	return asked
}

func (q *inquiry) keyOf(row event.Row) []byte {
	p := q.step.pattern
	q.key = appendPlace(q.key[:0], q.step.Step, row)
	if probe := q.step.probe; probe != nil && probe.Test != table.Equal {
		q.key = event.AppendKey(q.key, row, []plan.Var{probe.subject})
	}
	for _, column := range p.given {
		q.key = event.AppendKey(q.key, row, p.vars[column:column+1])
	}
	return q.key
}

func (q *inquiry) askDocument(source *event.Source, questions relation) {
	q.focus(q.step.pattern, source)
	var found relation
	q.eachEnd(q.pattern.root, document, func(e int32) bool {
		found = q.mainRows(found, e)
		return true
	})
	q.answer(questions, found)
}

// appendPlace appends the nodes that decide where a step looks.
func appendPlace(key []byte, s *plan.Step, row event.Row) []byte {
	if s.Kind == plan.InVariable {
		key = binary.LittleEndian.AppendUint64(key, row[s.Var].Node)
	}
	for _, v := range s.Reads {
		key = binary.LittleEndian.AppendUint64(key, row[v].Node)
	}
	return key
}

// eachPlace visits each place where the step looks, once for all its questions, with a row that asks there.
func (q *inquiry) eachPlace(visit func(asker event.Row, questions relation)) {
	var seen event.KeySet
	var groups []relation
	for i, row := range q.askers {
		q.key = appendPlace(q.key[:0], q.step.Step, row)
		number, isNew := seen.Add(q.Arena, q.key)
		if isNew {
			groups = append(groups, nil)
		}
		groups[number] = q.add(groups[number], q.questions[i])
	}
	for _, questions := range groups {
		visit(q.askers[questions[0][questionColumn]], questions)
	}
}

func (q *inquiry) askVariables() {
	q.eachPlace(func(asker event.Row, questions relation) {
		if ref := asker[q.step.Var].Ref; ref != nil && ref.Form != event.AsValue {
			q.askElement(ref, questions)
		}
	})
}

func (q *inquiry) askElement(ref *event.Ref, questions relation) {
	q.focus(q.step.pattern, ref.Source)
	if q.step.Kind == plan.InVariable && q.holdsOnlyText(ref) && !q.step.Not {
		q.miss.Reason = OnlyText
	}
	joint := &q.pattern.joint
	last, known := q.findings[q.step]
	if !known || last.source != ref.Source || last.element != ref.Element || last.form != ref.Form {
		found := q.searchElement(ref)
		if len(joint.equal) == 0 || q.tree.Elements[ref.Element].Next-ref.Element <= few {
			q.answer(questions, found)
			return
		}
		if q.findings == nil {
			q.findings = map[*step]finding{}
		}
		last = finding{ref.Source, ref.Element, ref.Form, q.hashRows(found, joint)}
		q.findings[q.step] = last
	}
	q.record(q.hashJoin(questions, last.hashed, joint))
}

// A finding is what a step found in the element that it searched last. A subquery runs
// once for each item around it, and often asks each time about the same element.
type finding struct {
	source  *event.Source
	element int32
	form    event.Form
	hashed
}

func (q *inquiry) searchElement(ref *event.Ref) relation {
	root, states := q.pattern.root, initial
	if ref.Form == event.AsElement {
		states |= root.path.enter(root.path.successors(initial), q.tree, ref.Element, true)
	}
	var found relation
	q.runAutomaton(root, ref.Element, states, func(e int32) bool {
		found = q.mainRows(found, e)
		return true
	})
	return found
}

// answer joins what was found in the document at hand to the questions.
func (q *inquiry) answer(questions, found relation) {
	if len(found) > 0 {
		q.record(q.join(questions, found, &q.pattern.joint))
	}
}

// record completes the rows that join questions to what was found, and notes them as answers.
func (q *inquiry) record(joined relation) {
	p := q.pattern
	rows := q.tryInner(&p.scope, joined)
	if len(rows) > 1 {
		rows = p.inOrder(p.onceEach(rows))
	}
	for _, row := range rows {
		answers := &q.answers[row[questionColumn]]
		if len(*answers) > 0 && (q.step.Not || len(p.bound) == 0) {
			continue
		}
		var cells event.Row
		if !q.step.Not {
			cells = q.Arena.Row(len(p.bound))
			for i, column := range p.bound {
				q.setCell(&cells[i], row[column], &q.step.vars[p.vars[column]])
			}
		}
		q.budget.Hold(len(*answers) + 1)
		*answers = q.Arena.RowLists.Append(*answers, cells)
	}
}
