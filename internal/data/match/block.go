package match

import (
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// Block is a compiled block. It holds no constants, so all subscriptions with its plan share it.
type Block struct {
	*plan.Block
	Plan *plan.Plan
	// Number is its place among the plan's blocks.
	Number int
	// ReadsTables is set if more than the document decides what it finds.
	ReadsTables bool
	// BindsOnlyNodes is set if each cell of its rows is a node of the document, and none is computed.
	BindsOnlyNodes bool

	pattern *pattern
	// timed are the steps that need the interval which AT gives.
	steps, timed Steps
	// factors has, for each of the plan's factors, the block without the others.
	factors []*Block
}

// Compile compiles one block of a plan.
func Compile(p *plan.Plan, number int) *Block {
	b := compile(p, p.Blocks[number])
	b.Number, b.BindsOnlyNodes = number, b.From == nil || b.Var == plan.NoVar
	for _, s := range b.Steps {
		b.ReadsTables = b.ReadsTables || s.Kind == plan.InTable
		b.BindsOnlyNodes = b.BindsOnlyNodes && (s.Kind == plan.Filter || s.Kind == plan.InDocument || s.Kind == plan.InVariable)
	}
	for i := 0; i < len(b.Factors) && len(b.timed) == 0; i++ {
		b.factors = append(b.factors, compile(p, b.WithFactor(i)))
	}
	return b
}

func compile(p *plan.Plan, source *plan.Block) *Block {
	b := &Block{Block: source, Plan: p}
	var texts []plan.Var
	if b.Pattern != nil {
		texts = requiredVars(b.Pattern)
		b.pattern = compilePattern(b.Pattern, !b.Pattern.Root, nil, equalities(b.Steps, texts, nil))
	} else {
		b.pattern = compilePattern(anyElement(b.XPathAs), true, nil, nil)
	}
	steps, timed := splitByTime(b.Block)
	b.steps, b.timed = compileSteps(p, steps, texts), compileSteps(p, timed, texts)
	return b
}

func anyElement(as plan.Var) *plan.Pattern {
	p := &plan.Pattern{Path: &plan.Path{Op: plan.AnyName}, Tag: plan.NoVar, Index: -1, IndexVar: plan.NoVar, Equals: plan.NoParam}
	if as != plan.NoVar {
		p.Element = []plan.Var{as}
	}
	return p
}

// Result is what a block finds in a document. It lasts as long as the input.
type Result struct {
	// Occurrences are in document order.
	Occurrences []*event.Occurrence
	// BadTimes describes the elements whose AT is of no use.
	BadTimes []string
	// Miss matters only if there are no Occurrences.
	Miss Miss
	// Err is the failure of an XPath.
	Err error
}

// Match finds the occurrences of b. The candidates, in document order, must include all its main elements.
func (m *Matcher) Match(b *Block, source *event.Source, candidates []int32) (result Result) {
	m.MatchInto(&result, b, source, candidates)
	return result
}

// MatchInto is Match without the copying of the result, which must be zero.
func (m *Matcher) MatchInto(result *Result, b *Block, source *event.Source, candidates []int32) {
	m.Begin()
	m.Eval.Now = source.Span.Finish
	rows, isDone := m.fewerRows(b, source, candidates)
	if !isDone {
		rows, result.Err = m.rowsOf(b, source, candidates)
	}
	if b.From != nil {
		rows = m.run(b.timed, m.stamp(b, source, rows, result), source)
	}
	result.Occurrences = m.occurrences(b, source, rows)
	switch {
	case len(result.BadTimes) > 0:
		result.Miss.Reason = SetAside
	case len(rows) > 0:
		result.Miss.Reason = MissingKey
	default:
		result.Miss = m.miss
	}
}

// rowsOf matches the main pattern, and runs the steps that need no time.
func (m *Matcher) rowsOf(b *Block, source *event.Source, candidates []int32) (rows []event.Row, err error) {
	m.focus(b.pattern, source)
	switch root := b.pattern.root; {
	case b.XPath != nil:
		candidates, err = m.Eval.XPath.Select(b.XPath, m.tree)
		for _, e := range candidates {
			rows = m.appendRows(rows, b, e)
		}
	case root.path.isToldByEnd():
		for _, e := range candidates {
			if m.isMain(root, e) {
				rows = m.appendRows(rows, b, e)
			}
		}
	default:
		m.eachEnd(root, document, func(e int32) bool {
			rows = m.appendRows(rows, b, e)
			return true
		})
	}
	return m.runSteps(b, rows, source), err
}

func (m *Matcher) runSteps(b *Block, rows []event.Row, source *event.Source) []event.Row {
	m.miss = Miss{}
	if len(b.steps) > 0 {
		rows = m.run(b.steps, rows, source)
	}
	return rows
}

// isToldByEnd reports whether isMain can follow the path back from an element.
func (p *path) isToldByEnd() bool { return p.plain && (len(p.head) == 0 || !p.deep) }

func (m *Matcher) isMain(root *part, e int32) bool {
	if root.path.deep {
		_, ok := ancestorBefore(root.path.tail, m.tree, e)
		return ok && m.passes(root, e)
	}
	start, ok := ancestorBefore(root.path.head, m.tree, e)
	return ok && start == document && m.passes(root, e)
}

// appendRows appends the rows of b's pattern at a main element that has passed its tests.
func (m *Matcher) appendRows(rows []event.Row, b *Block, e int32) []event.Row {
	p := b.pattern
	if p.simple {
		nodes := m.newRow()
		switch m.bindItems(p.root, e, nodes) {
		case none:
			return rows
		case one:
			return m.appendRow(rows, b, e, nodes)
		}
	}
	found := p.inOrder(m.tryInner(&p.scope, m.mainRows(nil, e)))
	rows = m.Arena.RowLists.Grow(rows, len(found))
	for i, nodes := range found {
		m.anticipate(found[i:])
		rows = m.appendRow(rows, b, e, nodes)
	}
	return rows
}

// anticipate prefetches what later rows bind, since a large document has left the cache by the time that they are made.
func (m *Matcher) anticipate(next relation) {
	const ahead = 8
	if len(next) <= 2*ahead {
		return
	}
	for _, column := range m.pattern.bound {
		if n := next[2*ahead][column]; n.hasValue() {
			prefetch.Bytes(unsafe.Pointer(&m.tree.Elements[n.element()]), int(unsafe.Sizeof(xmlscan.Element{})))
		}
		if n := next[ahead][column]; n.hasValue() {
			prefetch.At(m.tree.ContentAddress(n.element()), 1)
		}
	}
}

// appendRow makes a row with one cell more than the plan has variables. That last cell's Node is the main element.
func (m *Matcher) appendRow(rows []event.Row, b *Block, e int32, nodes []node) []event.Row {
	vars := b.Plan.Vars
	row := m.Arena.Row(len(vars) + 1)
	row[len(vars)].Node = uint64(e)
	for _, column := range b.pattern.bound {
		v := b.pattern.vars[column]
		m.setCell(&row[v], nodes[column], &vars[v])
	}
	if b.Var != plan.NoVar {
		row[b.Var] = event.Cell{Kind: value.Text, Node: m.source.Node(e, 0), Ref: m.eventRef(m.source, e, m.source.Span, vars[b.Var].Needs)}
	}
	m.budget.Hold(len(rows) + 1)
	return m.Arena.RowLists.Append(rows, row)
}

func (m *Matcher) eventRef(source *event.Source, e int32, span interval.Interval, needs plan.Need) *event.Ref {
	if needs == 0 {
		return nil
	}
	ref := m.Arena.Refs.New()
	ref.Source, ref.Element, ref.Span, ref.Form, ref.Needs = source, e, span, event.AsElement, needs
	return ref
}

// occurrences groups rows by main element, then by interval and keys.
func (m *Matcher) occurrences(b *Block, source *event.Source, rows []event.Row) (all []*event.Occurrence) {
	width := len(b.Plan.Vars)
	keys := b.Keys
	if b.From != nil {
		keys = append([]plan.Var{plan.Var(width)}, keys...)
	}
	for len(rows) > 0 {
		e, n := rows[0][width].Node, 1
		for n < len(rows) && rows[n][width].Node == e {
			n++
		}
		for _, group := range m.Arena.Group(rows[:n:n], keys) {
			if hasKeys(group[0], b.Keys) {
				all = m.Arena.Lists.Append(all, m.occurrence(b, source, group))
			}
		}
		rows = rows[n:]
	}
	return all
}

func hasKeys(row event.Row, keys []plan.Var) bool {
	for _, key := range keys {
		if row[key].Missing() {
			return false
		}
	}
	return true
}

func (m *Matcher) occurrence(b *Block, source *event.Source, rows []event.Row) *event.Occurrence {
	width := len(b.Plan.Vars)
	main, span := &rows[0][width], source.Span
	if main.Ref != nil {
		span = main.Ref.Span
	}
	for i := range rows {
		rows[i] = rows[i][:width]
	}
	step := event.Step(source.Base + main.Node)
	o := m.Arena.Occurrences.New()
	o.Place(span, step)
	o.Rows, o.Members = rows, m.Arena.Members.Take(1)
	o.Members[0] = event.Member{
		Step: step, Sequence: source.Sequence, Block: int32(b.Number),
		Ref: m.eventRef(source, int32(main.Node), span, b.MemberNeeds),
	}
	return o
}
