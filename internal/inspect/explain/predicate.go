package explain

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// mostTries bounds the pairs of rows that are searched for one to show.
const mostTries = 1000

// firstFailure finds the test that turns down a, joined with b if that is set, and says why it does.
func (x *examiner) firstFailure(tests []*plan.Expr, a, b *event.Occurrence) (failed *plan.Expr, why string) {
	defer x.reset()
	rows := a.Rows
	if b != nil {
		rows = x.joined(a.Rows, b.Rows)
	}
	x.eval.Span, x.eval.Members = a.Span, a.Members
	for _, test := range tests {
		failing := slices.DeleteFunc(slices.Clone(rows), func(row event.Row) bool { return x.eval.True(test, row, nil) })
		if len(failing) > 0 {
			return test, x.verdict(test, failing, nil)
		}
	}
	return nil, ""
}

// joined returns the first pairs of rows that agree on their keys.
func (x *examiner) joined(left, right []event.Row) (rows []event.Row) {
	for try := range min(len(left)*len(right), mostTries) {
		row, other, agrees := slices.Clone(left[try/len(right)]), right[try%len(right)], true
		for v := range row {
			if row[v].Missing() {
				row[v] = other[v]
			} else if x.Plan.Vars[v].Key && !other[v].Missing() {
				agrees = agrees && row[v].Text == other[v].Text
			}
		}
		if agrees {
			rows = append(rows, row)
		}
	}
	return rows
}

// whyFalse explains a test that holds in none of some rows of a detection.
func (x *examiner) whyFalse(test *plan.Expr, detection *event.Occurrence, rows []event.Row) string {
	defer x.reset()
	x.eval.Span, x.eval.Members = detection.Span, detection.Members
	return x.verdict(test, rows, detection.Rows)
}

// verdict gives `$t > 100 is false, as $t is "80"`.
func (x *examiner) verdict(test *plan.Expr, rows, group []event.Row) string {
	x.faults = nil
	x.eval.True(test, rows[0], group)
	faults := x.faults
	var facts []string
	for _, fact := range x.facts(nil, test, rows[0], group) {
		if !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	text := x.expr(test) + " is false"
	switch {
	case len(rows) > 1 && len(facts) > 0:
		text += fmt.Sprintf(" in %d rows; in the first, %s", len(rows), someOf(facts))
	case len(facts) > 0:
		text += ", as " + someOf(facts)
	}
	if len(faults) > 0 {
		return text + "; " + faults[0]
	}
	return text + x.hint(test, rows[0], group)
}

// facts appends the values that decide a test.
func (x *examiner) facts(facts []string, e *plan.Expr, row event.Row, group []event.Row) []string {
	switch e.Op {
	case plan.Constant, plan.Literal:
		return facts
	case plan.Allen:
		for pair := range slices.Chunk(e.Args, 2) {
			from, to := x.eval.Value(pair[0], row, group), x.eval.Value(pair[1], row, group)
			facts = append(facts, fmt.Sprintf("%s is [%s, %s]", x.span(pair[0], pair[1]), show(from), show(to)))
		}
		return facts
	case plan.Exists:
		if x.eval.True(e, row, group) {
			return append(facts, x.expr(e.Args[0])+" is there")
		}
	}
	v := x.eval.Value(e, row, group)
	isTest := v.Kind() == value.Boolean && len(e.Args) > 0
	if !isTest {
		facts = append(facts, x.expr(e)+" is "+show(v))
	}
	// What made a value missing lies inside it.
	if isTest || v.IsMissing() && e.Op != plan.Aggregated {
		for _, arg := range e.Args {
			if e.Op != plan.And || v.True() || !x.eval.True(arg, row, group) {
				facts = x.facts(facts, arg, row, group)
			}
		}
	}
	return facts
}

func show(v value.Value) string {
	switch v.Kind() {
	case value.Missing:
		return "missing"
	case value.Text:
		return quote(v.String())
	}
	return brief(v.String(), longestValue)
}

// hint points out what the values alone do not show, in a test that is false or in one of its parts.
func (x *examiner) hint(test *plan.Expr, row event.Row, group []event.Row) string {
	switch test.Op {
	case plan.Equal, plan.In:
		return x.likenessHint(test, row, group)
	case plan.Less, plan.LessOrEqual, plan.Greater, plan.GreaterOrEqual:
		return orderHint(x.eval.Value(test.Args[0], row, group), x.eval.Value(test.Args[1], row, group))
	case plan.And, plan.Or:
		for _, part := range test.Args {
			if hint := x.hint(part, row, group); hint != "" && !x.eval.True(part, row, group) {
				return hint
			}
		}
	}
	return ""
}

// orderHint points out two texts that are ordered letter by letter, though they seem to be meant as numbers or times.
func orderHint(a, b value.Value) string {
	if a.Kind() != value.Text || b.Kind() != value.Text {
		return ""
	}
	if a.Sortable().Kind() != value.Text {
		a, b = b, a
	}
	const consequence = ", so they are compared letter by letter"
	switch other := b.Sortable().Kind(); {
	case a.Sortable().Kind() != value.Text:
		return ""
	case other == value.Number:
		return "; " + show(a) + " is no number" + consequence
	case other == value.Time:
		return "; " + show(a) + " is no time" + consequence
	case strings.ContainsFunc(a.String(), unicode.IsDigit):
		return "; neither is a number or a time" + consequence
	}
	return ""
}

// likenessHint points out texts that look alike but are not equal.
func (x *examiner) likenessHint(test *plan.Expr, row event.Row, group []event.Row) string {
	a := x.eval.Value(test.Args[0], row, group)
	for _, arg := range test.Args[1:] {
		b := x.eval.Value(arg, row, group)
		how := difference(a.String(), b.String())
		if a.Kind() != value.Text || b.Kind() != value.Text || how == "" {
			continue
		}
		if strings.Contains(how, "number") {
			how += "; number(…) compares them as numbers"
		}
		return "; " + how
	}
	return ""
}
