package match

import (
	"math/bits"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// A path is a compiled regular path. Most are plain: the steps of head, then any
// number of steps if deep is set, then those of tail. The automaton serves the rest.
type path struct {
	plain, deep bool
	head, tail  []name
	// floating paths start anywhere.
	floating bool

	// The automaton has a state for each name in the path, after the initial one.
	names  []name
	follow []uint64
	accept uint64
}

const initial uint64 = 1

func compilePath(source *plan.Path, floating bool) path {
	p := path{deep: floating, floating: floating, names: make([]name, 1), follow: make([]uint64, 1)}
	p.plain = p.addPlain(source)
	first, last, empty := p.addStates(source)
	if p.follow[0], p.accept = first, last; empty {
		p.accept |= initial
	}
	return p
}

// isStep reports whether p leads to children, by a name or a wildcard.
func (p *path) isStep() bool { return p.plain && !p.deep && len(p.head) == 1 }

// isFixed reports whether none of p's ends can be inside another.
func (p *path) isFixed() bool { return p.plain && !p.deep }

func (p *path) addPlain(source *plan.Path) bool {
	switch source.Op {
	case plan.Named, plan.AnyName:
		if p.deep {
			p.tail = append(p.tail, nameOf(source))
		} else {
			p.head = append(p.head, nameOf(source))
		}
		return true
	case plan.Concat:
		for _, part := range source.Parts {
			if !p.addPlain(part) {
				return false
			}
		}
		return true
	case plan.ZeroOrMore, plan.OneOrMore:
		if source.Parts[0].Op != plan.AnyName || len(p.tail) > 0 {
			return false
		}
		p.deep = true
		return source.Op == plan.ZeroOrMore || p.addPlain(source.Parts[0])
	}
	return false
}

// addStates is Glushkov's construction. It returns the states that source can begin and end in.
func (p *path) addStates(source *plan.Path) (first, last uint64, empty bool) {
	switch source.Op {
	case plan.Named, plan.AnyName:
		state := uint64(1) << len(p.names)
		p.names, p.follow = append(p.names, nameOf(source)), append(p.follow, 0)
		return state, state, false
	case plan.Concat:
		return p.addSequence(source.Parts)
	case plan.Choice:
		for _, part := range source.Parts {
			f, l, e := p.addStates(part)
			first, last, empty = first|f, last|l, empty || e
		}
		return first, last, empty
	}
	first, last, empty = p.addStates(source.Parts[0])
	if source.Op != plan.ZeroOrOne {
		p.connect(last, first)
	}
	return first, last, empty || source.Op != plan.OneOrMore
}

func (p *path) addSequence(parts []*plan.Path) (first, last uint64, empty bool) {
	empty = true
	for _, part := range parts {
		f, l, e := p.addStates(part)
		p.connect(last, f)
		if empty {
			first |= f
		}
		if !e {
			last = 0
		}
		last, empty = last|l, empty && e
	}
	return first, last, empty
}

func (p *path) connect(from, to uint64) {
	for ; from != 0; from &= from - 1 {
		p.follow[bits.TrailingZeros64(from)] |= to
	}
}

// successors returns the states that some name leads to from states.
func (p *path) successors(states uint64) (next uint64) {
	for ; states != 0; states &= states - 1 {
		next |= p.follow[bits.TrailingZeros64(states)]
	}
	return next
}

// enter returns the states that e leads to, by way of some successors. The states of a dotted run are in a row.
// An element that isChosen, as by ELEMENT_AS, is taken by itself, and so is nobody's twin.
func (p *path) enter(successors uint64, tree *xmlscan.Document, e int32, isChosen bool) (states uint64) {
	for ; successors != 0; successors &= successors - 1 {
		i := bits.TrailingZeros64(successors)
		first, count := &p.names[i], spelledFirst(p.names[i:], tree.Local(e))
		if count > 0 && (isChosen && !first.Qualified || first.admits(tree, e)) {
			states |= 1 << (i + count - 1)
		}
	}
	if p.floating {
		states |= initial
	}
	return states
}

func countNames(p *plan.Path) int {
	if len(p.Parts) == 0 {
		return 1
	}
	count := 0
	for _, part := range p.Parts {
		count += countNames(part)
	}
	return count
}
