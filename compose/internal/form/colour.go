package form

import "github.com/cespare/xxhash/v2"

// A vertex is a node or a term, reduced to what colouring needs.
type vertex struct {
	label     uint64
	children  []*vertex
	unordered bool
	variable  *variable
	hash      uint64
}

// colour gives each of some variables a colour of its own that follows from its places in a tree (colour refinement).
// Of variables that stay alike, one is singled out. They are nearly always interchangeable; if
// not, two spellings of one pattern get different forms, but two patterns never get the same.
func colour(root *vertex, variables []*variable) {
	root.eachVariable(func(v *variable) {
		if v.colour = 1; v.key {
			v.colour = 2
		}
	})
	for len(variables) > 0 {
		refine(root)
		tied := leastTied(variables)
		if tied == nil {
			return
		}
		tied.colour = mix(tied.colour, 1)
	}
}

// refine repeats until no more variables are told apart.
func refine(root *vertex) {
	for before := 0; ; {
		root.hashUp()
		places := map[*variable]uint64{}
		root.spread(0, places)
		colours := map[uint64]bool{}
		for v, sum := range places {
			v.colour = mix(v.colour, sum)
			colours[v.colour] = true
		}
		if len(colours) == before || len(colours) == len(places) {
			return
		}
		before = len(colours)
	}
}

func leastTied(variables []*variable) (least *variable) {
	seen := map[uint64]bool{}
	for _, v := range variables {
		if seen[v.colour] && (least == nil || v.colour < least.colour) {
			least = v
		}
		seen[v.colour] = true
	}
	return least
}

func (x *vertex) eachVariable(visit func(*variable)) {
	if x.variable != nil {
		visit(x.variable)
	}
	for _, child := range x.children {
		child.eachVariable(visit)
	}
}

func (x *vertex) place(i int) uint64 {
	if x.unordered {
		return 0
	}
	return uint64(i + 1)
}

func (x *vertex) hashUp() uint64 {
	var sum uint64
	if x.variable != nil {
		sum = x.variable.colour
	}
	for i, child := range x.children {
		sum += mix(x.place(i), child.hashUp())
	}
	x.hash = mix(x.label, sum)
	return x.hash
}

// spread adds up, for each variable, a hash of the way from the root to each of its mentions.
func (x *vertex) spread(way uint64, places map[*variable]uint64) {
	if x.variable != nil {
		places[x.variable] += way
	}
	for i, child := range x.children {
		child.spread(mix(way, x.hash, x.place(i)), places)
	}
}

func hashText(text string) uint64 { return xxhash.Sum64String(text) }

// mix hashes numbers in order, with the finalizer of SplitMix64.
func mix(numbers ...uint64) (h uint64) {
	for _, n := range numbers {
		h = (h ^ n) + 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}
