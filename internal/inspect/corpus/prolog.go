package corpus

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const dosEndOfFile = 0x1A

// prolog describes what comes before a root element.
type prolog struct {
	mark                 int // the length of the byte order mark
	declaration, doctype extent
	end                  int
	atRoot               bool // a start tag is at end; otherwise something that cannot be read
}

// binding reports whether the prolog can only belong to the element that follows.
// Comments and instructions alone may be the tail of the document before.
func (p *prolog) binding() bool { return p.declaration.to > 0 || p.doctype.to > 0 }

// readProlog moves the window to the start of the next document, taking the stamps
// on the way. It returns false if there is none, or to complain of framing.
func (s *splitter) readProlog() (prolog, bool) {
	for {
		mark, ok := s.skipGap()
		if !ok {
			return prolog{}, false
		}
		if s.skipFrame(mark) {
			if s.complaint != nil {
				return prolog{}, false
			}
			continue
		}
		p := prolog{mark: mark, end: mark}
		if s.extendProlog(&p) {
			return p, true
		}
		s.skipText(p.end)
	}
}

// skipGap skips white space and zero bytes, and sets the form of what follows it.
func (s *splitter) skipGap() (mark int, ok bool) {
	for {
		for s.offset > 0 && s.has(0) && (classes[s.text[0]]&space != 0 || s.text[0] == dosEndOfFile) {
			s.skip(max(1, s.spaceInView()))
		}
		if s.skipZeros() {
			continue
		}
		f, mark := s.sniff(0)
		s.setForm(f)
		if !s.has(0) {
			return 0, false
		}
		if classes[s.text[0]]&space == 0 {
			return mark, true
		}
		s.skip(1)
	}
}

// skipZeros skips zero bytes, but not those that begin a text in big-endian UTF-16 or UTF-32.
func (s *splitter) skipZeros() bool {
	const longestStart = 4
	if !s.hasBytes(1) || s.raw[0] != 0 {
		return false
	}
	zeros := len(s.raw) - len(bytes.TrimLeft(s.raw, "\x00"))
	if zeros < longestStart && s.startsBigEndian() {
		return false
	}
	s.skipBytes(max(1, zeros-longestStart))
	return true
}

func (s *splitter) startsBigEndian() bool {
	const longestName = 256
	s.hasBytes(len("\x00\x00\x00<\x00\x00"))
	switch raw := s.raw; {
	case bytes.HasPrefix(raw, []byte(forms[utf32BE].mark)) && !bytes.HasPrefix(raw[4:], []byte("\x00<")):
		return true
	case s.form() == utf16LE || s.form() == utf32LE:
		return false // After a single zero byte, its next document would look big-endian.
	case !bytes.HasPrefix(raw, []byte("\x00<")):
		return bytes.HasPrefix(raw, []byte("\x00\x00\x00<\x00\x00"))
	}
	for i := 2; i < longestName && s.hasBytes(i+1); i++ {
		if s.raw[i] == 0 || s.raw[i] == '>' {
			return s.raw[i] == 0
		}
	}
	return false
}

func (s *splitter) spaceInView() (n int) {
	for n < len(s.text) && classes[s.text[n]]&space != 0 {
		n++
	}
	return n
}

// extendProlog reads on from p.end. It returns false if text[:p.end] belongs to no document.
func (s *splitter) extendProlog(p *prolog) bool {
	for sawMarkup := false; ; sawMarkup = true {
		i := s.span(p.end, space)
		p.end = i
		if s.at(i) != '<' || s.at(i+1) == 0 {
			f, mark := s.sniff(i)
			return i == 0 || p.binding() || s.has(i) && !s.atSeparator(i) && mark == 0 && f == s.form()
		}
		var end int
		var ok bool
		switch {
		case s.atStartTag(i):
			p.atRoot = true
			return true
		case s.atStamp(i) && !p.binding():
			p.end = s.readStamp(i)
			return false
		case s.atStamp(i) && s.stamped.Line == 0:
			end, ok = s.readStamp(i), true // editors insist that the declaration come first
		case s.atDeclaration(i):
			if p.binding() || sawMarkup && s.found > 0 {
				return p.binding()
			}
			if end, ok = s.pastInstruction(i); ok {
				p.declaration = extent{i, end}
				s.followDeclaration(p.declaration)
			}
		case s.atDoctype(i) && p.doctype.to == 0:
			if end, ok = s.pastDoctype(i); ok {
				p.doctype = extent{i, end}
			}
		case s.hasPrefix(i, "<!--"), s.hasPrefix(i, "<?") && !s.atStamp(i):
			end, ok = s.pastSection(i, s.sectionAt(i))
		case !p.binding() && i > p.mark && s.atSeparator(i):
			return false
		}
		if !ok {
			return true
		}
		p.end = end
	}
}

// atSeparator reports whether what is at i can only stand between documents.
func (s *splitter) atSeparator(i int) bool {
	return s.text[i] == 0 || s.text[i] == dosEndOfFile || s.pastNetconfMark(i) > i || s.pastSyslogPrefix(i) > i
}

// pastInstruction finds the end of a stamp or a declaration. These hold no '<', so
// one that is left open ends at the next.
func (s *splitter) pastInstruction(i int) (int, bool) {
	for i++; s.has(i) && s.text[i] != '<'; i++ {
		if s.text[i] == '>' && s.text[i-1] == '?' {
			return i + 1, true
		}
	}
	return i, false
}

func (s *splitter) followDeclaration(declaration extent) {
	if s.form() == plain && bytes.Contains(s.slice(declaration), []byte("2022")) {
		s.setForm(iso2022)
		s.has(declaration.to - 1)
	}
}

// readStamp takes the stamp at i for the next document, and returns its end.
func (s *splitter) readStamp(i int) int {
	end, closed := s.pastInstruction(i)
	s.stamped = s.placeAt(s.position.after(s.text[:i]))
	err := errors.New(`it must end with "?>", and a "<" in it is written "&lt;"`)
	if closed {
		var body []byte
		if body, err = s.toUTF8(extent{i + len(stampOpening), end - len("?>")}, ""); err == nil {
			err = s.stamps.parse(&s.stamp, body)
		}
	}
	if err != nil && s.fault == nil {
		s.fault = &Error{Place: s.stamped, Cause: "bad stamp: " + err.Error()}
	}
	return end
}

// toUTF8 decodes a part of text. The form overrules the declared charset, if it implies one.
func (s *splitter) toUTF8(e extent, declared string) ([]byte, error) {
	charset := cmp.Or(forms[s.form()].charset, declared)
	if charset == "" {
		return s.slice(e), nil
	}
	return xmlscan.ToUTF8(s.bytes(e.from, e.to), charset)
}
