package fsm

import (
	"hash/maphash"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Shape is a block without its constants: how to match it, and what the index can test first.
type Shape struct {
	Block *match.Block
	// Owner is for whoever compiled it.
	Owner any

	id   uint64
	main route
	// equalities are the constants in the pattern, and fixed is what it or the XPath needs whatever those are.
	equalities []equality
	fixed      need
	// required are places that a match has. Those that only bind a variable are weak.
	required, weak []*place
	// places has, by variable, where the main pattern finds its value, or nil.
	places []*place
}

type equality struct {
	place *place
	param plan.Param
}

// A place is where a value is found, from the main element.
type place struct {
	route  route
	source source
	// attribute is a local name.
	attribute string
	// label is set for the content of an element that is told from its siblings by an attribute, as in <Data Name="Image">.
	label *plan.AttrPattern
	// isOptional is set if a match need not have the place.
	isOptional bool
}

type source uint8

const (
	fromContent source = iota
	fromAttribute
	fromName
	fromSubject
)

// Compile prepares one block of a plan.
func Compile(p *plan.Plan, number int) *Shape {
	s := &Shape{Block: match.Compile(p, number), places: make([]*place, len(p.Vars))}
	s.id = mix(maphash.String(idSeed, p.Shape), uint64(number))
	pattern := s.Block.Pattern
	if pattern == nil {
		s.fixed = needOfXPath(s.Block.XPath.Need())
		return s
	}
	if !pattern.Root {
		s.main = route{{label: anyDepth}}
	}
	s.main = s.main.then(pattern.Path)
	a := analysis{Shape: s, written: make([]int, len(p.Vars))}
	a.addPart(pattern, nil, false)
	a.forgetAmbiguous()
	return s
}

var idSeed = maphash.MakeSeed()

// Sign makes a shape, before its first use, stand for the blocks of all plans that have a signature.
func (s *Shape) Sign(signature string) { s.id = maphash.String(idSeed, signature) }

func (s *Shape) identify(params []value.Value) uint64 {
	id := s.id
	for _, p := range s.Block.Params {
		id = mix(id, maphash.Comparable(idSeed, params[p]))
	}
	return id
}

// then returns r followed by a path. What a route cannot say of that becomes a wildcard.
func (r route) then(p *plan.Path) route {
	r = slices.Clip(r)
	switch {
	case p.Op == plan.Named:
		return append(r, step{p.Name.Local, p.Dotted})
	case p.Op == plan.Concat:
		for _, part := range p.Parts {
			r = r.then(part)
		}
		return r
	case p.Op == plan.OneOrMore:
		return r.deeper().then(p.Parts[0])
	case p.Op == plan.AnyName || p.Op == plan.Choice && !slices.ContainsFunc(p.Parts, isNoStep):
		return append(r, step{label: anyElement})
	}
	return r.deeper()
}

func isNoStep(p *plan.Path) bool { return p.Op != plan.Named && p.Op != plan.AnyName }

func (r route) deeper() route {
	if len(r) > 0 && r[len(r)-1].label == anyDepth {
		return r
	}
	return append(slices.Clip(r), step{label: anyDepth})
}

// lastNames returns the names in which p can end, or nil if it can end in any, or in a dotted run.
func lastNames(p *plan.Path) (names []string) {
	switch p.Op {
	case plan.Named:
		if !p.Dotted {
			return []string{p.Name.Local}
		}
	case plan.Concat, plan.OneOrMore:
		return lastNames(p.Parts[len(p.Parts)-1])
	case plan.Choice:
		for _, part := range p.Parts {
			more := lastNames(part)
			if names = append(names, more...); more == nil {
				return nil
			}
		}
	}
	return names
}
