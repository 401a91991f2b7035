package explain

import (
	"strings"
	"unicode"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

const caseDiffers = "the case differs"

func normalized(text string) string { return value.Normalized(value.Trim(text)).String() }

// loosely is equal for texts that a person would take for the same value.
func loosely(text string) string {
	if number, ok := value.ParseNumber(text); ok {
		return number.String()
	}
	return strings.ToLower(strings.Join(strings.Fields(text), " "))
}

// difference says how two texts that look alike differ, or returns "" if they do not look alike.
func difference(a, b string) string {
	_, isNumber := value.ParseNumber(a)
	switch {
	case a == b:
		return ""
	case strings.EqualFold(a, b):
		return caseDiffers
	case loosely(a) == loosely(b) && isNumber:
		return "they are the same number, but are compared letter for letter"
	case loosely(a) == loosely(b):
		return "the white space differs"
	case !strings.ContainsFunc(a+b, unicode.IsDigit) && isMisspelling(a, b):
		return "the spelling differs"
	}
	return ""
}

// nameDifference is difference for XML names, where order_id and orderId also look alike.
func nameDifference(a, b string) string {
	bare := strings.NewReplacer("_", "", "-", "", ".", "")
	switch {
	case a == b:
		return ""
	case strings.EqualFold(a, b):
		return caseDiffers
	case strings.EqualFold(bare.Replace(a), bare.Replace(b)) || isMisspelling(a, b):
		return "the spelling differs"
	}
	return ""
}

func isMisspelling(a, b string) bool {
	const longest = 64
	if len(a) > longest || len(b) > longest {
		return false
	}
	x, y := []rune(strings.ToLower(a)), []rune(strings.ToLower(b))
	return isWithinEdits(x, y, min(max(len(x), len(y))/4, 2))
}

// isWithinEdits reports whether adding, dropping, changing or swapping at most some letters makes a into b.
func isWithinEdits(a, b []rune, edits int) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case len(a) == 0 || len(b) == 0:
		return len(a)+len(b) <= edits
	case edits == 0:
		return false
	case len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && isWithinEdits(a[2:], b[2:], edits-1):
		return true
	}
	return isWithinEdits(a[1:], b, edits-1) || isWithinEdits(a, b[1:], edits-1) || isWithinEdits(a[1:], b[1:], edits-1)
}
