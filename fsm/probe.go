package fsm

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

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
	bit uint64
	// lengths has a bit for each length of prefix or suffix that has been asked about.
	lengths  uint64
	branches int
}

func (x *Index) probeFor(e *entry, a *atom, params []value.Value) *probe {
	s := e.inside.descend(a.place.route)
	var label attribute
	if l := a.place.label; l != nil {
		label = attribute{l.Name.Local, params[l.Equals].String()}
	}
	for _, p := range s.probesFor(label) {
		if p.kind == a.kind && p.source == a.place.source && p.attribute == a.place.attribute {
			return p
		}
	}
	x.serial++
	p := &probe{entry: e, state: s, source: a.place.source, kind: a.kind, attribute: a.place.attribute}
	p.salt, p.bit = maphash.Comparable(x.seed, x.serial), 1<<(x.serial%64)
	p.label = attribute{label.name, strings.Clone(label.value)}
	if s.setProbes(p.label, append(s.probesFor(label), p)); p.kind != present {
		e.valued++
	}
	return p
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
	// number is the value for inRange. It is NaN where a number is wanted and the text is none:
	// such a block must still be tried, so that the fault is counted.
	number float64
}

// gather lists the facts at the main element. It returns false if the allowance of work runs out.
func (x *Index) gather(e *entry, source *event.Source, allowance *int) bool {
	tree := source.Tree
	x.inside.run(&e.inside, tree, x.element, *allowance)
	if *allowance = x.inside.allowance; *allowance <= 0 {
		return false
	}
	x.facts = x.facts[:0]
	for _, h := range x.inside.hits {
		x.apply(h.state.probes, source, h.element)
		if h.state.labelled == nil {
			continue
		}
		for a := tree.Elements[h.element].Attr; a < tree.Elements[h.element].AttrEnd; a++ {
			x.apply(h.state.labelled[attribute{tree.AttrLocal(a), tree.AttrValue(a)}], source, h.element)
		}
	}
	return true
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
		x.facts = append(x.facts, fact{probe: p, atom: mix(p.salt, 0)})
	case wholeText:
		x.facts = append(x.facts, fact{probe: p, atom: mix(p.salt, x.hashText(text))})
	case number, inRange:
		f, ok := value.OfText(text).Float()
		var hash uint64
		if !ok {
			f = math.NaN()
		} else if p.kind == number {
			hash = math.Float64bits(f)
		}
		x.facts = append(x.facts, fact{probe: p, atom: mix(p.salt, hash), number: f})
	default:
		x.noteAffixes(p, text)
	}
}

func (x *Index) noteAffixes(p *probe, text string) {
	if p.kind >= foldedPrefix {
		text = x.fold(p.kind.cut(text, min(len(text), (longestAffix+1)*utf8.UTFMax)))
	}
	for length := 1; length <= len(text) && p.lengths>>length != 0; length++ {
		if p.lengths>>length&1 != 0 {
			x.facts = append(x.facts, fact{probe: p, atom: mix(p.salt, maphash.String(x.seed, p.kind.cut(text, length)))})
		}
	}
}

// fold returns text as like compares it. The result is valid until the next call.
func (x *Index) fold(text string) string {
	x.folded = x.folded[:0]
	for _, r := range text {
		x.folded = utf8.AppendRune(x.folded, value.FoldCase(r))
	}
	return unsafe.String(unsafe.SliceData(x.folded), len(x.folded))
}
