package corpus

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// form is a family of encodings that write markup with the same bytes.
type form uint8

const (
	plain form = iota // UTF-8, and every encoding in which markup is ASCII
	utf16LE
	utf16BE
	utf32LE
	utf32BE
	ebcdic
	iso2022 // ASCII, but between two escapes the same bytes spell other characters
)

var forms = [...]struct {
	width   int
	mark    string
	charset string
}{
	plain:   {1, "\xEF\xBB\xBF", ""},
	utf16LE: {2, "\xFF\xFE", "utf-16le"},
	utf16BE: {2, "\xFE\xFF", "utf-16be"},
	utf32LE: {4, "\xFF\xFE\x00\x00", "utf-32le"},
	utf32BE: {4, "\x00\x00\xFE\xFF", "utf-32be"},
	ebcdic:  {1, "", "ibm037"},
	iso2022: {1, "", "iso-2022-jp"},
}

// sniffBytes is how much sniff needs to see.
const sniffBytes = 4

// width is the number of bytes in a code unit.
func (f form) width() int { return forms[f].width }

// sniff tells the form of the text that starts raw, and the length in code units of its
// byte order mark. If raw gives no sign, the form is the current one.
func sniff(raw []byte, current form) (f form, mark int) {
	if len(raw) > 1 && raw[0] == '<' && raw[1] != 0 {
		return plain, 0
	}
	for _, f := range [...]form{plain, utf32LE, utf32BE, utf16LE, utf16BE} {
		if mark := forms[f].mark; bytes.HasPrefix(raw, []byte(mark)) {
			return f, len(mark) / f.width()
		}
	}
	for _, f := range [...]form{utf32LE, utf32BE, utf16LE, utf16BE, plain} {
		if len(raw) >= f.width() {
			if c := f.unit(raw); c == '<' || c < utf8.RuneSelf && classes[c]&space != 0 {
				return f, 0
			}
		}
	}
	switch {
	case bytes.HasPrefix(raw, []byte("\x4C\x6F\xA7\x94")): // <?xm
		return ebcdic, 0
	case current == iso2022 || len(raw) < current.width():
		return plain, 0
	}
	return current, 0
}

// unit reads the first code unit of raw.
func (f form) unit(raw []byte) uint32 {
	switch f {
	case utf16LE:
		return uint32(raw[0]) | uint32(raw[1])<<8
	case utf16BE:
		return uint32(raw[1]) | uint32(raw[0])<<8
	case utf32LE:
		return utf16LE.unit(raw) | utf16LE.unit(raw[2:])<<16
	case utf32BE:
		return utf16BE.unit(raw[2:]) | utf16BE.unit(raw)<<16
	case ebcdic:
		return fromEBCDIC(raw[0])
	}
	return uint32(raw[0])
}

// fromEBCDIC reads code page 037, and also the brackets and line end of 1047.
func fromEBCDIC(c byte) uint32 {
	switch c {
	case 0x15:
		return '\n'
	case 0xAD:
		return '['
	case 0xBD:
		return ']'
	}
	return uint32(charmap.CodePage037.DecodeByte(c))
}

// narrower gives a stand-in for text in any form, with one byte for each code unit:
// ASCII as itself, and the rest as bytes that are no markup and count as one character.
type narrower struct {
	form
	escape  int // how many bytes of an ISO 2022 escape are still to come
	shifted bool
}

func (n *narrower) append(dst, raw []byte) []byte {
	for width := n.width(); len(raw) >= width; raw = raw[width:] {
		switch c := n.unit(raw); {
		case n.form == iso2022 && n.hides(raw[0]), c >= 0xDC00 && c <= 0xDFFF:
			dst = append(dst, 0x80|byte(c)&0x3F)
		case c >= utf8.RuneSelf:
			dst = append(dst, 0xC0|byte(c)&0x3F)
		default:
			dst = append(dst, byte(c))
		}
	}
	return dst
}

// hides follows the shifts of ISO 2022, and reports whether c is anything but ASCII.
func (n *narrower) hides(c byte) bool {
	switch {
	case c == 0x1B:
		n.escape = 2
	case n.escape == 2:
		n.escape, n.shifted = 1, c == '$'
	case n.escape == 1:
		n.escape, n.shifted = 0, n.shifted || c == 'I'
	default:
		return n.shifted
	}
	return true
}
