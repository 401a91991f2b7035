// Package xmlscan checks that bytes are a well-formed XML document with
// namespaces, and indexes its elements and attributes.
//
// A scan first makes a UTF-8 text that needs no DOCTYPE to be understood, then
// records offsets into it. Values are decoded only when they are asked for.
package xmlscan

import (
	"slices"
	"strings"
	"unsafe"
)

// Document is a scanned document. The zero value is ready for Scan, and reuses its memory.
//
// The strings that it returns are valid until the next Scan. Reading fills
// caches, so a Document belongs to one goroutine at a time.
type Document struct {
	// Elements are in document order; the root is the first.
	Elements []Element
	// Attrs includes the DOCTYPE's defaults, and leaves out namespace declarations.
	Attrs []Attr
	// Controls counts the control characters that were read as U+FFFD.
	Controls int

	// text is the document in UTF-8, with entities expanded and defaults written in.
	text     string
	prolog   int  // where text goes on after the XML declaration
	doctype  span // empty, at prolog, if there is none
	bindings []binding

	// What reading has worked out so far. store only grows, so views into it last.
	values    []string
	store     []byte
	timeline  []rebinding
	twinships []twinship

	work *workspace
}

// Element is a place in the tree. The children of e are
//
//	for c := e + 1; c < Elements[e].Next; c = Elements[c].Next
type Element struct {
	// Parent is -1 for the root. Next is the index after the element's subtree.
	Parent, Next int32
	// Attrs[Attr:AttrEnd] are the element's attributes.
	Attr, AttrEnd int32
	node
	nameClass uint8
}

// Attr is an attribute, to be read through its Document.
type Attr struct{ node }

// A node locates an element or an attribute in the text.
type node struct {
	name, local, nameEnd int32
	// content lies between the tags or the quotes.
	content, contentEnd int32
	binding             int32
	// value is verbatim, undecoded, or one more than an index of Document.values,
	// negated if that value has yet to be composed.
	value int32
}

const (
	verbatim  = 0 // the content is ASCII that stands for itself
	undecoded = -1 << 31
)

type span struct{ start, end int }

// Local returns an element's name without its prefix.
func (d *Document) Local(e int32) string { return d.local(&d.Elements[e].node) }

// Prefix returns the prefix that an element's name was written with, or "".
func (d *Document) Prefix(e int32) string { return d.bindings[d.Elements[e].binding].prefix }

// URI returns an element's namespace, or "".
func (d *Document) URI(e int32) string { return d.bindings[d.Elements[e].binding].uri }

// AttrLocal returns an attribute's name without its prefix.
func (d *Document) AttrLocal(a int32) string { return d.local(&d.Attrs[a].node) }

// AttrPrefix returns the prefix that an attribute's name was written with, or "".
func (d *Document) AttrPrefix(a int32) string { return d.bindings[d.Attrs[a].binding].prefix }

// AttrURI returns an attribute's namespace, or "".
func (d *Document) AttrURI(a int32) string { return d.bindings[d.Attrs[a].binding].uri }

func (d *Document) local(n *node) string   { return d.text[n.local:n.nameEnd] }
func (d *Document) name(n *node) string    { return d.text[n.name:n.nameEnd] }
func (d *Document) content(n *node) string { return d.text[n.content:n.contentEnd] }

// end returns the offset after an element's last tag.
func (d *Document) end(el *Element) int {
	if d.text[el.content-2] == '/' {
		return int(el.content)
	}
	afterName := int(el.contentEnd+el.nameEnd-el.name) + len("</")
	return skipSpace(d.text, afterName) + len(">")
}

// ContentAddress returns where an element's content begins, to prefetch it.
func (d *Document) ContentAddress(e int32) uintptr {
	return uintptr(unsafe.Pointer(unsafe.StringData(d.text))) + uintptr(d.Elements[e].content)
}

// Clone returns a copy that shares nothing with d and has no room to spare.
func (d *Document) Clone() *Document {
	c := &Document{
		Elements: exactCopy(d.Elements),
		Attrs:    exactCopy(d.Attrs),
		text:     strings.Clone(d.text),
		prolog:   d.prolog,
		doctype:  d.doctype,
		bindings: exactCopy(d.bindings),
	}
	for i := range c.Elements {
		c.Elements[i].forgetValue()
	}
	for i := range c.Attrs {
		c.Attrs[i].forgetValue()
	}
	for i := range c.bindings {
		b := &c.bindings[i]
		b.prefix, b.uri = strings.Clone(b.prefix), strings.Clone(b.uri)
	}
	return c
}

func (n *node) forgetValue() {
	if n.value != verbatim {
		n.value = undecoded
	}
}

func exactCopy[T any](s []T) []T { return slices.Clip(slices.Clone(s)) }

// view returns b as a string, which is valid until b is changed.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// NameBit sorts local names into 64 classes, so that a set of names can be told from most others by a mask.
func NameBit(local string) uint64 { return 1 << classOf(local) }

func classOf(local string) uint8 { return nameClass(len(local), local[0], local[len(local)-1]) }

func nameClass(length int, first, last byte) uint8 { return (uint8(length)*9 + first*3 + last*5) & 63 }

// NameBit is NameBit of an element's local name.
func (d *Document) NameBit(e int32) uint64 { return d.Elements[e].nameBit() }

func (el *Element) nameBit() uint64 { return 1 << (el.nameClass & 63) }

// SiblingNamed returns the first with a local name among e and its siblings before end, or else end. It also counts those passed.
func (d *Document) SiblingNamed(e, end int32, local string) (found int32, passed int) {
	class := classOf(local)
	for ; e < end; passed++ {
		el := &d.Elements[e]
		if el.nameClass == class && d.local(&el.node) == local {
			break
		}
		e = el.Next
	}
	return e, passed
}

// Seek returns the first element in [e, end) whose NameBit is in the mask, or else end.
func (d *Document) Seek(e, end int32, mask uint64) int32 {
	elements := d.Elements[e:end]
	for i := range elements {
		if elements[i].nameBit()&mask != 0 {
			return e + int32(i)
		}
	}
	return end
}
