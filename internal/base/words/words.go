// Package words spells the phrases that several commands print.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Count gives "1 document" or "2 documents".
func Count[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Block names a block as its subscription does. A block need not have a name.
func Block(name string) string {
	if name == "" {
		return "the pattern"
	}
	return "#" + strings.TrimPrefix(name, "#")
}

// Faults tells of the values that a subscription could not use.
func Faults(n uint64, sample string) string {
	return Count(n, "value") + " could not be read or computed, such as: " + Printable(sample)
}

// Printable escapes control characters, so that text from a document stays on its line and cannot steer a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Cut shortens text to about n bytes, between two characters.
func Cut(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:max(n, 0)], "") + "…"
}
