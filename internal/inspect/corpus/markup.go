package corpus

import (
	"bytes"
	"strings"
)

// class is a set of bytes.
type class uint8

const (
	space class = 1 << iota
	nameStart
	nameByte
	inTag // outside the values of a tag's attributes
	inDoubleQuotes
	inSingleQuotes
)

var classes = func() (table [256]class) {
	for i := range table {
		c := byte(i)
		only := func(of class, set string) {
			if strings.IndexByte(set, c) >= 0 {
				table[c] |= of
			}
		}
		allBut := func(of class, set string) {
			if strings.IndexByte(set, c) < 0 {
				table[c] |= of
			}
		}
		if c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80 || c == '_' || c == ':' {
			table[c] |= nameStart
		}
		only(space, " \t\r\n")
		allBut(nameByte, " \t\r\n<>/=\"'\x00")
		allBut(inTag, `<>"'`)
		allBut(inDoubleQuotes, `<"`)
		allBut(inSingleQuotes, `<'`)
	}
	return table
}()

// extent is text[from:to].
type extent struct{ from, to int }

func (w *window) slice(e extent) []byte { return w.text[e.from:e.to] }

// In what follows, i is the offset of a '<'.

func (w *window) atStartTag(i int) bool { return classes[w.at(i+1)]&nameStart != 0 }

// nameAt returns the name in the start or end tag at i.
func (w *window) nameAt(i int) extent {
	if i++; w.at(i) == '/' {
		i++
	}
	return extent{i, w.span(i, nameByte)}
}

func (w *window) atInstruction(i int, target string) bool {
	if !w.hasPrefix(i, target) {
		return false
	}
	next := w.at(i + len(target))
	return classes[next]&space != 0 || next == '?'
}

func (w *window) atStamp(i int) bool       { return w.atInstruction(i, stampOpening) }
func (w *window) atDeclaration(i int) bool { return w.atInstruction(i, "<?xml") }

// atDoctype ignores case, for the sake of HTML sent by mistake.
func (w *window) atDoctype(i int) bool { return w.hasPrefix(i, "<!") && w.at(i+2)|0x20 == 'd' }

// sections are the kinds of markup that can hold a '<'.
var sections = [...]struct{ opening, closing string }{{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}}

// comment is the index of comments in sections.
const comment = 0

// sectionAt returns the index in sections of the markup at i, or -1.
func (w *window) sectionAt(i int) int {
	for kind := range sections {
		if w.hasPrefix(i, sections[kind].opening) {
			return kind
		}
	}
	return -1
}

// pastSection returns the offset after the section at i, or how far it is known not to close and false.
// Comments do not nest, so one in which another opens was left open, and the next --> is not its end.
func (w *window) pastSection(i, kind int) (int, bool) {
	content := i + len(sections[kind].opening)
	if kind != comment {
		return w.past(content, sections[kind].closing)
	}
	for i = content; ; i-- { // Pairs of dashes can overlap.
		var found bool
		if i, found = w.past(i, "--"); !found {
			return i, false
		}
		if w.at(i) == '>' {
			return i + 1, true
		}
		if opening := i - len("<!--"); opening >= content && w.hasPrefix(opening, "<!") {
			return opening, false
		}
	}
}

// pastTag returns the offset after the tag in which from lies, or where the tag goes wrong and false.
func (w *window) pastTag(from int) (int, bool) {
	for i := from; ; i++ {
		i = w.span(i, inTag)
		c := w.at(i)
		switch c {
		case '>':
			return i + 1, true
		case '"':
			i = w.span(i+1, inDoubleQuotes)
		case '\'':
			i = w.span(i+1, inSingleQuotes)
		default:
			return i, false
		}
		if w.at(i) != c {
			return i, false
		}
	}
}

// isEmptyTag reports whether the tag that ends before end is of the form <name/>.
func (w *window) isEmptyTag(end int) bool { return w.text[end-2] == '/' }

// pastDoctype returns the offset after the DOCTYPE at i, or where it goes wrong and false.
func (w *window) pastDoctype(i int) (int, bool) {
	inSubset, ok := false, true
	for i++; ok && w.has(i); {
		switch c := w.text[i]; {
		case c == '"' || c == '\'':
			i, ok = w.past(i+1, string(rune(c)))
		case c == '<' && (!inSubset || w.atStartTag(i) || w.atStamp(i) || w.atDeclaration(i)):
			return i, false
		case c == '<' && w.sectionAt(i) >= 0:
			i, ok = w.pastSection(i, w.sectionAt(i))
		case c == '>' && !inSubset:
			return i + 1, true
		default:
			inSubset = c == '[' || inSubset && c != ']'
			i++
		}
	}
	return i, false
}

// pastElement returns the offset after the element at i. If its tags do not nest, it
// returns where they go wrong and false, and s.open is left with the elements open there.
func (s *splitter) pastElement(i int) (int, bool) {
	w := &s.window
	s.open = s.open[:0]
	for {
		var ok bool
		switch c := w.at(i + 1); {
		case classes[c]&nameStart != 0:
			name := extent{i + 1, w.span(i+2, nameByte)}
			if w.at(name.to) == '>' {
				i = name.to + 1
			} else if i, ok = w.pastTag(name.to); !ok {
				return i, false
			}
			if !w.isEmptyTag(i) {
				s.open = append(s.open, name)
			}
		case c == '/':
			name := s.open[len(s.open)-1]
			end := i + 2 + name.to - name.from
			if w.at(end) != '>' {
				end = w.span(end, space)
			}
			if w.at(end) != '>' || !bytes.HasPrefix(w.text[i+2:], w.slice(name)) {
				return i, false
			}
			i, s.open = end+1, s.open[:len(s.open)-1]
		default:
			kind := w.sectionAt(i)
			if kind < 0 || w.atDeclaration(i) {
				return i, false
			}
			if i, ok = w.pastSection(i, kind); !ok {
				return i, false
			}
		}
		if len(s.open) == 0 {
			return i, true
		}
		if w.at(i) != '<' {
			if i, ok = w.index(i, '<'); !ok {
				return i, false
			}
		}
	}
}
