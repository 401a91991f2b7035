package check

import (
	"slices"
	"strings"
)

// suggestion returns "; did you mean …?" if one of the known names is close to name, or else nothing.
func suggestion(name string, known []string) string {
	const longest = 64
	slices.Sort(known)
	letters := len(strings.TrimLeft(name, "$#"))
	best, least := "", min(letters/3, 2)+1
	for _, candidate := range known {
		if len(candidate) > longest || len(name) > longest {
			continue
		}
		if d := editDistance(foldName(name), foldName(candidate)); d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

func foldName(name string) string { return strings.ToLower(name) }

// editDistance counts the bytes to add, drop, change or swap with a neighbour to make a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
