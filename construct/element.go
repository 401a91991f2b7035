package construct

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

func (b *Builder) element(p *part, rows []event.Row) {
	outerScope, start := len(b.scope), len(b.xml)
	var tag string
	if p.expr == nil {
		b.xml = append(b.xml, p.open...)
	} else {
		tag = b.value(p.expr, rows).String()
		b.xml = append(append(b.xml, '<'), tag...)
	}
	nameEnd := len(b.xml)
	written := b.attributes(p, rows)
	if p.expr != nil {
		b.checkTag(tag)
	}
	b.xml = append(b.xml, '>')
	empty := len(b.xml)
	siblings, atTop := b.siblings, b.atTop
	b.siblings, b.atTop = nil, false
	b.items(p.inside, rows)
	children := b.siblings
	b.siblings, b.atTop = siblings, atTop
	content := span{empty, len(b.xml)}
	isPiece := b.fuses && (p.id >= 0 || atTop)
	if len(children) > 0 && !isPiece {
		b.xml = append(b.xml[:empty], b.appendContent(nil, []*piece{{content: content, children: children}})...)
	}
	switch {
	case len(b.xml) == empty:
		b.xml = append(b.xml[:empty-1], "/>"...)
	case p.expr == nil:
		b.xml = append(b.xml, p.shut...)
	default:
		b.xml = append(append(append(b.xml, "</"...), tag...), '>')
	}
	if isPiece {
		b.addPiece(p, &piece{span: span{start, len(b.xml)}, nameEnd: nameEnd, attributes: written, content: content, children: children, rows: rows})
	}
	b.scope = b.scope[:outerScope]
}

// A writtenAttribute is where one stands in the instance.
type writtenAttribute struct {
	*attribute
	span
	resolved resolvedName
}

// attributes writes those of an element. It lists them only if they may clash or fuse.
func (b *Builder) attributes(p *part, rows []event.Row) (written []writtenAttribute) {
	write := func(a *attribute, rows []event.Row) {
		start := len(b.xml)
		if b.attribute(a, rows) && (p.mayClash || b.fuses) {
			written = append(written, writtenAttribute{attribute: a, span: span{start, len(b.xml)}})
		}
	}
	for i := 0; i < len(p.attributes) && b.halted == nil; i++ {
		a := &p.attributes[i]
		if a.named == nil {
			write(a, rows)
			continue
		}
		b.ctx.EachGroup(rows, []plan.Identity{{Var: a.named.Var, ByValue: true}}, func(rows []event.Row) bool {
			if name := &rows[0][a.named.Var]; !name.Missing() {
				write(b.named(*a, name.Text), rows)
			}
			return b.halted == nil
		})
	}
	if len(written) > 0 {
		b.checkDistinct(written)
	}
	return written
}

// named gives an attribute a name that came from a value.
func (b *Builder) named(a attribute, name string) *attribute {
	if !xmlscan.IsName(name) || name == "xmlns" {
		b.flawed("%.60q cannot be the name of an attribute", name)
	}
	if !a.lone {
		b.values++
	}
	a.name, a.open = plan.QName{Local: name}, " "+name+`="`
	return &a
}

// attribute writes a, unless it is left out.
func (b *Builder) attribute(a *attribute, rows []event.Row) (written bool) {
	size, values := len(b.xml), b.values
	b.xml = append(b.xml, a.open...)
	start := len(b.xml)
	for i := 0; i < len(a.parts) && b.halted == nil; i++ {
		if p := &a.parts[i]; p.kind == plan.Skolem {
			b.skolem(p, rows)
		} else {
			b.xml = appendEscaped(b.xml, b.valueOf(p, rows), xmlscan.AppendAttrText)
		}
		b.afterValues(values)
	}
	leftOut := a.lone && b.values == values
	// A prefix must stay bound, so a missing URI for one is a flaw like an empty one.
	if a.declares && (!leftOut || a.prefix != "") {
		b.declare(a.prefix, start)
	}
	if leftOut {
		b.xml = b.xml[:size]
		return false
	}
	b.xml = append(b.xml, '"')
	return true
}

// skolem writes F(x,y), with a backslash before each backslash and comma in x and y.
func (b *Builder) skolem(p *part, rows []event.Row) {
	b.xml = xmlscan.AppendAttrText(b.xml, p.open)
	for i := 0; i < len(p.inside) && b.halted == nil; i++ {
		if i > 0 {
			b.xml = append(b.xml, ',')
		}
		values := b.values
		b.xml = appendEscaped(b.xml, b.valueOf(&p.inside[i], rows), appendSkolemArgument)
		b.afterValues(values)
	}
	b.xml = append(b.xml, p.shut...)
}

func appendSkolemArgument(dst []byte, s string) []byte {
	for {
		i := strings.IndexAny(s, `\,`)
		if i < 0 {
			return xmlscan.AppendAttrText(dst, s)
		}
		dst = append(xmlscan.AppendAttrText(dst, s[:i]), '\\', s[i])
		s = s[i+1:]
	}
}

// valueOf returns what a Text or a Value stands for.
func (b *Builder) valueOf(p *part, rows []event.Row) value.Value {
	if p.kind == plan.Text {
		return b.ctx.Params[p.param]
	}
	return b.value(p.expr, rows)
}

// value computes e and counts it. A variable is taken as it prints, without reading it as its type.
func (b *Builder) value(e *plan.Expr, rows []event.Row) (v value.Value) {
	if e.Op != plan.Read {
		v = b.ctx.Value(e, rows[0], rows)
	} else if cell := &rows[0][e.Var]; !cell.Missing() {
		v = value.OfText(cell.Text)
	}
	if !v.IsMissing() {
		b.values++
	}
	return v
}

// afterValues stops an instance that has grown too large, if it has written a value since it
// had the given count. Until then, what it has written may yet be left out.
func (b *Builder) afterValues(count int) {
	if b.values > count {
		b.going()
	}
}

func appendEscaped(dst []byte, v value.Value, escape func([]byte, string) []byte) []byte {
	if v.Kind() == value.Text {
		return escape(dst, v.String())
	}
	return v.Append(dst)
}
