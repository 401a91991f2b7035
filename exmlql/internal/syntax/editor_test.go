package syntax_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// keywords returns the upper-case words that the parser looks for, apart from SQL's, which it knows only to give advice.
func keywords(t *testing.T) (all []string) {
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		for _, found := range regexp.MustCompile(`"([A-Z][A-Z_]+)"`).FindAllSubmatch(read(t, file), -1) {
			if word := string(found[1]); !strings.HasSuffix(file, "_test.go") && word != "GROUP" && word != "IS" && word != "LIKE" {
				all = append(all, word)
			}
		}
	}
	return all
}

func functions() []string {
	all := []string{"span", "split", string(plan.AsXML), string(plan.AsRDF), string(plan.AsNodes), string(plan.ByID)}
	for r := interval.Relation(0); r.String() != "unknown"; r++ {
		all = append(all, r.String())
	}
	return slices.Concat(all, value.Names(), slices.Collect(maps.Keys(syntax.Forms)), slices.Collect(maps.Keys(syntax.Aggregates)))
}

func TestEditorGrammarHasTheWordsOfTheLanguage(t *testing.T) {
	var grammar struct {
		Repository map[string]struct{ Match string }
	}
	if err := json.Unmarshal(read(t, "../../../editors/exmlql/exmlql.tmLanguage.json"), &grammar); err != nil {
		t.Fatal(err)
	}
	for rule, words := range map[string][]string{"keyword": keywords(t), "function": functions()} {
		slices.Sort(words)
		if want := "(?:" + strings.Join(slices.Compact(words), "|") + ")"; !strings.Contains(grammar.Repository[rule].Match, want) {
			t.Errorf("the rule %s must have\n%s", rule, want)
		}
	}
}
