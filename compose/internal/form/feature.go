package form

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Feature is a hash of something about a pattern, for an index.
type Feature uint64

// Needs returns features that every pattern which can reuse p has. There is at least one, and they are sorted.
func (p *Pattern) Needs() []Feature {
	own := p.detector()
	needs := own.appendBuild(nil)
	own.Walk(func(n *Node) { needs = n.appendConstants(needs) })
	slices.Sort(needs)
	return slices.Compact(needs)
}

// Features returns all that p has, sorted.
func (p *Pattern) Features() (all []Feature) {
	p.Root.Walk(func(n *Node) { all = n.appendConstants(n.appendBuild(all)) })
	slices.Sort(all)
	return slices.Compact(all)
}

// appendBuild describes a node by what it has in common with any part of it: its operands, in pairs if they have an order.
func (n *Node) appendBuild(all []Feature) []Feature {
	if !n.isDivisible() && n.Op != plan.Repeat {
		return append(all, Feature(n.skeleton))
	}
	for i, operand := range n.Operands {
		if !n.IsChain() {
			all = append(all, Feature(mix(uint64(n.Op), operand.skeleton)))
		} else if i > 0 {
			all = append(all, Feature(mix(uint64(n.Op), operand.skeleton, n.Operands[i-1].skeleton)))
		}
	}
	return all
}

func (n *Node) appendConstants(all []Feature) []Feature {
	if n.Block == nil {
		return all
	}
	if subject := n.Block.subject(); subject != "" && !slices.ContainsFunc([]byte(subject), isWildcard) {
		all = append(all, Feature(hashText(subject)))
	}
	eachRequired(n.Block.main(), "", func(place string, t *term) {
		if t.value.Kind() == value.Text {
			all = append(all, Feature(mix(n.skeleton, hashText(place), hashText(t.text))))
		}
	})
	return all
}

func isWildcard(c byte) bool { return c == '*' || c == '>' }

// Binding is a service that stands in for a part of a pattern.
type Binding struct {
	Match
	Service string
}

// Bound returns n with services in place of parts, which do not overlap.
func (n *Node) Bound(bindings []Binding) *Node {
	bound := *n
	bound.Guards = mapped(n.Guards, func(guard *Node) *Node { return guard.Bound(bindings) })
	bound.Operands = mapped(n.Operands, func(operand *Node) *Node { return operand.Bound(bindings) })
	for _, b := range bindings {
		if b.Node != n {
			continue
		}
		service := &Node{Op: opService, text: "@" + b.Service, modes: noModes}
		if b.Filtered {
			service.text = "filter(" + service.text + ")"
		}
		switch {
		case b.Count != 0:
			bound.Count, bound.Operands[0] = n.Count/b.Count, service
		case b.Operands == nil:
			return service
		default:
			for _, position := range b.Operands {
				bound.Operands[position], service = service, nil
			}
		}
	}
	bound.Operands = slices.DeleteFunc(bound.Operands, func(operand *Node) bool { return operand == nil })
	if n.IsConjunction() {
		bound.Count = len(bound.Operands)
	}
	if len(bound.Operands) == 1 && n.isDivisible() {
		bound.Op = plan.Either
	}
	return &bound
}
