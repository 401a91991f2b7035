package exmlql

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Error is a mistake, or a warning, at a place in a query file.
type Error struct {
	Filename string
	// Line and Column count from 1. Column counts characters.
	Line, Column int
	Message      string
	// SourceLine is the line that holds the place, without its end.
	SourceLine string
	// Warning is set on what [Subscription.Warnings] returns.
	Warning bool
}

// Error returns "file:line:column: message", and below it the line with a caret under the place.
func (e *Error) Error() string {
	var text strings.Builder
	if e.Filename != "" {
		text.WriteString(e.Filename + ":")
	}
	fmt.Fprintf(&text, "%d:%d: ", e.Line, e.Column)
	if e.Warning {
		text.WriteString("warning: ")
	}
	text.WriteString(strings.Map(printable, e.Message))
	if e.SourceLine != "" {
		before, after := excerpt(e.SourceLine, e.Column)
		fmt.Fprintf(&text, "\n  %s%s\n  %s^", before, after, blanksUnder(before))
	}
	return text.String()
}

// excerpt returns what is shown of a line on each side of a column.
func excerpt(line string, column int) (before, after string) {
	const mostShown = 100
	runes := []rune(strings.Map(printable, line))
	at := min(max(column-1, 0), len(runes))
	before, after = string(runes[:at]), string(runes[at:])
	if at > mostShown {
		before = "…" + string(runes[at-mostShown:at])
	}
	if len(runes)-at > mostShown {
		after = string(runes[at:at+mostShown]) + "…"
	}
	return before, after
}

// printable keeps a query's control characters away from the terminal.
func printable(r rune) rune {
	if r != '\t' && unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}

// blanksUnder returns white space that a terminal shows as wide as text.
func blanksUnder(text string) string {
	var blanks strings.Builder
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r == '\t':
			blanks.WriteByte('\t')
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			blanks.WriteString("  ")
		default:
			blanks.WriteByte(' ')
		}
	}
	return blanks.String()
}

// ErrorList holds the mistakes of a file in order: the first of each query, for up to 20 queries.
type ErrorList []*Error

const maxErrors = 20

// Error returns all the mistakes, one below another.
func (l ErrorList) Error() string {
	texts := make([]string, len(l))
	for i, e := range l {
		texts[i] = e.Error()
	}
	return strings.Join(texts, "\n")
}

// Unwrap lets [errors.As] find the first [*Error].
func (l ErrorList) Unwrap() []error {
	all := make([]error, len(l))
	for i, e := range l {
		all[i] = e
	}
	return all
}
