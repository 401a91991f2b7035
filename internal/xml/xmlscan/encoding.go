package xmlscan

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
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

// ToUTF8 decodes a text as Scan does, whether or not it is XML. The result has no byte order mark, no raw control
// characters and no zeros at its end, and if it declares an encoding that is UTF-8. The error is an *Error.
func ToUTF8(data []byte, charset string) ([]byte, error) {
	var dec decoder
	text, f := dec.appendUTF8(nil, data, charset)
	s := view(text)
	if f == nil && !utf8.Valid(text) {
		f = notUTF8(s, validUTF8(s))
	}
	if f != nil {
		return nil, f.in(s)
	}
	if end := len(strings.TrimRight(s, "\x00 \t\r\n")); strings.Contains(s[end:], "\x00") {
		text = text[:end]
	}
	text = bytes.Map(withoutControl, text)
	s = view(text)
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
	encoding     encoding.Encoding // nil for UTF-8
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
	if wide := wideFormOf(s); wide != nil {
		if half := len(s) % wide.width; strings.Trim(s[len(s)-half:], "\x00") == "" {
			data = data[:len(s)-half]
		}
		return appendConverted(dst, data, wide.encoding, wide.name)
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
		dec.encodingName, dec.encoding = append(dec.encodingName[:0], name...), enc
	}
	if name == "" || dec.encoding == nil {
		return append(dst, s...), nil
	}
	return appendConverted(dst, data, dec.encoding, name)
}

func appendConverted(dst, data []byte, enc encoding.Encoding, name string) ([]byte, *fault) {
	dst, _, err := transform.Append(enc.NewDecoder(), slices.Grow(dst, len(data)+padding), data)
	if err != nil {
		return dst, notInEncoding(len(dst), name)
	}
	// A decoder puts U+FFFD for what it cannot read. In Windows-1252 that is one of five control characters.
	bad := bytes.Index(dst, []byte(replacement))
	if bad < 0 || enc == charmap.Windows1252 || spellsReplacement(data, enc) {
		return dst, nil
	}
	return dst, notInEncoding(bad, name)
}

// spellsReplacement reports whether data has an encoding's own bytes for U+FFFD.
func spellsReplacement(data []byte, enc encoding.Encoding) bool {
	mark, _ := enc.NewEncoder().String(" ")
	own, err := enc.NewEncoder().String(" " + replacement)
	return err == nil && bytes.Contains(data, []byte(own[len(mark):]))
}

func notInEncoding(at int, name string) *fault {
	return faultAt(at, "these bytes are not valid in the encoding %s; name the right one in the XML declaration", name)
}

func notUTF8(s string, at int) *fault {
	if !utf8.FullRuneInString(s[at:]) {
		return faultAt(at, "the text ends in the middle of a UTF-8 character")
	}
	return notInEncoding(at, "UTF-8")
}

var withoutDashes = strings.NewReplacer("-", "", "_", "")

// findEncoding returns nil for UTF-8. That includes the names of UTF-16 and UTF-32,
// because a text that is really in one of those is known by its first bytes.
func findEncoding(name string) (_ encoding.Encoding, known bool) {
	switch strings.ToLower(withoutDashes.Replace(name)) {
	case "utf8", "utf16", "utf16le", "utf16be", "utf32", "utf32le", "utf32be",
		"unicode", "unicodefeff", "unicodefffe", "ucs2", "ucs4", "iso10646ucs2", "iso10646ucs4",
		"csutf8", "csutf16", "csutf16le", "csutf16be", "csutf32", "csutf32le", "csutf32be", "csunicode", "csucs4":
		return nil, true
	case "latin1", "iso88591", "88591", "ascii", "usascii":
		return charmap.Windows1252, true
	}
	if enc, _ := htmlindex.Get(name); enc != nil && enc != encoding.Replacement {
		return enc, true
	}
	enc, _ := ianaindex.IANA.Encoding(name)
	if standard, _ := ianaindex.MIME.Name(enc); standard == "US-ASCII" || standard == "ISO-8859-1" {
		return charmap.Windows1252, true
	}
	return enc, enc != nil
}

// declaredEBCDIC returns the name of an EBCDIC document's code page. They all spell the declaration alike.
func declaredEBCDIC(data []byte) string {
	const longestDeclaration = 256
	head, _ := charmap.CodePage037.NewDecoder().String(view(data[:min(len(data), longestDeclaration)]))
	if d, _ := readDeclaration(head); d.encoding.end > 0 {
		return head[d.encoding.start:d.encoding.end]
	}
	return "IBM037"
}

// A wideForm is UTF-16 or UTF-32, in one byte order.
type wideForm struct {
	name     string
	width    int
	encoding encoding.Encoding
}

var (
	utf16LE = wideForm{"UTF-16", 2, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}
	utf16BE = wideForm{"UTF-16", 2, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)}
	utf32LE = wideForm{"UTF-32", 4, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)}
	utf32BE = wideForm{"UTF-32", 4, utf32.UTF32(utf32.BigEndian, utf32.UseBOM)}
)

// wideFormOf goes by a byte order mark, or else by the zeros of a first character in ASCII. It returns nil if there is neither.
func wideFormOf(s string) *wideForm {
	switch {
	case len(s) < 2 || s[0] != 0 && s[0] < 0xFE && s[1] != 0:
		return nil
	case strings.HasPrefix(s, "\x00\x00\xFE\xFF"), strings.HasPrefix(s, "\x00\x00\x00"):
		return &utf32BE
	case strings.HasPrefix(s, "\xFF\xFE\x00\x00"), strings.HasPrefix(s[1:], "\x00\x00\x00"):
		return &utf32LE
	case strings.HasPrefix(s, "\xFE\xFF"), s[0] == 0:
		return &utf16BE
	case strings.HasPrefix(s, "\xFF\xFE"), s[1] == 0:
		return &utf16LE
	}
	return nil
}
