package construct

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Siblings with the same name and the same ID=F(…) are one element. Each is first written by itself, as a
// piece. When an element that is no piece ends, its content is written again with the pieces in it fused.

// A span is a part of Builder.xml.
type span struct{ start, end int }

type piece struct {
	span
	// key is the same for those that fuse.
	key        string
	nameEnd    int
	attributes []writtenAttribute
	content    span
	children   []*piece
	rows       []event.Row
}

func isSkolemID(a plan.Attr) bool {
	return a.Name == plan.QName{Local: "ID"} && len(a.Parts) == 1 && a.Parts[0].Kind == plan.Skolem
}

// mayFuse reports whether an item has a Skolem function that has been seen, or that it may build more than once.
func mayFuse(item *plan.Item, seen map[string]bool, recurs bool) bool {
	if i := slices.IndexFunc(item.Attrs, isSkolemID); i >= 0 {
		name := item.Attrs[i].Parts[0].Name.Local
		if seen[name] || recurs {
			return true
		}
		seen[name] = true
	}
	return slices.ContainsFunc(item.Items, func(inner *plan.Item) bool { return mayFuse(inner, seen, recurs || item.Kind == plan.Invoke) })
}

// addPiece is called while the element's namespaces are in force.
func (b *Builder) addPiece(p *part, x *piece) {
	x.key = fmt.Sprint(x.start)
	for _, a := range x.attributes {
		if p.id >= 0 && a.attribute == &p.attributes[p.id] {
			x.key = fmt.Sprintf("%s%s%s", b.xml[x.start:x.nameEnd], b.xml[a.start:a.end], b.namespace(""))
		}
	}
	b.siblings = append(b.siblings, x)
}

func byKey(pieces []*piece) map[string][]*piece {
	groups := map[string][]*piece{}
	for _, x := range pieces {
		groups[x.key] = append(groups[x.key], x)
	}
	return groups
}

// appendContent appends that of some pieces in turn. A child stands where the first with its key was.
func (b *Builder) appendContent(dst []byte, pieces []*piece) []byte {
	var children []*piece
	for _, x := range pieces {
		children = append(children, x.children...)
	}
	groups := byKey(children)
	for _, x := range pieces {
		at := x.content.start
		for _, child := range x.children {
			dst, at = append(dst, b.xml[at:child.start]...), child.end
			if group := groups[child.key]; group[0] == child {
				dst = b.appendFused(dst, group)
			}
		}
		dst = append(dst, b.xml[at:x.content.end]...)
	}
	return dst
}

// appendFused appends some pieces as one element. Of their attributes with one name it takes the first.
func (b *Builder) appendFused(dst []byte, pieces []*piece) []byte {
	name := b.xml[pieces[0].start+len("<") : pieces[0].nameEnd]
	dst = append(append(dst, '<'), name...)
	seen := map[resolvedName]string{}
	for _, x := range pieces {
		for _, a := range x.attributes {
			text := string(b.xml[a.start:a.end])
			if first, isSeen := seen[a.resolved]; !isSeen {
				seen[a.resolved], dst = text, append(dst, text...)
			} else if a.declares && text != first {
				b.flawed("elements with one ID give the prefix %s two namespaces", a.prefix)
			}
		}
	}
	dst = append(dst, '>')
	empty := len(dst)
	dst = b.appendContent(dst, pieces)
	if len(dst) == empty {
		return append(dst[:empty-1], "/>"...)
	}
	return append(append(append(dst, "</"...), name...), '>')
}

// emitSeries emits each element at the top, fused, with the rows of its first piece.
func (b *Builder) emitSeries(emit func(xml []byte, rows []event.Row, err error) bool) bool {
	groups := byKey(b.siblings)
	return !slices.ContainsFunc(b.siblings, func(x *piece) bool {
		b.flaw = nil
		group := groups[x.key]
		if group[0] != x {
			return false
		}
		xml := b.appendFused(nil, group)
		return !emit(xml, x.rows, b.flaw)
	})
}
