package xmlscan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/transform"
)

const (
	utf8Mark    = "\uFEFF"
	ebcdicStart = "\x4C\x6F\xA7\x94" // <?xm
)

// Charset returns the charset parameter of a Content-Type header, or "".
func Charset(contentType string) string {
	for parameter := range strings.SplitSeq(contentType, ";") {
		if name, value, found := strings.Cut(parameter, "="); found && strings.EqualFold(trim(name), "charset") {
			return strings.Trim(value, " \t\"'")
		}
	}
	return ""
}

// ToUTF8 decodes a text as Scan does, whether or not it is XML. The result has no byte order mark, and
// if it declares an encoding that is UTF-8. The error is an *Error.
func ToUTF8(data []byte, charset string) ([]byte, error) {
	var dec decoder
	text, f := dec.appendUTF8(nil, data, charset)
	s := view(text)
	if f == nil && !utf8.Valid(text) {
		f = notInEncoding(validUTF8(s), "UTF-8", s)
	}
	if f != nil {
		return nil, f.in(s)
	}
	if d, _ := readDeclaration(s); d.encoding.end > 0 && !strings.EqualFold(s[d.encoding.start:d.encoding.end], "UTF-8") {
		text = slices.Replace(text, d.encoding.start, d.encoding.end, []byte("UTF-8")...)
	}
	return text, nil
}

// validUTF8 returns how many bytes at the start of s are UTF-8.
func validUTF8(s string) int {
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], replacement) {
			return i
		}
	}
	return len(s)
}

// A decoder remembers the last declaration and encoding, since a sender repeats them.
type decoder struct {
	declarationText []byte
	declared        declaration

	encodingName []byte
	transformer  transform.Transformer // nil for UTF-8
}

var noDeclaration declaration

func (dec *decoder) declaration(s string) (*declaration, *fault) {
	if byteAt(s, 0) == '<' && byteAt(s, 1) != '?' {
		return &noDeclaration, nil
	}
	if len(dec.declarationText) == 0 || !strings.HasPrefix(s, view(dec.declarationText)) {
		var f *fault
		dec.declared, f = readDeclaration(s)
		dec.declarationText = append(dec.declarationText[:0], s[:dec.declared.end]...)
		return &dec.declared, f
	}
	return &dec.declared, nil
}

// appendUTF8 decodes data by its first bytes, or else the charset, or else its declaration.
// UTF-8 is passed on unchecked. A fault's offset is in the result.
func (dec *decoder) appendUTF8(dst, data []byte, charset string) ([]byte, *fault) {
	s := view(data)
	if strings.HasPrefix(s, utf8Mark) {
		return append(dst, s[len(utf8Mark):]...), nil
	}
	if form, markSize := detectWideForm(s); form.unit > 0 {
		return form.appendUTF8(dst, data[markSize:])
	}
	name, at := charset, 0
	if name == "" && strings.HasPrefix(s, ebcdicStart) {
		name = declaredEBCDIC(data)
	} else if name == "" {
		// A fault in the declaration is found again when the result is scanned.
		declared, _ := dec.declaration(s)
		name, at = s[declared.encoding.start:declared.encoding.end], declared.encoding.start
	}
	if name != "" && name != view(dec.encodingName) {
		enc, known := findEncoding(name)
		if !known {
			return append(dst, s...), faultAt(at, "unknown encoding %q", brief(name))
		}
		if dec.encodingName, dec.transformer = append(dec.encodingName[:0], name...), nil; enc != nil {
			dec.transformer = enc.NewDecoder()
		}
	}
	if name == "" || dec.transformer == nil {
		return append(dst, s...), nil
	}
	dst = appendTransformed(dst, data, dec.transformer)
	// The decoders put U+FFFD for what they cannot read. Only GB 18030 has bytes of its own for that.
	if bad := bytes.Index(dst, []byte(replacement)); bad >= 0 && !strings.Contains(s, "\x84\x31\xA4\x37") {
		return dst, notInEncoding(bad, name, s)
	}
	return dst, nil
}

func appendTransformed(dst, data []byte, t transform.Transformer) []byte {
	t.Reset()
	for {
		dst = slices.Grow(dst, len(data)+padding)
		written, read, err := t.Transform(dst[len(dst):cap(dst)], data, true)
		dst, data = dst[:len(dst)+written], data[read:]
		switch {
		case err == nil:
			return dst
		case !errors.Is(err, transform.ErrShortDst):
			return append(dst, replacement...)
		}
	}
}

// findEncoding returns nil for UTF-8. That includes the names of UTF-16 and UTF-32,
// because a text that is really in one of those is known by its first bytes.
func findEncoding(name string) (_ encoding.Encoding, known bool) {
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(name)) {
	case "utf8", "utf16", "utf16le", "utf16be", "utf32", "utf32le", "utf32be",
		"unicode", "unicodefeff", "unicodefffe", "ucs2", "ucs4", "iso10646ucs2", "iso10646ucs4",
		"csutf8", "csutf16", "csutf16le", "csutf16be", "csutf32", "csutf32le", "csutf32be", "csunicode", "csucs4":
		return nil, true
	case "latin1":
		return charmap.ISO8859_1, true
	case "ascii":
		name = "US-ASCII"
	}
	if enc, _ := ianaindex.IANA.Encoding(name); enc != nil {
		return enc, true
	}
	enc, _ := htmlindex.Get(name)
	return enc, enc != nil && enc != encoding.Replacement
}

// declaredEBCDIC returns the name of an EBCDIC document's code page. They all spell the declaration alike.
func declaredEBCDIC(data []byte) string {
	const longestDeclaration = 256
	head := view(appendTransformed(nil, data[:min(len(data), longestDeclaration)], charmap.CodePage037.NewDecoder()))
	if d, _ := readDeclaration(head); d.encoding.end > 0 {
		return head[d.encoding.start:d.encoding.end]
	}
	return "IBM037"
}

// A wideForm is UTF-16 or UTF-32.
type wideForm struct {
	unit      int
	bigEndian bool
}

// detectWideForm goes by a byte order mark, or else by the zeros of a first character in ASCII.
func detectWideForm(s string) (form wideForm, markSize int) {
	switch {
	case len(s) < 2 || s[0] != 0 && s[0] < 0xFE && s[1] != 0:
		return wideForm{}, 0
	case strings.HasPrefix(s, "\x00\x00\xFE\xFF"):
		return wideForm{4, true}, 4
	case strings.HasPrefix(s, "\xFF\xFE\x00\x00"):
		return wideForm{4, false}, 4
	case strings.HasPrefix(s, "\xFE\xFF"):
		return wideForm{2, true}, 2
	case strings.HasPrefix(s, "\xFF\xFE"):
		return wideForm{2, false}, 2
	case strings.HasPrefix(s, "\x00\x00\x00"):
		return wideForm{4, true}, 0
	case strings.HasPrefix(s[1:], "\x00\x00\x00"):
		return wideForm{4, false}, 0
	case s[0] == 0 || s[1] == 0:
		return wideForm{2, s[0] == 0}, 0
	}
	return wideForm{}, 0
}

func (form wideForm) appendUTF8(dst, data []byte) ([]byte, *fault) {
	for len(data) > 0 {
		r, size := form.read(data), form.unit
		if size == 2 && utf16.IsSurrogate(r) {
			if pair := utf16.DecodeRune(r, form.read(data[size:])); pair != utf8.RuneError {
				r, size = pair, 2*size
			}
		}
		if !utf8.ValidRune(r) {
			return dst, faultAt(len(dst), "the text begins as UTF-%d, but these bytes are not a character of it", 8*form.unit)
		}
		dst, data = utf8.AppendRune(dst, r), data[size:]
	}
	return dst, nil
}

// read returns the first unit of data, or -1 if that is cut short.
func (form wideForm) read(data []byte) rune {
	switch {
	case len(data) < form.unit:
		return -1
	case form == wideForm{2, false}:
		return rune(binary.LittleEndian.Uint16(data))
	case form == wideForm{2, true}:
		return rune(binary.BigEndian.Uint16(data))
	case form.bigEndian:
		return rune(binary.BigEndian.Uint32(data))
	}
	return rune(binary.LittleEndian.Uint32(data))
}
