package exmlql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/exmlql"
)

// numbered joins n copies of a format, with the numbers from 0.
func numbered(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(format, "@", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func nested(n int, open, middle, shut string) string {
	return strings.Repeat(open, n) + middle + strings.Repeat(shut, n)
}

// callChain has n functions that each call the next some times.
func callChain(n, times int, innermost string) string {
	text := "FUNCTION f1() WHERE 1 = 1 CONSTRUCT " + innermost + " END\n"
	for i := 2; i <= n; i++ {
		text += fmt.Sprintf("FUNCTION f%d() WHERE 1 = 1 CONSTRUCT <r>%s</> END\n", i, strings.Repeat(fmt.Sprintf("{f%d()}", i-1), times))
	}
	return text + fmt.Sprintf("WHERE <a/> CONSTRUCT {f%d()}", n)
}

func TestLimitsOnBothSides(t *testing.T) {
	const depth = "limit on query depth"
	for _, c := range []struct {
		name    string
		most    int
		query   func(n int) string
		refusal string
	}{
		{"size", 1 << 20, func(n int) string { return "WHERE <a>" + strings.Repeat("x", n-len("WHERE <a></>")) + "</>" }, "limit on query size"},
		{"patterns", 200, func(n int) string { return "WHERE " + nested(n, "<a>", "", "</>") }, depth},
		{"paths", 199, func(n int) string { return "WHERE <" + nested(n, "(", "a", ")") + "/>" }, depth},
		{"templates", 200, func(n int) string { return "WHERE <a/> CONSTRUCT " + nested(n, "<a>", "", "</>") }, depth},
		{"parentheses", 200, func(n int) string { return "WHERE <a/>, 1 = " + nested(n, "(", "1", ")") }, depth},
		{"calls", 200, func(n int) string { return "WHERE <a/>, 1 = " + nested(n, "abs(", "1", ")") }, depth},
		{"negations", 200, func(n int) string { return "WHERE <a/>, " + nested(n, "NOT ", "1 = 1", "") }, depth},
		{"sums", 200, func(n int) string { return "WHERE <a/>, 1 = 1" + strings.Repeat(" + 1", n) }, depth},
		{"products", 200, func(n int) string { return "WHERE <a/>, 1 = 1" + strings.Repeat(" * 1", n) }, depth},
		{"composites", 200, func(n int) string { return "WHERE <a/> #A, " + nested(n, "(", "#A", ")") }, depth},
		{"terms", 256, func(n int) string { return "WHERE <a/> #A, " + numbered(n, "#A", " ; ") }, "at most 256 terms"},
		{"blocks", 256, func(n int) string { return "WHERE " + numbered(n, "<a k=$k/> #A@", ", ") }, "at most 256 patterns"},
		{"variables", 4096, func(n int) string { return "WHERE <a " + numbered(n, "k@=$k@", " ") + "/>" }, "at most 4096 variables"},
		{"names in a path", 63, func(n int) string { return "WHERE <" + numbered(n, "a", ".") + "/>" }, "at most 63 names"},
		{"nested functions", 32, func(n int) string { return callChain(n, 1, "<r/>") }, "at most 32 deep"},
	} {
		t.Run(c.name, func(t *testing.T) {
			parse(t, c.query(c.most))
			_, err := new(exmlql.Compiler).ParseOne("q", c.query(c.most+1))
			wantError(t, err, c.refusal)
			wantError(t, mistakesIn(c.query(c.most+1)), c.refusal)
		})
	}
}

func TestLimitsCanBeSet(t *testing.T) {
	const query = "WHERE <a><b/></>"
	c := exmlql.Compiler{MaxBytes: len(query), MaxDepth: 2}
	parseWith(t, &c, query)
	_, err := c.ParseOne("q", query+" ")
	wantError(t, err, "17 bytes, and the limit on query size is 16")

	c.MaxDepth = 1
	_, err = c.ParseOne("q", query)
	wantError(t, err, "more than 1 deep")

	c.MaxBytes = 30
	if all, err := c.Parse("f", []byte(numbered(100, "SUBSCRIPTION s@ WHERE <a/>", "\n"))); len(all) != 100 {
		t.Errorf("the limit on size is for each subscription and not the file, but got %v", err)
	}
}

func TestLongListsAreNotDeep(t *testing.T) {
	parse(t, "WHERE <a k=$k/>, $k IN ("+numbered(20_000, "@", ",")+")")
	parse(t, "WHERE <a k=$k/>, "+numbered(20_000, "$k = @", " OR "))
	parse(t, "WHERE <a k=$k/>, "+numbered(20_000, "$k != @", " AND "))
}

func TestFunctionsCannotMultiplyWithoutBound(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles a million parts")
	}
	parse(t, callChain(8, 2, "<r/>"))
	wantError(t, mistakesIn(callChain(30, 2, "<r/>")), "the query is too large")
}
