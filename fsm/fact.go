package fsm

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A fact is an atom that holds at the main element.
type fact struct {
	probe *probe
	atom  uint64
	// bits are those that a branch must have in its mask for the fact to lead on.
	bits uint64
	// number is the value for inRange. It is NaN where a number or address is wanted and the text is none:
	// such a block must still be tried, so that the fault is counted.
	number float64
}

// gather adds the facts at a main element. It returns false if the allowance of work runs out.
func (f *Finder) gather(e *entry, source *event.Source, element int32, allowance *int) bool {
	tree := source.Tree
	f.inside.run(&e.inside, tree, element, *allowance)
	for _, h := range f.inside.hits {
		if f.inside.allowance <= 0 {
			break
		}
		if h.element < 0 {
			continue
		}
		f.apply(h.state.probes, source, h.element)
		if h.state.labelled == nil {
			continue
		}
		for a := tree.Elements[h.element].Attr; a < tree.Elements[h.element].AttrEnd; a++ {
			f.apply(h.state.labelled[attribute{tree.AttrLocal(a), tree.AttrValue(a)}], source, h.element)
		}
	}
	*allowance = f.inside.allowance
	return *allowance > 0
}

func (f *Finder) apply(probes []*probe, source *event.Source, e int32) {
	tree := source.Tree
	for _, p := range probes {
		switch {
		case p.source == fromAttribute:
			for a := tree.Elements[e].Attr; a < tree.Elements[e].AttrEnd; a++ {
				if tree.AttrLocal(a) == p.attribute {
					f.note(p, tree.AttrValue(a))
				}
			}
		case p.kind == present:
			f.note(p, "")
		case p.source == fromContent:
			f.note(p, tree.Value(e))
		case p.source == fromName:
			f.note(p, value.Normalized(tree.Local(e)).String())
		default:
			f.note(p, source.Subject)
		}
	}
}

func (f *Finder) note(p *probe, text string) {
	switch p.kind {
	case present:
		f.addFact(p, 0, 0)
	case wholeText:
		f.addFact(p, f.index.hashText(text), 0)
	case literal:
		f.noteLiterals(p, text)
	case inNetwork, noAddress:
		f.noteAddress(p, text)
	default:
		f.noteNumber(p, text)
	}
}

func (f *Finder) addFact(p *probe, hash uint64, number float64) {
	atom, bits := mix(p.salt, hash), p.bit
	if !math.IsNaN(number) {
		bits |= bitOf(atom)
	}
	f.facts = append(f.facts, fact{p, atom, bits, number})
}

func (f *Finder) noteNumber(p *probe, text string) {
	n, ok := value.OfText(text).Float()
	switch {
	case p.kind == noNumber:
		if !ok {
			f.addFact(p, 0, 0)
		}
	case !ok:
		f.addFact(p, 0, math.NaN())
	case p.kind == number:
		f.addFact(p, math.Float64bits(n), n)
	default:
		for _, scale := range p.sizes {
			cell := cellOf(n, scale)
			f.addFact(p, hashCell(scale, cell), n)
			if scale != unscaled {
				f.addFact(p, hashCell(scale, cell-1), n)
			}
		}
	}
}

func (f *Finder) noteAddress(p *probe, text string) {
	address, ok := value.ParseAddress(text)
	switch {
	case !ok && p.kind == noAddress:
		f.addFact(p, 0, 0)
	case !ok:
		f.addFact(p, 0, math.NaN())
	default:
		for _, size := range p.sizes {
			if network, err := address.Prefix(size); err == nil {
				f.addFact(p, f.index.hashNetwork(network), 0)
			}
		}
	}
}

func (f *Finder) noteLiterals(p *probe, text string) {
	f.folded = p.literals.prepare(f.folded[:0], text, p.reading)
	f.inside.allowance -= len(f.folded)
	// A long text may hold the same literals again and again.
	first, tidyAt := len(f.facts), len(f.facts)+64
	p.literals.find(f.folded, func(found []byte) {
		if hash := maphash.Bytes(f.index.seed, found); p.literals.filter.mayHave(mix(p.salt, hash)) {
			f.addFact(p, hash, 0)
		}
		if len(f.facts) == tidyAt {
			own := f.facts[first:]
			slices.SortFunc(own, func(a, b fact) int { return cmp.Compare(a.atom, b.atom) })
			kept := len(slices.Compact(own))
			f.facts, tidyAt = f.facts[:first+kept], first+2*kept+64
		}
	})
}
