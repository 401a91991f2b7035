package xmlscan

import "unicode/utf8"

type escapes [utf8.RuneSelf]string

var (
	textEscapes = newEscapes(escapes{'<': "&lt;", '>': "&gt;", '&': "&amp;", '\r': "&#13;"})
	attrEscapes = newEscapes(escapes{'<': "&lt;", '>': "&gt;", '&': "&amp;", '\r': "&#13;", '\n': "&#10;", '\t': "&#9;", '"': "&quot;"})
)

const replacement = string(utf8.RuneError)

func newEscapes(table escapes) *escapes {
	for c := range table {
		if class[c]&legal == 0 {
			table[c] = replacement
		}
	}
	return &table
}

// AppendText appends s escaped as an element's text. What XML cannot hold becomes U+FFFD.
func AppendText(dst []byte, s string) []byte { return textEscapes.append(dst, s) }

// AppendAttrText is AppendText for an attribute's value in double quotes.
func AppendAttrText(dst []byte, s string) []byte { return attrEscapes.append(dst, s) }

func (table *escapes) append(dst []byte, s string) []byte {
	copied := 0
	for i := skip(s, 0, unescaped); i < len(s); {
		escape, size := "", 1
		if c := s[i]; c < utf8.RuneSelf {
			escape = table[c]
		} else {
			var r rune
			if r, size = utf8.DecodeRuneInString(s[i:]); size == 1 || !isChar(r) {
				escape = replacement
			}
		}
		if escape != "" {
			dst = append(append(dst, s[copied:i]...), escape...)
			copied = i + size
		}
		i = skip(s, i+size, unescaped)
	}
	return append(dst, s[copied:]...)
}
