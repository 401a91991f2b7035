package xmlscan

import (
	"cmp"
	"slices"
	"strings"
)

// Up to fewAttributes are checked for duplicates in pairs, and more by sorting.
const fewAttributes = 16

// startTag adds the element whose tag is at i.
func (d *Document) startTag(i int) (int, *fault) {
	s, w := d.text, d.work
	local, end, f := skipQName(s, i+1, "an element's name after < (write &lt; for the character itself)")
	if f != nil {
		return i, f
	}
	if w.depth >= w.limits.Depth {
		return i, limitAt(i, "elements are nested deeper than the depth limit of %d", w.limits.Depth)
	}
	e := int32(len(d.Elements))
	d.Elements = append(d.Elements, Element{})
	el := &d.Elements[e]
	el.Parent, el.Attr, el.AttrEnd = w.open, int32(len(d.Attrs)), int32(len(d.Attrs))
	el.name, el.local, el.nameEnd = int32(i+1), int32(local), int32(end)
	el.nameClass = classOf(d.text[local:end])
	if byteAt(s, end) != '>' {
		if end, f = d.attributes(e, end); f != nil {
			return i, f
		}
	}
	if el.binding = w.scope.unprefixed; el.local != el.name {
		if f = d.resolve(&el.node); f != nil {
			return i, f
		}
	}
	w.open = e
	w.depth++
	if s[end] == '/' {
		el.content = int32(end + len("/>"))
		d.closeElement(el, el.content)
	} else {
		el.content = int32(end + len(">"))
	}
	return int(el.content), nil
}

func (d *Document) endTag(i int) (int, *fault) {
	s, el := d.text, &d.Elements[d.work.open]
	name, start := d.name(&el.node), i+len("</")
	if strings.HasPrefix(s[start:], name) {
		if end := skipSpace(s, start+len(name)); byteAt(s, end) == '>' {
			d.closeElement(el, int32(i))
			return end + len(">"), nil
		}
	}
	end := skipNameToken(s, start)
	switch found := s[start:end]; {
	case found == name:
		return i, unexpected(s, skipSpace(s, end), "> to end </"+brief(name))
	case found == "" || end == len(s):
		return i, unexpected(s, end, "the end tag </"+brief(name)+">")
	default:
		return i, faultAt(i, "the end tag </%s> does not match <%s> of line %d", brief(found), brief(name), d.lineOf(el))
	}
}

// closeElement ends el, the open element.
func (d *Document) closeElement(el *Element, contentEnd int32) {
	w := d.work
	el.contentEnd, el.Next = contentEnd, int32(len(d.Elements))
	if el.Next != w.open+1 {
		el.value = undecoded
	}
	if w.scope.owner == w.open && w.open > 0 {
		d.leaveScope()
	}
	w.open = el.Parent
	w.depth--
}

// attributes reads the rest of e's start tag, and returns the offset of its > or />.
func (d *Document) attributes(e int32, i int) (int, *fault) {
	s, w, el := d.text, d.work, &d.Elements[e]
	for count := 0; ; count++ {
		next := skipSpace(s, i)
		switch {
		case byteAt(s, next) == '>' || strings.HasPrefix(s[next:], "/>"):
			el.AttrEnd = int32(len(d.Attrs))
			return next, d.resolveAttributes(d.Attrs[el.Attr:])
		case next == i:
			return i, unexpected(s, i, "a space, > or /> in the tag <"+brief(d.name(&el.node))+">")
		}
		d.Attrs = append(d.Attrs, Attr{})
		a := &d.Attrs[len(d.Attrs)-1].node
		var f *fault
		if !d.lane().attribute(a, next) {
			f = d.attribute(a, next)
		}
		if f == nil && count >= w.limits.Attributes {
			f = limitAt(next, "<%s> has more attributes than the attribute limit of %d", brief(d.name(&el.node)), w.limits.Attributes)
		}
		if f == nil && isNamespaceDeclaration(d.name(a)) {
			f = d.declare(e, a)
			d.Attrs = d.Attrs[:len(d.Attrs)-1]
		}
		if f != nil {
			return i, f
		}
		i = int(a.contentEnd) + 1
	}
}

// attribute reads the attribute at i into a.
func (d *Document) attribute(a *node, i int) *fault {
	s := d.text
	local, end, f := skipQName(s, i, "an attribute's name, > or />")
	if f != nil {
		return f
	}
	a.name, a.local, a.nameEnd = int32(i), int32(local), int32(end)
	if i = skipSpace(s, end); byteAt(s, i) != '=' {
		return unexpected(s, i, "= and a value after the attribute "+brief(d.name(a)))
	}
	i = skipSpace(s, i+1)
	quote := byteAt(s, i)
	if quote != '"' && quote != '\'' {
		return unexpected(s, i, "a straight quote to begin the value of "+brief(d.name(a)))
	}
	i++
	a.content = int32(i)
	for f == nil {
		switch i = skip(s, i, plainValue); {
		case i == len(s):
			return faultAt(int(a.content)-1, "the value of %s is never closed", brief(d.name(a)))
		case s[i] == quote:
			a.contentEnd = int32(i)
			return nil
		case s[i] == '<':
			return faultAt(i, "< is not allowed in the value of %s; write &lt; or close the quotes", brief(d.name(a)))
		case s[i] == '&':
			i, f = d.skipReference(i)
		case isControl(rune(s[i])):
			i = d.work.patches.skipControl(s, i)
		default:
			i, f = skipChar(s, i)
		}
		a.value = undecoded
	}
	return f
}

// resolveAttributes gives the attributes of one element their namespaces, and checks that they differ.
func (d *Document) resolveAttributes(attrs []Attr) *fault {
	for i := range attrs {
		if a := &attrs[i].node; a.local != a.name {
			if f := d.resolve(a); f != nil {
				return f
			}
		}
	}
	if len(attrs) > fewAttributes {
		return d.checkManyAttributes(attrs)
	}
	for i := 1; i < len(attrs); i++ {
		a := &attrs[i].node
		for j := range i {
			if b := &attrs[j].node; d.local(a) == d.local(b) && d.namespaceID(a.binding) == d.namespaceID(b.binding) {
				return d.duplicate(a, b)
			}
		}
	}
	return nil
}

func (d *Document) checkManyAttributes(attrs []Attr) *fault {
	compare := func(i, j int32) int {
		a, b := &attrs[i].node, &attrs[j].node
		if order := strings.Compare(d.local(a), d.local(b)); order != 0 {
			return order
		}
		return cmp.Compare(d.namespaceID(a.binding), d.namespaceID(b.binding))
	}
	sorted := d.work.indexes[:0]
	for i := range attrs {
		sorted = append(sorted, int32(i))
	}
	d.work.indexes = sorted
	slices.SortFunc(sorted, func(i, j int32) int { return cmp.Or(compare(i, j), cmp.Compare(i, j)) })
	for k := 1; k < len(sorted); k++ {
		if compare(sorted[k], sorted[k-1]) == 0 {
			return d.duplicate(&attrs[sorted[k]].node, &attrs[sorted[k-1]].node)
		}
	}
	return nil
}

func (d *Document) duplicate(a, earlier *node) *fault {
	if d.name(a) == d.name(earlier) {
		return faultAt(int(a.name), "the attribute %s is given twice", brief(d.name(a)))
	}
	return faultAt(int(a.name), "the attribute %s is given twice: %s is in the same namespace", brief(d.name(a)), brief(d.name(earlier)))
}
