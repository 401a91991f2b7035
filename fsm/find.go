package fsm

import (
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/data/event"
)

// Find returns the candidates for a document or a result, in no set order. They are valid until the next call.
func (x *Index) Find(source *event.Source, isResult bool) []Candidate {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.reach = ownedBytes
	root := &x.inputs
	if isResult {
		root = &x.results
	}
	x.survey(&x.own, root, source)
	x.finish(&x.own)
	return x.own.candidates
}

// FindAhead finds the candidates of some documents before their turn. Any goroutine may call it.
//
// Among many blocks, most of a search goes in waiting for memory. So each document's is asked for while the next is surveyed.
func (x *Index) FindAhead(all []*Found, sources []event.Source) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.reach = searchedBytes
	for i := range len(all) + 2 {
		if i < len(all) {
			x.survey(all[i], &x.inputs, &sources[i])
			all[i].eachLikelyEdge(x.edges.Prefetch)
		}
		if i >= 1 && i <= len(all) {
			all[i-1].eachLikelyEdge(func(hash uint64) { x.prefetchEdge(x.edges.Get(hash)) })
		}
		if i >= 2 {
			x.finish(all[i-2])
		}
	}
}

// Found holds the candidates for one document. The zero value is ready, and reuses its memory.
type Found struct {
	index      *Index
	version    uint64
	candidates []Candidate
	// elements has the first of each candidate, and lists those of the few that have more.
	elements []int32
	lists    slab.Slab[int32]

	// These are what the survey leaves for the search.
	subject string
	sites   []site
	facts   []fact
}

// A site is a main element, with the range of its facts. Without any, all the entry's blocks are taken.
type site struct {
	entry      *entry
	element    int32
	isExamined bool
	from, to   int
}

// Candidates returns what FindAhead found, unless that was in another index, or x has changed since.
func (f *Found) Candidates(x *Index) (_ []Candidate, ok bool) {
	return f.candidates, f.index == x && f.version == x.version
}

// Listed returns what FindAhead found, to the goroutine that called it.
func (f *Found) Listed() []Candidate { return f.candidates }

// Forget empties f.
func (f *Found) Forget() {
	clear(f.candidates)
	f.lists.Reset()
	f.index, f.candidates, f.elements = nil, f.candidates[:0], f.elements[:0]
}

// Prefetch starts to bring a block's shape and constants, and what its owner has put after it, into this core's cache.
func (b *Block) Prefetch() {
	const from = unsafe.Offsetof(b.Shape) // To take the field's address would check the pointer, and wait for its memory.
	prefetch.At(uintptr(unsafe.Pointer(b))+from, ownedBytes-int(from))
}

func (f *Found) eachLikelyEdge(visit func(hash uint64)) {
	const most = 16
	for i := range f.facts[:min(len(f.facts), most)] {
		if fact := &f.facts[i]; fact.probe.hashedAt != 0 {
			visit(edgeFrom(fact.probe.hashedAt, fact.atom))
		}
	}
}

// mostWaiting bounds the sites and facts that wait for the search.
const mostWaiting = 256

// survey finds the main elements and their facts. With many, it searches as it goes.
func (x *Index) survey(found *Found, root *state, source *event.Source) {
	found.Forget()
	found.index, found.version, found.subject = x, x.version, source.Subject
	x.found, x.document = found, x.visit+1
	tree := source.Tree
	x.mains.run(root, tree, -1, unbounded)
	// Nested main elements look at the same descendants. Past this much of that, they pass unexamined.
	allowance := 64*len(tree.Elements) + 8*len(source.Bytes) + 1<<16
	isSearching := false
	for _, h := range x.mains.hits {
		if h.element < 0 && h.state != root {
			continue
		}
		s := site{entry: h.state.entry, element: h.element, from: len(found.facts)}
		x.facts = found.facts
		s.isExamined = s.entry.isWorthSearching() && x.gather(s.entry, source, s.element, &allowance)
		s.to = len(x.facts)
		found.sites, found.facts = append(found.sites, s), x.facts
		if isSearching = isSearching || len(found.sites)+len(found.facts) > mostWaiting; isSearching {
			x.searchSites()
		}
	}
}

func (x *Index) finish(found *Found) {
	x.found, x.document = found, x.visit+1
	x.searchSites()
	found.candidates = slices.DeleteFunc(found.candidates, func(c Candidate) bool { return !c.Block.hears(found.subject) })
}

func (x *Index) searchSites() {
	f := x.found
	for _, s := range f.sites {
		x.visit, x.element, x.facts = x.visit+2, s.element, f.facts[s.from:s.to]
		if s.isExamined {
			x.search(&s.entry.root)
		} else {
			x.takeAll(&s.entry.root)
		}
	}
	f.sites, f.facts = f.sites[:0], f.facts[:0]
}

func (x *Index) take(b *Block, groups uint8) {
	if b.visit < x.document {
		b.slot = -1
	}
	if b.visit != x.visit {
		b.visit, b.lacking = x.visit, b.groups
	}
	lacked := b.lacking
	b.lacking &^= groups
	switch f := x.found; {
	case lacked == 0 || b.lacking != 0:
	case b.slot < 0:
		f.elements = append(f.elements, x.element)
		b.slot, f.candidates = int32(len(f.candidates)), append(f.candidates, Candidate{b, slices.Clip(f.elements[len(f.elements)-1:])})
	default:
		c := &f.candidates[b.slot]
		c.Elements = f.lists.Append(c.Elements, x.element)
	}
}
