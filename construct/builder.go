package construct

import (
	"errors"
	"fmt"

	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// ErrTooLarge is given for an instance that would have more bytes than allowed.
var ErrTooLarge = errors.New("the result is too large")

// Builder builds templates, reusing its memory. It belongs to one goroutine.
type Builder struct {
	ctx    *eval.Context
	extend func(steps []*plan.Step, rows []event.Row) ([]event.Row, error)

	// The rest describes the instance being built.
	xml      []byte
	maxBytes int
	// values counts those that were not missing.
	values int
	scope  []binding
	// calls are the recursive ones in progress.
	calls []*part
	// fuses is the Program's, and siblings are the candidates in the element at hand.
	fuses    bool
	siblings []*piece
	// atTop is set between the results of a Series.
	atTop bool
	// halted is why building stopped. flaw is why what has been written is not well-formed,
	// which does not stop it, because the element at fault may yet be left out.
	halted, flaw error
}

// NewBuilder returns a builder that computes values in ctx. It calls extend to run the
// steps of a subquery, which must not change the rows that it is given.
func NewBuilder(ctx *eval.Context, extend func(steps []*plan.Step, rows []event.Row) ([]event.Row, error)) *Builder {
	return &Builder{ctx: ctx, extend: extend}
}

// Build calls emit for each instance of t, with that instance's rows, until emit returns false.
// The XML is valid during the call. An instance that cannot be built comes with an error
// instead: ErrTooLarge past maxBytes, one from extend, or one that names what XML does not allow.
func (b *Builder) Build(t *Program, rows []event.Row, maxBytes int, emit func(xml []byte, rows []event.Row, err error) bool) {
	b.maxBytes, b.fuses = maxBytes, t.fuses
	b.ctx.EachGroup(rows, t.root.by, func(rows []event.Row) bool {
		switch err := b.instance(t, rows); {
		case err != nil:
			return emit(nil, rows, err)
		case t.root.kind == plan.Series:
			return b.emitSeries(emit)
		case len(b.xml) > 0:
			return emit(b.xml, rows, nil)
		}
		return true
	})
	const largestKept = 1 << 20
	if cap(b.xml) > largestKept {
		b.xml = nil
	}
}

func (b *Builder) instance(t *Program, rows []event.Row) error {
	b.xml, b.scope, b.halted, b.flaw = b.xml[:0], b.scope[:0], nil, nil
	b.calls, b.siblings, b.atTop = nil, nil, t.root.kind == plan.Series
	switch {
	case t.bare != plan.NoVar && standsAlone(&rows[0][t.bare]):
		b.content(&t.root.inside[0], rows)
	case t.root.kind == plan.Series:
		b.items(t.root.inside, rows)
	default:
		b.element(&t.root, rows)
		if len(b.siblings) > 0 {
			b.xml = b.appendFused(nil, b.siblings)
		}
	}
	if !b.going() {
		return b.halted
	}
	return b.flaw
}

func standsAlone(cell *event.Cell) bool {
	return cell.Missing() || cell.Ref != nil && cell.Ref.Form == event.AsElement
}

// going reports whether to go on building.
func (b *Builder) going() bool {
	if len(b.xml) > b.maxBytes && b.halted == nil {
		b.halted = ErrTooLarge
	}
	return b.halted == nil
}

// items writes parts as content, each once for every combination of its variables.
func (b *Builder) items(parts []part, rows []event.Row) {
	for i := 0; i < len(parts) && b.halted == nil; i++ {
		p := &parts[i]
		if len(rows) == 1 || len(p.by) == 0 {
			b.item(p, rows)
			continue
		}
		b.ctx.EachGroup(rows, p.by, func(rows []event.Row) bool {
			before := len(b.xml)
			b.item(p, rows)
			return b.halted == nil && (len(b.xml) == before || b.going())
		})
	}
}

func (b *Builder) item(p *part, rows []event.Row) {
	switch p.kind {
	case plan.Text, plan.Value:
		b.content(p, rows)
	case plan.Element:
		size, values, flaw, siblings := len(b.xml), b.values, b.flaw, len(b.siblings)
		if b.element(p, rows); p.hasValues && b.values == values {
			b.xml, b.flaw, b.siblings = b.xml[:size], flaw, b.siblings[:siblings]
		}
	case plan.Each:
		b.each(p, rows)
	case plan.Query:
		b.query(p, rows)
	case plan.Invoke:
		b.invoke(p, rows[0])
	}
}

// list writes parts whose values do not decide whether the element around them is left out.
func (b *Builder) list(parts []part, rows []event.Row) {
	values := b.values
	b.items(parts, rows)
	b.values = values
}

func (b *Builder) each(p *part, rows []event.Row) {
	if !p.source.Chooses() {
		b.list(p.inside, rows)
		return
	}
	for _, group := range b.ctx.Chosen(p.source, rows) {
		b.list(p.inside, group)
	}
}

func (b *Builder) query(p *part, rows []event.Row) {
	if rows, b.halted = b.extend(p.source.Steps, rows); b.halted != nil || len(rows) == 0 {
		return
	}
	b.list(p.inside, b.ctx.Sorted(rows, p.source.Order, p.source.Limit))
}

const (
	// maxRecursion bounds the calls in progress of functions that call themselves.
	maxRecursion = 256
	workPerCall  = 128
)

func (b *Builder) invoke(p *part, caller event.Row) {
	name := p.source.Name
	if len(b.calls) == maxRecursion {
		b.halted = fmt.Errorf("the FUNCTION %s calls itself more than %d deep", name, maxRecursion)
		return
	}
	row := b.ctx.Arena.Row(len(caller))
	for _, pass := range p.source.Passed {
		row[pass.Parameter] = caller[pass.Argument]
	}
	for i := len(b.calls) - 1; len(p.inside) == 0; i-- {
		if b.calls[i].source.Name == name {
			p = b.calls[i]
		}
	}
	// Each call makes rows that last as long as the input, whatever it builds.
	b.ctx.Budget.Try(workPerCall + len(row))
	b.calls = append(b.calls, p)
	b.list(p.inside, append(b.ctx.Arena.Rows(1), row))
	b.calls = b.calls[:len(b.calls)-1]
}
