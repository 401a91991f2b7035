package fsm

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A text is searched with its case folded and between these marks, which no UTF-8 has.
// A prefix, a suffix and a whole text are then literals like any other.
const textStart, textEnd = "\xFE", "\xFF"

// longestLiteral is as much of a literal as one atom holds.
const longestLiteral = 63

func isAnchored(literal string) bool {
	return strings.HasPrefix(literal, textStart) || strings.HasSuffix(literal, textEnd)
}

func fold(text string) string { return strings.Map(value.FoldCase, text) }

// holds returns the need of a text with a folded literal in it.
func (o operand) holds(text string) need {
	switch {
	case text == "" || text == textStart || text == textEnd:
		return need{}
	case len(text) > longestLiteral:
		return all(o.holds(text[:longestLiteral]), o.holds(text[len(text)-longestLiteral:]))
	}
	return need{atom: atom{place: o.place, kind: literal, reading: o.reading, text: text}}
}

func literalsOfGlob(glob string) []string {
	return strings.Split(textStart+strings.ReplaceAll(fold(glob), "?", "*")+textEnd, "*")
}

// A reading is what is done to a text before it is folded. None makes a difference to ASCII.
type reading uint8

const (
	asWritten reading = iota
	inLowerCase
	inUpperCase
	decomposed
)

func (r reading) of(text string) string {
	switch r {
	case inLowerCase:
		return norm.NFC.String(cases.Lower(language.Und).String(text))
	case inUpperCase:
		return norm.NFC.String(cases.Upper(language.Und).String(text))
	case decomposed:
		return norm.NFD.String(text)
	}
	return text
}

// literals finds in one pass the parts of a text that may be among a changing set of literals.
//
// It knows a literal only by its length and its gram: its first 8, 4, 2 or 1 bytes. So, unlike an Aho-Corasick
// automaton, it takes a literal in or out in constant time. A part that is no literal leads to no branch.
type literals struct {
	// grams also has the atom of each literal, to spare the search most of the parts that are none.
	grams map[uint64]gramUse
	// filter has a bit for each gram, and for those of the stale ones that were removed since it was made.
	filter gramFilter
	stale  int
	// widths has each width of gram as a bit, for the literals that need not be at the start.
	widths uint8
	// floats is set once some literal may be anywhere in a text.
	floats bool
}

type gramUse struct {
	// lengths has a bit for each length of literal that has had the gram.
	lengths uint64
	count   int
}

const widestGram = 8

func gramMask(width int) uint64 { return ^uint64(0) >> (64 - 8*width) }

// A gramFilter is a Bloom filter with one bit for each gram.
type gramFilter []uint64

func (f gramFilter) bit(gram uint64) (word *uint64, bit uint64) {
	hash := gram * 0x9e3779b97f4a7c15
	return &f[(hash>>32)*uint64(len(f))>>32], 1 << (hash >> 26 & 63)
}

func (f gramFilter) mayHave(gram uint64) bool {
	word, bit := f.bit(gram)
	return *word&bit != 0
}

// add returns the literal's gram, which is what remove takes.
func (l *literals) add(text string, atom uint64) uint64 {
	var start [widestGram]byte
	width := 1 << (bits.Len(uint(copy(start[:], text))) - 1)
	gram := binary.LittleEndian.Uint64(start[:]) & gramMask(width)
	l.hold(gram, 1<<len(text))
	l.hold(atom, 0)
	if text[0] != textStart[0] {
		l.widths |= uint8(width)
	}
	l.floats = l.floats || !isAnchored(text)
	return gram
}

func (l *literals) remove(gram, atom uint64) {
	l.release(gram)
	l.release(atom)
}

func (l *literals) hold(gram, lengths uint64) {
	if l.grams == nil {
		l.grams = map[uint64]gramUse{}
	}
	use := l.grams[gram]
	l.grams[gram] = gramUse{use.lengths | lengths, use.count + 1}
	if len(l.grams) > 2*len(l.filter) || l.filter == nil {
		l.refilter()
	}
	word, bit := l.filter.bit(gram)
	*word |= bit
}

func (l *literals) release(gram uint64) {
	if use := l.grams[gram]; use.count > 1 {
		l.grams[gram] = gramUse{use.lengths, use.count - 1}
		return
	}
	delete(l.grams, gram)
	l.stale++
	if l.stale > len(l.grams) {
		l.refilter()
	}
}

func (l *literals) refilter() {
	l.filter, l.stale = make([]uint64, len(l.grams)+8), 0
	for gram := range l.grams {
		word, bit := l.filter.bit(gram)
		*word |= bit
	}
}

// prepare appends text as find wants it: folded, marked and padded, and without a middle that does not matter.
func (l *literals) prepare(dst []byte, text string, r reading) []byte {
	const enough = 4 * utf8.UTFMax * longestLiteral // for any reading to leave a whole literal
	dst = append(dst, textStart...)
	if !l.floats && len(text) > 2*enough {
		dst, text = appendFolded(dst, text[:enough], r), text[len(text)-enough:]
	}
	dst = append(appendFolded(dst, text, r), textEnd...)
	return append(dst, make([]byte, widestGram)...)
}

func appendFolded(dst []byte, text string, r reading) []byte {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	start := len(dst)
	dst = append(append(dst, text...), make([]byte, 8)...)
	var seen uint64
	for rest := dst[start:]; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		capitals := (word + (0x80-'A')*ones) &^ (word + (0x7F-'Z')*ones) & highs
		binary.LittleEndian.PutUint64(rest, word|capitals>>2)
		seen |= word
	}
	if seen&highs == 0 {
		return dst[:start+len(text)]
	}
	dst = dst[:start]
	for _, c := range r.of(text) {
		dst = utf8.AppendRune(dst, value.FoldCase(c))
	}
	return dst
}

// find visits the parts of a prepared text that have the gram and the length of some literal.
func (l *literals) find(text []byte, visit func([]byte)) {
	end, first := len(text)-widestGram, 1
	if !l.floats {
		first = max(first, end-longestLiteral)
	}
	for width := 1; width <= widestGram; width *= 2 {
		mask := gramMask(width)
		if l.filter.next(text, 0, 1, mask) == 0 {
			l.visitAt(text[:end], binary.LittleEndian.Uint64(text)&mask, visit)
		}
		if l.widths&uint8(width) == 0 {
			continue
		}
		for i := l.filter.next(text, first, end, mask); i < end; i = l.filter.next(text, i+1, end, mask) {
			l.visitAt(text[i:end], binary.LittleEndian.Uint64(text[i:])&mask, visit)
		}
	}
}

// next returns the first offset in [i, end) whose gram passes the filter, or else end.
func (f gramFilter) next(text []byte, i, end int, mask uint64) int {
	for i < end && !f.mayHave(binary.LittleEndian.Uint64(text[i:i+widestGram])&mask) {
		i++
	}
	return i
}

func (l *literals) visitAt(text []byte, gram uint64, visit func([]byte)) {
	for lengths := l.grams[gram].lengths; lengths != 0 && bits.TrailingZeros64(lengths) <= len(text); lengths &= lengths - 1 {
		visit(text[:bits.TrailingZeros64(lengths)])
	}
}
