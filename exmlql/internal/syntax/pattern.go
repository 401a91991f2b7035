package syntax

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// pattern reads the pattern whose < is at hand.
func (p *Parser) pattern(outermost bool) *Pattern {
	p.enter()
	defer p.leave()
	e := &Pattern{At: p.at}
	p.openTag()
	tag := p.patternTag(e, outermost)
	for p.moreAttributes() {
		e.Attrs = append(e.Attrs, p.attrPattern())
	}
	if p.closeStartTag() {
		for p.skipBetweenTags(); !p.sees("</"); p.skipBetweenTags() {
			p.patternContent(e, tag)
		}
		p.endTag(tag, lastName(e))
	}
	p.patternSuffixes(e, outermost)
	return e
}

func (p *Parser) attrPattern() AttrPattern {
	a := AttrPattern{AttrName: p.attributeName()}
	switch start := p.at; {
	case p.seesVariable('$'):
		a.Var = p.takeVariable(0)
	case !isQuote(p.byteAt(0)):
		p.expected(`a value in quotes or a variable, as in ` + a.written() + `="1" or ` + a.written() + "=$v")
	default:
		quote, end := p.byteAt(0), p.at+p.wantQuoted("")
		p.at++
		if inside := p.text[p.at : end-1]; p.seesVariable('$') && 1+wordLength(inside[1:]) == len(inside) {
			a.Var = Word{p.at, inside}
			p.at = end
			p.record(start, end, plain, 0)
			break
		}
		text := p.readChars(quote, func(s *scanner) bool { return s.seesVariable('$') })
		if p.at < end-1 {
			p.mixedText(p.at)
		}
		p.at = end
		p.record(start, end, plain, 0)
		a.Equals = p.constant(value.Normalized(value.Trim(text.String())), UsePatternText, 1)
	}
	if p.skipSpace(); p.sees("?") {
		p.take(1, plain, tightBefore)
		a.Optional = true
	}
	return a
}

func (p *Parser) mixedText(variableAt int) {
	name := p.text[variableAt : variableAt+1+wordLength(p.text[variableAt+1:])]
	Fail(variableAt, `a pattern cannot mix text with %[1]s; bind the whole value, and test it with like(%[1]s, "…") or take it apart with extract(%[1]s, "…")`, name)
}

func (s *scanner) seesNegatedChild() bool { return s.sees("!<") && !s.sees("!</") && !s.sees("!<!") }

// patternContent reads one child, variable or text of e.
func (p *Parser) patternContent(e *Pattern, tag Word) {
	p.next = inContent | leads
	switch {
	case p.at == len(p.text):
		p.unclosedElement(tag)
	case p.seesNegatedChild():
		p.take(1, plain, tightAfter)
		child := p.pattern(false)
		if child.Negated = true; child.Optional {
			Fail(child.At, "a child cannot be both forbidden with ! and optional with ?")
		}
		e.Children = append(e.Children, child)
	case p.sees("<") && !p.sees("<![CDATA["):
		e.Children = append(e.Children, p.pattern(false))
	case p.seesVariable('$'):
		e.Content = append(e.Content, p.takeVariable(0))
	default:
		start := p.at
		text := p.patternText()
		if p.at == len(p.text) || (e.Equals != nil || len(e.Content) > 0 || p.seesVariable('$')) && !strings.Contains(p.rest(), "</") {
			p.unclosedElement(tag)
		}
		if e.Equals != nil {
			Fail(start, "<%s> already has a text to match; an element has one value", tag.Text)
		}
		if e.Equals = text; len(e.Children) > 0 || len(e.Content) > 0 {
			p.refuseStrayKeyword(start)
		}
	}
	if e.Equals != nil && len(e.Content) > 0 {
		p.mixedText(e.Content[0].At)
	}
}

// refuseStrayKeyword catches what would else be taken for text to match, between the children of a pattern.
func (p *Parser) refuseStrayKeyword(at int) {
	switch word := strings.ToUpper(p.text[at : at+wordLength(p.text[at:])]); {
	case word == "ELEMENT_AS" || word == "CONTENT_AS":
		Fail(at, "inside an element %s is upper case, and comes straight after an element, before any ?", word)
	case strings.HasPrefix(p.text[at:], "//"):
		Fail(at, "// starts a comment only outside elements; here write <!-- … -->")
	case value.Trim(p.text[at:p.at]) == ",":
		Fail(at, "there is no comma between the children of a pattern; remove it, or close the element with </>")
	case p.text[at] == '#' && wordLength(p.text[at+1:]) > 0:
		Fail(at, "a block's name comes after the outermost element; close the element with </> first")
	}
}

func (p *Parser) patternText() *Constant {
	start := p.at
	if !p.seesQuotedText() {
		text := p.readChars(0, func(s *scanner) bool {
			c := s.text[s.at]
			return c == '<' || c == '$' && s.seesVariable('$') || c == '!' && s.seesNegatedChild()
		})
		return p.recordText(start, value.Trim(text.String()), true, true, UsePatternText, 0)
	}
	p.at++
	text := p.readChars(p.text[start], func(*scanner) bool { return false })
	p.at++
	p.record(start, p.at, plain, 0)
	return p.constant(value.Normalized(value.Trim(text.String())), UsePatternText, 1)
}

// seesQuotedText reports whether a string is at hand with a tag after it. Other quotes are ordinary text.
func (p *Parser) seesQuotedText() bool {
	if !isQuote(p.byteAt(0)) {
		return false
	}
	n := quotedLength(p.rest())
	after := strings.TrimLeft(p.rest()[n:], whiteSpace)
	return n > 0 && strings.HasPrefix(strings.TrimPrefix(after, "!"), "<")
}

// patternSuffixes reads ELEMENT_AS, CONTENT_AS and ?. Inside an element the keywords are upper case.
func (p *Parser) patternSuffixes(e *Pattern, outermost bool) {
	takes := func(word string) bool {
		if outermost {
			return p.keyword(word, 0)
		}
		p.skipBetweenTags()
		return p.sees(word) && p.keyword(word, 0)
	}
	for {
		switch {
		case takes("ELEMENT_AS"):
			e.Element = append(e.Element, p.variable("after ELEMENT_AS"))
		case takes("CONTENT_AS"):
			e.ContentAs = append(e.ContentAs, p.variable("after CONTENT_AS"))
		default:
			if e.Optional = p.sees("?"); e.Optional {
				p.take(1, plain, tightBefore)
			}
			return
		}
	}
}
