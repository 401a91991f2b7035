package exmlqld_test

import (
	"regexp"
	"strings"
	"testing"
)

// The examples are run, with their output checked, in their own packages.
func TestTheManualShowsTheExamples(t *testing.T) {
	examples := joined(t, "*/example_test.go")
	shown := regexp.MustCompile("(?s)```go\n(.*?)\n```").FindAllStringSubmatch(joined(t, "docs/embedding.md"), -1)
	if len(shown) == 0 {
		t.Error("docs/embedding.md shows no code")
	}
	for _, code := range shown {
		if !strings.Contains(examples, "{\n\t"+strings.ReplaceAll(code[1], "\n", "\n\t")+"\n}") {
			t.Errorf("no example is:\n%s", code[1])
		}
	}
}
