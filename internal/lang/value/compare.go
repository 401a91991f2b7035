package value

import (
	"cmp"
	"strings"
)

// Comparison is one of the six comparison operators.
type Comparison uint8

// The comparisons. Each is the set of outcomes that makes it true.
const (
	Less Comparison = 1 << iota
	Equal
	Greater
	LessOrEqual    = Less | Equal
	GreaterOrEqual = Greater | Equal
	NotEqual       = Less | Greater
)

// Test compares a with b. The result is a boolean, or is missing if either is
// missing or cannot be read as the other demands.
func (c Comparison) Test(a, b Value) Value {
	switch {
	case a.kind == Missing || b.kind == Missing:
		return Value{}
	case a.kind == Time || b.kind == Time:
		a, b = a.ToTime(), b.ToTime()
	case a.kind == Number || b.kind == Number:
		a, b = a.ToNumber(), b.ToNumber()
	case c == Equal || c == NotEqual:
		return OfBool((a.text == b.text) == (c == Equal))
	default:
		a, b = readAlike(a, b)
	}
	if a.kind == Missing || b.kind == Missing {
		return firstMissing(a, b)
	}
	return OfBool(c&(Less<<(Order(a, b)+1)) != 0)
}

// readAlike reads two texts as numbers if both are, else as times if both are, and else leaves them.
func readAlike(a, b Value) (Value, Value) {
	x := a.Sortable()
	if x.isText() {
		return a, b
	}
	y := b.Sortable()
	if x.kind == y.kind {
		return x, y
	}
	if x, y = x.ToTime(), y.ToTime(); x.kind == Time && y.kind == Time {
		return x, y
	}
	return a, b
}

// Sortable returns what v sorts as: text is a number if it can be, else a time if it can be.
func (v Value) Sortable() Value {
	if v.kind != Text {
		return v
	}
	if number, ok := ParseNumber(v.text); ok {
		return number
	}
	if t, ok := parseCalendarTime(v.text); ok {
		return t
	}
	return v
}

var sortRanks = [...]int{Number: 0, Time: 1, Text: 2, Boolean: 2, Missing: 3}

// Order returns -1, 0 or 1 as a sorts before, with or after b: numbers first, then
// times, then text by code point, then missing. It reads no text; Sortable does that.
func Order(a, b Value) int {
	switch x, y := sortRanks[a.kind], sortRanks[b.kind]; {
	case x != y || a.kind == Missing:
		return cmp.Compare(x, y)
	case a.kind == Number:
		return compareNumbers(a, b)
	case a.kind == Time:
		return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.aux, b.aux))
	}
	return strings.Compare(a.text, b.text)
}
