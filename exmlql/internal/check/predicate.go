package check

import (
	"slices"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// predicate is one of the parts that ANDs join, with what it names.
type predicate struct {
	*syntax.Expr
	names []syntax.Word
	reads []*column
}

// conjuncts splits predicates at their top-level ANDs.
func conjuncts(parts, predicates []*syntax.Expr) []*syntax.Expr {
	for _, e := range predicates {
		if e.Op == plan.And {
			parts = conjuncts(parts, e.Args)
		} else {
			parts = append(parts, e)
		}
	}
	return parts
}

func contains(e *syntax.Expr, test func(*syntax.Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return contains(arg, test) })
}

func readsDetection(e *syntax.Expr) bool {
	return e.Op == plan.Call && len(e.Args) == 0 && (e.Text == "start" || e.Text == "finish")
}

// placePredicates has each predicate tested as early as it can be.
func (c *checker) placePredicates() {
	for _, e := range conjuncts(nil, c.query.Predicates) {
		contains(e, func(part *syntax.Expr) bool {
			if isAggregate(part) {
				failMisplacedAggregate(part, predicateClause)
			}
			return false
		})
		p := predicate{Expr: e, names: namesIn(nil, e, true)}
		for _, name := range p.names {
			p.reads = append(p.reads, c.columns[c.lookUp(name, c.top)])
		}
		switch {
		case contains(e, readsDetection):
			if !c.placeInTriggers(p) {
				c.Plan.Final = append(c.Plan.Final, c.condition(e, c.outputSite(predicateClause)))
			}
		case !c.placeInBlocks(p):
			inGraph := c.placeUnder(c.root, p)
			if inTriggers := c.placeInTriggers(p); !inGraph && !inTriggers {
				c.failUnplaced(p)
			}
		}
	}
}

func (c *checker) placeInBlocks(p predicate) (placed bool) {
	for _, b := range c.blocks {
		if (reach{blocks: set[int]{b.index}}).hasAll(p.reads) {
			c.pos(p.At)
			b.filters, placed = append(b.filters, p.Expr), true
		}
	}
	return placed
}

// test compiles p for a place outside the blocks that is known to bind all it names.
func (c *checker) test(p predicate) *plan.Expr {
	return c.condition(p.Expr, site{scope: c.top, clause: predicateClause, admit: c.refuseDoubled})
}

// placeUnder gives p to the lowest nodes that bind all it names, and to the guards that it names.
func (c *checker) placeUnder(n *node, p predicate) (placed bool) {
	for _, child := range n.children() {
		placed = c.placeUnder(child, p) || placed
	}
	if n.joins.hasAll(p.reads) && !slices.ContainsFunc(n.operands, func(o *node) bool { return o.joins.hasAll(p.reads) }) {
		if n.Op == plan.Timing && !n.operands[0].joins.union(n.operands[1].joins).hasAll(p.reads) {
			n.After = append(n.After, c.test(p))
		} else {
			n.Predicates = append(n.Predicates, c.test(p))
		}
		placed = true
	}
	return c.placeInGuards(n, p) || placed
}

func (c *checker) placeInGuards(n *node, p predicate) (placed bool) {
	collected := n.joins
	for _, g := range n.guards {
		own := g.operand.joins
		if own.hasAll(p.reads) {
			placed = true // It is tested inside the guard's operand.
			continue
		}
		namesGuard := slices.ContainsFunc(p.reads, func(col *column) bool { return own.has(col) && (!col.Key || !n.joins.has(col)) })
		if namesGuard && n.joins.union(own).hasAll(p.reads) {
			g.Predicates, placed = append(g.Predicates, c.test(p)), true
		}
		if g.Kind != plan.None {
			collected = collected.union(own)
		}
	}
	if !placed && collected.hasAll(p.reads) && !n.joins.hasAll(p.reads) {
		n.After, placed = append(n.After, c.test(p)), true
	}
	return placed
}

// placeInTriggers gives p to the targets that it needs, and that the detection makes enough.
func (c *checker) placeInTriggers(p predicate) (placed bool) {
	if c.root.carries.hasAll(p.reads) {
		return false
	}
	for _, b := range c.blocks {
		if !c.root.blocks.has(b.index) && c.root.carries.union(reach{blocks: setOf(b.index)}).hasAll(p.reads) {
			test := c.condition(p.Expr, site{scope: c.top, clause: predicateClause, detection: true, admit: c.refuseDoubled})
			b.triggerTests, placed = append(b.triggerTests, test), true
		}
	}
	return placed
}

func (c *checker) failUnplaced(p predicate) {
	i := slices.IndexFunc(p.reads, func(col *column) bool { return !c.root.joins.has(col) })
	name := p.names[i]
	if !slices.ContainsFunc(p.reads[i].binders, c.root.blocks.has) {
		syntax.Fail(name.At, "%s belongs to a TRIGGER's target, which can be compared only with what the detection holds", name.Text)
	}
	syntax.Fail(name.At, "%s belongs to a guard, which can be correlated only with the operands around its gap, and this predicate names others", name.Text)
}
