package corpus

import (
	"bufio"
	"bytes"
	"io"
)

// chunkMark reads a line of NETCONF's chunked framing (RFC 6242) at i: "#SIZE" with its line end,
// or the "##" that ends a message, which has size 0. If there is neither, end is i.
func chunkMark(at func(int) byte, i int) (end, size int) {
	const mostDigits = 9
	if at(i) != '#' {
		return i, 0
	}
	if at(i+1) == '#' && (isLineEnd(at(i+2)) || at(i+2) == 0) {
		return i + len("##"), 0
	}
	for end = i + 1; isDigit(at(end)) && end <= i+mostDigits; end++ {
		size = 10*size + int(at(end)-'0')
	}
	if size == 0 || pastLineEnd(at, end) == end {
		return i, 0
	}
	return pastLineEnd(at, end), size
}

// pastLineEnd returns the offset after the line end at i, or i.
func pastLineEnd(at func(int) byte, i int) int {
	switch {
	case at(i) == '\r' && at(i+1) == '\n':
		return i + 2
	case isLineEnd(at(i)):
		return i + 1
	}
	return i
}

// joinChunks has the rest of the stream, which starts with a chunk of some size, read through a chunkJoiner.
func (s *splitter) joinChunks(size int) {
	if s.chunks != nil || s.form() != plain {
		return
	}
	rest := io.Reader(failedReader{s.err})
	if s.err == nil {
		rest = s.source
	}
	s.chunks = &chunkJoiner{source: bufio.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(s.raw)), rest)), left: size, inMessage: true}
	s.source, s.err, s.raw = s.chunks, nil, s.raw[:0]
	s.refresh()
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// A chunkJoiner drops the marks inside each message, and leaves those between messages to the splitter.
// A chunk that is longer than it says, as when its line ends have been converted, runs to the next mark.
type chunkJoiner struct {
	source    *bufio.Reader
	left      int // bytes to pass on before a mark may come
	inMessage bool
	// owed counts the line ends that were dropped. They follow the message, so that later lines keep their numbers.
	owed int
}

func (c *chunkJoiner) Read(p []byte) (int, error) {
	for c.left == 0 {
		start := pastLineEnd(c.at, 0)
		end, size := chunkMark(c.at, start)
		switch {
		case start == 0 || end == start:
			c.left = max(1, c.lengthOfLine())
		case size > 0 && c.inMessage:
			_, _ = c.source.Discard(end) // It has been peeked at.
			c.left, c.owed = size, c.owed+2
		case c.owed > 0:
			p[0], c.owed = '\n', c.owed-1
			return 1, nil
		default:
			c.left, c.inMessage = end+size, size > 0
		}
	}
	n, err := c.source.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

// at returns 0 past the end.
func (c *chunkJoiner) at(i int) byte {
	if ahead, _ := c.source.Peek(i + 1); len(ahead) > i {
		return ahead[i]
	}
	return 0
}

// lengthOfLine counts only what has come already.
func (c *chunkJoiner) lengthOfLine() int {
	ahead, _ := c.source.Peek(c.source.Buffered())
	if end := bytes.IndexAny(ahead, "\r\n"); end >= 0 {
		return end
	}
	return len(ahead)
}
