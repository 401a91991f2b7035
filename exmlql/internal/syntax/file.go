package syntax

import (
	"regexp"
	"strings"
)

// Declarations are what stands before the queries of a file.
type Declarations struct {
	Namespaces []*Namespace
	Functions  []*Function
}

// Parser reads the declarations of a source, and then its queries one at a time.
type Parser struct {
	scanner
	// Functions has the declared ones by their names in lower case, as a call is read by what it calls.
	Functions map[string]*Function
	// beforeElement is set in the clauses of an EACH, which a start tag ends.
	beforeElement bool
	// wrapped is a query that has begun with CONSTRUCT, until its WHERE comes.
	wrapped *Query
	queries int
	// terms counts the blocks that the query's composite has named.
	terms int
	// tokens is reused from query to query.
	tokens []Token
}

// Reset starts the parser at an offset of text: 0, or the Start of a query.
func (p *Parser) Reset(text string, at, maxDepth int) {
	*p = Parser{scanner: scanner{text: text, at: at, maxDepth: maxDepth}, tokens: p.tokens}
}

// Release lets go of the text, so that the parser can be kept for its buffer alone.
func (p *Parser) Release() {
	const largestKept = 1 << 10
	if cap(p.tokens) > largestKept {
		p.tokens = nil
	}
	clear(p.tokens[:cap(p.tokens)])
	p.Reset("", 0, 0)
}

// Done reports whether there is no query left to read. A file must have one.
func (p *Parser) Done() bool { return p.queries > 0 && p.at == len(p.text) }

// Next reads the next query. Its Tokens are valid until the next call.
// After a mistake the parser goes on at the next line that starts a subscription.
func (p *Parser) Next() (q *Query, mistake *Mistake) {
	if mistake = Catch(func() { q = p.query() }); mistake != nil {
		p.resume(max(mistake.At-1, p.unit.Start))
	}
	p.queries++
	return q, mistake
}

var subscriptionLine = regexp.MustCompile(`(?i)\n[ \t]*SUBSCRIPTION[ \t]+\S+\s+(WHERE|CONSTRUCT)\b`)

func (p *Parser) resume(from int) {
	p.at = len(p.text)
	if found := subscriptionLine.FindStringIndex(p.text[from:]); found != nil {
		p.at = from + found[0]
	}
}

func (p *Parser) begin(u *Unit) {
	p.skipSpace()
	u.Start = p.at
	p.unit, p.indent, p.next, p.terms, p.depth, p.beforeElement, p.wrapped = u, 0, 0, 0, 0, false, nil
}

// end ends the unit with the comments on its last line or, if it is the last, with all that is left.
func (p *Parser) end() {
	if p.skip(); p.at == len(p.text) {
		p.unit.End = len(strings.TrimRight(p.text, whiteSpace))
		return
	}
	p.at = p.lastEnd()
	for p.unit.End = p.at; ; p.unit.End = p.at {
		p.at = len(p.text) - len(strings.TrimLeft(p.rest(), " \t"))
		switch {
		case p.sees("//"):
			p.at += lineLength(p.rest())
		case p.sees("<!--"):
			p.at += p.xmlCommentLength()
		default:
			return
		}
	}
}

// Declarations reads what stands before the first query. It fails with a mistake.
func (p *Parser) Declarations() Declarations {
	start := p.at
	d := p.declarations()
	if len(d.Functions) == 0 {
		return d
	}
	// A function can call one that comes after it, so they are read again once all are known.
	p.at, p.Functions = start, map[string]*Function{}
	for _, f := range d.Functions {
		p.Functions[strings.ToLower(f.Name.Text)] = f
	}
	return p.declarations()
}

func (p *Parser) declarations() (d Declarations) {
	for {
		start := p.at
		isNamespace, isFunction := p.seesKeyword("NAMESPACE"), p.seesKeyword("FUNCTION")
		switch p.at = start; {
		case isNamespace:
			d.Namespaces = append(d.Namespaces, p.namespace())
		case isFunction:
			d.Functions = append(d.Functions, p.function())
		default:
			return d
		}
	}
}

func (p *Parser) namespace() *Namespace {
	n := &Namespace{}
	p.begin(&n.Unit)
	p.keyword("NAMESPACE", clause)
	p.skip()
	length := xmlNameLength(p.rest(), false)
	if length == 0 {
		p.expected("a prefix after NAMESPACE")
	}
	n.Prefix = p.take(length, plain, 0)
	p.wantPunct("=", 0, "after the prefix")
	n.URI = p.quoted("the namespace's URI").Text
	p.end()
	return n
}

func (p *Parser) function() *Function {
	f := &Function{}
	p.begin(&f.Unit)
	p.keyword("FUNCTION", clause)
	name := p.peekWord()
	if name == "" {
		p.expected("a name after FUNCTION")
	}
	f.Name = p.take(len(name), plain, 0)
	p.wantPunct("(", tight, "after the function's name")
	if p.skip() != ')' {
		f.Params = list(&p.scanner, p.variable, "as an argument")
	}
	p.wantPunct(")", tightBefore, "after the function's arguments")
	if p.punct("=", 0) {
		f.Value = p.expr()
		p.wantKeyword("END", leads, "after the function's value")
		p.end()
		return f
	}
	if !p.seesKeyword("WHERE") {
		p.expected("= and a value, or WHERE, after the function's arguments")
	}
	p.indent = levelIndent
	f.Body = p.subquery(clause, true)
	p.indent = 0
	p.wantKeyword("END", clause, "after the function's CONSTRUCT")
	p.end()
	return f
}

// clause is the layout of a keyword that has a line to itself.
const clause = newLine | leads
