package check

import (
	"slices"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// node is an operator of the composite, with what is known of the blocks under it.
type node struct {
	*plan.Node
	// word is the operator or the block.
	word     syntax.Word
	operands []*node
	guards   []*guard
	// written has the WITHIN, LAST and context that stand on it, if it ends an expression.
	written *syntax.Composite
	// link is the guard that a Silence, Every, Session or Over was written as.
	link *syntax.Link

	// blocks are all those under it.
	blocks set[int]
	// carries is what its rows hold, and joins the part of that which an outer node may test.
	carries, joins reach
}

type guard struct {
	*plan.Guard
	link    *syntax.Link
	operand *node
}

// children returns the operands, and then what the guards look at.
func (n *node) children() []*node {
	all := slices.Clone(n.operands)
	for _, g := range n.guards {
		all = append(all, g.operand)
	}
	return all
}

// walk visits n and all under it, from the top.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children() {
		child.walk(visit)
	}
}

// pairs reports whether n joins occurrences of its operands.
func (n *node) pairs() bool { return len(n.operands) > 1 && n.Op != plan.Either }

// buildGraph makes the composite, as written or implied, and checks it.
func (c *checker) buildGraph() {
	var targets set[int]
	for _, out := range c.query.Outputs {
		if out.Kind == plan.Trigger {
			targets = targets.union(setOf(c.blockNamed(out.Blocks[0]).index))
		}
	}
	if written := c.query.Composites; len(written) == 0 {
		c.root = c.impliedComposite(targets)
	} else {
		c.root = c.composite(oneComposite(written))
	}
	var targetKeys varSet
	for _, b := range c.blocks {
		switch {
		case c.root.blocks.has(b.index):
		case targets.has(b.index):
			targetKeys = targetKeys.union(b.Keys)
		case b.Name == "":
			syntax.Fail(b.main.At, "this pattern is a block, so the composite must name it; write a name such as #X after it")
		default:
			syntax.Fail(b.main.Block.At, "%s is not in the composite; put it there or make it the target of a TRIGGER, or drop the name to join it to the block before", b)
		}
	}
	c.inherit(c.root, modifiers{window: plan.Forever, context: plan.Chronicle})
	c.checkSharedKeys(c.root, targetKeys)
	c.root.walk(c.compileUntils)
	c.root.walk(c.compileRuns)
}

// impliedComposite joins by AND the blocks that are not targets or, if all are, all of them.
func (c *checker) impliedComposite(targets set[int]) (root *node) {
	for _, b := range c.blocks {
		if targets.has(b.index) && len(targets) < len(c.blocks) {
			continue
		}
		leaf := c.leaf(b, max(b.main.At, b.main.Block.At))
		if root == nil {
			root = leaf
			continue
		}
		root = c.newNode(plan.Any, syntax.Word{At: leaf.word.At, Text: "AND"}, []*node{root, leaf}, nil)
		root.Count = 2
	}
	return root
}

// oneComposite makes a sequence of bare blocks in a comma list. What ends the last ends the sequence.
func oneComposite(written []*syntax.Composite) *syntax.Composite {
	if len(written) == 1 {
		return written[0]
	}
	last := written[len(written)-1]
	chain := &syntax.Composite{Op: plan.Sequence, Within: last.Within, Last: last.Last, Context: last.Context}
	for i, term := range written {
		if term.Op != plan.Leaf || term.Grouped || term != last && (term.Within != nil || term.Last != 0 || term.Context != nil) {
			syntax.Fail(written[max(i, 1)].At, "a query has at most one composite; join the two with an operator such as ; or AND")
		}
		bare := &syntax.Composite{Word: term.Word, Op: plan.Leaf}
		chain.Links = append(chain.Links, &syntax.Link{At: term.At, Joint: syntax.Word{At: term.At, Text: ";"}, Operand: bare})
	}
	return chain
}

func (c *checker) composite(written *syntax.Composite) (n *node) {
	switch written.Op {
	case plan.Leaf:
		n = c.leaf(c.blockNamed(written.Word), written.At)
	case plan.Sequence:
		n = c.chain(written.Links)
	default:
		var operands []*node
		for _, operand := range written.Operands {
			operands = append(operands, c.composite(operand))
		}
		n = c.newNode(written.Op, written.Word, operands, nil)
		n.Count = written.Count
	}
	n.written = written
	return n
}

func (c *checker) leaf(b *block, at int) *node {
	own := reach{blocks: setOf(b.index)}
	return &node{
		Node: &plan.Node{Pos: c.pos(at), Op: plan.Leaf, Block: b.index, Keys: b.Keys},
		word: syntax.Word{At: at, Text: b.Name}, blocks: own.blocks, carries: own, joins: own,
	}
}

func (c *checker) newNode(op plan.Op, word syntax.Word, operands []*node, guards []*guard) *node {
	n := &node{Node: &plan.Node{Pos: c.pos(word.At), Op: op}, word: word, operands: operands, guards: guards}
	for _, operand := range operands {
		n.Operands, n.blocks = append(n.Operands, operand.Node), n.blocks.union(operand.blocks)
		n.Keys, n.joins = varSet(n.Keys).union(operand.Keys), n.joins.union(operand.joins)
		c.carry(n, operand)
	}
	for _, g := range guards {
		if n.Guards, n.blocks = append(n.Guards, g.Guard), n.blocks.union(g.operand.blocks); g.Kind != plan.None {
			c.carry(n, g.operand)
		}
	}
	if op == plan.Silence {
		n.carries, n.joins = reach{keys: n.Keys}, reach{keys: n.Keys}
	}
	return n
}

// hasBranches reports whether n can detect without one of its operands.
func (n *node) hasBranches() bool { return n.Op == plan.Either || n.word.Text == "ANY" }

// carry adds the columns of a child to n's rows.
func (c *checker) carry(n, child *node) {
	if n.Op != plan.Either {
		for _, twice := range n.carries.blocks.intersection(child.carries.blocks) {
			c.blocks[twice].doubled = true
		}
	}
	n.carries = n.carries.union(child.carries)
}

// reach is the variables of some blocks, and some keys besides.
type reach struct {
	blocks set[int]
	keys   varSet
}

func (r reach) union(other reach) reach {
	return reach{r.blocks.union(other.blocks), r.keys.union(other.keys)}
}

func (r reach) has(col *column) bool {
	return slices.ContainsFunc(col.binders, r.blocks.has) || r.keys.has(col.id)
}

func (r reach) hasAll(columns []*column) bool {
	return !slices.ContainsFunc(columns, func(col *column) bool { return !r.has(col) })
}
