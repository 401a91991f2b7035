package xpaths

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// maxNesting bounds brackets and parentheses.
const maxNesting = 60

// A parser compiles an expression by recursive descent. After the first mistake it sees only the end token.
type parser struct {
	tokens     []token
	namespaces map[string]string
	nesting    int
	// counts is set once the predicate at hand has called position() or last().
	counts bool
	err    error
	// misuse is the first mistake that stops only an evaluation that reaches it.
	misuse error
}

func (p *parser) whole() (term, error) {
	whole := p.expression()
	if p.peek(0).kind != endToken {
		p.want("an operator or the end")
	}
	return whole, p.err
}

func (p *parser) peek(ahead int) token {
	if p.err != nil || ahead >= len(p.tokens) {
		return token{kind: endToken}
	}
	return p.tokens[ahead]
}

func (p *parser) take() token {
	t := p.peek(0)
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(symbol string) bool {
	if !p.peek(0).is(symbol) {
		return false
	}
	p.take()
	return true
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.want(fmt.Sprintf("%q", symbol))
	}
}

func (p *parser) want(what string) {
	found := "the end"
	t := p.peek(0)
	if t.kind != endToken {
		found = fmt.Sprintf("%q", t.text)
	}
	p.fail(t, "expected %s but found %s", what, found)
}

func (p *parser) fail(at token, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%s at character %d", fmt.Sprintf(format, args...), at.position)
	}
}

// precedence lists the binary operators from loosest to tightest.
var precedence = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "div", "mod"}}

func (p *parser) expression() term {
	if p.nesting++; p.nesting > maxNesting {
		p.fail(p.peek(0), "nesting is deeper than %d", maxNesting)
	}
	t := p.binary(0)
	p.nesting--
	return t
}

func (p *parser) binary(level int) term {
	if level == len(precedence) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for slices.Contains(precedence[level], p.peek(0).text) {
		operator := p.take().text
		left = operation(operator, left, p.binary(level+1))
	}
	return left
}

func (p *parser) unary() term {
	if p.accept("-") {
		operand := p.unary().asNumber()
		return term{number: func(c context) float64 { return -operand(c) }}
	}
	left := p.path()
	for p.peek(0).is("|") {
		bar := p.take()
		right := p.path()
		if left.nodes == nil || right.nodes == nil {
			p.fail(bar, `"|" needs nodes on both sides`)
		}
		need := either(left.need, right.need)
		left = union(left.nodes, right.nodes)
		left.need = need
	}
	return left
}

// filtered parses a primary expression and its predicates.
func (p *parser) filtered() term {
	t := p.primary()
	next := p.peek(0)
	if t.nodes == nil && (next.is("[") || next.is("/") || next.is("//")) {
		p.fail(next, "%q needs nodes before it", next.text)
	}
	if !next.is("[") {
		return t
	}
	predicates := p.predicates()
	return term{at: t.at, need: t.need, nodes: func(c context, _ bool) []int32 { return c.filter(t.nodes(c, false), predicates) }}
}

func (p *parser) primary() term {
	t := p.take()
	switch {
	case t.kind == numberToken:
		n, _ := strconv.ParseFloat(t.text, 64)
		return term{number: func(context) float64 { return n }, isLiteral: true}
	case t.kind == stringToken:
		return term{text: func(context) string { return t.unquoted() }, isLiteral: true}
	case t.kind == nameToken:
		return p.call(t)
	case t.is("$"):
		p.fail(t, "an XPath cannot use variables, as it does")
		return contextNode
	}
	inner := p.expression()
	p.expect(")")
	return inner
}

func (p *parser) predicates() (all []predicate) {
	outer := p.counts
	for p.accept("[") {
		p.counts = false
		before := len(p.tokens)
		test := p.expression()
		p.expect("]")
		all = append(all, newPredicate(test, p.counts, before-len(p.tokens)))
	}
	p.counts = outer
	return all
}

func (p *parser) call(name token) term {
	f, known := functions[name.text]
	if !known {
		p.fail(name, "unknown function %s()", name.text)
	}
	p.expect("(")
	var args []term
	for more := !p.peek(0).is(")"); more; more = p.accept(",") {
		args = append(args, p.expression())
	}
	p.expect(")")
	if len(args) < f.least || len(args) > f.most {
		p.fail(name, "the wrong number of arguments for %s()", name.text)
	}
	if p.err != nil {
		return contextNode
	}
	if name.text == "matches" && args[1].isLiteral {
		return p.matchesLiteral(name, args)
	}
	if len(args) == 0 {
		args = []term{contextNode}
	}
	if needNodes[name.text] && args[0].nodes == nil && p.misuse == nil {
		p.misuse = fmt.Errorf("%s() needs nodes, and is given a value", name.text)
	}
	p.counts = p.counts || name.text == "position" || name.text == "last"
	return f.compile(args)
}

func (p *parser) matchesLiteral(name token, args []term) term {
	pattern, err := regexp.Compile(args[1].asText()(context{}))
	if err != nil {
		p.fail(name, "%v, in matches()", err)
	}
	text := args[0].asText()
	return term{boolean: func(c context) bool { return pattern.MatchString(text(c)) }}
}
