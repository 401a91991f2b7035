package fsm

import (
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/data/event"
)

// A Finder searches an index, and writes nothing there. So several can search at once, each on its own goroutine and from its own cache.
type Finder struct {
	index *Index
	// reach is how much of a block is prefetched.
	reach int

	mains, inside walk
	// facts are those of the main element at hand, and visit numbers those elements.
	facts   []fact
	visit   uint64
	element int32
	folded  []byte
	marks   marks
	// found is the list being filled.
	found *Found
}

// Finder returns one that any goroutine may use.
func (x *Index) Finder() *Finder { return &Finder{index: x, reach: searchedBytes} }

// Find returns the candidates for a document or a result, in no set order. They are valid until the next call.
func (x *Index) Find(source *event.Source, isResult bool) []Candidate {
	root := &x.inputs
	if isResult {
		root = &x.results
	}
	x.finder.survey(x.found, root, source)
	x.finder.finish(x.found)
	return x.found.candidates
}

// FindAhead finds the candidates of some documents before their turn.
//
// Among many blocks, most of a search goes in waiting for memory. So each document's is asked for while the next is surveyed.
func (f *Finder) FindAhead(all []*Found, sources []event.Source) {
	x := f.index
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	for i := range len(all) + 2 {
		if i < len(all) {
			f.survey(all[i], &x.inputs, &sources[i])
			all[i].eachLikelyEdge(x.edges.Prefetch)
		}
		if i >= 1 && i <= len(all) {
			all[i-1].eachLikelyEdge(func(hash uint64) { f.prefetchEdge(x.edges.Get(hash)) })
		}
		if i >= 2 {
			f.finish(all[i-2])
		}
	}
}

// Found holds the candidates for one document. The zero value is ready, and reuses its memory.
type Found struct {
	edition    Edition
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
// With at most four fields, the compiler keeps it in registers.
type site struct {
	entry      *entry
	element    int32
	isExamined bool
	facts      struct{ from, to int }
}

// Candidates returns what FindAhead found, unless that was in another index, or x has changed since.
func (f *Found) Candidates(x *Index) (_ []Candidate, ok bool) {
	return f.candidates, f.edition == x.Edition()
}

// Edition is that of the index in which they were found.
func (f *Found) Edition() Edition { return f.edition }

// Listed returns what FindAhead found, to the goroutine that called it.
func (f *Found) Listed() []Candidate { return f.candidates }

// Forget empties f.
func (f *Found) Forget() {
	clear(f.candidates)
	f.lists.Reset()
	f.edition, f.candidates, f.elements = Edition{}, f.candidates[:0], f.elements[:0]
}

// Prefetch starts to bring a block, and what its owner has put after it, into this core's cache.
func (b *Block) Prefetch() { prefetch.Bytes(unsafe.Pointer(b), ownedBytes) }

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
func (f *Finder) survey(found *Found, root *state, source *event.Source) {
	found.Forget()
	found.edition, found.subject = f.index.Edition(), source.Subject
	f.begin(found)
	tree := source.Tree
	f.mains.run(root, tree, -1, unbounded)
	// Nested main elements look at the same descendants. Past this much of that, they pass unexamined.
	allowance := 64*len(tree.Elements) + 8*len(source.Bytes) + 1<<16
	isSearching := false
	for _, h := range f.mains.hits {
		if h.element < 0 && h.state != root {
			continue
		}
		s := site{entry: h.state.entry, element: h.element}
		f.facts, s.facts.from = found.facts, len(found.facts)
		s.isExamined = s.entry.isWorthSearching() && f.gather(s.entry, source, s.element, &allowance)
		s.facts.to = len(f.facts)
		found.sites, found.facts = append(found.sites, s), f.facts
		if isSearching = isSearching || len(found.sites)+len(found.facts) > mostWaiting; isSearching {
			f.searchSites()
		}
	}
}

func (f *Finder) begin(found *Found) {
	f.found = found
	f.marks.forgetBefore(f.visit + 2)
}

func (f *Finder) finish(found *Found) {
	f.begin(found)
	f.searchSites()
	found.candidates = slices.DeleteFunc(found.candidates, func(c Candidate) bool { return !c.Block.hears(found.subject) })
}

func (f *Finder) searchSites() {
	found := f.found
	for _, s := range found.sites {
		f.visit, f.element, f.facts = f.visit+2, s.element, found.facts[s.facts.from:s.facts.to]
		if s.isExamined {
			f.search(&s.entry.root)
		} else {
			f.takeAll(&s.entry.root)
		}
	}
	found.sites, found.facts = found.sites[:0], found.facts[:0]
}
