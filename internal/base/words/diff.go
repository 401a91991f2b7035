package words

import (
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Diff returns the hunks of a unified diff between two texts, with no headings.
func Diff(old, next string) string {
	lines := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(strings.TrimSuffix(text, "\n") + "\n")
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("old", lines(old), "new", lines(next))), "+++ new\n")
	return hunks
}
