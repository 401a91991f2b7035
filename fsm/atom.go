package fsm

import (
	"hash/maphash"
	"math"
	"math/bits"
	"net/netip"
)

// An atom is a test with its constant: one thing that may be a fact of a main element.
type atom struct {
	place   *place
	kind    kind
	reading reading
	// isBold marks a test that must not hide a fault. See resolver.
	isBold  bool
	text    string
	network netip.Prefix
	// low and high are the ends of a range, or are both the number.
	low, high float64
}

// A kind is a way to make facts from a value. Those that more blocks are likely to share come first.
type kind uint8

const (
	present kind = iota
	wholeText
	literal
	number
	inNetwork
	// inRange is tested by the leaves.
	inRange
	// These hold for a value that would be a fault.
	noNumber
	noAddress
)

var subjectPlace = &place{source: fromSubject}

func (at *place) has(k kind) need { return need{atom: atom{place: at, kind: k}} }

func (at *place) is(text string) need {
	return need{atom: atom{place: at, kind: wholeText, text: text}}
}

// between includes both ends, since floats keep the order of numbers but not strictly.
func (at *place) between(low, high float64) need {
	return need{atom: atom{place: at, kind: inRange, low: low, high: high}}
}

func (at *place) beyond(limit float64, isUpper bool) need {
	if isUpper {
		return at.between(math.Inf(-1), limit)
	}
	return at.between(limit, math.Inf(1))
}

// width is how wide a range is for the size of its numbers: the best guess at how much it passes.
func (a *atom) width() float64 {
	if math.IsInf(a.high-a.low, 0) {
		return math.Inf(1)
	}
	return (a.high - a.low) / max(math.Abs(a.low), math.Abs(a.high), math.SmallestNonzeroFloat64)
}

// Ranges are hashed into grids, each with cells eight times as wide as the last, so that a treap holds only those
// that lie close together. A range goes in the cell of its low end, in the finest grid where it ends by the next cell.
// Those with an open end share one cell, at the scale unscaled.
const unscaled = math.MaxInt

// scale is the base 2 logarithm of the width of a range's cells.
func (a *atom) scale() int {
	_, exponent := math.Frexp(a.high - a.low)
	scale := int(math.Ceil(float64(exponent-1)/3)) * 3
	for _, s := range [...]int{scale, scale + 3} {
		if !math.IsInf(a.high-a.low, 0) && cellOf(a.high, s)-cellOf(a.low, s) <= 1 {
			return s
		}
	}
	return unscaled
}

func cellOf(n float64, scale int) float64 {
	if scale == unscaled {
		return 0
	}
	return math.Floor(math.Ldexp(n, -scale))
}

func hashCell(scale int, cell float64) uint64 {
	if cell == 0 {
		cell = 0 // and not -0
	}
	return mix(uint64(scale), math.Float64bits(cell))
}

func (x *Index) hashOf(a *atom) uint64 {
	switch a.kind {
	case wholeText, literal:
		return x.hashText(a.text)
	case number:
		return math.Float64bits(a.low)
	case inNetwork:
		return x.hashNetwork(a.network)
	case inRange:
		return hashCell(a.scale(), cellOf(a.low, a.scale()))
	}
	return 0
}

func (x *Index) hashNetwork(network netip.Prefix) uint64 {
	return maphash.Comparable(x.seed, network.Addr().As16()) + uint64(network.Bits())
}

// hashText reads only the ends of a long text, as nested elements would have the same text read many times.
func (x *Index) hashText(text string) uint64 {
	const end = 256
	if len(text) <= 2*end {
		return maphash.String(x.seed, text)
	}
	return mix(maphash.String(x.seed, text[:end])+uint64(len(text)), maphash.String(x.seed, text[len(text)-end:]))
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	return high ^ low
}
