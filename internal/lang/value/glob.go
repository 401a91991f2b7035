package value

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// glob is a pattern of like, cut at each *. It has at least one segment.
type glob []segment

// segment is a run of case-folded characters, in which ? stands for any one.
type segment []rune

func prepareLike(p *preparation) Func {
	globs := compileRest(p, noProblem, compileGlob)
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

func compileGlob(source string) (glob, error) {
	var g glob
	for part := range strings.SplitSeq(source, "*") {
		g = append(g, segment(strings.Map(FoldCase, part)))
	}
	return g, nil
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
		s, ok = g[i].cutThrough(s)
	}
	return ok
}

func (seg segment) cutPrefix(s string) (string, bool) {
	for _, want := range seg {
		r, size := utf8.DecodeRuneInString(s)
		if size == 0 || want != '?' && want != FoldCase(r) {
			return "", false
		}
		s = s[size:]
	}
	return s, true
}

func (seg segment) cutSuffix(s string) (string, bool) {
	for i := len(seg) - 1; i >= 0; i-- {
		r, size := utf8.DecodeLastRuneInString(s)
		if size == 0 || seg[i] != '?' && seg[i] != FoldCase(r) {
			return "", false
		}
		s = s[:len(s)-size]
	}
	return s, true
}

// cutThrough returns what follows the first match in s.
func (seg segment) cutThrough(s string) (string, bool) {
	if len(seg) == 0 {
		return s, true
	}
	for i, r := range s {
		if seg[0] != '?' && seg[0] != FoldCase(r) {
			continue
		}
		if rest, ok := seg.cutPrefix(s[i:]); ok {
			return rest, true
		}
	}
	return "", false
}
