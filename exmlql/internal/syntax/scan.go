package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// scanner takes tokens from a text, and records them in the unit that is being read.
type scanner struct {
	text string
	at   int
	unit *Unit
	// next is layout for the next token, and indent its column.
	next   layout
	indent int32
	depth  int
	// maxDepth bounds depth, so that the recursion here and in all later stages is bounded.
	maxDepth int
}

func (s *scanner) rest() string { return s.text[s.at:] }

func (s *scanner) sees(prefix string) bool { return strings.HasPrefix(s.text[s.at:], prefix) }

// byteAt returns the byte that is ahead places on, or zero past the end.
func (s *scanner) byteAt(ahead int) byte {
	if s.at+ahead < len(s.text) {
		return s.text[s.at+ahead]
	}
	return 0
}

// take records the next n bytes as a token.
func (s *scanner) take(n int, kind tokenKind, l layout) Word {
	start := s.at
	s.at += n
	s.record(start, s.at, kind, l)
	return Word{start, s.text[start:s.at]}
}

func (s *scanner) record(start, end int, kind tokenKind, l layout) {
	s.unit.Tokens = append(s.unit.Tokens, Token{Start: start, End: end, kind: kind, layout: l | s.next, indent: s.indent})
	s.next = 0
}

// constant makes the last token a constant, whose own text is margin bytes in from each end.
func (s *scanner) constant(v value.Value, use Use, margin int) *Constant {
	t := &s.unit.Tokens[len(s.unit.Tokens)-1]
	t.Constant = &Constant{Start: t.Start + margin, End: t.End - margin, Value: v, Use: use}
	s.unit.Constants = append(s.unit.Constants, t.Constant)
	return t.Constant
}

// refuse notes a mistake that does not stop a stored query from loading.
func (s *scanner) refuse(at int, format string, args ...any) {
	if s.unit.Refusal == nil {
		s.unit.Refusal = &Mistake{At: at, Message: fmt.Sprintf(format, args...)}
	}
}

// lastEnd is where the last token ends.
func (s *scanner) lastEnd() int {
	if n := len(s.unit.Tokens); n > 0 {
		return s.unit.Tokens[n-1].End
	}
	return s.at
}

func (s *scanner) skipSpace() {
	for s.at < len(s.text) && value.IsSpace(s.text[s.at]) {
		s.at++
	}
}

// skipBetweenTags passes over white space and XML comments.
func (s *scanner) skipBetweenTags() {
	for s.skipSpace(); s.byteAt(0) == '<' && s.sees("<!--"); s.skipSpace() {
		s.at += s.xmlCommentLength()
	}
}

// skip passes over white space and both kinds of comment, and returns the next byte.
func (s *scanner) skip() byte {
	for s.skipBetweenTags(); s.byteAt(0) == '/' && s.byteAt(1) == '/'; s.skipBetweenTags() {
		s.at += lineLength(s.rest())
	}
	return s.byteAt(0)
}

func (s *scanner) xmlCommentLength() int {
	end := strings.Index(s.rest()[len("<!--"):], "-->")
	if end < 0 {
		Fail(s.at, "this comment is never closed; end it with -->")
	}
	return len("<!--") + end + len("-->")
}

func lineLength(text string) int {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return end
	}
	return len(text)
}

// enter goes one level deeper. The caller defers leave.
func (s *scanner) enter() {
	if s.depth++; s.depth > s.maxDepth {
		Fail(s.at, "the query is nested more than %d deep, which is the limit on query depth", s.maxDepth)
	}
}

func (s *scanner) leave() { s.depth-- }

// punct takes a sign if it comes next.
func (s *scanner) punct(text string, l layout) bool {
	if s.skip() != text[0] || !s.sees(text) {
		return false
	}
	s.take(len(text), plain, l)
	return true
}

func (s *scanner) comma() bool {
	if s.skip() != ',' {
		return false
	}
	s.take(1, comma, tightBefore)
	return true
}

func (s *scanner) wantPunct(text string, l layout, why string) {
	if !s.punct(text, l) {
		s.expected(text + " " + why)
	}
}

// peekWord returns the keyword or name that comes next, or nothing.
func (s *scanner) peekWord() string {
	s.skip()
	return s.rest()[:wordLength(s.rest())]
}

func (s *scanner) seesKeyword(word string) bool {
	if s.skip()&^0x20 != word[0] {
		return false
	}
	rest := s.rest()
	return wordLength(rest) == len(word) && strings.EqualFold(rest[:len(word)], word)
}

// keyword takes a keyword, given in upper case, if it comes next.
func (s *scanner) keyword(word string, l layout) bool {
	if !s.seesKeyword(word) {
		return false
	}
	s.take(len(word), keyword, l)
	return true
}

func (s *scanner) wantKeyword(word string, l layout, why string) {
	if !s.keyword(word, l) {
		s.expected(word + " " + why)
	}
}

// seesVariable reports whether a sigil, $ or #, and a name are at hand.
func (s *scanner) seesVariable(sigil byte) bool {
	return s.byteAt(0) == sigil && wordLength(s.text[s.at+1:]) > 0
}

func (s *scanner) takeVariable(l layout) Word {
	return s.take(1+wordLength(s.text[s.at+1:]), plain, l)
}

func (s *scanner) variable(where string) Word {
	if s.skip(); !s.seesVariable('$') {
		s.expected("a variable such as $x " + where)
	}
	return s.takeVariable(0)
}

func (s *scanner) block(where string) Word {
	if s.skip(); !s.seesVariable('#') {
		s.expected("a block such as #A " + where)
	}
	return s.takeVariable(0)
}

// list reads one or more of something, with commas between.
func list[T any](s *scanner, read func(where string) T, where string) []T {
	all := []T{read(where)}
	for s.comma() {
		all = append(all, read("after the comma"))
	}
	return all
}

// CurlyQuotes are what word processors put for " and '.
const CurlyQuotes = "“”„‟‘’‚‛"

// expected fails with what should come next and what does.
func (s *scanner) expected(what string) {
	rest := s.rest()
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		Fail(s.lastEnd(), "expected %s, but the text ends here", what)
	case strings.ContainsRune(CurlyQuotes, r):
		Fail(s.at, `%c is a curly quote; write the straight quote " or ' instead`, r)
	case r == ' ' || r == '\t':
		Fail(s.at, "expected %s, but found a space", what)
	case r == '\n':
		Fail(s.at, "expected %s, but the line ends here", what)
	case !unicode.IsPrint(r):
		Fail(s.at, "expected %s, but found the invisible character %U; remove it or write a plain space", what, r)
	case r == '$' || r == '#' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
		size += runLength(rest[size:], false)
	case isQuote(rest[0]):
		size = max(1, min(quotedLength(rest), lineLength(rest)))
	}
	Fail(s.at, "expected %s, but found %s", what, Brief(rest[:size]))
}

// Brief shortens a piece of a query for a message.
func Brief(text string) string {
	const most = 40
	text = strings.Join(strings.Fields(text), " ")
	if utf8.RuneCountInString(text) > most {
		return fmt.Sprintf("%.*s…", most, text)
	}
	return text
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' }

// wordLength measures letters, digits and _ that do not start with a digit.
func wordLength(text string) int {
	if text == "" || isDigit(text[0]) {
		return 0
	}
	return runLength(text, false)
}

// runLength measures letters, digits, _ and perhaps -. It stops before the operator _|_.
func runLength(text string, hyphens bool) int {
	n := 0
	for n < len(text) {
		switch c := text[n]; {
		case isLetter(c) || isDigit(c) || c == '-' && hyphens || c == '_' && !strings.HasPrefix(text[n:], "_|_"):
			n++
		case c < utf8.RuneSelf:
			return n
		default:
			r, size := utf8.DecodeRuneInString(text[n:])
			if !unicode.IsLetter(r) && (n == 0 || !unicode.IsMark(r)) {
				return n
			}
			n += size
		}
	}
	return n
}

// MaxNameBytes bounds the name of a subscription or table, which must fit in a subject.
const MaxNameBytes = 200

// IsName reports whether a subscription or table can have a name. One that starts
// with a digit can, as it may come from a file's name, though a query cannot write it.
func IsName(name string) bool {
	return name != "" && name[0] != '-' && len(name) <= MaxNameBytes && runLength(name, true) == len(name)
}

// name reads the name of a subscription or table.
func (s *scanner) name(of string) Word {
	if s.peekWord() == "" {
		s.expected("the name of " + of + " (letters, digits, _ and -, starting with a letter or _)")
	}
	name := s.take(runLength(s.rest(), true), plain, 0)
	if len(name.Text) > MaxNameBytes {
		Fail(name.At, "the name of %s can be at most %d bytes long", of, MaxNameBytes)
	}
	return name
}

// xmlNameLength measures an XML name with no colon. In a path a dot belongs to it only before a digit.
func xmlNameLength(text string, inPath bool) int {
	n := 0
	for n < len(text) {
		c, size := text[n], 1
		switch {
		case isLetter(c) || c == '_':
		case c >= utf8.RuneSelf:
			_, size = utf8.DecodeRuneInString(text[n:])
			if !xmlscan.IsName("_"[:min(n, 1)] + text[n:n+size]) {
				return n
			}
		case n > 0 && (isDigit(c) || c == '-'):
		case n > 0 && c == '.' && (!inPath || n+1 < len(text) && isDigit(text[n+1])):
		default:
			return n
		}
		n += size
	}
	return n
}

// cutXMLName returns the name, with any prefix, that text starts with, and its length.
func cutXMLName(text string, inPath bool) (name Name, length int) {
	length = xmlNameLength(text, inPath)
	name.Local = text[:length]
	if length > 0 && strings.HasPrefix(text[length:], ":") {
		if n := xmlNameLength(text[length+1:], inPath); n > 0 {
			name.Prefix, name.Local = name.Local, text[length+1:length+1+n]
			length += 1 + n
		}
	}
	return name, length
}

// xmlName takes the XML name that is at hand.
func (s *scanner) xmlName(what string, l layout) Name {
	name, length := cutXMLName(s.rest(), false)
	if length == 0 {
		s.expected(what)
	}
	name.At = s.take(length, plain, l).At
	s.notePrefix(name.Prefix)
	return name
}

func (s *scanner) notePrefix(prefix string) {
	if prefix != "" {
		s.unit.Prefixes = append(s.unit.Prefixes, prefix)
	}
}
