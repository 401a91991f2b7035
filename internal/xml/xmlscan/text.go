package xmlscan

import "strings"

// Size returns the bytes of the document in UTF-8, with its entities expanded.
func (d *Document) Size() int { return len(d.text) }

// Text returns all the text inside an element, neither trimmed nor composed.
func (d *Document) Text(e int32) string {
	var text []byte
	d.traverse(e, func(_ TokenKind, _ int32, raw string) { text = appendCharacters(text, raw) })
	return view(text)
}

// EachChild visits the child elements of e and, with a child of -1, the texts around them that are not all white space.
func (d *Document) EachChild(e int32, visit func(child int32, text string)) {
	el := &d.Elements[e]
	between := func(start, end int) {
		if text := view(appendCharacters(nil, d.text[start:end])); trim(text) != "" {
			visit(-1, text)
		}
	}
	at := int(el.content)
	for c := e + 1; c < el.Next; c = d.Elements[c].Next {
		between(at, int(d.Elements[c].name)-len("<"))
		visit(c, "")
		at = d.end(&d.Elements[c])
	}
	between(at, int(el.contentEnd))
}

// IDs returns the first element with each ID: an attribute that is called id, in any case and namespace, or that the DTD declares as one.
func (d *Document) IDs() map[string]int32 {
	ids := map[string]int32{}
	for e := int32(len(d.Elements)) - 1; e >= 0; e-- {
		el := &d.Elements[e]
		for a := el.Attr; a < el.AttrEnd; a++ {
			if strings.EqualFold(d.AttrLocal(a), "id") || d.declaresID(el, a) {
				ids[d.AttrValue(a)] = e
			}
		}
	}
	return ids
}

func (d *Document) declaresID(el *Element, a int32) bool {
	if d.work == nil || d.work.dtd == nil {
		return false
	}
	list := d.work.dtd.elements[d.name(&el.node)]
	if list == nil {
		return false
	}
	rule := list.byName[d.name(&d.Attrs[a].node)]
	return rule != nil && rule.isID
}
