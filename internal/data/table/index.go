package table

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Field names values by local names: those of an Attribute or, if that is empty,
// of the Element itself. An empty Element stands for any, and b also for a.b.
type Field struct{ Element, Attribute string }

// A Test relates a field to the value that is looked up. Those that are likely to pass less come first.
type Test uint8

// The field is equal to the value, as 1.0 is to 1; a network that holds it; its prefix or suffix; a text that starts with
// it; a latitude that the area spans; the low end of a range that holds it; or a number that is at most or at least the value.
const (
	Equal Test = iota
	Network
	Prefix
	Suffix
	Extends
	Latitude
	Between
	AtMost
	AtLeast
)

// Index says how elements are to be found.
type Index struct {
	Field
	Test Test
	// High is the other end for Between. It lies inside the element that is Levels above the low end's.
	High   Field
	Levels int
}

// A view is a sorted list of postings. Most tests become a search for the values that are prefixes of a text:
// a network is the bits that its addresses start with, and a range lies in at most three such runs of a number's bits.
// What cannot be read has the empty value, so it is always found, and the exact test reports the fault.
type view struct {
	*btree.BTreeG[posting]
	// For a search of prefixes, counts has the hashes of the values, and lengths all that they have had, in order.
	counts  map[uint64]int
	lengths []int
}

type posting struct {
	value, key string
	element    int32
	entry      *Entry
}

func (a posting) less(b posting) bool {
	if order := strings.Compare(a.value, b.value); order != 0 {
		return order < 0
	}
	return a.inTableOrder(b) < 0
}

func (a posting) inTableOrder(b posting) int {
	return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.element, b.element))
}

var seed = maphash.MakeSeed()

func (v *view) add(p posting) {
	_, isRepeated := v.Set(p)
	if isRepeated || v.counts == nil {
		return
	}
	v.counts[maphash.String(seed, p.value)]++
	if i, isKnown := slices.BinarySearch(v.lengths, len(p.value)); !isKnown {
		v.lengths = slices.Insert(v.lengths, i, len(p.value))
	}
}

func (v *view) remove(p posting) {
	_, wasThere := v.Delete(p)
	if !wasThere || v.counts == nil {
		return
	}
	hash := maphash.String(seed, p.value)
	v.counts[hash]--
	if v.counts[hash] == 0 {
		delete(v.counts, hash)
	}
}

// Find visits the elements whose field may pass the test with a text, in order of key and then of document.
// The first call for an index reads the whole table, and the index is kept up from then on.
func (t *Table) Find(index Index, text string, visit func(e *Entry, element int32)) {
	if t == nil {
		return
	}
	found := index.search(t.view(index), text, make([]posting, 0, 8))
	slices.SortFunc(found, posting.inTableOrder)
	for _, p := range found {
		visit(p.entry, p.element)
	}
}

func (t *Table) view(index Index) *view {
	if v := t.views[index]; v != nil {
		return v
	}
	v := &view{BTreeG: btree.NewBTreeGOptions(posting.less, btree.Options{NoLocks: true})}
	if index.Test != Equal && index.Test != Extends {
		v.counts = map[uint64]int{}
	}
	t.From("", func(e *Entry) bool {
		index.postings(e, v.add)
		return true
	})
	if t.views == nil {
		t.views = map[Index]*view{}
	}
	t.views[index] = v
	return v
}

func (x *Index) search(v *view, text string, found []posting) []posting {
	switch x.Test {
	case Equal:
		wanted := value.EqualityKey(text)
		return v.appendRun(found, wanted, func(s string) bool { return s == wanted })
	case Extends:
		return v.appendRun(found, text, func(s string) bool { return strings.HasPrefix(s, text) })
	case Prefix:
		return v.appendPrefixes(found, text)
	case Suffix:
		return v.appendPrefixes(found, reversed(text))
	case Latitude:
		return v.appendBand(found, text)
	case Network:
		if address, ok := value.ParseAddress(text); ok {
			return v.appendPrefixes(found, addressBits(address, address.BitLen()))
		}
		// No network holds it, and one is enough for the fault.
		if p, ok := v.Min(); ok {
			found = append(found, p)
		}
		return found
	}
	if n, ok := value.OfText(text).Float(); ok {
		return v.appendPrefixes(found, numberBits(ordinal(n), 0))
	}
	return v.appendRun(found, "", func(string) bool { return true }) // It may be a time or a text.
}

func (v *view) appendRun(found []posting, from string, goesOn func(string) bool) []posting {
	v.Ascend(posting{value: from}, func(p posting) bool {
		if !goesOn(p.value) {
			return false
		}
		found = append(found, p)
		return true
	})
	return found
}

// appendBand finds the latitudes between an area's southernmost and northernmost.
func (v *view) appendBand(found []posting, text string) []posting {
	area, err := value.ParseArea(text)
	if err != nil {
		// One is enough for the fault.
		if p, ok := v.Min(); ok {
			found = append(found, p)
		}
		return found
	}
	south, north := latitudeKey(area.Bound().Bottom()), latitudeKey(area.Bound().Top())
	found = v.appendRun(found, "", func(s string) bool { return s == "" })
	return v.appendRun(found, south, func(s string) bool { return s <= north })
}

func latitudeKey(degrees float64) string {
	if math.IsNaN(degrees) || math.Abs(degrees) > value.MaxLatitude {
		return ""
	}
	return string(binary.BigEndian.AppendUint64(nil, ordinal(degrees+value.MaxLatitude)))
}

func (v *view) appendPrefixes(found []posting, text string) []posting {
	for _, length := range v.lengths {
		if length > len(text) {
			break
		}
		if prefix := text[:length]; v.counts[maphash.String(seed, prefix)] > 0 {
			found = v.appendRun(found, prefix, func(s string) bool { return s == prefix })
		}
	}
	return found
}

func (x *Index) postings(e *Entry, visit func(posting)) {
	tree := e.Source.Tree
	highs := map[int32]float64{}
	x.eachValue(tree, 0, func(element int32, text string) {
		post := func(value string) { visit(posting{value, e.Key, element, e}) }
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
	for range x.Levels {
		element = max(0, tree.Elements[element].Parent)
	}
	high, isKnown := known[element]
	if !isKnown {
		high = math.Inf(-1)
		x.High.eachValue(tree, element, func(_ int32, text string) { high = max(high, number(text)) })
		known[element] = high
	}
	return high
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
