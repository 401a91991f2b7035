package xmlscan

import (
	"sort"
	"strings"
)

// An expander rewrites a document into XML 1.0 that needs no DOCTYPE, so that
// neither scanning nor copying has to know of entities and defaults.
//
// It checks only what the rewriting would hide. Where the document's own text is
// malformed it copies the rest, and the scan of the result says what is wrong.
type expander struct {
	limits    *Limits
	version11 bool

	out     []byte
	origins []origin
	value   []byte
	spent   int // of the expansion limit
	nesting int // of entities
	tags    int
	// controls counts those that were replaced in attributes, which the scan will not see.
	controls int
}

// An origin says where the rewritten text from an offset on came from.
type origin struct {
	out, source int
	entity      *entity // if set, it all came from the reference at source
}

// expandedBody is body for a document that must be rewritten first.
func (d *Document) expandedBody(root int, declared *declaration) *fault {
	w := d.work
	if w.dtd == nil {
		w.dtd = newDTD(&w.limits, declared)
	}
	t := w.dtd
	t.out = append(w.expanded[:0], d.text[:root]...)
	if f := t.content(d.text, root); f != nil {
		return f
	}
	w.expanded, d.Controls = t.out, t.controls
	if f := d.setText(&w.expanded); f != nil {
		return f
	}
	f := d.body(root)
	if f != nil {
		var from *entity
		if f.at, from = t.origin(f.at); from != nil {
			f.cause += from.mention()
		}
	}
	return f
}

// origin returns the offset in the source of one in the text.
func (t *dtd) origin(at int) (int, *entity) {
	if t == nil {
		return at, nil
	}
	after := sort.Search(len(t.origins), func(i int) bool { return t.origins[i].out > at })
	if after == 0 {
		return at, nil
	}
	o := t.origins[after-1]
	if o.entity != nil {
		return o.source, o.entity
	}
	return o.source + at - o.out, nil
}

func (x *expander) noteOrigin(source int, from *entity) {
	if x.nesting == 0 {
		x.origins = append(x.origins, origin{len(x.out), source, from})
	}
}

func (e *entity) mention() string { return " (in the entity " + e.reference + ")" }

func (x *expander) spend(bytes, at int) *fault {
	if x.spent += bytes; x.spent > min(x.limits.Expansion, maxText) {
		return limitAt(at, "entities and attribute defaults add more than the entity expansion limit of %d bytes", x.limits.Expansion)
	}
	return nil
}

// include has read go through the text of the entity that is referred to at an offset.
func (x *expander) include(e *entity, at int, read func() *fault) *fault {
	if e.expanding {
		return faultAt(at, "the entity %s refers to itself", e.reference)
	}
	if x.nesting >= x.limits.Depth {
		return limitAt(at, "entities are nested deeper than the depth limit of %d", x.limits.Depth)
	}
	if f := x.spend(len(e.text), at); f != nil {
		return f
	}
	e.expanding = true
	x.nesting++
	f := read()
	x.nesting--
	e.expanding = false
	if f != nil {
		if f.at = at; x.nesting == 0 {
			f.cause += e.mention()
		}
	}
	return f
}

// content rewrites the document from its root on, or all the text of an entity.
func (t *dtd) content(s string, i int) *fault {
	inEntity := t.nesting > 0
	for depth := 0; i < len(s); {
		var end int
		var f, malformed *fault
		switch next := byteAt(s, i+1); {
		case s[i] == '&':
			end, f = t.reference(s, i)
		case s[i] != '<':
			end = i + lengthBefore(s[i:], "<&")
			f = unnoted.checkText(s, i, end)
			t.copyText(s[i:end], "&#13;")
		case next == '!' || next == '?':
			if end, malformed = unnoted.skipMarkup(s, i); malformed == nil {
				t.copyMarkup(s[i:end])
			}
		case next == '/':
			if end = skipSpace(s, skipNameToken(s, i+len("</"))) + 1; depth == 0 || byteAt(s, end-1) != '>' {
				malformed = faultAt(i, "an end tag is incomplete or closes no element")
				break
			}
			t.out = append(t.out, s[i:end]...)
			depth--
		default:
			if end, f, malformed = t.startTag(s, i); malformed != nil {
				i = end
			} else if f == nil && s[end-2] != '/' {
				depth++
			}
		}
		switch {
		case f != nil:
			return f
		case malformed == nil:
			i = end
		case inEntity:
			return malformed
		}
		if !inEntity && (malformed != nil || depth == 0) {
			t.out = append(t.out, s[i:]...)
			break
		}
		if inEntity && i == len(s) && depth > 0 {
			return faultAt(i, "an element is not closed")
		}
	}
	return nil
}

// copyText writes characters. A carriage return in an entity came from a character reference, so is no line end.
func (x *expander) copyText(text, carriageReturn string) {
	if x.nesting > 0 {
		text = strings.ReplaceAll(text, "\r", carriageReturn)
	}
	x.out = append(x.out, text...)
}

func (x *expander) copyMarkup(markup string) {
	if strings.HasPrefix(markup, cdataOpen) {
		x.copyText(markup, cdataClose+"&#13;"+cdataOpen)
	} else {
		x.out = append(x.out, markup...)
	}
}

// seal keeps the text so far from making ]]> or one line end with text from across an entity's edge.
func (x *expander) seal() {
	switch last := len(x.out) - 1; x.out[last] {
	case ']':
		x.out = append(x.out[:last], "&#93;"...)
	case '\r':
		x.out[last] = '\n'
	}
}

// reference rewrites a reference in content.
func (t *dtd) reference(s string, i int) (int, *fault) {
	ref, f := t.readReference(s, i)
	switch e := t.entities[ref.entity]; {
	case f != nil:
		return i, f
	case ref.char != 0:
		t.out = append(t.out, s[i:ref.end]...)
		return ref.end, nil
	case e == nil:
		return i, t.undeclared(i, ref.entity)
	case e.unparsed:
		return i, faultAt(i, "the entity %s is not XML, so cannot be referred to", e.reference)
	default:
		t.seal()
		t.noteOrigin(i, e)
		f = t.include(e, i, func() *fault { return t.content(e.text, 0) })
		t.seal()
	}
	t.noteOrigin(ref.end, nil)
	return ref.end, f
}
