package corpus

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// position counts lines as XML does, and columns in characters.
type position struct {
	line, column int
	afterCR      bool
}

var origin = position{line: 1, column: 1}

// after returns the position that follows text.
func (p position) after(text []byte) position {
	if len(text) == 0 {
		return p
	}
	if p.afterCR && text[0] == '\n' {
		text = text[1:]
	}
	p.afterCR = false
	ends := bytes.Count(text, []byte("\n"))
	if bytes.IndexByte(text, '\r') >= 0 {
		ends += bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
		p.afterCR = text[len(text)-1] == '\r'
	}
	if ends > 0 {
		start := len(text)
		for !isLineEnd(text[start-1]) {
			start--
		}
		p.line, p.column, text = p.line+ends, 1, text[start:]
	}
	p.column += countCharacters(text)
	return p
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// countCharacters counts the bytes that do not continue a UTF-8 sequence.
func countCharacters(text []byte) int {
	n := len(text)
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		n -= bits.OnesCount64(word &^ (word << 1) & 0x8080808080808080)
	}
	for _, c := range text {
		if c&0xC0 == 0x80 {
			n--
		}
	}
	return n
}
