package form

import (
	"cmp"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// The operators that a form has besides those of a plan.
const (
	// opGuard is a guard of its parent. Its text says which kind, and where its gap ends.
	opGuard = plan.Over + 1 + iota
	opPerDocument
	opHaving
	opOncePer
	// opService stands for the results of the service that its text names.
	opService
)

// Node is an operator of a pattern. A sequence of more than two operands groups to the
// left, and an Either of one operand only applies its window and tests.
type Node struct {
	Op       plan.Op
	Operands []*Node
	Guards   []*Node
	Block    *Block
	Count    int
	modes
	text  string
	tests []*term
	// argument is a guard's UNTIL, or the set of variables after BY.
	argument *term
	// rank orders the operands of a parallel node that can detect in the same step.
	rank     int
	regroups bool
	// skeleton is equal for nodes that differ only in modes, conditions and variables, and hash for those that do not differ.
	skeleton, hash uint64
}

type modes struct {
	window  time.Duration
	last    int
	context plan.Context
}

var noModes = modes{window: plan.Forever}

func above(op plan.Op, operands ...*Node) *Node {
	return &Node{Op: op, Operands: operands, modes: noModes}
}

// filtered returns n with tests that apply to what it has detected.
func filtered(n *Node, tests []*term) *Node {
	if len(tests) == 0 {
		return n
	}
	filter := above(plan.Either, n)
	filter.tests = tests
	return filter
}

// Walk visits n and all under it, from the top.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, operand := range n.Operands {
		operand.Walk(visit)
	}
	for _, guard := range n.Guards {
		guard.Walk(visit)
	}
}

// has reports whether a test holds of n or of any node under it.
func (n *Node) has(test func(*Node) bool) (found bool) {
	n.Walk(func(n *Node) { found = found || test(n) })
	return found
}

// IsConjunction reports whether n is an AND of all its operands.
func (n *Node) IsConjunction() bool { return n.Op == plan.Any && n.Count == len(n.Operands) }

// IsChain reports whether n is a sequence with no guards.
func (n *Node) IsChain() bool {
	return (n.Op == plan.Sequence || n.Op == plan.FollowedBy) && len(n.Guards) == 0
}

// Regroups reports whether any grouping of n's operands, or of its repetitions, detects the same.
func (n *Node) Regroups() bool { return n.regroups }

func (n *Node) isParallel() bool {
	return n.Op == plan.Either || n.Op == plan.Any || n.Op == plan.Parallel
}

// isDivisible reports whether some of n's operands make a pattern by themselves.
func (n *Node) isDivisible() bool {
	return len(n.Operands) > 1 && (n.IsChain() || n.IsConjunction() || n.Op == plan.Either)
}

func (n *Node) pairs() bool { return len(n.Operands) > 1 && n.Op != plan.Either }

// isTransparent reports whether n detects every combination of its operands, whatever else they detect.
func (n *Node) isTransparent() bool {
	return n.Op == plan.Leaf || n.Op == plan.Either || n.pairs() && n.context == plan.Globe && n.last == 0 && len(n.Guards) == 0
}

// groupsByKeys reports whether n treats occurrences by all their keys, and not only by those that its operands share.
func (n *Node) groupsByKeys() bool {
	switch n.Op {
	case plan.Repeat, plan.Silence, plan.Every, plan.Session, plan.Over:
		return true
	case plan.Deadline:
		return n.last > 0 || n.context == plan.Recent
	}
	return n.context == plan.Cumulative
}

func (n *Node) collects() bool { return n.Op == opGuard && plan.GuardKind(n.Count) != plan.None }

// guardsCommute is false where two guards collect, as the first then decides what the second joins.
func (n *Node) guardsCommute() bool {
	first := slices.IndexFunc(n.Guards, (*Node).collects)
	return first < 0 || !slices.ContainsFunc(n.Guards[first+1:], (*Node).collects)
}

// keys returns those of the blocks under n.
func (n *Node) keys() (all []*variable) {
	n.Walk(func(n *Node) {
		if n.Block != nil {
			for _, key := range n.Block.keys() {
				if !slices.Contains(all, key) {
					all = append(all, key)
				}
			}
		}
	})
	return all
}

func (n *Node) eachTerm(visit func(*term)) {
	if n.Block != nil {
		visit(n.Block.term)
	}
	if n.argument != nil {
		visit(n.argument)
	}
	for _, test := range n.tests {
		visit(test)
	}
}

func compareNodes(a, b *Node) int {
	if c := cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Op, b.Op)); c != 0 {
		return c
	}
	if a.Block != b.Block {
		if c := compareTerms(a.Block.term, b.Block.term); c != 0 {
			return c
		}
	}
	if c := slices.CompareFunc(a.Operands, b.Operands, compareNodes); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.text, b.text),
		cmp.Compare(a.window, b.window), cmp.Compare(a.last, b.last), cmp.Compare(a.context, b.context),
		slices.CompareFunc(a.Guards, b.Guards, compareNodes), slices.CompareFunc(a.terms(), b.terms(), compareTerms))
}

// terms returns the argument, if there is one, and the tests.
func (n *Node) terms() []*term {
	if n.argument == nil {
		return n.tests
	}
	return append([]*term{n.argument}, n.tests...)
}
