package syntax

import (
	"regexp"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// item reads an item that stands outside an element, after a keyword.
func (p *Parser) item(after string) *Item {
	switch c := p.skip(); {
	case c == '<':
		return p.element()
	case c == '{':
		return p.braces()
	case p.seesVariable('$'):
		return p.variableItem(0)
	case isQuote(c):
		w := p.quoted("")
		return &Item{At: w.At, Kind: plan.Text, Text: p.constant(value.Normalized(w.Text), UseString, 1)}
	case p.seesKeyword("WHERE"):
		return p.subqueryItem(false)
	case p.seesVariable('#'):
		Fail(p.at, "%s takes an element or a value, not a block; write FORWARD or MERGE to send a block, or bind its element with ELEMENT_AS", after)
	case p.peekWord() != "" && p.afterWord() == '(':
		Fail(p.at, "a call in a template goes in braces; write {%s(…)}", Brief(p.peekWord()))
	}
	p.expected("an element, a variable, text in quotes or {…} after " + after)
	return nil
}

func (p *Parser) variableItem(l layout) *Item {
	w := p.takeVariable(l)
	return &Item{At: w.At, Kind: plan.Value, Expr: &Expr{Word: w, Op: plan.Read}}
}

func (p *Parser) subqueryItem(inBraces bool) *Item {
	q := p.wrapped
	if q == nil {
		return &Item{At: p.at, Kind: plan.Query, Subquery: p.subquery(leads, inBraces)}
	}
	// The first WHERE in a leading CONSTRUCT is the query's own.
	p.wrapped = nil
	p.head(q, leads)
	return &Item{At: q.At, Kind: plan.Each, Items: p.construction(leads, inBraces)}
}

// subBlocks reads the subqueries in braces that follow the item of a CONSTRUCT.
func (p *Parser) subBlocks() (all []*Item) {
	for p.skip() == '{' {
		ahead := p.scanner
		ahead.at++
		if !ahead.seesKeyword("WHERE") {
			Fail(p.at, "CONSTRUCT takes one item, and after it only sub-blocks such as {WHERE … CONSTRUCT <e/>}; put the rest in an element")
		}
		p.next = leads
		all = append(all, p.braces())
	}
	return all
}

// braces reads the item whose { is at hand.
func (p *Parser) braces() (item *Item) {
	p.enter()
	defer p.leave()
	open := p.take(1, plain, tightAfter)
	switch {
	case p.seesKeyword("EACH"):
		item = p.each()
	case p.seesKeyword("WHERE"):
		item = p.subqueryItem(true)
	case p.skip() == '<':
		Fail(open.At, "an element needs no braces; to repeat it inside one parent, write {EACH <…>}")
	default:
		item = p.exprItem()
	}
	p.wantPunct("}", tightBefore|leads, "to close the { (for { as text, write &#123;)")
	return item
}

func (p *Parser) exprItem() *Item {
	item := &Item{At: p.at, Kind: plan.Value, Expr: p.expr()}
	if item.Expr.Op == plan.Call && p.buildsXML(strings.ToLower(item.Expr.Text)) {
		item.Kind, p.unit.Builds = plan.Query, append(p.unit.Builds, strings.ToLower(item.Expr.Text))
	}
	return item
}

// buildsXML reports whether a call that stands alone in braces gives XML, and not a value.
func (p *Parser) buildsXML(name string) bool {
	if f := p.Functions[name]; f != nil {
		return f.Value == nil
	}
	return !IsBuiltin(name)
}

func (p *Parser) each() *Item {
	each := &Item{At: p.at, Kind: plan.Each}
	p.keyword("EACH", 0)
	plain := len(p.unit.Tokens)
	if p.keyword("BY", 0) {
		each.By = list(&p.scanner, p.variable, "after EACH BY")
	}
	p.beforeElement = true
	if p.keyword("HAVING", 0) {
		each.Having = p.expr()
	}
	each.Order = p.order(0)
	if each.Keys == nil && p.keyword("LIMIT", 0) {
		each.Limit = p.integer("LIMIT", 1, 0)
	}
	p.beforeElement = false
	if word := p.peekKeyword(); word == "HAVING" || word == "ORDER" || word == "BY" {
		Fail(p.at, "the clauses of EACH come in the order BY, HAVING, ORDER-BY, LIMIT")
	}
	if len(p.unit.Tokens) > plain && p.skip() != '<' {
		p.expected("an element to build for each group")
	}
	each.Items = []*Item{p.item("EACH")}
	return each
}

var startTag = regexp.MustCompile(`^<\$?[\pL_][\pL\pM\pN_.:-]*(\s*/?>|\s+\$?[\pL_][\pL\pM\pN_.:-]*\s*=)`)

// seesGroupElement tells the element that ends the clauses of an EACH from the sign <.
func (p *Parser) seesGroupElement() bool { return p.beforeElement && startTag.MatchString(p.rest()) }

// element reads the element whose < is at hand.
func (p *Parser) element() *Item {
	p.enter()
	defer p.leave()
	e := &Item{At: p.at, Kind: plan.Element}
	p.openTag()
	if p.seesVariable('$') {
		e.Expr = p.variableItem(0).Expr
	} else {
		e.Name = p.xmlName("an element's name, or a variable that holds one", 0)
	}
	tag := p.lastWord()
	for p.moreAttributes() {
		e.Attrs = append(e.Attrs, Attr{AttrName: p.attributeName(), Parts: p.attributeValue()})
	}
	if p.closeStartTag() {
		e.Items = p.content(tag)
		p.endTag(tag, "")
	}
	return e
}

func (s *scanner) seesValue() bool {
	return s.text[s.at] == '{' || s.text[s.at] == '$' && s.seesVariable('$')
}

// seesBareSubquery reports whether an upper-case WHERE and a pattern are at hand.
func (s *scanner) seesBareSubquery() bool {
	if !s.sees("WHERE") || isLetter(s.text[s.at-1]) || isDigit(s.text[s.at-1]) || s.text[s.at-1] == '_' {
		return false
	}
	after := strings.TrimLeft(s.rest()[len("WHERE"):], whiteSpace)
	return strings.HasPrefix(after, "<") && !strings.HasPrefix(after, "</") && !strings.HasPrefix(after, "<!")
}

func endsText(s *scanner) bool {
	return s.text[s.at] == '<' || s.seesValue() || s.text[s.at] == 'W' && s.seesBareSubquery()
}

// content reads the items of an element, up to its end tag.
func (p *Parser) content(tag Word) (items []*Item) {
	for {
		start := p.at
		text := p.readChars(0, endsText)
		if p.at == len(p.text) {
			p.unclosedElement(tag)
		}
		first, last := len(items) == 0, p.sees("</")
		betweenValues := !first && items[len(items)-1].Kind == plan.Value && p.seesValue() && !p.seesRepeater()
		if !text.blank() || betweenValues && text.length() > 0 {
			constant := p.recordText(start, text.trimmed(first, last), first, last, UseTemplateText, inContent|leads)
			items = append(items, &Item{At: constant.Start, Kind: plan.Text, Text: constant})
		}
		if last {
			return items
		}
		p.next = inContent | leads
		items = append(items, p.item(""))
	}
}

// seesRepeater reports whether what is at hand is braces around EACH, a subquery or a FUNCTION call.
func (p *Parser) seesRepeater() bool {
	if !p.sees("{") {
		return false
	}
	ahead := Parser{scanner: p.scanner}
	ahead.at++
	for ahead.skip() == '(' {
		ahead.at++
	}
	word := strings.ToLower(ahead.peekWord())
	return word == "each" || word == "where" || word != "" && word != "not" && ahead.afterWord() == '(' && p.buildsXML(word)
}

func (p *Parser) attributeValue() []*Item {
	switch c := p.byteAt(0); {
	case isQuote(c):
		return p.interpolated(UseTemplateText)
	case c == '{' || p.seesVariable('$'):
		return []*Item{p.valueItem(0)}
	}
	n := xmlNameLength(p.rest(), false)
	if n == 0 || p.byteAt(n) != '(' {
		p.expected(`a value in quotes, a variable, {…} or a term such as F($x)`)
	}
	name := p.take(n, plain, 0)
	term := &Item{At: name.At, Kind: plan.Skolem, Name: Name{name.At, plan.QName{Local: name.Text}}}
	p.take(1, plain, tight)
	for more := p.skip() != ')'; more; more = p.comma() {
		if p.skip(); !p.seesVariable('$') {
			Fail(p.at, "the term %[1]s(…) takes only variables; to call a function, write {%[1]s(…)}", Brief(name.Text))
		}
		term.Items = append(term.Items, p.variableItem(0))
	}
	p.wantPunct(")", tightBefore, "or a comma in the term (an expression goes in braces)")
	return []*Item{term}
}

// valueItem reads the $v or {expr} at hand, where nothing that repeats can stand.
func (p *Parser) valueItem(l layout) *Item {
	if p.next |= l; !p.sees("{") {
		return p.variableItem(0)
	}
	p.enter()
	defer p.leave()
	p.take(1, plain, tightAfter)
	if p.seesKeyword("EACH") || p.seesKeyword("WHERE") {
		Fail(p.at, `%s can only be in an element's content; to put several values in one text, write join($x, ",")`, p.peekKeyword())
	}
	item := &Item{At: p.at, Kind: plan.Value, Expr: p.expr()}
	p.wantPunct("}", tightBefore, "to close the { (for { as text, write &#123;)")
	return item
}

// interpolated reads the string at hand, in which there may be values.
func (p *Parser) interpolated(use Use) (parts []*Item) {
	open := p.take(1, plain, 0)
	for quote := open.Text[0]; ; {
		start := p.at
		text := p.readChars(quote, (*scanner).seesValue)
		if p.at == len(p.text) {
			p.unclosedString(open.At)
		}
		if p.at > start {
			parts = append(parts, &Item{At: start, Kind: plan.Text, Text: p.recordText(start, text.String(), false, false, use, tightBefore)})
		}
		if p.byteAt(0) == quote {
			p.take(1, plain, tightBefore)
			return parts
		}
		parts = append(parts, p.valueItem(tightBefore))
	}
}

// route reads the string after an output's TO.
func (p *Parser) route() []*Item {
	if !isQuote(p.skip()) {
		p.expected(`tokens for the subject in quotes, as in TO "eu.$region"`)
	}
	at := p.at
	parts := p.interpolated(UseRoute)
	var sample strings.Builder
	for _, part := range parts {
		if part.Kind == plan.Text {
			sample.WriteString(part.Text.Value.String())
		} else {
			sample.WriteByte('_')
		}
	}
	if strings.ContainsAny(sample.String(), "*>") {
		Fail(at, "TO cannot hold the wildcards * and >, as a result goes to one subject")
	}
	if problem := SubjectProblem(sample.String()); problem != "" {
		Fail(at, "TO does not give a subject: %s", problem)
	}
	return parts
}
