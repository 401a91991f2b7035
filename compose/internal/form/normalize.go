package form

import (
	"slices"
	"strconv"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// normalize sorts all that has no order, and names the variables as they then appear.
// Variables decide that order too, so they are first told apart by how they are used.
func normalize(root *Node) {
	if shared := sharedVariables(root); len(shared) > 0 {
		colour(nodeVertex(root), shared)
	}
	root.Walk(func(n *Node) {
		if b := n.Block; b != nil && !b.ground {
			colour(termVertex(b.term, true), b.locals())
		}
	})
	root.sort()
	keys, others := 0, 0
	for _, v := range sharedVariables(root) {
		if v.key {
			keys++
			v.name = "$k" + strconv.Itoa(keys)
		} else {
			others++
			v.name = "$v" + strconv.Itoa(others)
		}
	}
	root.Walk(func(n *Node) {
		if b := n.Block; b != nil && !b.isFinal() {
			for i, v := range b.locals() {
				v.name = "$x" + strconv.Itoa(i+1)
			}
			b.text = b.term.String()
		}
	})
}

func (b *Block) isFinal() bool { return b.ground && b.text != "" }

func (b *Block) locals() []*variable {
	return slices.DeleteFunc(b.term.variables(), func(v *variable) bool { return v.shared })
}

func sharedVariables(root *Node) (all []*variable) {
	seen := map[*variable]bool{}
	note := func(v *variable) {
		if v.shared && !seen[v] {
			seen[v], all = true, append(all, v)
		}
	}
	root.Walk(func(n *Node) { n.eachTerm(func(t *term) { t.eachVariable(note) }) })
	return all
}

func (n *Node) sort() {
	if n.Block == nil || !n.Block.isFinal() {
		n.eachTerm((*term).sort)
	}
	slices.SortFunc(n.tests, compareTerms)
	for _, operand := range n.Operands {
		operand.sort()
	}
	for _, guard := range n.Guards {
		guard.sort()
	}
	if n.isParallel() {
		slices.SortFunc(n.Operands, compareNodes)
	}
	if n.guardsCommute() {
		slices.SortFunc(n.Guards, compareNodes)
	}
}

func nodeVertex(n *Node) *vertex {
	ofTerm := func(t *term) *vertex { return termVertex(t, false) }
	v := &vertex{label: mix(n.label(), uint64(n.rank), uint64(n.window), uint64(n.last), uint64(n.context)), children: []*vertex{
		{children: mapped(n.Operands, nodeVertex), unordered: n.isParallel()},
		{children: mapped(n.Guards, nodeVertex), unordered: n.guardsCommute()},
		{children: mapped(n.tests, ofTerm), unordered: true},
	}}
	if n.argument != nil {
		v.children = append(v.children, ofTerm(n.argument))
	}
	if n.Op == plan.Leaf {
		v.children = append(v.children, ofTerm(n.Block.term))
	}
	return v
}

func (n *Node) label() uint64 { return mix(uint64(n.Op), uint64(n.Count), hashText(n.text)) }

// termVertex treats shared variables as constants once they have their colours.
func termVertex(t *term, sharedAreColoured bool) *vertex {
	if v := t.variable; v != nil && v.shared && sharedAreColoured {
		return &vertex{label: v.colour}
	}
	return &vertex{
		label: mix(uint64(t.kind), uint64(t.rank), hashText(t.text)), variable: t.variable, unordered: t.isUnordered(),
		children: mapped(t.args, func(arg *term) *vertex { return termVertex(arg, sharedAreColoured) }),
	}
}
