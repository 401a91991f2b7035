package check

import (
	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// writtenKeys returns the keys of all the blocks under n, those under guards too.
func (c *checker) writtenKeys(n *node) varSet {
	var keys []plan.Var
	for _, b := range n.blocks {
		keys = append(keys, c.blocks[b].Keys...)
	}
	return setOf(keys...)
}

// checkSharedKeys makes sure that each key on which n must agree with the outside, and
// likewise each node under it, is there to be compared in every occurrence.
func (c *checker) checkSharedKeys(n *node, outside varSet) {
	if n.hasBranches() {
		shared := c.writtenKeys(n).intersection(outside)
		for _, branch := range n.operands {
			if lacking := shared.without(c.writtenKeys(branch)); len(lacking) > 0 {
				syntax.Fail(branch.word.At, "this branch does not bind %s; every branch of | and ANY must bind the keys that are shared with the rest", c.columns[lacking[0]].Name)
			}
		}
	}
	children := n.children()
	written := make([]varSet, len(children))
	for i, child := range children {
		written[i] = c.writtenKeys(child)
	}
	for i, child := range children {
		// The branches of | never meet, and what guards collect is joined as it is collected.
		var others, collected []plan.Var
		for j := range children {
			switch {
			case j == i || n.Op == plan.Either:
			case n.collects(i) && n.collects(j):
				collected = append(collected, written[j]...)
			default:
				others = append(others, written[j]...)
			}
		}
		around := outside.union(others)
		if i >= len(n.operands) {
			c.checkGuardKeys(n, n.guards[i-len(n.operands)], written[i].intersection(around))
		}
		c.checkSharedKeys(child, around.union(collected))
	}
}

// collects reports whether one of n's children is under a * or a +.
func (n *node) collects(child int) bool {
	return child >= len(n.operands) && n.guards[child-len(n.operands)].Kind != plan.None
}

func (c *checker) checkGuardKeys(n *node, g *guard, shared varSet) {
	if stray := shared.without(n.Keys); len(stray) > 0 {
		syntax.Fail(g.link.At, "%s shares %s with a block that is not beside it; a guard can be correlated only with the operands around its gap, so bind %[2]s there too",
			syntax.Brief(g.link.Text), c.columns[stray[0]].Name)
	}
}
