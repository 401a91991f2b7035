package check

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// binding is a source or a LET, with the variables that it writes.
type binding struct {
	*syntax.Binding
	mentions []mention
	// binds are those that it writes outside NOT and !, and writes all of them.
	binds, writes varSet
}

// within returns the variable that a pattern searches, or the first that its view reads, if there is one.
func (b *binding) within() syntax.Word {
	if b.Viewed == nil {
		return b.In
	}
	return append(namesIn(nil, b.Viewed, true), syntax.Word{})[0]
}

type block struct {
	*plan.Block
	index      int
	main       *binding
	extensions []*binding
	filters    []*syntax.Expr
	// triggerTests are the predicates that compare it, as a TRIGGER's target, with a detection.
	triggerTests []*plan.Expr
	// hoisted are the LETs that compute xpath() while the document is at hand.
	hoisted []*plan.Step
	// doubled is set if it stands on both sides of a node, where a row has room for only one of its events.
	doubled bool
}

// String names the block in a message.
func (b *block) String() string {
	if b.Name == "" {
		return "a pattern with no name"
	}
	return b.Name
}

// declareAll declares the variables of a list of conditions in s.
func (c *checker) declareAll(written []*syntax.Binding, s *scope) (all []*binding) {
	if len(written) > maxBindings {
		syntax.Fail(written[maxBindings].At, "a WHERE can have at most %d patterns and LETs", maxBindings)
	}
	for _, w := range written {
		b := &binding{Binding: w, mentions: mentionsIn(w)}
		for _, m := range b.mentions {
			v := c.declare(m, s)
			if b.writes = append(b.writes, v); !m.negated {
				b.binds = append(b.binds, v)
			}
		}
		b.binds, b.writes = setOf(b.binds...), setOf(b.writes...)
		all = append(all, b)
	}
	return all
}

// findBlocks gives each source and LET to the block that it starts or extends.
func (c *checker) findBlocks() {
	if len(c.query.Bindings) == 0 {
		syntax.Fail(c.query.At, "the query has no pattern; write one such as <order/> after WHERE")
	}
	// A search IN $v joins the block that binds $v, which may be written after it.
	var searches []search
	var current *block
	for _, b := range c.declareAll(c.query.Bindings, c.top) {
		switch {
		case startsBlock(b, current):
			current = c.newBlock(b)
		case b.XPath != nil:
			syntax.Fail(b.At, "XPATH cannot extend the block before it; give it a name such as #X, or use LET with xpath($e, …)")
		case b.within().Text != "":
			searches = append(searches, search{b, current})
		case current.main.Schedule != nil && b.Pattern != nil && b.Table.Text == "":
			syntax.Fail(b.At, "a SCHEDULE has no document for this pattern to extend; give the pattern a name such as #X")
		default:
			c.extend(current, b)
		}
	}
	c.assignSearches(searches)
	for _, b := range c.blocks {
		slices.SortFunc(b.extensions, func(x, y *binding) int { return x.At - y.At })
	}
	c.checkDocumentTime()
}

func startsBlock(b *binding, before *block) bool {
	if before == nil || b.Block.Text != "" || b.Schedule != nil {
		return true
	}
	return b.Subject != nil && (before.main.Subject == nil || before.main.Subject.Value != b.Subject.Value)
}

func (c *checker) newBlock(main *binding) *block {
	switch name := main.Block; {
	case main.Let != nil:
		syntax.Fail(main.At, "LET extends the block before it, so it must come after a pattern")
	case main.Not:
		syntax.Fail(main.At, "a block cannot have NOT; for an event that does not come, write a composite such as #A ; NOT #B FOR 5m")
	case main.In.Text != "":
		syntax.Fail(main.In.At, "a pattern IN %s extends the block that binds it, so it can neither come first nor have a name", main.In.Text)
	case main.Viewed != nil:
		syntax.Fail(main.At, "a pattern IN %s(…) extends the block that binds what it reads, so it can neither come first nor have a name", main.View)
	case main.Table.Text != "":
		syntax.Fail(main.Table.At, "a pattern IN TABLE extends the block before it, so it can neither come first nor have a name")
	case main.Pattern != nil && main.Pattern.Optional:
		syntax.Fail(main.At, "a block's main element cannot be optional; for an event that may not come, write a composite such as #A ; #B* FOR 5m")
	case c.blocksByName[name.Text] != nil:
		syntax.Fail(name.At, "two patterns are called %s; give each its own name", name.Text)
	}
	b := &block{index: len(c.blocks), main: main}
	b.Block = &plan.Block{Pos: c.pos(main.At), Name: strings.Clone(main.Block.Text), Var: plan.NoVar, XPathAs: plan.NoVar}
	if c.blocks = append(c.blocks, b); b.Name != "" {
		c.blocksByName[b.Name] = b
	}
	c.bindIn(b, main)
	return b
}

func (c *checker) extend(b *block, extension *binding) {
	b.extensions = append(b.extensions, extension)
	c.bindIn(b, extension)
}

func (c *checker) bindIn(b *block, part *binding) {
	for _, v := range part.binds {
		c.columns[v].binders = c.columns[v].binders.union(setOf(b.index))
	}
}

// search is a pattern IN $v, and the block that is written before it.
type search struct {
	*binding
	after *block
}

// assignSearches gives each search to the nearest block before it that binds its variable, or else to the first after it.
func (c *checker) assignSearches(searches []search) {
	bindersOf := func(s search) set[int] { return c.columns[c.lookUp(s.within(), c.top)].binders }
	for len(searches) > 0 {
		i := slices.IndexFunc(searches, func(s search) bool { return len(bindersOf(s)) > 0 })
		if i < 0 {
			failCircular(searches[0].within())
		}
		s := searches[i]
		binders := bindersOf(s)
		before, _ := slices.BinarySearch(binders, s.after.index+1)
		c.extend(c.blocks[binders[max(before-1, 0)]], s.binding)
		searches = slices.Delete(searches, i, i+1)
	}
}

func failCircular(name syntax.Word) {
	syntax.Fail(name.At, "%s is needed here before anything can bind it", name.Text)
}

func (c *checker) checkDocumentTime() {
	c.Plan.DocumentTime = slices.ContainsFunc(c.blocks, func(b *block) bool { return b.main.From != nil })
	for _, b := range c.blocks {
		if c.Plan.DocumentTime && b.main.Schedule != nil {
			syntax.Fail(b.main.At, "a SCHEDULE block follows the arrival clock, so it cannot go with AT; on document time, write #A* EVERY SCHEDULE or a guard with UNTIL")
		}
		if c.Plan.DocumentTime && b.main.From == nil {
			syntax.Fail(max(b.main.At, b.main.Block.At), "%s has no AT, but another block has; a subscription runs on one clock, so give every block AT or none", b)
		}
	}
}

// blockSite is where the expressions that run while b is matched stand.
func (c *checker) blockSite(b *block, clause string) site {
	return site{scope: c.top, clause: clause, block: b, admit: func(name syntax.Word, col *column) {
		if !col.binders.has(b.index) {
			syntax.Fail(name.At, "%s belongs to another block, and LET and AT can read only what their own block binds, which here is %s", name.Text, b)
		}
	}}
}

func (c *checker) compileBlock(b *block) {
	s := c.blockSite(b, "a pattern")
	b.Subject = c.param(b.main.Subject, b)
	c.warnOfSubject(b.main.Subject)
	if b.main.XPath != nil {
		b.XPath, b.XPathAs = c.xpath(*b.main.XPath), c.find(b.main.As.Text, c.top)
	} else if b.main.Schedule != nil {
		b.Schedule, b.Pattern = c.schedule(*b.main.Schedule), plan.SchedulePattern(b.Pos, false)
	} else {
		b.Pattern = c.outermostPattern(b.main, s)
	}
	if later := c.joinsOfNegations(b.main, s); len(later) > 0 {
		syntax.Fail(later[0].At, "%s under ! joins only to the rest of its own pattern; write that part as a pattern of its own, after NOT", later[0].Text)
	}
	b.Steps = c.steps(b.extensions, b.filters, s, func(v plan.Var) bool { return v == b.Var || b.main.binds.has(v) })
	b.From, b.To = c.documentTime(b, b.main.From), c.documentTime(b, b.main.To)
}

// documentTime compiles one end of an AT, which may be absent.
func (c *checker) documentTime(b *block, written *syntax.Expr) *plan.Expr {
	if written == nil {
		return nil
	}
	end := c.expr(written, c.blockSite(b, "AT"))
	var timed varSet
	for _, step := range b.Steps {
		reads := readsInterval(timed, step.Expr, step.Separator)
		if step.Kind != plan.Filter && step.Pattern == nil && reads {
			timed = timed.union(setOf(step.Var))
		} else if step.Pattern != nil && (reads || len(timed.intersection(setOf(step.Given...))) > 0) {
			timed = timed.union(setOf(step.Pattern.Vars...).without(step.Given))
		}
	}
	if readsInterval(timed, end) {
		syntax.Fail(startOf(written), "AT gives %s its interval, so it cannot depend on it; for the time of arrival, write received(%[1]s)", b)
	}
	return end
}

// readsInterval reports whether an expression reads its block's interval, or one of the variables that come from it.
func readsInterval(timed varSet, exprs ...*plan.Expr) (reads bool) {
	for _, e := range exprs {
		if e != nil {
			e.Visit(func(part *plan.Expr) {
				reads = reads || part.Op == plan.Start || part.Op == plan.Finish || timed.has(part.Var)
			})
		}
	}
	return reads
}

func (c *checker) finishBlock(b *block) *plan.Block {
	end := len(b.Steps)
	for end > 0 && b.Steps[end-1].Not {
		end--
	}
	b.Steps = slices.Insert(b.Steps, end, b.hoisted...)
	for v, col := range c.columns {
		if col.kept && col.binders.has(b.index) {
			b.Keep = append(b.Keep, plan.Var(v))
		}
	}
	b.Params = setOf(b.Params...)
	return b.Block
}
