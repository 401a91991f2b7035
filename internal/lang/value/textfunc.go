package value

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// maxText bounds the bytes of text that one function makes, so that nested calls cannot fill the memory.
const maxText = 32 << 20

// madeText returns text that a function made from operand, in NFC like all other text.
func madeText(s string, operand Value) Value {
	if len(s) > maxText {
		return fault(tooLong, operand)
	}
	return Normalized(s)
}

// Normalized returns s as a value, in NFC.
func Normalized(s string) Value { return OfText(norm.NFC.String(s)) }

func textTest(test func(s, part string) bool) Func {
	return func(args []Value) Value { return OfBool(test(args[0].String(), args[1].String())) }
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func printed(args []Value) Value { return OfText(args[0].String()) }

// InCase returns a text as the function "lower" or "upper" does, or else as it is.
func InCase(function, text string) string {
	switch function {
	case "lower":
		return lower([]Value{OfText(text)}).String()
	case "upper":
		return upper([]Value{OfText(text)}).String()
	}
	return text
}

func lower(args []Value) Value {
	s := args[0].String()
	if isASCII(s) {
		return OfText(strings.ToLower(s))
	}
	return madeText(cases.Lower(language.Und).String(s), args[0])
}

func upper(args []Value) Value {
	s := args[0].String()
	if isASCII(s) {
		return OfText(strings.ToUpper(s))
	}
	return madeText(cases.Upper(language.Und).String(s), args[0])
}

func length(args []Value) Value { return OfInt(int64(utf8.RuneCountInString(args[0].String()))) }

// substring takes the characters at the positions from to from+n-1 that exist, as in XPath and SQL.
func substring(args []Value) Value {
	from := args[1].toWhole()
	if from.kind == Missing {
		return from
	}
	s := args[0].String()
	if len(args) > 2 {
		n := args[2].toWhole()
		if n.kind == Missing {
			return n
		}
		end := addNumbers(from, n)
		if end.kind == Missing {
			return end
		}
		s = s[:offsetOfPosition(s, end)]
	}
	return OfText(s[offsetOfPosition(s, from):])
}

// offsetOfPosition returns where the character at a position, counted from 1, starts in s.
func offsetOfPosition(s string, position Value) int {
	skip := position.clamp(len(s)+1) - 1
	for offset := range s {
		if skip <= 0 {
			return offset
		}
		skip--
	}
	return len(s)
}

func concat(args []Value) Value { return Join(args, "") }

// Join returns the parts as they print, with separator between them.
func Join(parts []Value, separator string) Value {
	var buf [128]byte
	text := buf[:0]
	for i, part := range parts {
		if i > 0 {
			text = append(text, separator...)
		}
		if text = part.Append(text); len(text) > maxText {
			return fault(tooLong, part)
		}
	}
	return Normalized(string(text))
}
