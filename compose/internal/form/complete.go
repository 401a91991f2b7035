package form

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// maxCompletions bounds the patterns that one takes in, as a chain whose links each read the one before twice doubles at each link.
const maxCompletions = 200

// A completer puts, in place of a block that reads a subscription's results, the pattern of that subscription.
type completer struct {
	pattern *Pattern
	resolve Resolver
	// open are the subscriptions being completed, which a cycle would come back to.
	open  []string
	count int
}

// A place says what the nodes above a block need of it.
type place struct {
	// lastStepOnly is set if they look only at its last step. A result is a single step, and a pattern has several.
	lastStepOnly bool
	// anyOrder is set if they do not mind the order within a step. A result comes after all else in its step.
	anyOrder bool
	// groupedByKeys is set if a key that only the taken pattern has would change what they detect.
	groupedByKeys bool
	// rivals are the blocks of the other operands. An element of theirs could keep its step from the taken pattern, but not from a result.
	rivals []*Block
}

func (c *completer) complete(t *translator, at place) *Node {
	c.open = append(c.open, t.Name)
	defer func() { c.open = c.open[:len(c.open)-1] }()
	return c.completeUnder(t.tree(), at)
}

func (c *completer) completeUnder(n *Node, at place) *Node {
	if n.Op == plan.Leaf {
		return c.completeLeaf(n, at)
	}
	first := n.Operands[0]
	for i, operand := range n.Operands {
		n.Operands[i] = c.completeUnder(operand, at.under(n, i))
	}
	for _, guard := range n.Guards {
		guard.Operands[0] = c.completeUnder(guard.Operands[0], place{})
	}
	if n.Op == opPerDocument && n.Operands[0] != first && (n.Operands[0].Op != plan.Leaf || !c.pattern.Loose) {
		return n.Operands[0] // Each result is a document of its own.
	}
	return n
}

func (at place) under(n *Node, operand int) place {
	switch n.Op {
	case opPerDocument, opHaving:
	case plan.Either:
		at.lastStepOnly = at.lastStepOnly && (at.anyOrder || len(n.Operands) == 1)
	case plan.Sequence, plan.FollowedBy, plan.Deadline, opOncePer:
		at.lastStepOnly = at.lastStepOnly && operand == 0 && n.context != plan.Exclusive
		at.anyOrder, at.groupedByKeys = false, at.groupedByKeys || n.groupsByKeys()
		if at.lastStepOnly {
			at.rivals = slices.Concat(at.rivals, above(n.Op, slices.Concat(n.Operands[1:], n.Guards)...).blocks())
		}
	default:
		return place{}
	}
	return at
}

func (c *completer) completeLeaf(leaf *Node, at place) *Node {
	rest, reads := strings.CutPrefix(leaf.Block.subject(), wire.OutPrefix)
	if !reads {
		return leaf
	}
	name, tokens, _ := strings.Cut(rest, ".")
	c.pattern.Reads = append(c.pattern.Reads, name)
	source := c.resolve(name)
	if source == nil || slices.Contains(c.open, name) || c.count == maxCompletions {
		return leaf
	}
	out := onlyResult(source.Plan)
	if out == nil || len(out.To) == 0 && tokens != "" || len(out.To) > 0 && tokens != ">" {
		return leaf
	}
	l := link{translator: newTranslator(source), reader: leaf.Block}
	if !l.join(out) || !c.pattern.Loose && !l.isExact(out, at) {
		return leaf
	}
	c.count++
	taken := l.take(out, c.complete(l.adopt(), at))
	if taken == nil {
		return leaf
	}
	c.pattern.Completed = append(c.pattern.Completed, name)
	if leaf.window != plan.Forever {
		taken = above(plan.Either, taken)
		taken.window = leaf.window
	}
	return taken
}

// onlyResult returns the output of a plan that sends results, if there is just one.
func onlyResult(p *plan.Plan) *plan.Output {
	sends := slices.DeleteFunc(slices.Clone(p.Outputs), func(o *plan.Output) bool { return o.Kind == plan.Set || o.Kind == plan.Delete })
	if len(sends) != 1 {
		return nil
	}
	return sends[0]
}
