package exmlql_test

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/exmlql"
)

var update = flag.Bool("update", false, "rewrite the messages in testdata")

// checkMarked runs each paragraph of a file: a query with ‸ wherever report should find something, and the messages.
func checkMarked(t *testing.T, path string, report func(query string) []*exmlql.Error) {
	paragraphs := readParagraphs(t, path)
	for i, paragraph := range paragraphs[1:] {
		marked, _, _ := strings.Cut(paragraph, "\n=> ")
		query := strings.ReplaceAll(marked, "‸", "")
		found := report(query)
		got := withMarks(query, found)
		if got != marked {
			t.Errorf("the places differ:\n got: %s\nwant: %s\n%v", got, marked, exmlql.ErrorList(found))
			continue
		}
		for _, e := range found {
			got += "\n=> " + e.Message
		}
		if paragraphs[i+1] = got; got != paragraph && !*update {
			t.Errorf("the messages differ:\n got: %s\nwant: %s", got, paragraph)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(paragraphs, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func readParagraphs(t testing.TB, path string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n\n")
}

func withMarks(query string, found []*exmlql.Error) string {
	lines := strings.Split(query, "\n")
	for _, e := range slices.Backward(found) {
		lines[e.Line-1] = string(slices.Insert([]rune(lines[e.Line-1]), e.Column-1, '‸'))
	}
	return strings.Join(lines, "\n")
}

func mistakesIn(query string) (list exmlql.ErrorList) {
	_, err := exmlql.Parse("q.exmlql", []byte(query))
	errors.As(err, &list)
	return list
}

func TestMistakes(t *testing.T) {
	checkMarked(t, "testdata/mistakes.txt", func(query string) []*exmlql.Error { return mistakesIn(query) })
}

func TestWarnings(t *testing.T) {
	checkMarked(t, "testdata/warnings.txt", func(query string) []*exmlql.Error { return parse(t, query).Warnings() })
}

func TestEachQueryOfAFileReportsItsMistake(t *testing.T) {
	_, err := exmlql.Parse("shop.exmlql", []byte(`SUBSCRIPTION a WHERE <a>
SUBSCRIPTION b WHERE <b/>
SUBSCRIPTION c WHERE <c/>, $x = 1`))
	want := `shop.exmlql:1:22: <a> is never closed; end it with </>, or write <a …/> if it is empty
  SUBSCRIPTION a WHERE <a>
                       ^
shop.exmlql:3:28: no pattern or LET binds $x
  SUBSCRIPTION c WHERE <c/>, $x = 1
                             ^`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
	if first := (*exmlql.Error)(nil); !errors.As(err, &first) || first.Line != 1 {
		t.Errorf("errors.As found %v, not the first mistake", first)
	}
	if n := len(mistakesIn(strings.Repeat("SUBSCRIPTION a WHERE ?\n", 50))); n != 20 {
		t.Errorf("a file of 50 mistakes reports %d, want 20", n)
	}
}

func TestCaret(t *testing.T) {
	long := strings.Repeat("x", 100)
	for _, c := range []struct {
		name, line string
		column     int
		want       string
	}{
		{"tab", "\tab", 3, "\tab\n  \t ^"},
		{"wide characters", "注文 x", 4, "注文 x\n       ^"},
		{"combining mark", "e\u0301x", 3, "e\u0301x\n   ^"},
		{"control character", "\x1b[2Jx", 5, "\uFFFD[2Jx\n      ^"},
		{"past the end", "ab", 3, "ab\n    ^"},
		{"long line", "a" + long + long + "z", 102, "…" + long + long + "…\n  " + strings.Repeat(" ", 101) + "^"},
	} {
		e := exmlql.Error{Line: 1, Column: c.column, Message: "m", SourceLine: c.line}
		if _, got, _ := strings.Cut(e.Error(), "\n  "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
