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

// quoted is a bit of a Text's aux, above its Zone.
const quoted = 1 << 16

// Quoted returns v as a quoted literal, which Test takes at its word.
func (v Value) Quoted() Value {
	if v.kind == Text {
		v.aux |= quoted
	}
	return v
}

func (v Value) isQuoted() bool { return v.aux&quoted != 0 }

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
	case a.kind == Boolean || b.kind == Boolean:
		a, b = a.ToBool(), b.ToBool()
	case c == Equal || c == NotEqual:
		equal := a.text == b.text || !a.isQuoted() && !b.isQuoted() && SameAmount(a.text, b.text)
		return OfBool(equal == (c == Equal))
	default:
		a, b = readAlike(a, b)
	}
	if a.kind == Missing || b.kind == Missing {
		return firstMissing(a, b)
	}
	return OfBool(c&(Less<<(Order(a, b)+1)) != 0)
}

// SameAmount reports whether two texts are plain decimals of one value, and either has a point.
// Without a point they may be codes, in which a leading zero counts.
func SameAmount(a, b string) bool {
	x, okX := cutDecimal(a)
	if !okX {
		return false
	}
	y, okY := cutDecimal(b)
	return okY && (x.hasPoint || y.hasPoint) && x.digits == y.digits && (x.negative == y.negative || x.digits == "")
}

// EqualityKey returns a part of s that is the same for any two texts that are equal, for use in an index.
func EqualityKey(s string) string {
	if d, ok := cutDecimal(s); ok {
		return d.digits
	}
	return s
}

// A plainDecimal has an optional sign and point, and no exponent.
type plainDecimal struct {
	// digits has no zero or point that could be left out, so zero has none at all.
	digits             string
	negative, hasPoint bool
}

func cutDecimal(s string) (d plainDecimal, ok bool) {
	d.negative, s = cutSign(s)
	whole, rest := cutDigits(s)
	rest, d.hasPoint = strings.CutPrefix(rest, ".")
	fraction, rest := cutDigits(rest)
	if rest != "" || whole == "" && fraction == "" {
		return d, false
	}
	if d.hasPoint {
		s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	d.digits = strings.TrimLeft(s, "0")
	return d, true
}

// readAlike reads two texts as numbers if both are, else as times if both are.
// If only one is either, the other is a fault, unless it is quoted.
func readAlike(a, b Value) (Value, Value) {
	x, y := a.Sortable(), b.Sortable()
	switch {
	case x.kind == y.kind:
		return x, y
	case x.kind == Text:
		return readBeside(a, b, y)
	case y.kind == Text:
		y, x = readBeside(b, a, x)
		return x, y
	case x.kind == Missing || y.kind == Missing:
		return x, y
	}
	return a.ToTime(), b.ToTime()
}

// readBeside reads a text that is neither a number nor a time, beside another that sorts as key.
func readBeside(text, other, key Value) (Value, Value) {
	if text.isQuoted() || key.kind == Missing {
		return text, other
	}
	return text.FaultAs(key.kind), key
}

// FaultAs returns the fault of taking v for a Number or a Time, where it sorts as something else.
func (v Value) FaultAs(k Kind) Value {
	if k == Number {
		return fault(notNumber, v)
	}
	return fault(notTime, v)
}

// Sortable returns what v sorts as: text is a number if it can be, else a time if it can be.
// A duration with years or months is a fault.
func (v Value) Sortable() Value {
	if v.kind != Text {
		return v
	}
	if number, ok := parseQuantity(v.text, '.'); ok {
		return number
	}
	if t, ok := parseCalendarTime(v.text, v.Setting()); ok {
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

// SortAlike reports whether Order goes by the values of a and b, and not only by their kinds.
func SortAlike(a, b Value) bool { return sortRanks[a.kind] == sortRanks[b.kind] }
