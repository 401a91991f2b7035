package xmlscan

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const schemaInstanceNamespace = "http://www.w3.org/2001/XMLSchema-instance"

// AppendElement appends a copy of e that stands alone: it declares the namespaces that its
// names use, and those whose prefixes its values and text mention. underDefaultNS says
// that the copy goes where a default namespace is in force.
func (d *Document) AppendElement(dst []byte, e int32, underDefaultNS bool) []byte {
	el := &d.Elements[e]
	dst = append(dst, d.text[el.name-1:el.nameEnd]...)
	if underDefaultNS || len(d.bindings) > builtInBindings && d.bindings[builtInBindings].owner < e {
		for _, index := range d.inherited(e) {
			b := &d.bindings[index]
			if b.needed = false; b.uri != "" || underDefaultNS {
				dst = b.appendDeclaration(dst)
			}
		}
	}
	return append(dst, d.text[el.nameEnd:d.end(el)]...)
}

// AppendContent appends a copy of what is inside e, with each child as AppendElement gives it.
func (d *Document) AppendContent(dst []byte, e int32, underDefaultNS bool) []byte {
	el := &d.Elements[e]
	at := int(el.content)
	for c := e + 1; c < el.Next; c = d.Elements[c].Next {
		dst = d.appendLooseRun(dst, d.text[at:d.Elements[c].name-1])
		dst = d.AppendElement(dst, c, underDefaultNS)
		at = d.end(&d.Elements[c])
	}
	return d.appendLooseRun(dst, d.text[at:el.contentEnd])
}

// appendLooseRun escapes text afresh, so that it cannot make ]]> or a line end with what it is put next to.
func (d *Document) appendLooseRun(dst []byte, run string) []byte {
	w := d.workspace()
	for run != "" {
		kind, raw, rest := cutToken(run)
		if kind == Text {
			w.bytes = appendCharacters(w.bytes[:0], raw)
			dst = AppendText(dst, view(w.bytes))
		} else {
			dst = append(dst, run[:len(run)-len(rest)]...)
		}
		run = rest
	}
	return dst
}

func (b *binding) appendDeclaration(dst []byte) []byte {
	dst = append(dst, " xmlns"...)
	if b.prefix != "" {
		dst = append(append(dst, ':'), b.prefix...)
	}
	return append(AppendAttrText(append(dst, `="`...), b.uri), '"')
}

// inherited marks as needed, and returns, the bindings from outside top that a copy of it needs.
func (d *Document) inherited(top int32) []int32 {
	w := d.workspace()
	w.indexes = w.indexes[:0]
	for e := top; e < d.Elements[top].Next; e++ {
		el := &d.Elements[e]
		d.need(el.binding, top)
		for a := el.Attr; a < el.AttrEnd; a++ {
			if b := d.Attrs[a].binding; b != noNamespace {
				d.need(b, top)
				if d.AttrLocal(a) == "type" && d.AttrURI(a) == schemaInstanceNamespace && IsName(d.AttrValue(a)) {
					d.need(max(d.bindingAt("", e), noNamespace), top)
				}
			}
		}
	}
	if d.mayInheritPrefix(top) {
		d.traverse(top, func(kind TokenKind, e int32, raw string) {
			if kind == Start {
				for a := d.Elements[e].Attr; a < d.Elements[e].AttrEnd; a++ {
					d.needMentioned(d.AttrText(a), e, top)
				}
			}
			if strings.ContainsAny(raw, "<&") {
				w.bytes = appendCharacters(w.bytes[:0], raw)
				raw = view(w.bytes)
			}
			d.needMentioned(raw, e, top)
		})
	}
	slices.Sort(w.indexes)
	return w.indexes
}

// mayInheritPrefix is false where top plainly has no prefix from outside that it could yet need.
func (d *Document) mayInheritPrefix(top int32) bool {
	return len(d.bindings) > fewBindings || slices.ContainsFunc(d.bindings[builtInBindings:], func(b binding) bool {
		return b.prefix != "" && b.owner < top && !b.needed
	})
}

func (d *Document) need(index, top int32) {
	if index == unbound {
		return
	}
	if b := &d.bindings[index]; b.owner < top && !b.needed && b.prefix != "xml" {
		b.needed = true
		d.work.indexes = append(d.work.indexes, index)
	}
}

// needMentioned finds what may be qualified names in a text that stands in e.
func (d *Document) needMentioned(text string, e, top int32) {
	for {
		before, after, found := strings.Cut(text, ":")
		if !found {
			return
		}
		if skipNameChars(after, 0) > 0 || strings.HasPrefix(after, "*") {
			if prefix := trailingName(before); prefix != "" {
				d.need(d.bindingAt(prefix, e), top)
			}
		}
		text = after
	}
}

// trailingName returns the longest name that s ends with.
func trailingName(s string) string {
	start := len(s)
	for i := len(s); i > 0; {
		r, size := utf8.DecodeLastRuneInString(s[:i])
		i -= size
		switch {
		case class[s[i]]&nameStart != 0 || isWideNameStart(r):
			start = i
		case class[s[i]]&nameChar == 0 && !isWideNameChar(r):
			return s[start:]
		}
	}
	return s[start:]
}
