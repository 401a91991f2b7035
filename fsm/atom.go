package fsm

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// An atom is a test with its constant: one thing that may be a fact of a main element.
type atom struct {
	place *place
	kind  kind
	// length is that of a prefix or suffix.
	length uint8
	hash   uint64
}

// A kind is a way to make facts from a value.
type kind uint8

const (
	present kind = iota
	wholeText
	prefix
	suffix
	foldedPrefix
	foldedSuffix
	number
	// inRange is tested by the leaves.
	inRange
)

// longestAffix is as much of a prefix or suffix as is indexed.
const longestAffix = 48

// A filing says where a block goes: down one atom of each condition, to a leaf with an interval.
type filing struct {
	conditions [][]atom
	low, high  float64
}

var subjectPlace = &place{source: fromSubject}

// resolve puts a block's constants into its shape.
func (x *Index) resolve(s *Shape, params []value.Value) filing {
	const mostRequired, mostLeaves = 4, 64
	x.atoms = x.atoms[:0]
	var conditions [][]atom
	leaves := 1
	for _, c := range s.conditions {
		if atoms := x.resolveCondition(c, params); atoms != nil && (leaves == 1 || len(atoms) == 1 || leaves*len(atoms) <= mostLeaves) {
			conditions, leaves = append(conditions, atoms), leaves*len(atoms)
		}
	}
	f := filing{low: math.Inf(-1), high: math.Inf(1)}
	if at := f.narrow(s.bounds, params); at != nil {
		conditions = append(conditions, x.only(atom{place: at, kind: inRange}))
	}
	required := s.required
	if len(conditions) == 0 {
		required = slices.Concat(required, s.weak)
	}
	for _, at := range required[:min(len(required), mostRequired)] {
		conditions = append(conditions, x.only(atom{place: at}))
	}
	if filter := s.Subject(params); filter != "" {
		if literal := literalPrefix(filter); literal == filter {
			f.conditions = append(f.conditions, x.only(atom{place: subjectPlace, kind: wholeText, hash: x.hashText(filter)}))
		} else if literal != "" {
			f.conditions = append(f.conditions, x.only(x.affix(subjectPlace, prefix, literal)))
		}
	}
	// What more blocks are likely to share goes first.
	slices.SortStableFunc(conditions, func(a, b []atom) int { return a[0].kind.rank() - b[0].kind.rank() })
	f.conditions = append(f.conditions, conditions...)
	return f
}

func (k kind) rank() int {
	if k > wholeText && k < number {
		return int(wholeText)
	}
	return int(k)
}

func (x *Index) only(a atom) []atom {
	x.atoms = append(x.atoms, a)
	return slices.Clip(x.atoms[len(x.atoms)-1:])
}

// narrow takes the bounds of one place, and returns it. That is the first with a bound on
// each side, which most likely passes less than a lone threshold does, or else the first with any.
func (f *filing) narrow(bounds []bound, params []value.Value) (at *place) {
	const mostTried = 16 // each try reads all the bounds
	for _, b := range bounds[:min(len(bounds), mostTried)] {
		low, high := rangeOf(b.place, bounds, params)
		hasLow, hasHigh := !math.IsInf(low, -1), !math.IsInf(high, 1)
		if hasLow && hasHigh {
			f.low, f.high = low, high
			return b.place
		}
		if at == nil && (hasLow || hasHigh) {
			f.low, f.high, at = low, high, b.place
		}
	}
	return at
}

// rangeOf joins the bounds of a place. Floats keep the order of numbers but not strictly, so it is inclusive.
func rangeOf(at *place, bounds []bound, params []value.Value) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	for _, b := range bounds {
		v := b.constant.in(params)
		if b.place != at || v.Kind() != value.Number {
			continue
		}
		if limit, _ := v.Float(); b.upper {
			high = min(high, limit)
		} else {
			low = max(low, limit)
		}
	}
	return low, high
}

func (x *Index) resolveCondition(c condition, params []value.Value) []atom {
	start := len(x.atoms)
	for _, t := range c {
		a, ok := x.resolveTest(t, t.constant.in(params))
		if !ok {
			return nil
		}
		x.atoms = append(x.atoms, a)
	}
	return slices.Clip(x.atoms[start:])
}

func (x *Index) resolveTest(t test, v value.Value) (_ atom, ok bool) {
	if v.Kind() == value.Number && t.op == equals && !t.lower {
		f, _ := v.Float()
		return atom{place: t.place, kind: number, hash: math.Float64bits(f)}, true
	}
	text := v.String()
	// Beyond ASCII, lower case and folded case need not agree.
	if v.Kind() != value.Text || t.lower && strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return atom{}, false
	}
	k := suffix
	switch {
	case t.op == equals && !t.lower:
		return atom{place: t.place, kind: wholeText, hash: x.hashText(text)}, true
	case t.op == startsWith:
		k = prefix
	case t.op == isLike:
		k, text = longerEnd(text)
	}
	if t.lower || t.op == isLike {
		k, text = k+foldedPrefix-prefix, strings.Map(value.FoldCase, text)
	}
	return x.affix(t.place, k, text), text != ""
}

// longerEnd returns the longer of what stands before a glob's first wildcard and after its last.
func longerEnd(glob string) (kind, string) {
	first, last := strings.IndexAny(glob, "*?"), strings.LastIndexAny(glob, "*?")
	if first > len(glob)-last-1 {
		return prefix, glob[:first]
	}
	return suffix, glob[last+1:]
}

func (x *Index) affix(at *place, k kind, text string) atom {
	length := min(len(text), longestAffix)
	return atom{place: at, kind: k, length: uint8(length), hash: maphash.String(x.seed, k.cut(text, length))}
}

func (k kind) cut(text string, length int) string {
	if k == prefix || k == foldedPrefix {
		return text[:length]
	}
	return text[len(text)-length:]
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
