package value

import (
	"errors"
	"unicode"
	"unicode/utf8"
)

// glob is a pattern of like, cut at each *. It has at least one segment.
type glob []segment

// segment is a run of case-folded characters, among which anyRune stands for any one.
type segment []rune

const (
	anyRune  rune = -1
	noEscape rune = -2
)

// EscapedLike names like(x, glob, … ESCAPE "!"), whose last argument is the escape.
const EscapedLike = "like ESCAPE"

func prepareLike(p *preparation) Func { return likeAny(compileRest(p, noProblem, compileGlob)) }

func prepareEscapedLike(p *preparation) Func {
	last := len(p.literals) - 1
	escape := []rune(p.literals[last].String())
	if len(escape) != 1 || escape[0] == '*' || escape[0] == '?' {
		p.badArg, p.err = last, errors.New(`ESCAPE takes one character in quotes, other than * and ?, as in ESCAPE "!"`)
		return nil
	}
	p.literals = p.literals[:last]
	return likeAny(compileRest(p, noProblem, func(source string) (glob, error) { return globOf(source, escape[0]), nil }))
}

func likeAny(globs []*compiled[glob]) Func {
	return func(args []Value) Value {
		s := args[0].String()
		for _, arg := range globs {
			g, failure := arg.get(args)
			if failure.IsFault() {
				return failure
			}
			if g.matches(s) {
				return OfBool(true)
			}
		}
		return OfBool(false)
	}
}

func compileGlob(source string) (glob, error) { return globOf(source, noEscape), nil }

// globOf takes an escape for an ordinary character, unless a wildcard or another escape follows it.
func globOf(source string, escape rune) glob {
	g, runes := glob{nil}, []rune(source)
	for i := 0; i < len(runes); i++ {
		last := &g[len(g)-1]
		switch r := runes[i]; {
		case r == escape && i+1 < len(runes) && (runes[i+1] == '*' || runes[i+1] == '?' || runes[i+1] == escape):
			i++
			*last = append(*last, FoldCase(runes[i]))
		case r == '*':
			g = append(g, nil)
		case r == '?':
			*last = append(*last, anyRune)
		default:
			*last = append(*last, FoldCase(r))
		}
	}
	return g
}

// FoldCase maps the characters that like takes for the same to one of them.
func FoldCase(r rune) rune {
	if uint32(r) < utf8.RuneSelf {
		return rune(foldedASCII[r])
	}
	return foldWide(r)
}

func foldWide(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

var foldedASCII = func() (table [utf8.RuneSelf]byte) {
	for c := range table {
		table[c] = byte(unicode.ToLower(rune(c)))
	}
	return table
}()

// matches pins the outer segments to the ends of s, and takes the first place for
// each of the others. No later place could do better, so it never backtracks.
func (g glob) matches(s string) bool {
	s, ok := g[0].cutPrefix(s)
	if !ok || len(g) == 1 {
		return ok && s == ""
	}
	s, ok = g[len(g)-1].cutSuffix(s)
	for i := 1; ok && i < len(g)-1; i++ {
		_, s, ok = g[i].find(s)
	}
	return ok
}

func (seg segment) cutPrefix(s string) (string, bool) {
	for _, want := range seg {
		r, size := utf8.DecodeRuneInString(s)
		if size == 0 || want != anyRune && want != FoldCase(r) {
			return "", false
		}
		s = s[size:]
	}
	return s, true
}

func (seg segment) cutSuffix(s string) (string, bool) {
	for i := len(seg) - 1; i >= 0; i-- {
		r, size := utf8.DecodeLastRuneInString(s)
		if size == 0 || seg[i] != anyRune && seg[i] != FoldCase(r) {
			return "", false
		}
		s = s[:len(s)-size]
	}
	return s, true
}

// find returns where the first match in s starts, and what follows it.
func (seg segment) find(s string) (start int, rest string, ok bool) {
	if len(seg) == 0 {
		return 0, s, true
	}
	for i, r := range s {
		if seg[0] != anyRune && seg[0] != FoldCase(r) {
			continue
		}
		if rest, ok := seg.cutPrefix(s[i:]); ok {
			return i, rest, true
		}
	}
	return 0, "", false
}
