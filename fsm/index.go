// Package fsm finds the blocks that a document may match, at a cost that follows
// the document and its matches rather than the number of subscriptions.
//
// One automaton holds the paths to the main elements of all blocks, and shares their prefixes.
// At a main element a second one walks its inside and gathers the facts that some block asks
// about: that a path exists, has a certain value, holds a literal or lies in a network. The facts then
// lead down a tree, by hashing and through intervals of numbers, to the candidates. A block with
// alternatives has a leaf for each. An XPath is filed in the same way, with the document as its main element.
//
// Programs use [Filters]. The other names serve the engine, and may change.
package fsm

import (
	"hash/maphash"
	"sync"

	"github.com/exmlql/exmlqld/internal/base/hashed"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Index holds blocks. Adding or removing one touches only its own branches.
type Index struct {
	// mutex keeps changes from FindAhead. All else belongs to one goroutine. The padding keeps it from what other cores read.
	mutex sync.RWMutex
	_     [64]byte
	// version counts the changes.
	version uint64
	// blocks finds each by its ID, apart from the unlisted ones, whose ID another had.
	blocks   hashed.Table[*Block]
	unlisted int

	// inputs and results are the automata for documents and for other subscriptions' results.
	inputs, results state
	// edges finds the children of the branches that have many.
	edges hashed.Table[edge]
	// seed makes hashes that no input can aim at. It can change the order of candidates, but not their set.
	seed   maphash.Seed
	serial uint64

	// finder and found are those of Find.
	finder *Finder
	found  *Found
}

// Block is a Shape with its constants. Subscriptions with equal ones can share it.
type Block struct {
	id uint64
	// groups has a bit for each group of its leaves.
	groups uint8
	// first lies here to save a cache miss. Any further leaves follow from it.
	first leaf

	Shape  *Shape
	Params []value.Value
	// Owner is for whoever added the block. It lies apart from what a search reads, perhaps on another core.
	Owner any
}

// Candidate is a block, with the main elements at which it may match in document order. An XPath has -1.
type Candidate struct {
	Block    *Block
	Elements []int32
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	x := &Index{seed: maphash.MakeSeed(), found: new(Found)}
	x.finder = &Finder{index: x, reach: ownedBytes}
	return x
}

// An Edition is an index between two changes. The zero value is none.
type Edition struct {
	index   *Index
	version uint64
}

// Edition returns the present one.
func (x *Index) Edition() Edition { return Edition{x, x.version} }

// Add returns the block with this shape and the constants that it reads. If there is none, it adds one from create.
func (x *Index) Add(shape *Shape, params []value.Value, create func() *Block) *Block {
	id := shape.identify(params)
	known := x.blocks.Get(id)
	if known != nil && known.equals(shape, params) {
		return known
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.version++
	root := &x.inputs
	if shape.ReadsResults(params) {
		root = &x.results
	}
	e := x.entryAt(root.descend(shape.main))
	b := create()
	b.id, b.Shape, b.Params = id, shape, params
	for group, n := range shape.needs(params) {
		for _, end := range x.grow([]end{{branch: &e.root}}, n, params) {
			x.addLeaf(b, end, group)
		}
	}
	if known == nil {
		x.blocks.Set(id, b)
	} else {
		x.unlisted++
	}
	e.blocks++
	return b
}

func (x *Index) addLeaf(b *Block, at end, group int) {
	l := &b.first
	if l.block != nil {
		l = &leaf{also: b.first.also}
		b.first.also = l
	}
	x.serial++
	l.block, l.branch, l.low, l.high = b, at.branch, at.low, at.high
	l.serial = x.serial*mostGroups + uint64(group)
	b.groups |= l.group()
	at.branch.leaves = at.branch.leaves.insert(l)
	x.leadTo(l)
}

// Remove takes out a block that Add created.
func (x *Index) Remove(b *Block) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.version++
	if x.blocks.Get(b.id) == b {
		x.blocks.Delete(b.id)
	} else {
		x.unlisted--
	}
	e := b.first.branch.entry()
	for l := &b.first; l != nil; l = l.also {
		l.branch.leaves = l.branch.leaves.remove(l)
		x.prune(l.branch)
	}
	if b.first, e.blocks = (leaf{}), e.blocks-1; e.blocks == 0 {
		e.state.entry = nil
		e.state.prune()
	}
}

// ID is the same for equal blocks in all the indexes of a process.
func (b *Block) ID() uint64 { return b.id }

// Block returns the one with an ID, or nil.
func (x *Index) Block(id uint64) *Block { return x.blocks.Get(id) }

// PrefetchID starts to bring what Block will read into the cache.
func (x *Index) PrefetchID(id uint64) { x.blocks.Prefetch(id) }

// HasDistinctIDs reports whether Block can find every block. It almost always can.
func (x *Index) HasDistinctIDs() bool { return x.unlisted == 0 }

func (b *Block) equals(shape *Shape, params []value.Value) bool {
	for _, p := range shape.Block.Params {
		if b.Shape != shape || b.Params[p] != params[p] {
			return false
		}
	}
	return b.Shape == shape
}
