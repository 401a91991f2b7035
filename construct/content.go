package construct

import (
	"bytes"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// content writes a Text or a Value between tags.
func (b *Builder) content(p *part, rows []event.Row) {
	values := b.values
	if ref := markupOf(p, rows[0]); ref != nil {
		b.values++
		b.copy(ref)
	} else {
		b.xml = appendEscaped(b.xml, b.valueOf(p, rows), xmlscan.AppendText)
	}
	b.afterValues(values)
}

// markupOf returns the element that p stands for, if p is a variable that may hold markup.
func markupOf(p *part, row event.Row) *event.Ref {
	if p.kind != plan.Value || p.expr.Op != plan.Read {
		return nil
	}
	if ref := row[p.expr.Var].Ref; ref != nil && ref.Form != event.AsValue {
		return ref
	}
	return nil
}

func (b *Builder) copy(ref *event.Ref) {
	switch tree, e := b.ctx.Arena.Tree(ref.Source), ref.Element; {
	case ref.Form == event.AsElement:
		b.xml = tree.AppendElement(b.xml, e, b.underDefaultNamespace())
	case tree.Elements[e].Next > e+1:
		seam := len(b.xml)
		b.xml = mendSeam(tree.AppendContent(b.xml, e, b.underDefaultNamespace()), seam)
	default:
		b.xml = xmlscan.AppendText(b.xml, tree.Value(e))
	}
}

// mendSeam escapes a > that is harmless in copied content, but makes "]]>" with what was written before it.
func mendSeam(xml []byte, seam int) []byte {
	from := max(seam-2, 0)
	i := bytes.Index(xml[from:min(seam+2, len(xml))], []byte("]]>"))
	if i < 0 {
		return xml
	}
	return slices.Replace(xml, from+i+2, from+i+3, []byte("&gt;")...)
}
