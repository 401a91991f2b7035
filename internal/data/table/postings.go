package table

import (
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

func (x *Index) postings(e *Entry, visit func(posting)) {
	tree := e.Source.Tree
	highs, sections := map[int32]float64{}, map[int32][]string{}
	x.eachValue(tree, 0, func(element int32, text string) {
		post := func(value string) {
			for _, name := range x.sectionsFor(tree, element, sections) {
				visit(posting{name + value, e.Key, element, e})
			}
		}
		text = value.InCase(x.Case, text)
		switch x.Test {
		case Equal:
			post(value.EqualityKey(text))
		case Prefix, Extends:
			post(text)
		case Suffix:
			post(reversed(text))
		case Network:
			post(networkBits(text))
		case Latitude:
			post(latitudeKey(number(text)))
		case Between:
			eachRun(number(text), x.highFor(tree, element, highs), post)
		case AtMost:
			eachRun(number(text), math.Inf(1), post)
		case AtLeast:
			eachRun(math.Inf(-1), number(text), post)
		}
	})
}

// eachValue visits the field's values in an element and all that is inside it.
func (f Field) eachValue(tree *xmlscan.Document, top int32, visit func(element int32, text string)) {
	dotted := "." + f.Element
	for element := top; element < tree.Elements[top].Next; element++ {
		if local := tree.Local(element); f.Element != "" && local != f.Element && !strings.HasSuffix(local, dotted) {
			continue
		}
		if f.Attribute == "" {
			visit(element, tree.Value(element))
			continue
		}
		for a := tree.Elements[element].Attr; a < tree.Elements[element].AttrEnd; a++ {
			if tree.AttrLocal(a) == f.Attribute {
				visit(element, tree.AttrValue(a))
			}
		}
	}
}

// highFor returns the highest end that may go with the low end at an element, or NaN if one is no number.
func (x *Index) highFor(tree *xmlscan.Document, element int32, known map[int32]float64) float64 {
	element = x.High.top(tree, element)
	high, isKnown := known[element]
	if !isKnown {
		high = math.Inf(-1)
		x.High.eachValue(tree, element, func(_ int32, text string) { high = max(high, number(text)) })
		known[element] = high
	}
	return high
}

var onlySection = []string{""}

// sectionsFor returns those of the keys that may go with an element.
func (x *Index) sectionsFor(tree *xmlscan.Document, element int32, known map[int32][]string) []string {
	const fewKeys = 4
	if !x.IsKeyed {
		return onlySection
	}
	element = x.Key.top(tree, element)
	names, isKnown := known[element]
	if !isKnown {
		x.Key.eachValue(tree, element, func(_ int32, text string) { names = append(names, sectionFor(text)) })
		slices.Sort(names)
		if names = slices.Compact(names); len(names) > fewKeys {
			names = []string{manyKeys}
		}
		known[element] = names
	}
	return names
}

func number(text string) float64 {
	if n, ok := value.OfText(text).Float(); ok {
		return n
	}
	return math.NaN()
}

// eachRun visits a few runs of bits, of which every number in a range starts with one.
func eachRun(low, high float64, visit func(string)) {
	if math.IsNaN(low) || math.IsNaN(high) {
		visit("")
		return
	}
	from, to := ordinal(low), ordinal(high)
	free := max(0, bits.Len64(to-from)-1)
	for run := from >> free; from <= to && run <= to>>free; run++ {
		visit(numberBits(run, free))
	}
}

// ordinal numbers the floats in order.
func ordinal(n float64) uint64 {
	if n < 0 {
		return ^math.Float64bits(n)
	}
	return math.Float64bits(n) | 1<<63
}

// numberBits spells out the first bits of an ordinal, given without the last few.
func numberBits(run uint64, without int) string {
	text := make([]byte, 64-without)
	for i := range text {
		text[i] = '0' + byte(run>>(len(text)-1-i)&1)
	}
	return string(text)
}

func networkBits(text string) string {
	network, err := value.ParseRange(text)
	if err != nil {
		return ""
	}
	return addressBits(network.Addr(), network.Bits())
}

// addressBits spells out an address's family and its first bits.
func addressBits(address netip.Addr, count int) string {
	bytes, text := address.AsSlice(), make([]byte, 1+count)
	text[0] = byte(len(bytes))
	for i := range count {
		text[1+i] = '0' + bytes[i/8]>>(7-i%8)&1
	}
	return string(text)
}

func reversed(text string) string {
	bytes := []byte(text)
	slices.Reverse(bytes)
	return string(bytes)
}
