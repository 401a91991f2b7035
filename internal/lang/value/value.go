// Package value holds the values of EXML-QL expressions: text, exact numbers,
// times and booleans, with their comparisons, arithmetic and functions.
//
// No operation fails or panics. One that cannot read an operand gives a missing
// value that carries the reason, which Value.Fault returns.
package value

import (
	"strings"
	"time"

	"github.com/exmlql/exmlqld/interval"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of value.
const (
	Missing Kind = iota
	Text
	Number
	Time
	Boolean
)

// Value is the result of an expression. The zero Value is missing. Each value
// has one representation, so == tells whether two have the same kind and print alike,
// unless one is text that has been given a Setting or is Quoted.
type Value struct {
	// text is a Text, a Boolean or a big Number as it prints, or the sample of a fault.
	text string
	// n is the coefficient of a small Number, the Unix seconds of a Time, or the arrival of a Text.
	n int64
	// aux is the decimal places of a small Number, the nanoseconds of a Time, a problem,
	// or the Zone of a Text and its quoted and translated bits.
	aux  int32
	kind Kind
}

// OfText returns s as a value.
func OfText(s string) Value { return Value{kind: Text, text: s} }

// OfBool returns b as a value.
func OfBool(b bool) Value {
	if b {
		return Value{kind: Boolean, text: "true"}
	}
	return Value{kind: Boolean, text: "false"}
}

// OfInt returns n as a value.
func OfInt(n int64) Value { return decimal(n, 0) }

// OfDuration returns d as a number of seconds.
func OfDuration(d time.Duration) Value { return decimal(int64(d), 9) }

// OfTime returns t as a value.
func OfTime(t interval.Time) Value { return unixTime(0, int64(t)) }

// FromPrinted returns the value of kind k that prints as s.
func FromPrinted(k Kind, s string) Value {
	var v Value
	switch k {
	case Text, Boolean:
		v = Value{kind: k, text: s}
	case Number:
		v, _ = ParseNumber(s)
	case Time:
		v, _ = ParseTime(s)
	}
	return v
}

// Owned returns v with text of its own, so that it outlives what it was read from.
func (v Value) Owned() Value {
	if !v.IsPattern() {
		v.text = strings.Clone(v.text)
	}
	return v
}

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// IsMissing reports whether v is missing.
func (v Value) IsMissing() bool { return v.kind == Missing }

// isText reports whether v is compared and converted by its letters.
func (v Value) isText() bool { return v.kind == Text || v.kind == Boolean }

// True reports whether v is the boolean true.
func (v Value) True() bool { return v.kind == Boolean && v.text == "true" }

// ToBool returns v as a boolean. The texts true, false, 1 and 0 can be read as one, in any case.
func (v Value) ToBool() Value {
	switch text := Trim(v.text); {
	case v.kind == Boolean || v.kind == Missing:
		return v
	case text == "1" || strings.EqualFold(text, "true"):
		return OfBool(true)
	case text == "0" || strings.EqualFold(text, "false"):
		return OfBool(false)
	}
	return fault(notBoolean, v)
}

// IsBlank reports whether v is text with nothing but white space.
func (v Value) IsBlank() bool { return v.kind == Text && Trim(v.text) == "" }

// String returns v as it prints. A missing value prints as nothing.
func (v Value) String() string {
	if v.isText() {
		return v.text
	}
	var buf [40]byte
	return string(v.Append(buf[:0]))
}

// Append appends v as it prints.
func (v Value) Append(dst []byte) []byte {
	switch {
	case v.kind == Missing:
		return dst
	case v.kind == Time:
		return v.utc().AppendFormat(dst, time.RFC3339Nano)
	case v.isSmall():
		return appendDecimal(dst, v.n, int(v.aux))
	}
	return append(dst, v.text...)
}

// IsSpace reports whether c is one of XML's four white space characters.
func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r') }

// Trim removes XML's white space from both ends of s.
func Trim(s string) string {
	for s != "" && IsSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && IsSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}
