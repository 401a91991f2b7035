package fsm

import (
	"hash/maphash"
	"slices"
	"strings"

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
