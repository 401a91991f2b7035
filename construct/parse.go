package construct

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Template builds XML from values. It is immutable, and safe to share.
type Template struct {
	query   *plan.Subscription
	program *Program
	columns map[string]plan.Var
}

// Values gives text to variables, by their names without the $. One that is left out is missing.
type Values map[string]string

// Parse compiles what can follow CONSTRUCT in a query, given the names of its variables
// without the $. A mistake in it comes as an exmlql.ErrorList.
func Parse(text string, variables ...string) (*Template, error) {
	// The template gets a line of its own, in a query whose pattern is never matched.
	var head strings.Builder
	for i, name := range variables {
		if !exmlql.ValidName(name) || strings.Contains(name, "-") {
			return nil, fmt.Errorf("%q is no name for a variable: use letters, digits and _, with no $", name)
		}
		fmt.Fprintf(&head, " a%d=$%s?", i, name)
	}
	compiled, err := new(exmlql.Compiler).ParseOne("template", "WHERE <e"+head.String()+"/> CONSTRUCT\n"+text)
	if mistakes, ok := errors.AsType[exmlql.ErrorList](err); ok {
		mistakes[0].Line = max(mistakes[0].Line-1, 1)
	}
	if err != nil {
		return nil, err
	}
	t := &Template{query: (*plan.Handle)(compiled).Subscription(), columns: map[string]plan.Var{}}
	p := t.query.Plan
	if len(p.Outputs) > 1 || len(p.Outputs[0].To)+len(p.Tables) > 0 {
		return nil, errors.New("a Template is one item, with no table, TO or further output")
	}
	if slices.ContainsFunc(p.Vars, func(v plan.Variable) bool { return v.Needs&plan.NeedDocument != 0 }) {
		return nil, errors.New("a Template has only values, so xpath() and raw() have no document to read")
	}
	for _, name := range variables {
		t.columns[name] = plan.Var(slices.IndexFunc(p.Vars, func(v plan.Variable) bool { return v.Name == "$"+name }))
	}
	t.program = Compile(p.Outputs[0].Item)
	return t, nil
}

// Execute returns each instance of the template. The values in shared hold for all rows, as an order's
// id does for its lines. Those of each row are its own, so two equal rows stay two. A value
// that cannot be read as an expression needs it is an error, though the instances are returned too.
func (t *Template) Execute(shared Values, rows ...Values) (instances [][]byte, err error) {
	var arena event.Arena
	common := arena.Row(len(t.query.Plan.Vars))
	if err := t.fill(common, shared, 1); err != nil {
		return nil, err
	}
	all := make([]event.Row, max(len(rows), 1))
	all[0] = common
	for i, values := range rows {
		all[i] = arena.Copy(common)
		if err := t.fill(all[i], values, i+2); err != nil {
			return nil, err
		}
	}
	ctx := &eval.Context{Arena: &arena, Params: t.query.Params}
	ctx.OnFault = func(_ *plan.Expr, problem, sample string) { err = fmt.Errorf("%q %s", sample, problem) }
	matcher := &match.Matcher{Arena: &arena, Eval: ctx, MaxRows: event.DefaultRows}
	matcher.Begin()
	builder := NewBuilder(ctx, func(steps []*plan.Step, rows []event.Row) ([]event.Row, error) {
		return matcher.Extend(match.CompileSteps(t.query.Plan, steps), rows), nil
	})
	overrun := event.CatchOverrun(func() {
		builder.Build(t.program, all, largestInstance, func(xml []byte, _ []event.Row, failure error) bool {
			if failure != nil {
				err = failure
			} else {
				instances = append(instances, bytes.Clone(xml))
			}
			return true
		})
	})
	return instances, errors.Join(err, overrun)
}

const largestInstance = 1 << 30

// fill gives the values nodes that no other place has.
func (t *Template) fill(row event.Row, values Values, place int) error {
	for name, text := range values {
		v, known := t.columns[name]
		if !known {
			return fmt.Errorf("the template has no variable %q", name)
		}
		row[v] = event.Cell{Kind: value.Text, Text: strings.Map(allowedInXML, text), Node: uint64(place)<<16 | uint64(v)}
	}
	return nil
}

// allowedInXML replaces what no document can hold, as strings.Map does with bytes that are not UTF-8.
func allowedInXML(r rune) rune {
	if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
		return '\uFFFD'
	}
	return r
}
