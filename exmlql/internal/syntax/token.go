package syntax

import "strings"

// Token is a piece of a unit. Between two tokens there is only white space and comments.
type Token struct {
	// Start equals End for a comma that was left out.
	Start, End int
	// Constant is set if the token is one.
	Constant *Constant
	kind     tokenKind
	layout   layout
	// indent is the token's column if it starts a line.
	indent int32
}

type tokenKind uint8

const (
	// plain is printed as it was written, keyword in upper case and builtin in lower case.
	plain tokenKind = iota
	keyword
	builtin
	comma
	// sign is a minus that has become part of a number.
	sign
)

// layout tells the formatter what to put around a token.
type layout uint8

const (
	tightBefore layout = 1 << iota
	tightAfter
	// inContent: the author chooses between no space and one before it.
	inContent
	// leads: it begins a condition, a tag or an item, so at the start of a line it is not a continuation.
	leads
	// closes: it ends what the lines above it are inside of.
	closes
	newLine

	tight = tightBefore | tightAfter
)

// Indents of the formatted text.
const (
	conditionIndent = int32(len("WHERE "))
	levelIndent     = 2
)

// appendTo appends the token in its standard spelling.
func (t *Token) appendTo(dst []byte, source string) []byte {
	switch text := source[t.Start:t.End]; t.kind {
	case comma:
		return append(dst, ',')
	case keyword:
		return append(dst, strings.ToUpper(text)...)
	case builtin:
		return append(dst, strings.ToLower(text)...)
	default:
		return append(dst, text...)
	}
}
