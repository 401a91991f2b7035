package fsm

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// An entry holds the blocks whose main elements lie at the end of one route.
type entry struct {
	state *state
	// inside is the automaton that leads from the main element to the probes.
	inside state
	root   branch
	// valued counts the probes that read a value.
	blocks, valued int
}

func (x *Index) entryAt(s *state) *entry {
	if s.entry == nil {
		s.entry = &entry{state: s}
		s.entry.root.probe = &probe{entry: s.entry}
	}
	return s.entry
}

// isWorthSearching is false if it is quicker to try the blocks than to see whether they have their parts.
func (e *entry) isWorthSearching() bool { return e.valued > 0 || e.blocks > 2 }

// A probe makes one kind of fact from one place.
type probe struct {
	entry     *entry
	state     *state
	source    source
	kind      kind
	attribute string
	label     attribute
	salt      uint64
	// bit stands for the probe in the masks of branches.
	bit      uint64
	branches int
	// hashedAt is where the last branch was that found a child of this probe's by hash. It is only for prefetching.
	hashedAt uintptr
	reading  reading
	literals literals
	// sizes are the lengths in bits of the networks, or the scales of the ranges, that have been asked about.
	sizes []int
}

func (x *Index) probeFor(e *entry, a *atom, params []value.Value) *probe {
	s := e.inside.descend(a.place.route)
	var label attribute
	if l := a.place.label; l != nil {
		label = attribute{l.Name.Local, params[l.Equals].String()}
	}
	for _, p := range s.probesFor(label) {
		if p.kind == a.kind && p.reading == a.reading && p.source == a.place.source && p.attribute == a.place.attribute {
			return p
		}
	}
	x.serial++
	p := &probe{entry: e, state: s, source: a.place.source, kind: a.kind, reading: a.reading, attribute: a.place.attribute}
	p.salt, p.bit = maphash.Comparable(x.seed, x.serial), 1<<(x.serial%32)
	p.label = attribute{label.name, strings.Clone(label.value)}
	if s.setProbes(p.label, append(s.probesFor(label), p)); p.kind != present {
		e.valued++
	}
	return p
}

func (p *probe) addSize(size int) {
	if !slices.Contains(p.sizes, size) {
		p.sizes = append(p.sizes, size)
	}
}

func (p *probe) release() {
	if p.branches--; p.branches > 0 {
		return
	}
	if p.kind != present {
		p.entry.valued--
	}
	p.state.setProbes(p.label, slices.DeleteFunc(p.state.probesFor(p.label), func(other *probe) bool { return other == p }))
	p.state.prune()
}

func (s *state) probesFor(label attribute) []*probe {
	if label.name == "" {
		return s.probes
	}
	return s.labelled[label]
}

func (s *state) setProbes(label attribute, probes []*probe) {
	switch {
	case label.name == "":
		s.probes = probes
	case len(probes) == 0:
		if delete(s.labelled, label); len(s.labelled) == 0 {
			s.labelled = nil
		}
	case s.labelled == nil:
		s.labelled = map[attribute][]*probe{label: probes}
	default:
		s.labelled[label] = probes
	}
}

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
func (x *Index) gather(e *entry, source *event.Source, element int32, allowance *int) bool {
	tree := source.Tree
	x.inside.run(&e.inside, tree, element, *allowance)
	for _, h := range x.inside.hits {
		if x.inside.allowance <= 0 {
			break
		}
		if h.element < 0 {
			continue
		}
		x.apply(h.state.probes, source, h.element)
		if h.state.labelled == nil {
			continue
		}
		for a := tree.Elements[h.element].Attr; a < tree.Elements[h.element].AttrEnd; a++ {
			x.apply(h.state.labelled[attribute{tree.AttrLocal(a), tree.AttrValue(a)}], source, h.element)
		}
	}
	*allowance = x.inside.allowance
	return *allowance > 0
}

func (x *Index) apply(probes []*probe, source *event.Source, e int32) {
	tree := source.Tree
	for _, p := range probes {
		switch {
		case p.source == fromAttribute:
			for a := tree.Elements[e].Attr; a < tree.Elements[e].AttrEnd; a++ {
				if tree.AttrLocal(a) == p.attribute {
					x.note(p, tree.AttrValue(a))
				}
			}
		case p.kind == present:
			x.note(p, "")
		case p.source == fromContent:
			x.note(p, tree.Value(e))
		case p.source == fromName:
			x.note(p, value.Normalized(tree.Local(e)).String())
		default:
			x.note(p, source.Subject)
		}
	}
}

func (x *Index) note(p *probe, text string) {
	switch p.kind {
	case present:
		x.addFact(p, 0, 0)
	case wholeText:
		x.addFact(p, x.hashText(text), 0)
	case literal:
		x.noteLiterals(p, text)
	case inNetwork, noAddress:
		x.noteAddress(p, text)
	default:
		x.noteNumber(p, text)
	}
}

func (x *Index) addFact(p *probe, hash uint64, number float64) {
	atom, bits := mix(p.salt, hash), p.bit
	if !math.IsNaN(number) {
		bits |= bitOf(atom)
	}
	x.facts = append(x.facts, fact{p, atom, bits, number})
}

func (x *Index) noteNumber(p *probe, text string) {
	f, ok := value.OfText(text).Float()
	switch {
	case p.kind == noNumber:
		if !ok {
			x.addFact(p, 0, 0)
		}
	case !ok:
		x.addFact(p, 0, math.NaN())
	case p.kind == number:
		x.addFact(p, math.Float64bits(f), f)
	default:
		for _, scale := range p.sizes {
			cell := cellOf(f, scale)
			x.addFact(p, hashCell(scale, cell), f)
			if scale != unscaled {
				x.addFact(p, hashCell(scale, cell-1), f)
			}
		}
	}
}

func (x *Index) noteAddress(p *probe, text string) {
	address, ok := value.ParseAddress(text)
	switch {
	case !ok && p.kind == noAddress:
		x.addFact(p, 0, 0)
	case !ok:
		x.addFact(p, 0, math.NaN())
	default:
		for _, size := range p.sizes {
			if network, err := address.Prefix(size); err == nil {
				x.addFact(p, x.hashNetwork(network), 0)
			}
		}
	}
}

func (x *Index) noteLiterals(p *probe, text string) {
	x.folded = p.literals.prepare(x.folded[:0], text, p.reading)
	x.inside.allowance -= len(x.folded)
	// A long text may hold the same literals again and again.
	first, tidyAt := len(x.facts), len(x.facts)+64
	p.literals.find(x.folded, func(found []byte) {
		if hash := maphash.Bytes(x.seed, found); p.literals.filter.mayHave(mix(p.salt, hash)) {
			x.addFact(p, hash, 0)
		}
		if len(x.facts) == tidyAt {
			own := x.facts[first:]
			slices.SortFunc(own, func(a, b fact) int { return cmp.Compare(a.atom, b.atom) })
			kept := len(slices.Compact(own))
			x.facts, tidyAt = x.facts[:first+kept], first+2*kept+64
		}
	})
}
