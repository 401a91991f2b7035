package exmlqld_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualHasEveryPromisedName(t *testing.T) {
	manual := joined(t, "docs/*.md")
	for _, names := range []struct{ files, pattern string }{
		{"cmd/exmlqld/testdata/help.txt", `(--[a-z][a-z-]+)`},
		{"cmd/exmlqld/testdata/help.txt", `(?m)^==== exmlqld (.+)$`},
		{"internal/base/wire/*.go", `"(Exmlql-[A-Za-z-]+|EXMLQL_[A-Z]+)"`},
		{"internal/base/wire/*.go", `json:"([a-z_0-9]+)`},
		{"internal/base/apitype/page.go", `json:"([a-z_0-9]+)`},
		{"internal/node/metrics.go", `"exmlqld_([a-z_]+)"`},
	} {
		found := regexp.MustCompile(names.pattern).FindAllStringSubmatch(joined(t, names.files), -1)
		if len(found) == 0 {
			t.Errorf("%s has nothing like %s", names.files, names.pattern)
		}
		told := []string{"Exmlql-Format", "Exmlql-Batch", "Exmlql-Stored-In"} // only the server's own records have them
		for _, parts := range found {
			if name := parts[1]; !strings.Contains(manual, name) && !slices.Contains(told, name) {
				told = append(told, name)
				t.Errorf("%s has %s, and the manual does not", names.files, name)
			}
		}
	}
}

func joined(t *testing.T, pattern string) string {
	var all strings.Builder
	files, _ := filepath.Glob(pattern)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(text)
	}
	return all.String()
}
