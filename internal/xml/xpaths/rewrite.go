package xpaths

import (
	"fmt"
	"slices"
	"strings"
)

// maxNesting bounds brackets and parentheses. Rewriting can treble them, and
// the library stops at 200.
const maxNesting = 60

// A valueKind is one of XPath's four types, which are known before evaluation.
type valueKind uint8

const (
	nodeSet valueKind = iota
	boolean
	number
	text
)

// A fragment is the rewritten text of part of an expression, and what is known about it.
type fragment struct {
	text string
	kind valueKind

	movesContext bool // the library leaves the context node moved after it
	reversed     bool // the library yields its nodes against document order
}

// settled returns the text of a fragment that may be evaluated before another.
func (f fragment) settled() string {
	if f.movesContext {
		return f.sorted()
	}
	return f.text
}

// sorted is the union of a node-set and the empty set. After a union the
// library restores both the context node and document order.
func (f fragment) sorted() string { return "(" + f.text + "|/..)" }

// A rewriter parses an expression by recursive descent and writes it out
// again for the library. After the first mistake it sees only the end token.
type rewriter struct {
	tokens        []token
	namespaces    map[string]string
	showsPrefixes bool
	// anyOrder is set if the caller sorts the nodes of the whole expression.
	anyOrder bool

	nesting        int
	filteredGroups int // how many (…)[…] have been seen
	err            error
}

func (r *rewriter) rewrite() (fragment, error) {
	whole := r.expression()
	if r.peek(0).kind != endToken {
		r.want("an operator or the end")
	}
	return whole, r.err
}

func (r *rewriter) peek(ahead int) token {
	if r.err != nil || ahead >= len(r.tokens) {
		return token{kind: endToken}
	}
	return r.tokens[ahead]
}

func (r *rewriter) take() token {
	t := r.peek(0)
	if t.kind != endToken {
		r.tokens = r.tokens[1:]
	}
	return t
}

func (r *rewriter) accept(symbol string) bool {
	if !r.peek(0).is(symbol) {
		return false
	}
	r.take()
	return true
}

func (r *rewriter) expect(symbol string) {
	if !r.accept(symbol) {
		r.want(fmt.Sprintf("%q", symbol))
	}
}

func (r *rewriter) want(what string) {
	found := "the end"
	t := r.peek(0)
	if t.kind != endToken {
		found = fmt.Sprintf("%q", t.text)
	}
	r.fail(t, "expected %s but found %s", what, found)
}

func (r *rewriter) fail(at token, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s at character %d", fmt.Sprintf(format, args...), at.position)
	}
}

// precedence lists the binary operators from loosest to tightest.
var precedence = []struct {
	operators []string
	result    valueKind
}{
	{[]string{"or"}, boolean},
	{[]string{"and"}, boolean},
	{[]string{"=", "!="}, boolean},
	{[]string{"<", "<=", ">", ">="}, boolean},
	{[]string{"+", "-"}, number},
	{[]string{"*", "div", "mod"}, number},
}

func (r *rewriter) expression() fragment {
	if r.nesting++; r.nesting > maxNesting {
		r.fail(r.peek(0), "nesting is deeper than %d", maxNesting)
	}
	f := r.binary(0)
	r.nesting--
	return f
}

func (r *rewriter) binary(level int) fragment {
	if level == len(precedence) {
		return r.unary()
	}
	left := r.binary(level + 1)
	for slices.Contains(precedence[level].operators, r.peek(0).text) {
		operator := r.take().text
		right := r.binary(level + 1)
		left = fragment{text: left.settled() + " " + operator + " " + right.settled(), kind: precedence[level].result}
	}
	return left
}

func (r *rewriter) unary() fragment {
	if r.accept("-") {
		return fragment{text: "-" + r.unary().settled(), kind: number}
	}
	left := r.path()
	for r.peek(0).is("|") {
		bar := r.take()
		right := r.path()
		if left.kind != nodeSet || right.kind != nodeSet {
			r.fail(bar, `"|" needs nodes on both sides`)
		}
		left = fragment{text: left.text + "|" + right.text, movesContext: right.movesContext}
	}
	return left
}

// filtered parses a primary expression and its predicates.
func (r *rewriter) filtered() fragment {
	f := r.primary()
	next := r.peek(0)
	if f.kind != nodeSet && (next.is("[") || next.is("/") || next.is("//")) {
		r.fail(next, "%q needs nodes before it", next.text)
	}
	if !next.is("[") {
		return f
	}
	if f.movesContext || f.reversed {
		f = fragment{text: f.sorted()}
	}
	r.filteredGroups++
	f.text += r.predicates()
	return f
}

func (r *rewriter) primary() fragment {
	t := r.take()
	switch {
	case t.kind == numberToken:
		return fragment{text: t.text, kind: number}
	case t.kind == stringToken:
		return fragment{text: t.text, kind: text}
	case t.kind == nameToken:
		return r.call(t)
	case t.is("$"):
		r.fail(t, "an XPath cannot use variables, as it does")
		return fragment{}
	}
	f := r.expression()
	r.expect(")")
	f.text = "(" + f.text + ")"
	return f
}

func (r *rewriter) predicates() string {
	var all strings.Builder
	for r.accept("[") {
		before := r.filteredGroups
		test := r.expression()
		r.expect("]")
		// The library counts positions in a group on from one candidate to
		// the next, except in an argument, which it copies each time.
		switch {
		case r.filteredGroups == before && r.anyOrder && r.nesting == 1 && test.kind == boolean && strings.Contains(test.text, "("):
			// The library takes any call for a position, and then sorts what passes in quadratic time.
			all.WriteString("[(" + test.text + ") and 1]")
		case r.filteredGroups == before:
			all.WriteString("[" + test.text + "]")
		case test.kind == number:
			all.WriteString("[number(" + test.text + ")]")
		default:
			all.WriteString("[boolean(" + test.text + ")]")
		}
	}
	return all.String()
}

// functions gives the result type of XPath 1.0's functions other than id(),
// and of three later ones that people expect.
var functions = map[string]valueKind{
	"last": number, "position": number, "count": number, "string-length": number,
	"number": number, "sum": number, "floor": number, "ceiling": number, "round": number,

	"local-name": text, "namespace-uri": text, "name": text, "string": text, "concat": text,
	"substring-before": text, "substring-after": text, "substring": text,
	"normalize-space": text, "translate": text,

	"starts-with": boolean, "contains": boolean, "boolean": boolean,
	"not": boolean, "true": boolean, "false": boolean, "lang": boolean,

	"ends-with": boolean, "matches": boolean, "lower-case": text,
}

func (r *rewriter) call(name token) fragment {
	kind, ok := functions[name.text]
	if !ok {
		r.fail(name, "unknown function %s()", name.text)
	}
	r.expect("(")
	var args []string
	for more := !r.peek(0).is(")"); more; more = r.accept(",") {
		args = append(args, r.expression().settled())
	}
	r.expect(")")
	return fragment{text: name.text + "(" + strings.Join(args, ",") + ")", kind: kind}
}
