package xmlscan

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Value returns all the text inside an element, trimmed of white space and in Unicode NFC.
func (d *Document) Value(e int32) string {
	n := &d.Elements[e].node
	if n.value == verbatim {
		return trim(d.content(n))
	}
	if n.value == undecoded {
		if d.Elements[e].Next == e+1 {
			d.remember(n, d.compose(trim(d.decodeText(d.content(n)))))
		} else {
			d.decodeBranches()
		}
	}
	if n.value < 0 {
		return norm.NFC.String(d.values[-n.value-1])
	}
	return d.values[n.value-1]
}

// AttrValue returns an attribute's value, trimmed of white space and in Unicode NFC.
func (d *Document) AttrValue(a int32) string {
	n := &d.Attrs[a].node
	if n.value == verbatim {
		return trim(d.content(n))
	}
	return d.attrForms(n)[1]
}

// LacksValue is a quick test that none of an element's attributes has a value. It may say no in doubt.
func (d *Document) LacksValue(e int32, value string) bool {
	el := &d.Elements[e]
	for a := el.Attr; a < el.AttrEnd; a++ {
		n := &d.Attrs[a].node
		if n.value != verbatim || int(n.contentEnd-n.content) >= len(value) && trim(d.content(n)) == value {
			return false
		}
	}
	return true
}

// AttrText returns an attribute's value as XML defines it, neither trimmed nor composed.
func (d *Document) AttrText(a int32) string {
	n := &d.Attrs[a].node
	if n.value == verbatim {
		return d.content(n)
	}
	return d.attrForms(n)[0]
}

// attrForms returns an attribute's text and value.
func (d *Document) attrForms(n *node) []string {
	if n.value == undecoded {
		text := d.decodeAttr(d.content(n))
		d.remember(n, text)
		d.values = append(d.values, d.compose(trim(text)))
	}
	return d.values[n.value-1:]
}

func (d *Document) remember(n *node, value string) {
	d.values = append(d.values, value)
	n.value = int32(len(d.values))
}

func (d *Document) decodeText(raw string) string {
	if !strings.ContainsAny(raw, "<&\r") {
		return raw
	}
	start := len(d.store)
	d.store = appendCharacters(d.store, raw)
	return view(d.store[start:])
}

func (d *Document) decodeAttr(raw string) string {
	if !strings.ContainsAny(raw, "&\t\n\r") {
		return raw
	}
	start := len(d.store)
	d.store = appendDecoded(d.store, raw, inAttribute)
	return view(d.store[start:])
}

func (d *Document) compose(s string) string {
	if isComposed(s) {
		return s
	}
	start := len(d.store)
	d.store = d.appendComposed(d.store, s)
	return view(d.store[start:])
}

// isComposed is a quick test of NFC, which may say no in doubt.
func isComposed(s string) bool { return norm.NFC.QuickSpanString(s) == len(s) }

// appendComposed appends s in NFC. Unlike norm's Append, it leaves what dst holds as it is.
func (d *Document) appendComposed(dst []byte, s string) []byte {
	composer := &d.workspace().composer
	for composer.InitString(norm.NFC, s); !composer.Done(); {
		dst = append(dst, composer.Next()...)
	}
	return dst
}

// decodeBranches finds the values of all the elements that have children. They are parts
// of one string, the whole document's text, so nesting costs neither time nor memory.
func (d *Document) decodeBranches() {
	const unknown = -1
	w := d.workspace()
	starts := w.indexes[:0] // for each open element, where its trimmed text begins after base
	base := len(d.store)
	var end, seam int32 // the end of the trimmed text so far; the last place where two runs may compose
	d.traverse(0, func(kind TokenKind, e int32, raw string) {
		switch kind {
		case Start:
			starts = append(starts, unknown)
		case Text:
			from := len(d.store)
			d.appendRun(raw)
			run := view(d.store[from:])
			trimmed := trim(run)
			if trimmed == "" {
				return
			}
			if run[0] >= utf8.RuneSelf && !norm.NFC.PropertiesString(run).BoundaryBefore() {
				seam = int32(from - base)
			}
			first := int32(from - base + skipSpace(run, 0))
			for i := len(starts) - 1; i >= 0 && starts[i] == unknown; i-- {
				starts[i] = first
			}
			end = first + int32(len(trimmed))
		default:
			start, el := starts[len(starts)-1], &d.Elements[e]
			starts = starts[:len(starts)-1]
			if el.value != undecoded {
				return
			}
			if start == unknown {
				start = end
			}
			if d.remember(&el.node, view(d.store[base:][start:end])); seam > start {
				el.value = -el.value
			}
		}
	})
	w.indexes = starts
}

// appendRun adds the characters between two tags to the store, in NFC.
func (d *Document) appendRun(raw string) {
	from, w := len(d.store), d.work
	if skip(raw, 0, plainText) == len(raw) {
		d.store = append(d.store, raw...)
	} else if d.store = appendCharacters(d.store, raw); !isComposed(view(d.store[from:])) {
		w.bytes = append(w.bytes[:0], d.store[from:]...)
		d.store = d.appendComposed(d.store[:from], view(w.bytes))
	}
}
