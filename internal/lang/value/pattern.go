package value

import (
	"strings"
	"unsafe"
)

// A pattern is the text of a glob, regular expression or address range that carries its translation.
// It can then be a subscription's constant, so that those which differ only in it share one plan.
//
// A Value has no room for another pointer, so the translation lies just before the bytes of the text.
// The bit translated says so, and whatever gives a Value other text must clear it.
type pattern[Bytes any] struct {
	translation any
	text        Bytes
}

// translated is a bit of a Text's aux, above its Zone.
const translated = quoted << 1

// AsPattern returns a constant argument of f with its translation, if f can take it so and it is right.
func (f *Function) AsPattern(arg Value) (_ Value, ok bool) {
	if f.translate == nil || arg.kind != Text || arg.text == "" || len(arg.text) > maxComputedPattern {
		return arg, false
	}
	translation, err := f.translate(strings.Clone(arg.text))
	var room []byte
	switch {
	case err != nil:
		return arg, false
	case len(arg.text) <= 48:
		room = (&pattern[[48]byte]{translation: translation}).text[:]
	case len(arg.text) <= 176:
		room = (&pattern[[176]byte]{translation: translation}).text[:]
	default:
		room = (&pattern[[maxComputedPattern]byte]{translation: translation}).text[:]
	}
	return Value{kind: Text, aux: translated, text: unsafe.String(&room[0], copy(room, arg.text))}, true
}

// IsPattern reports whether v carries a translation, which a copy of its text would lose.
func (v Value) IsPattern() bool { return v.kind == Text && v.aux&translated != 0 }

func (v Value) translation() any {
	if !v.IsPattern() {
		return nil
	}
	const offset = int(unsafe.Offsetof(pattern[byte]{}.text))
	return *(*any)(unsafe.Add(unsafe.Pointer(unsafe.StringData(v.text)), -offset))
}

func translating[T any](compile func(string) (T, error)) func(string) (any, error) {
	return func(source string) (any, error) { return compile(source) }
}
