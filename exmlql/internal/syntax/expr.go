package syntax

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Aggregates names the aggregate functions.
var Aggregates = map[string]plan.AggregateKind{
	"count": plan.Count, "sum": plan.Sum, "avg": plan.Avg, "min": plan.Min, "max": plan.Max,
	"first": plan.First, "last": plan.Last, "join": plan.Join, "percentile": plan.Percentile, "stddev": plan.Deviation,
}

// Forms names the functions that are operators of a plan. Two more, span and split, have places of their own.
var Forms = map[string]plan.ExprOp{
	"exists": plan.Exists, "coalesce": plan.Coalesce, "if": plan.If, "xpath": plan.XPath, "start": plan.Start,
	"finish": plan.Finish, "received": plan.Received, "subject": plan.Subject, "header": plan.Header, "raw": plan.Raw, "position": plan.Position,
	"previous": plan.Previous,
}

// IsBuiltin reports whether a lower-case name is that of one of the language's own functions.
func IsBuiltin(name string) bool {
	_, isFunction := value.Lookup(name)
	_, isAggregate := Aggregates[name]
	_, isForm := Forms[name]
	_, isRelation := interval.RelationNamed(name)
	return isFunction || isAggregate || isForm || isRelation || name == "span" || name == "split"
}

// laterBuiltins are the functions that the language gained after its first release.
var laterBuiltins = strings.Fields("text filetime sqrt pow log sha256 base64_decode raw position distance in_polygon percentile stddev previous")

// CanBeHidden reports whether a FUNCTION may take the lower-case name of a built-in function.
func CanBeHidden(name string) bool { return slices.Contains(laterBuiltins, name) }

func operation(w Word, op plan.ExprOp, args ...*Expr) *Expr {
	return &Expr{Word: w, Op: op, Args: args}
}

// connect gives a run of ANDs or ORs one node, so that its length does not count as depth.
func connect(w Word, op plan.ExprOp, left, right *Expr) *Expr {
	if left.Op != op {
		return operation(w, op, left, right)
	}
	left.Args = append(left.Args, right)
	return left
}

// lastWord returns the token that was taken last.
func (p *Parser) lastWord() Word {
	t := p.unit.Tokens[len(p.unit.Tokens)-1]
	return Word{t.Start, p.text[t.Start:t.End]}
}

func (p *Parser) expr() *Expr {
	e := p.conjunction()
	for p.keyword("OR", 0) {
		e = connect(p.lastWord(), plan.Or, e, p.conjunction())
	}
	switch {
	case p.sees("&&"):
		Fail(p.at, "write AND instead of &&")
	case p.sees("||"):
		Fail(p.at, "write OR instead of ||, or concat(x, y) to join text")
	case p.seesKeyword("LIKE"):
		Fail(p.at, `like is a function; write like($x, "a*")`)
	case p.seesKeyword("IS"):
		Fail(p.at, "to test for a missing value, write exists($x) or NOT exists($x)")
	}
	return e
}

func (p *Parser) conjunction() *Expr {
	e := p.negation()
	for p.keyword("AND", 0) {
		e = connect(p.lastWord(), plan.And, e, p.negation())
	}
	return e
}

func (p *Parser) negation() *Expr {
	if !p.keyword("NOT", 0) {
		return p.comparison()
	}
	p.enter()
	defer p.leave()
	return operation(p.lastWord(), plan.Not, p.negation())
}

// comparisons has each sign before those that it starts with.
var comparisons = []struct {
	sign string
	op   plan.ExprOp
}{{"!=", plan.NotEqual}, {"<=", plan.LessOrEqual}, {">=", plan.GreaterOrEqual}, {"=", plan.Equal}, {"<", plan.Less}, {">", plan.Greater}}

func (p *Parser) comparison() *Expr {
	left := p.sum()
	p.skip()
	switch at := p.at; {
	case p.seesGroupElement():
		return left
	case p.sees("=="):
		Fail(at, "write = instead of ==")
	case p.sees("<>"):
		Fail(at, "write != instead of <>")
	case p.keyword("IN", 0):
		return p.membership(Word{at, "IN"}, plan.In, left)
	case p.keyword("NOT", 0):
		p.wantKeyword("IN", 0, "after NOT, or a comma before it")
		return p.membership(Word{at, "NOT IN"}, plan.NotIn, left)
	}
	for _, c := range comparisons {
		if p.punct(c.sign, 0) {
			e := operation(p.lastWord(), c.op, left, p.sum())
			if next := p.skip(); p.seesGroupElement() {
				return e
			} else if next == '<' && xmlNameLength(p.rest()[1:], false) > 0 {
				p.expected("a comma before the next pattern")
			} else if next == '<' || next == '>' || next == '=' {
				Fail(p.at, "comparisons cannot be chained; write a < b AND b < c")
			}
			return e
		}
	}
	return left
}

func (p *Parser) membership(w Word, op plan.ExprOp, left *Expr) *Expr {
	p.enter()
	defer p.leave()
	member, end := func(string) *Expr { return p.expr() }, ")"
	if p.punct("{", tightAfter) {
		member, end = p.bareWord, "}"
	} else {
		p.wantPunct("(", tightAfter, `and a list after IN, as in IN ("a", "b")`)
	}
	e := operation(w, op, append([]*Expr{left}, list(&p.scanner, member, "in the list")...)...)
	p.wantPunct(end, tightBefore, "or a comma in the list")
	return e
}

func (p *Parser) bareWord(where string) *Expr {
	if isQuote(p.skip()) {
		return p.operand()
	}
	n := strings.IndexAny(p.rest(), whiteSpace+",{}$<“”‘’")
	if n <= 0 {
		p.expected("a word " + where + ", and } after the last")
	}
	w := p.take(n, plain, 0)
	return &Expr{Word: w, Op: plan.Constant, Constant: p.constant(value.Normalized(w.Text), UseWord, 0)}
}

// sum, like product, counts each operator as a level, as the tree grows one deeper with it.
func (p *Parser) sum() *Expr {
	e := p.product()
	for depth := p.depth; ; p.enter() {
		switch {
		case p.punct("+", 0):
			e = operation(p.lastWord(), plan.Add, e, p.product())
		case !p.sees("->") && p.punct("-", 0):
			e = operation(p.lastWord(), plan.Subtract, e, p.product())
		default:
			p.depth = depth
			return e
		}
	}
}

func (p *Parser) product() *Expr {
	e := p.unary()
	for depth := p.depth; ; p.enter() {
		switch {
		case p.punct("*", 0):
			e = operation(p.lastWord(), plan.Multiply, e, p.unary())
		case p.punct("/", 0):
			e = operation(p.lastWord(), plan.Divide, e, p.unary())
		case p.punct("%", 0):
			e = operation(p.lastWord(), plan.Remainder, e, p.unary())
		default:
			p.depth = depth
			return e
		}
	}
}

func (p *Parser) unary() *Expr {
	if !p.punct("-", tightAfter) {
		return p.operand()
	}
	p.enter()
	defer p.leave()
	minus, token := p.lastWord(), len(p.unit.Tokens)-1
	e := p.unary()
	if e.Op != plan.Constant || e.Constant.Use != UseNumber {
		return operation(minus, plan.Negate, e)
	}
	p.unit.Tokens[token].kind = sign
	e.At, e.Constant.Start, e.Constant.Value = minus.At, minus.At, value.Negate(e.Constant.Value)
	return e
}

func (p *Parser) operand() *Expr {
	switch c := p.skip(); {
	case p.seesVariable('$') || p.seesVariable('#'):
		return &Expr{Word: p.takeVariable(0), Op: plan.Read}
	case isQuote(c):
		w := p.quoted("")
		return &Expr{Word: w, Op: plan.Constant, Constant: p.constant(value.Normalized(w.Text), UseString, 1)}
	case isDigit(c) || c == '.' && isDigit(p.byteAt(1)):
		p.refuseDate()
		constant := p.number()
		return &Expr{Word: p.lastWord(), Op: plan.Constant, Constant: constant}
	case c == '(':
		p.enter()
		defer p.leave()
		p.take(1, plain, tightAfter)
		e := p.expr()
		p.wantPunct(")", tightBefore, "to close the parenthesis")
		return e
	}
	return p.wordOperand()
}

func (p *Parser) wordOperand() *Expr {
	word := p.peekWord()
	switch lower := strings.ToLower(word); {
	case word == "":
		p.expected("a value")
	case p.afterWord() == '(':
		return p.call(word, lower)
	case lower == "true" || lower == "false":
		w := p.take(len(word), builtin, 0)
		e := &Expr{Word: w, Op: plan.Constant, Constant: p.constant(value.OfBool(lower == "true"), UseWord, 0)}
		e.Constant.Literal = true
		return e
	case isClause(strings.ToUpper(word)) && word != lower:
		p.expected("a value")
	}
	Fail(p.at, `%[1]s is not a value; write "%[1]s" for the text, or $%[1]s for a variable`, Brief(word))
	return nil
}

// call reads a call. The Word of a builtin is in lower case.
func (p *Parser) call(name, lower string) *Expr {
	p.enter()
	defer p.leave()
	e := &Expr{Word: Word{p.at, lower}, Op: plan.Call}
	if IsBuiltin(lower) {
		p.take(len(name), builtin, 0)
	} else {
		e.Word = p.take(len(name), plain, 0)
	}
	declared := p.Functions[lower]
	if declared != nil {
		p.unit.Calls = append(p.unit.Calls, lower)
	}
	p.punct("(", tight)
	e.Distinct = p.keyword("DISTINCT", 0)
	if p.skip() == '*' && lower == "count" {
		Fail(p.at, "count needs to know what to count; write count(#A) for events or count($x) for values")
	}
	if p.skip() != ')' {
		e.Args = list(&p.scanner, func(string) *Expr { return p.expr() }, "")
	}
	if lower == "like" && len(e.Args) > 1 && p.keyword("ESCAPE", 0) {
		e.Text, e.Args = value.EscapedLike, append(e.Args, p.operand())
	}
	p.wantPunct(")", tightBefore, "or a comma in the call of "+Brief(name))
	if declared != nil && declared.Value != nil {
		p.unit.Inlined = append(p.unit.Inlined, e)
	} else {
		p.unit.MarkLiterals(e)
	}
	return e
}

// MarkLiterals marks the constant arguments that the checker compiles.
func (u *Unit) MarkLiterals(call *Expr) {
	f, isFunction := value.Lookup(call.Text)
	for i, arg := range call.Args {
		switch {
		case arg.Op != plan.Constant || arg.Constant.Literal:
		case isFunction && f.WantsLiteral(i):
			pattern, ok := f.AsPattern(arg.Constant.Value)
			arg.Constant.Value, arg.Constant.Literal = pattern, !ok
		case call.Text == "xpath":
			arg.Constant.Literal = true
			u.Prefixes = append(u.Prefixes, PrefixesIn(arg.Text)...)
		}
	}
}
