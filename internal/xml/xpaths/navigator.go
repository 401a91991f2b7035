package xpaths

import "github.com/antchfx/xpath"

// Work is counted in units, never timed, so that a replay stops the same
// expressions. The allowance is a second or two, and grows with the document
// so that a few passes over the largest one always fit.
const (
	baseWork    = 1 << 28
	workPerNode = 64 * moveCost

	moveCost = 8
	// Stepping back is cheap, and the library does it a great deal: it sorts
	// nodes by counting the siblings before each.
	stepBackCost = 1
	bytesPerUnit = 2
)

// A walk is what the navigators of one evaluation share.
type walk struct {
	*tree
	showsPrefixes bool
	workLeft      int64
}

// spend ends the evaluation once its work is used up. A panic is the only way
// out of the library.
func (w *walk) spend(work int) {
	if w.workLeft -= int64(work); w.workLeft < 0 {
		panic(errTooMuchWork)
	}
}

// A navigator is the library's cursor over a tree.
type navigator struct {
	*walk
	at int32
}

func (n *navigator) node() *node { return &n.nodes[n.at] }

func (n *navigator) NodeType() xpath.NodeType { return xpath.NodeType(n.node().kind) }

func (n *navigator) Identity() uint64 { return uint64(n.at) }

func (n *navigator) LocalName() string {
	switch at := n.node(); at.kind {
	case elementNode:
		return n.document.Local(at.index)
	case attributeNode:
		return n.document.AttrLocal(at.index)
	case instructionNode:
		return n.remarks[at.index].target
	}
	return ""
}

func (n *navigator) Prefix() string {
	switch at := n.node(); {
	case !n.showsPrefixes:
	case at.kind == elementNode:
		return n.document.Prefix(at.index)
	case at.kind == attributeNode:
		return n.document.AttrPrefix(at.index)
	}
	return ""
}

func (n *navigator) NamespaceURL() string {
	switch at := n.node(); at.kind {
	case elementNode:
		return n.document.URI(at.index)
	case attributeNode:
		return n.document.AttrURI(at.index)
	}
	return ""
}

func (n *navigator) Value() string {
	value := n.value(n.node())
	n.spend(moveCost + len(value)/bytesPerUnit)
	return value
}

func (n *navigator) Copy() xpath.NodeNavigator {
	n.spend(moveCost)
	return &navigator{n.walk, n.at}
}

func (n *navigator) move(to int32, cost int) bool {
	n.spend(cost)
	if to == none {
		return false
	}
	n.at = to
	return true
}

func (n *navigator) MoveToRoot()          { n.move(0, moveCost) }
func (n *navigator) MoveToParent() bool   { return n.move(n.node().parent, moveCost) }
func (n *navigator) MoveToChild() bool    { return n.move(n.node().child, moveCost) }
func (n *navigator) MoveToNext() bool     { return n.move(n.node().next, moveCost) }
func (n *navigator) MoveToPrevious() bool { return n.move(n.node().previous, stepBackCost) }

func (n *navigator) MoveToFirst() bool {
	at := n.node()
	return at.previous != none && n.move(n.nodes[at.parent].child, moveCost)
}

func (n *navigator) MoveToNextAttribute() bool {
	next := n.at + 1
	if int(next) == len(n.nodes) || n.nodes[next].kind != attributeNode {
		next = none
	}
	return n.move(next, moveCost)
}

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	to, ok := other.(*navigator)
	return ok && n.move(to.at, moveCost)
}
