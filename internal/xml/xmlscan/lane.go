package xmlscan

import (
	"encoding/binary"
	"unsafe"
)

// A lane reads the text with no checks of bounds. Every loop in it stops at the zero bytes that follow the text.
type lane struct{ start unsafe.Pointer }

func (d *Document) lane() lane { return lane{unsafe.Pointer(unsafe.StringData(d.text))} }

func (l lane) at(i int) byte { return *(*byte)(unsafe.Add(l.start, i)) }

func (l lane) word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(l.start, i))[:])
}

func (l lane) skip(i int, classes uint8) int {
	for class[l.at(i)]&classes != 0 {
		i++
	}
	return i
}

// same compares n bytes at two places. The first has at least n before the end of the text, and no zero among them.
func (l lane) same(a, b, n int) bool {
	for ; n >= 8; a, b, n = a+8, b+8, n-8 {
		if l.word(a) != l.word(b) {
			return false
		}
	}
	return (l.word(a)^l.word(b))&(1<<(uint(n)*8&63)-1) == 0
}

// plainRun is the fast lane inside the root element. It passes plain text and the usual tags, and stops at
// anything else: a reference, a comment, a declaration, a wide character, a limit or a mistake. That, and
// only that, is left to the general code, so the lane accepts nothing by its own rules and reports nothing.
func (d *Document) plainRun(i int) int {
	l, w := d.lane(), d.work
	elements, open, depth := d.Elements, w.open, w.depth
	for open >= 0 {
		if l.at(i) != '<' {
			i = l.skipText(i)
		}
		if l.at(i) != '<' {
			break
		}
		if l.at(i+1) == '/' {
			el := &elements[open]
			n := int(el.nameEnd - el.name)
			if open == w.scope.owner && open > 0 || !l.same(int(el.name), i+2, n) || l.at(i+2+n) != '>' {
				break
			}
			if el.contentEnd, el.Next = int32(i), int32(len(elements)); el.Next != open+1 {
				el.value = undecoded
			}
			open, depth, i = el.Parent, depth-1, i+n+len("</>")
			continue
		}
		if class[l.at(i+1)]&nameStart == 0 || depth >= w.limits.Depth || len(elements) == cap(elements) {
			break
		}
		e := len(elements)
		el, end := &elements[:e+1][e], l.skip(i+2, nameChar)
		el.Parent, el.Attr, el.AttrEnd = open, int32(len(d.Attrs)), int32(len(d.Attrs))
		el.name, el.local, el.nameEnd, el.binding, el.value = int32(i+1), int32(i+1), int32(end), w.scope.unprefixed, verbatim
		el.nameClass = nameClass(end-i-1, l.at(i+1), l.at(end-1))
		if l.at(end) != '>' {
			if end = d.plainTag(l, el); end < 0 {
				d.Attrs = d.Attrs[:el.Attr]
				break
			}
		}
		elements, i = elements[:e+1], end+1
		if el.content = int32(i); l.at(end-1) == '/' {
			el.contentEnd, el.Next = int32(i), int32(e+1)
		} else {
			open, depth = int32(e), depth+1
		}
	}
	d.Elements, w.open, w.depth = elements, open, depth
	return i
}

// plainTag reads what follows the first name in a start tag. It returns the offset of the >, or -1.
func (d *Document) plainTag(l lane, el *Element) int {
	i := int(el.nameEnd)
	if l.at(i) == ':' {
		if class[l.at(i+1)]&nameStart == 0 {
			return -1
		}
		el.local, i = int32(i+1), l.skip(i+2, nameChar)
		if el.nameEnd = int32(i); d.resolve(&el.node) != nil {
			return -1
		}
		el.nameClass = classOf(d.local(&el.node))
	}
	for class[l.at(i)]&space != 0 {
		if i = l.skip(i+1, space); class[l.at(i)]&nameStart == 0 {
			break
		}
		if i = d.plainAttribute(l, i); i < 0 {
			return -1
		}
	}
	if l.at(i) == '/' {
		i++
	}
	el.AttrEnd = int32(len(d.Attrs))
	count := int(el.AttrEnd - el.Attr)
	if l.at(i) != '>' || count > 1 && (count > d.work.limits.Attributes || d.resolveAttributes(d.Attrs[el.Attr:]) != nil) {
		return -1
	}
	return i
}

// plainAttribute adds an attribute that is plain and declares nothing. It returns the offset after it, or -1.
func (d *Document) plainAttribute(l lane, name int) int {
	const xmlns = 'x' | 'm'<<8 | 'l'<<16 | 'n'<<24 | 's'<<32
	d.Attrs = append(d.Attrs, Attr{})
	a := &d.Attrs[len(d.Attrs)-1].node
	if l.word(name)&(1<<40-1) == xmlns || !l.attribute(a, name) {
		return -1
	}
	return int(a.contentEnd) + 1
}

// attribute reads into a an attribute with no prefix and a plain value, if that is what begins at name.
func (l lane) attribute(a *node, name int) bool {
	nameEnd := l.skip(name, nameChar)
	if class[l.at(name)]&nameStart == 0 || l.at(nameEnd) != '=' {
		return false
	}
	quote := l.at(nameEnd + 1)
	if quote != '"' && quote != '\'' {
		return false
	}
	end := l.skip(nameEnd+2, plainValue)
	a.name, a.local, a.nameEnd, a.content, a.contentEnd = int32(name), int32(name), int32(nameEnd), int32(nameEnd+2), int32(end)
	return l.at(end) == quote
}
