// Package golden compares what a test found with a file that is kept in the repository.
package golden

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update-golden", false, "write the golden files anew")

// Check fails the test if the file does not hold got.
func Check(t testing.TB, file, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(file)
	if want := strings.ReplaceAll(string(data), "\r\n", "\n"); err != nil || got != want {
		t.Errorf("%s is out of date. If no program can break, run this test with -update-golden.\n%s",
			file, diff.Diff(file, []byte(want), "now", []byte(got)))
	}
}
