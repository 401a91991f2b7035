// Package form reduces what a subscription detects to a form that does not depend on how it was written,
// after the paper on composing complex event services by their patterns.
//
// A subscription has two forms. The exact one comes from rewrites that keep the detections. The loose one is
// the paper's: it ignores windows and contexts, and takes every lift and merge. Neither includes the outputs.
package form

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Pattern is a form of a subscription.
type Pattern struct {
	Root *Node
	// Text is equal for two patterns only if they are the same.
	Text  string
	Loose bool
	// Rules are the rewrites that made it. In an exact pattern, each was used only where it is exact.
	Rules Rule
	// Reads names the subscriptions whose results it reads, and Completed those whose patterns it has taken in.
	Reads, Completed []string
	// Windows and Contexts describe the modes of an exact pattern, to tell how two differ.
	Windows, Contexts string
	// Ordered is set if the order of some parallel operands matters, and DocumentTime if the blocks have AT.
	Ordered, DocumentTime bool
}

// Rule is a set of the paper's rewrites.
type Rule uint16

// The rewrites. Covering merges parallel operands that differ in their filters or their number of repetitions.
const (
	SequentialLift Rule = 1 << iota
	SequentialMerge
	ParallelLift
	ParallelMerge
	Covering
	RepetitionalLift
	RepetitionalMerge
	SpecialLift
	// LeadingLift is the sequential lift of a first operand, which Loose tells apart as it differs in other ways.
	LeadingLift
)

// Resolver finds a subscription by name, or returns nil.
type Resolver func(name string) *plan.Subscription

// Exact returns the canonical form of s.
func Exact(s *plan.Subscription, resolve Resolver) *Pattern {
	p := &Pattern{}
	p.reduceExactly(s, resolve)
	p.describeModes()
	return p.finish()
}

// Loose returns the form that the paper would give s. Its Rules are those that Exact could not use.
func Loose(s *plan.Subscription, resolve Resolver) *Pattern {
	p := &Pattern{Loose: true}
	p.reduceExactly(s, resolve)
	p.Root.Walk(func(n *Node) { n.modes, n.rank, n.regroups = noModes, 0, true })
	normalize(p.Root)
	p.Rules = 0
	p.Root = p.reduceLoosely(p.Root)
	return p.finish()
}

func (p *Pattern) reduceExactly(s *plan.Subscription, resolve Resolver) {
	c := completer{pattern: p, resolve: resolve}
	p.DocumentTime = s.Plan.DocumentTime
	p.Root = p.rewrite(c.complete(newTranslator(s), place{lastStepOnly: !p.DocumentTime, anyOrder: true}), true)
	p.rankOperands(p.Root, true)
	slices.Sort(p.Reads)
	slices.Sort(p.Completed)
	p.Reads, p.Completed = slices.Compact(p.Reads), slices.Compact(p.Completed)
}

func (p *Pattern) finish() *Pattern {
	normalize(p.Root)
	p.Root.setSkeleton()
	p.Text = p.Root.String()
	return p
}

func (p *Pattern) describeModes() {
	var windows, contexts []string
	p.Root.Walk(func(n *Node) {
		if n.window != plan.Forever {
			windows = append(windows, modes{window: n.window}.String()[1:])
		}
		if n.last != 0 || n.context != plan.Chronicle {
			contexts = append(contexts, modes{plan.Forever, n.last, n.context}.String()[1:])
		}
	})
	p.Windows, p.Contexts = listOr(windows, "no window"), listOr(contexts, contextNames[plan.Chronicle])
}

// detector returns the part of p that others can reuse. Taking a document's
// matches together loses nothing, as a reader can tell them apart again.
func (p *Pattern) detector() *Node {
	if p.Root.Op == opPerDocument {
		return p.Root.Operands[0]
	}
	return p.Root
}

// IsPrimitive reports whether p is just a block.
func (p *Pattern) IsPrimitive() bool { return p.detector().Op == plan.Leaf }
