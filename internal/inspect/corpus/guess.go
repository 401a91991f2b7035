package corpus

import "bytes"

// A guesser finds where a document most likely ends, far faster than following its tags does.
// The scanner, which reads the document anyway, then says whether that was right.
type guesser struct {
	accept func(*Document) bool
	endTag []byte
	// After a wrong guess, rest documents go by without one. That doubles while guesses go on being wrong.
	rest, lastRest int
	wasRight       bool
}

// guessEnd returns the end of d, whose root element is at i, if a guess at that is accepted.
func (s *splitter) guessEnd(d *Document, i int) (end int, ok bool) {
	const longestRest = 1 << 12
	g := &s.guesser
	if g.wasRight = false; g.accept == nil || s.form() != plain || s.fault != nil {
		return 0, false
	}
	if g.rest > 0 {
		g.rest--
		return 0, false
	}
	root := s.nameAt(i)
	g.endTag = append(append(append(g.endTag[:0], "</"...), s.slice(root)...), '>')
	end = i + g.length(s.text[i:], s.history.oneLine)
	d.XML = s.bytes(0, end)
	if end == i || end > s.maxBytes || !g.accept(d) {
		d.XML = nil
		g.rest, g.lastRest = g.lastRest, min(2*g.lastRest+1, longestRest)
		return 0, false
	}
	g.lastRest, g.wasRight = 0, true
	s.history.remember(s.slice(root), s.text[i:end])
	return end, true
}

// length is that of text up to the end tag, or 0. It does not wait for more text.
func (g *guesser) length(text []byte, oneLine bool) int {
	if oneLine {
		line := text[:max(0, bytes.IndexByte(text, '\n'))]
		if line = bytes.TrimSuffix(line, []byte("\r")); bytes.HasSuffix(line, g.endTag) {
			return len(line)
		}
	}
	if at := bytes.Index(text, g.endTag); at >= 0 {
		return at + len(g.endTag)
	}
	return 0
}

// takeLine is the short way for the usual corpus, with one document to a line and nothing else. It leaves anything else to the long way.
func (s *splitter) takeLine(d *Document) bool {
	text := s.text
	if !s.guesser.wasRight || !s.history.oneLine || s.form() != plain || len(text) < 2 || text[0] != '<' || !isLetter(text[1]) {
		return false
	}
	end := bytes.IndexByte(text, '\n')
	line := bytes.TrimSuffix(text[:max(end, 0)], []byte("\r"))
	root := line[min(1, len(line)):]
	for i, c := range root {
		if c == ' ' || c == '>' {
			root = root[:i]
			break
		}
	}
	tag := len(line) - len(root) - len("</>")
	if tag <= 0 || len(line) > s.maxBytes || string(line[tag:tag+2]) != "</" || !bytes.Equal(line[tag+2:len(line)-1], root) ||
		line[len(line)-1] != '>' || bytes.IndexByte(line, '\r') >= 0 {
		return false
	}
	s.begin(d)
	if d.XML = s.bytes(0, len(line)); !s.guesser.accept(d) {
		s.guesser.wasRight = false
		return false
	}
	s.history.rememberRoot(root)
	s.skipLine(end + 1)
	s.found++
	return true
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
