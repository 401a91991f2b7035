package corpus

import "bytes"

// A guesser finds where a document most likely ends, far faster than following its tags does.
// The scanner, which reads the document anyway, then says whether that was right.
type guesser struct {
	accept func(*Document) bool
	endTag []byte
	// After a wrong guess, rest documents go by without one. That doubles while guesses go on being wrong.
	rest, lastRest int
}

// guessEnd returns the end of d, whose root element is at i, if a guess at that is accepted.
func (s *splitter) guessEnd(d *Document, i int) (end int, ok bool) {
	const longestRest = 1 << 12
	g := &s.guesser
	if g.accept == nil || s.form() != plain || s.fault != nil {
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
	g.lastRest = 0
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
