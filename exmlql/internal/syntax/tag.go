package syntax

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// openTag takes the < of a start tag, in a pattern or a template.
func (p *Parser) openTag() {
	switch {
	case p.sees("</"):
		Fail(p.at, "this end tag has no element to close")
	case p.sees("<?") || p.sees("<!"):
		Fail(p.at, "a query cannot hold an XML declaration, instruction or DOCTYPE; remove it")
	case value.IsSpace(p.byteAt(1)) || p.byteAt(1) == '=':
		Fail(p.at, "a tag's name must follow < with no space; for < as text, write &lt;")
	}
	p.take(1, plain, tightAfter|leads)
	p.indent += levelIndent
}

func (p *Parser) moreAttributes() bool {
	p.skipSpace()
	return p.byteAt(0) != '>' && !p.sees("/>")
}

// attributeName takes a name and its =.
func (p *Parser) attributeName() (a AttrName) {
	if p.seesVariable('$') {
		a.NameVar = p.takeVariable(0)
		a.Name.At = a.NameVar.At
	} else {
		a.Name = p.xmlName("an attribute, > or />", 0)
	}
	if p.skipSpace(); !p.sees("=") {
		p.expected("= and a value after the attribute " + a.written())
	}
	p.take(1, plain, tight)
	p.skipSpace()
	return a
}

func (a *AttrName) written() string { return a.NameVar.Text + a.Name.String() }

// closeStartTag takes > or />, and reports whether the element has content.
func (p *Parser) closeStartTag() bool {
	if p.sees(">") {
		p.take(1, plain, tightBefore)
		return true
	}
	p.indent -= levelIndent
	p.take(len("/>"), plain, tightBefore)
	return false
}

// endTag takes the end tag at hand. It may repeat the start tag, or give the name that its path ends in.
func (p *Parser) endTag(tag Word, lastName string) {
	length := strings.IndexAny(p.rest()[1:], "<>") + 1
	if length == 0 || p.byteAt(length) != '>' {
		Fail(p.at, "this end tag has no >; write </>")
	}
	name := value.Trim(p.rest()[len("</"):length])
	if name != "" && name != lastName && strings.TrimPrefix(name, "^") != tag.Text {
		Fail(p.at, "</%s> does not close <%s>; write </%[2]s> or </>", Brief(name), Brief(tag.Text))
	}
	p.indent -= levelIndent
	p.take(length+1, plain, inContent|leads|closes)
}

func (p *Parser) unclosedElement(tag Word) {
	Fail(strings.LastIndexByte(p.text[:tag.At], '<'), "<%s> is never closed; end it with </>, or write <%[1]s …/> if it is empty", Brief(tag.Text))
}
