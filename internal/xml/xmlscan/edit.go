package xmlscan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// Edit gives new text to an element, or to one of its attributes.
type Edit struct {
	// Attribute counts among those of the Element, and is -1 for the element itself.
	Element, Attribute int32
	Text               string
	// Removes is set to take out the whole element or attribute.
	Removes bool
}

// A splice puts markup in the place of a span.
type splice struct {
	span
	markup []byte
}

// Edited returns the data that d was scanned from, with some edits, in its own encoding. Of those that overlap, the outermost
// is made, and then the first. A DOCTYPE that declares entities or attributes is left out, as it could hold what is replaced.
func (d *Document) Edited(data []byte, charset string, edits []Edit) ([]byte, error) {
	narrow, escape := d.narrowEncoding(data, charset), func(markup []byte) []byte { return markup }
	if narrow != nil {
		escape = inASCII
	}
	var splices []splice
	if d.work.dtd.changesContent() {
		splices = append(splices, splice{span: d.doctype})
	}
	for _, edit := range edits {
		if edit.Removes && edit.Element == 0 && edit.Attribute < 0 {
			return nil, errors.New("the root element cannot be removed")
		}
		splices = append(splices, d.spliceOf(edit, escape))
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	splices = slices.CompactFunc(splices, func(a, b splice) bool { return a.span == b.span })
	text, copied := make([]byte, 0, len(d.text)), 0
	for _, s := range splices {
		if s.start >= copied {
			text, copied = append(append(text, d.text[copied:s.start]...), s.markup...), s.end
		}
	}
	return encodedLike(append(text, d.text[copied:]...), data, narrow)
}

func (d *Document) spliceOf(edit Edit, escape func([]byte) []byte) splice {
	el := &d.Elements[edit.Element]
	if edit.Attribute >= 0 {
		a := &d.Attrs[el.Attr+edit.Attribute]
		if edit.Removes {
			return splice{span: span{len(strings.TrimRight(d.text[:a.name], " \t\r\n")), int(a.contentEnd) + len(`"`)}}
		}
		markup := escape(AppendAttrText(nil, edit.Text))
		if d.text[a.contentEnd] == '\'' {
			markup = bytes.ReplaceAll(markup, []byte("'"), []byte("&apos;"))
		}
		return splice{span{int(a.content), int(a.contentEnd)}, markup}
	}
	switch end := d.end(el); {
	case edit.Removes:
		// Text that ends in ]] must not come to stand before a >.
		if start := int(el.name) - len("<"); d.text[start-1] == ']' {
			return splice{span{start, end}, []byte("<!---->")}
		}
		return splice{span: span{int(el.name) - len("<"), end}}
	case end == int(el.content) && edit.Text != "":
		return splice{span{end - len("/>"), end}, append(escape(AppendText([]byte(">"), edit.Text)), "</"+d.name(&el.node)+">"...)}
	}
	return splice{span{int(el.content), int(el.contentEnd)}, escape(AppendText(nil, edit.Text))}
}

// inASCII writes all other characters as references. Many an encoding is read as a larger one,
// such as ISO-8859-1 as Windows-1252, whose bytes a stricter reader would take for other characters.
func inASCII(markup []byte) (ascii []byte) {
	for _, r := range string(markup) {
		if r < utf8.RuneSelf {
			ascii = append(ascii, byte(r))
		} else {
			ascii = fmt.Appendf(ascii, "&#%d;", r)
		}
	}
	return ascii
}

// narrowEncoding returns the encoding of the data that d was scanned from, or nil if that is one of Unicode's.
func (d *Document) narrowEncoding(data []byte, charset string) encoding.Encoding {
	if bytes.HasPrefix(data, []byte(utf8Mark)) || wideFormOf(view(data)) != nil {
		return nil
	}
	declared, _ := readDeclaration(d.text)
	name := cmp.Or(charset, d.text[declared.encoding.start:declared.encoding.end])
	if name == "" && bytes.HasPrefix(data, []byte(ebcdicStart)) {
		name = declaredEBCDIC(data)
	}
	enc, _ := findEncoding(cmp.Or(name, "UTF-8"))
	return enc
}

// encodedLike undoes appendUTF8.
func encodedLike(text, original []byte, narrow encoding.Encoding) ([]byte, error) {
	if narrow != nil {
		return encoding.HTMLEscapeUnsupported(narrow.NewEncoder()).Bytes(text)
	}
	if bytes.HasPrefix(original, []byte(utf8Mark)) {
		return append([]byte(utf8Mark), text...), nil
	}
	wide := wideFormOf(view(original))
	if wide == nil {
		return text, nil
	}
	data, err := wide.encoding.NewEncoder().Bytes(text)
	if err == nil && !bytes.HasPrefix(original, data[:wide.width]) {
		data = data[wide.width:] // The original has no byte order mark.
	}
	return data, err
}
