package fsm

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// A route is a path as an automaton holds it: local names and these two wildcards.
// It may lead to more elements than the path does, never to fewer.
type route []step

type step struct {
	label string
	// dotted is as in plan.Path.
	dotted bool
}

const (
	anyElement = "$"
	anyDepth   = "*"
)

// A state is where some routes lead. States form a tree.
type state struct {
	parent *state
	label  string
	// mask has a bit for each name that leaves the state, so most elements need no lookup.
	mask      uint64
	few       []*state
	many      map[string]*state
	any, deep *state
	// longestRun bounds the length of the dotted names that lead over several states from here. The mask has their bits too.
	longestRun int32

	// A state that ends a route has an entry if that leads to main elements, and else probes.
	entry  *entry
	probes []*probe
	// labelled are the probes that look only at elements with a certain attribute.
	labelled map[attribute][]*probe
}

type attribute struct{ name, value string }

const fewNames = 6

func (s *state) named(name string) *state {
	if s.many != nil {
		return s.many[name]
	}
	for _, next := range s.few {
		if next.label == name {
			return next
		}
	}
	return nil
}

// descend returns the state at the end of r, adding what is lacking.
func (s *state) descend(r route) *state {
	for i, next := range r {
		s.expectRuns(r[i:])
		s = s.step(next.label)
	}
	return s
}

// expectRuns notes the dotted names that stand for the first steps of r.
func (s *state) expectRuns(r route) {
	run := r[0].label
	for i := 1; i < len(r) && r[i].dotted; i++ {
		run += "." + r[i].label
		s.mask |= xmlscan.NameBit(run)
		s.longestRun = max(s.longestRun, int32(len(run)))
	}
}

func (s *state) step(label string) *state {
	if label == anyElement || label == anyDepth {
		next := s.wildcard(label)
		if *next == nil {
			*next = &state{parent: s, label: label}
		}
		return *next
	}
	next := s.named(label)
	if next != nil {
		return next
	}
	next, s.mask = &state{parent: s, label: label}, s.mask|xmlscan.NameBit(label)
	if s.many == nil && len(s.few) < fewNames {
		s.few = append(s.few, next)
		return next
	}
	if s.many == nil {
		s.many = map[string]*state{}
		for _, known := range s.few {
			s.many[known.label] = known
		}
	}
	s.few, s.many[label] = nil, next
	return next
}

func (s *state) wildcard(label string) **state {
	if label == anyElement {
		return &s.any
	}
	return &s.deep
}

func (s *state) endsRoute() bool { return s.entry != nil || len(s.probes) > 0 || s.labelled != nil }

// prune removes s, and those before it, as far as they lead to nothing.
func (s *state) prune() {
	for ; s.parent != nil && !s.endsRoute() && s.mask == 0 && s.any == nil && s.deep == nil; s = s.parent {
		p := s.parent
		if s.label == anyElement || s.label == anyDepth {
			*p.wildcard(s.label) = nil
			continue
		}
		delete(p.many, s.label)
		if p.few = slices.DeleteFunc(p.few, func(other *state) bool { return other == s }); len(p.few)+len(p.many) == 0 {
			p.mask, p.many, p.longestRun = 0, nil, 0
		}
	}
}

// A hit is an element at the end of a route.
type hit struct {
	state   *state
	element int32
}

// A walk runs an automaton over a subtree.
type walk struct {
	tree *xmlscan.Document
	// active are the states that the open elements have entered. Each applies to that element's
	// children, and each of the loops to all its descendants.
	active, loops []*state
	hits          []hit
	// allowance is how many more elements may be looked at.
	allowance int
}

const unbounded = math.MaxInt

// run starts in root at an element, or with -1 above the document's root.
func (w *walk) run(root *state, tree *xmlscan.Document, at int32, allowance int) {
	w.tree, w.allowance, w.hits = tree, allowance, w.hits[:0]
	w.enter(root, at)
	if end := int32(len(tree.Elements)); at < 0 {
		w.children(0, end, 0)
	} else if len(w.active)+len(w.loops) > 0 {
		w.children(at+1, tree.Elements[at].Next, 0)
	}
	w.leave(0, 0)
	w.tree = nil
}

func (w *walk) enter(s *state, e int32) {
	if s.endsRoute() {
		w.hits = append(w.hits, hit{s, e})
	}
	if s.mask != 0 || s.any != nil {
		w.active = append(w.active, s)
	}
	if loop := s.deep; loop != nil && !slices.Contains(w.loops, loop) {
		w.loops = append(w.loops, loop)
		if loop.endsRoute() {
			w.hits = append(w.hits, hit{loop, e})
		}
	}
}

func (w *walk) leave(active, loops int) {
	w.active, w.loops = w.active[:active], w.loops[:loops]
}

// children applies the active states, starting at from, to the siblings in [e, end).
func (w *walk) children(e, end int32, from int) {
	active, loops := len(w.active), len(w.loops)
	isSeeking := from == active && loops == 1 && w.loops[0].any == nil && !w.loops[0].endsRoute()
	for ; e < end && w.allowance > 0; w.allowance-- {
		if isSeeking {
			// Only the loop applies, and does so at any depth.
			found := w.tree.Seek(e, end, w.loops[0].mask)
			if w.allowance, e = w.allowance-int(found-e), found; e == end {
				return
			}
		}
		bit, next := w.tree.NameBit(e), w.tree.Elements[e].Next
		for _, s := range w.active[from:active] {
			if s.mask&bit != 0 || s.any != nil {
				w.advance(s, e)
			}
		}
		for _, s := range w.loops[:loops] {
			if s.endsRoute() {
				w.hits = append(w.hits, hit{s, e})
			}
			if s.mask&bit != 0 || s.any != nil {
				w.advance(s, e)
			}
		}
		if len(w.active)+len(w.loops) > active {
			if next > e+1 {
				w.children(e+1, next, active)
			}
			w.leave(active, loops)
		}
		e = next
	}
}

func (w *walk) advance(s *state, e int32) {
	w.follow(s, w.tree.Local(e), e)
	if s.any != nil {
		w.enter(s.any, e)
	}
}

// follow enters the states that a name leads to from s: as one step, or as several if it has dots.
func (w *walk) follow(s *state, name string, e int32) {
	if next := s.named(name); next != nil {
		w.enter(next, e)
	}
	if len(name) > int(s.longestRun) {
		return
	}
	for i := range len(name) {
		if name[i] != '.' {
			continue
		}
		if next := s.named(name[:i]); next != nil {
			w.follow(next, name[i+1:], e)
		}
	}
}
