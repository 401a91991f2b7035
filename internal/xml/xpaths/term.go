package xpaths

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A context is where an expression is evaluated.
type context struct {
	*walk
	at             int32
	position, size int
}

// A selector returns nodes in document order, in a list that the caller may change.
// With anyOne, the caller asks only whether there are any.
type selector func(c context, anyOne bool) []int32

// A term is a compiled part of an expression. XPath's types are known before evaluation, so just one function is set.
type term struct {
	nodes     selector
	boolean   func(context) bool
	number    func(context) float64
	text      func(context) string
	isLiteral bool
	// at is where its nodes lie, and need what it takes to be true. Either is nil if unknown.
	at   *Location
	need *Need
}

var (
	contextNode = term{nodes: func(c context, _ bool) []int32 { return []int32{c.at} }, at: &Location{}}
	root        = term{nodes: func(context, bool) []int32 { return []int32{0} }, at: &Location{isAbsolute: true}}
)

func (t term) asNodes() selector {
	if t.nodes == nil {
		return func(context, bool) []int32 { panic(errors.New("a function that needs nodes is given a value")) }
	}
	return t.nodes
}

func (t term) asBoolean() func(context) bool {
	switch {
	case t.nodes != nil:
		return func(c context) bool { return len(t.nodes(c, true)) > 0 }
	case t.number != nil:
		return func(c context) bool { return math.Abs(t.number(c)) > 0 }
	case t.text != nil:
		return func(c context) bool { return t.text(c) != "" }
	}
	return t.boolean
}

func (t term) asNumber() func(context) float64 {
	switch {
	case t.number != nil:
		return t.number
	case t.boolean != nil:
		return func(c context) float64 {
			if t.boolean(c) {
				return 1
			}
			return 0
		}
	}
	text := t.asText()
	return func(c context) float64 { return parseNumber(text(c)) }
}

func (t term) asText() func(context) string {
	switch {
	case t.nodes != nil:
		return t.ofFirstNode((*walk).read)
	case t.number != nil:
		return func(c context) string { return formatNumber(t.number(c)) }
	case t.boolean != nil:
		return func(c context) string { return strconv.FormatBool(t.boolean(c)) }
	}
	return t.text
}

func (t term) ofFirstNode(read func(*walk, int32) string) func(context) string {
	selectNodes := t.asNodes()
	return func(c context) string {
		if nodes := selectNodes(c, false); len(nodes) > 0 {
			return read(c.walk, nodes[0])
		}
		return ""
	}
}

// parseNumber allows an exponent, as libxml2 does.
func parseNumber(text string) float64 {
	text = strings.TrimFunc(text, isSpace)
	if text == "" || text[0] == '+' || strings.Trim(text, "0123456789.eE+-") != "" {
		return math.NaN()
	}
	n, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return math.NaN()
	}
	return n
}

func isSpace(c rune) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func formatNumber(n float64) string {
	switch {
	case n == 0:
		return "0"
	case math.IsInf(n, 1):
		return "Infinity"
	case math.IsInf(n, -1):
		return "-Infinity"
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

func union(left, right selector) term {
	return term{nodes: func(c context, anyOne bool) []int32 { return c.inOrder(append(left(c, anyOne), right(c, anyOne)...)) }}
}

var arithmetic = map[string]func(a, b float64) float64{
	"+": func(a, b float64) float64 { return a + b }, "-": func(a, b float64) float64 { return a - b },
	"*": func(a, b float64) float64 { return a * b }, "div": func(a, b float64) float64 { return a / b },
	"mod": math.Mod,
}

var comparisons = map[string]func(a, b float64) bool{
	"=": func(a, b float64) bool { return a == b }, "!=": func(a, b float64) bool { return a != b },
	"<": func(a, b float64) bool { return a < b }, "<=": func(a, b float64) bool { return a <= b },
	">": func(a, b float64) bool { return a > b }, ">=": func(a, b float64) bool { return a >= b },
}

func operation(operator string, left, right term) term {
	if compute := arithmetic[operator]; compute != nil {
		a, b := left.asNumber(), right.asNumber()
		return term{number: func(c context) float64 { return compute(a(c), b(c)) }}
	}
	if comparisons[operator] != nil {
		t := comparison(operator, left, right)
		t.need = needOfTest(operator, left, right)
		return t
	}
	a, b := left.asBoolean(), right.asBoolean()
	if operator == "and" {
		return term{boolean: func(c context) bool { return a(c) && b(c) }, need: both(left.need, right.need)}
	}
	return term{boolean: func(c context) bool { return a(c) || b(c) }, need: either(left.need, right.need)}
}

// comparison follows section 3.4 of XPath 1.0.
func comparison(operator string, left, right term) term {
	isEquality := operator == "=" || operator == "!="
	switch hasBoolean := left.boolean != nil || right.boolean != nil; {
	case hasBoolean && (isEquality || left.nodes != nil || right.nodes != nil):
		left, right = term{boolean: left.asBoolean()}, term{boolean: right.asBoolean()}
	case isEquality && left.number == nil && right.number == nil:
		same := func(text string) string { return text }
		return anyPair(valuesOf(left, left.asText(), same), valuesOf(right, right.asText(), same),
			func(a, b string) bool { return (a == b) == (operator == "=") })
	}
	return anyPair(valuesOf(left, left.asNumber(), parseNumber), valuesOf(right, right.asNumber(), parseNumber), comparisons[operator])
}

// valuesOf gives the value of each node of t or, if it is no node-set, its only one.
func valuesOf[T any](t term, only func(context) T, convert func(string) T) func(context) []T {
	if t.nodes == nil {
		return func(c context) []T { return []T{only(c)} }
	}
	return func(c context) (values []T) {
		for _, at := range t.nodes(c, false) {
			values = append(values, convert(c.read(at)))
		}
		return values
	}
}

func anyPair[T any](left, right func(context) []T, holds func(a, b T) bool) term {
	return term{boolean: func(c context) bool {
		others := right(c)
		return slices.ContainsFunc(left(c), func(a T) bool {
			c.spend(len(others))
			return slices.ContainsFunc(others, func(b T) bool { return holds(a, b) })
		})
	}}
}
