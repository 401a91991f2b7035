package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A query is a subscription, with what it takes to talk about its parts.
type query struct {
	*plan.Subscription
	// file and lines are what the plan's positions refer to. They are empty if the plan is shared, and so has another's.
	file  string
	lines []string
	// prefixes has the prefix of each namespace URI.
	prefixes map[string]string
	// nodes has the root first, and each node before those under it.
	nodes []*plan.Node
	keys  []plan.Var
	// blocks has those under each node, and texts its spelling once that has been needed.
	blocks map[*plan.Node][]int
	texts  map[*plan.Node]string
}

var namespaceDeclaration = regexp.MustCompile(`(?i)\bNAMESPACE\s+([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')`)

func newQuery(s *plan.Subscription) *query {
	q := &query{
		Subscription: s, keys: keysOf(s.Plan), prefixes: map[string]string{"http://www.w3.org/XML/1998/namespace": "xml"},
		blocks: map[*plan.Node][]int{}, texts: map[*plan.Node]string{},
	}
	for _, found := range namespaceDeclaration.FindAllStringSubmatch(s.Text, -1) {
		q.prefixes[found[2]+found[3]] = found[1]
	}
	q.addNode(s.Plan.Root)
	return q
}

// ownQuery compiles a subscription again, so that its parts have their places.
func ownQuery(handle *plan.Handle) *query {
	q := newQuery(handle.Unshared())
	origin, _ := handle.Origin()
	file, text := origin.File(q.Subscription)
	q.file, q.lines = file, strings.Split(text, "\n")
	return q
}

func (q *query) addNode(n *plan.Node) {
	q.nodes = append(q.nodes, n)
	if n.Op == plan.Leaf {
		q.blocks[n] = []int{n.Block}
	}
	for _, child := range childrenOf(n) {
		q.addNode(child)
		q.blocks[n] = append(q.blocks[n], q.blocks[child]...)
	}
}

// childrenOf returns the operands, and then what the guards look at.
func childrenOf(n *plan.Node) []*plan.Node {
	children := slices.Clone(n.Operands)
	for _, g := range n.Guards {
		children = append(children, g.Operand)
	}
	return children
}

func (q *query) place(pos plan.Pos) Place {
	if q.lines == nil || pos.Line == 0 {
		return Place{}
	}
	return Place{q.file, int(pos.Line), int(pos.Column)}
}

func (q *query) blockName(number int) string { return words.Block(q.Plan.Blocks[number].Name) }

// isOf reports whether n has the blocks of all o's members under it.
func (q *query) isOf(n *plan.Node, o *event.Occurrence) bool {
	return !slices.ContainsFunc(o.Members, func(m event.Member) bool { return !slices.Contains(q.blocks[n], int(m.Block)) })
}

// sideOf returns the first operand of n that o can be an occurrence of, or -1 if o is a guard's.
func (q *query) sideOf(n *plan.Node, o *event.Occurrence) int {
	return slices.IndexFunc(n.Operands, func(operand *plan.Node) bool { return q.isOf(operand, o) })
}

// sharedKeys returns those by which n finds partners.
func sharedKeys(n *plan.Node, g *plan.Guard) []plan.Var {
	sides := n.Operands
	if g != nil {
		sides = []*plan.Node{n.Operands[0], g.Operand}
	} else if n.Op == plan.Timing {
		sides = sides[:2]
	}
	return slices.DeleteFunc(slices.Clone(sides[0].Keys), func(v plan.Var) bool {
		return slices.ContainsFunc(sides, func(side *plan.Node) bool { return !slices.Contains(side.Keys, v) })
	})
}

// isEvent reports whether o is one element, rather than a composite or what a timer has made of one.
func isEvent(o *event.Occurrence) bool { return len(o.Members) == 1 && o.First == o.Last }
