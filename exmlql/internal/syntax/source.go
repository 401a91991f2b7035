package syntax

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Mistake is something wrong, or doubtful, at a byte offset of a Source.
type Mistake struct {
	At      int
	Message string
}

// Fail abandons the work in progress with a mistake, which Catch returns.
func Fail(at int, format string, args ...any) {
	panic(&Mistake{At: at, Message: fmt.Sprintf(format, args...)})
}

// Catch runs work, and returns the mistake with which it called Fail, if it did.
func Catch(work func()) (mistake *Mistake) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *Mistake:
			mistake = thrown
		default:
			panic(thrown)
		}
	}()
	work()
	return nil
}

// Source is the text of a query file, in UTF-8 with LF line ends.
type Source struct {
	Text string

	indexOnce sync.Once
	// lines holds the offset of each line, and runes the number of characters before each stride of bytes.
	lines, runes []int
}

const stride = 256

// Decode reads UTF-8 or UTF-16, with or without a byte order mark and with any line ends.
// It returns a Source even with a mistake, so that the mistake can be shown.
func Decode(raw string) (*Source, *Mistake) {
	text := strings.TrimPrefix(fromUTF16(raw), "\uFEFF")
	if strings.Contains(text, "\r") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	source := &Source{Text: text}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return source, &Mistake{at, "a query cannot hold a zero byte; save the file as UTF-8"}
	}
	if !utf8.ValidString(text) {
		for at, r := range text {
			if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\uFFFD") {
				return source, &Mistake{at, fmt.Sprintf("the byte 0x%02X is not UTF-8; save the file as UTF-8", text[at])}
			}
		}
	}
	return source, nil
}

// fromUTF16 knows UTF-16 by its mark, or by the zero byte beside the first character, which is ASCII in any query.
func fromUTF16(raw string) string {
	var order binary.ByteOrder
	switch {
	case len(raw) < 2 || len(raw)%2 != 0:
		return raw
	case raw[:2] == "\xFF\xFE" || raw[1] == 0:
		order = binary.LittleEndian
	case raw[:2] == "\xFE\xFF" || raw[0] == 0:
		order = binary.BigEndian
	default:
		return raw
	}
	data, units := []byte(raw), make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// Pos returns the line and column of an offset. Columns count characters.
func (s *Source) Pos(at int) plan.Pos {
	s.indexOnce.Do(s.index)
	line, _ := slices.BinarySearch(s.lines, at+1)
	return plan.Pos{Line: int32(line), Column: int32(s.runesBefore(at) - s.runesBefore(s.lines[line-1]) + 1)}
}

// Line returns the line that holds an offset, without its end.
func (s *Source) Line(at int) string {
	line, _, _ := strings.Cut(s.Text[strings.LastIndexByte(s.Text[:at], '\n')+1:], "\n")
	return line
}

func (s *Source) index() {
	s.lines = []int{0}
	for at := range len(s.Text) {
		if s.Text[at] == '\n' {
			s.lines = append(s.lines, at+1)
		}
	}
	s.runes = []int{0}
	for at := 0; at+stride <= len(s.Text); at += stride {
		s.runes = append(s.runes, s.runes[at/stride]+runeStarts(s.Text[at:at+stride]))
	}
}

func (s *Source) runesBefore(at int) int {
	return s.runes[at/stride] + runeStarts(s.Text[at-at%stride:at])
}

func runeStarts(s string) (n int) {
	for i := range len(s) {
		if utf8.RuneStart(s[i]) {
			n++
		}
	}
	return n
}
