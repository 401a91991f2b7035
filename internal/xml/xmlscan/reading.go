package xmlscan

import "slices"

// IsNil reports whether an element has xsi:nil set, and so has no value.
func (d *Document) IsNil(e int32) bool {
	el := &d.Elements[e]
	for a := el.Attr; a < el.AttrEnd; a++ {
		if d.Attrs[a].binding != noNamespace && d.AttrLocal(a) == "nil" && d.AttrURI(a) == schemaInstanceNamespace {
			value := d.AttrValue(a)
			return value == "true" || value == "1"
		}
	}
	return false
}

// AttrsFor returns the range of e's attributes in which to look for a name without a prefix:
// the one of that name in no namespace or, if there is none, all of them.
func (d *Document) AttrsFor(e int32, local string) (first, end int32) {
	el := &d.Elements[e]
	for a := el.Attr; a < el.AttrEnd; a++ {
		if d.Attrs[a].binding == noNamespace && d.AttrLocal(a) == local {
			return a, a + 1
		}
	}
	return el.Attr, el.AttrEnd
}

// A twinship is what is known of whether an element is a foreign twin.
type twinship uint8

const (
	unexamined twinship = iota
	notTwin
	foreignTwin
)

// IsForeignTwin reports whether an element is outside its parent's namespace while a
// sibling with its local name is inside, as atom:link is beside link in an RSS item.
func (d *Document) IsForeignTwin(e int32) bool {
	return d.isForeign(e) && d.twinshipOf(e) == foreignTwin
}

func (d *Document) isForeign(e int32) bool {
	el := &d.Elements[e]
	return el.Parent >= 0 && el.binding != d.Elements[el.Parent].binding && d.URI(e) != d.URI(el.Parent)
}

// twinshipOf examines all of e's siblings at once, so that many of them do not cost their square.
func (d *Document) twinshipOf(e int32) twinship {
	if len(d.twinships) == 0 {
		d.twinships = append(d.twinships, make([]twinship, len(d.Elements))...)
	}
	if d.twinships[e] != unexamined {
		return d.twinships[e]
	}
	parent := d.Elements[e].Parent
	natives, end := make([]string, 0, 32), d.Elements[parent].Next
	for c := parent + 1; c < end; c = d.Elements[c].Next {
		if d.isForeign(c) {
			continue
		}
		d.twinships[c], natives = notTwin, append(natives, d.Local(c))
	}
	slices.Sort(natives)
	for c := parent + 1; c < end; c = d.Elements[c].Next {
		if d.twinships[c] != unexamined {
			continue
		}
		d.twinships[c] = notTwin
		if _, found := slices.BinarySearch(natives, d.Local(c)); found {
			d.twinships[c] = foreignTwin
		}
	}
	return d.twinships[e]
}
