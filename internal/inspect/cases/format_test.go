package cases

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
)

// An archive has a folder for each case, with the case as it was and the engine's snapshot after each of its steps.
// Only newestArchive is ever written, and only until its format is released.
const newestArchive = "testdata/format-2.zip"

var (
	rewriteFixture = flag.Bool("rewrite-fixture", false, "write "+newestArchive+" anew")
	// writtenAt is the time of the documents that have none, in each archive.
	writtenAt = map[string]time.Time{
		"testdata/format-1.zip": time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		"testdata/format-2.zip": time.Date(2026, 12, 31, 9, 0, 0, 0, time.UTC),
	}
)

// storeNames are the ends of the names of all kinds of store. A snapshot names only those that hold something.
var storeNames = []string{
	"/0", "/1", "/periods", "/barriers", "/watchers", "/history", "/watched", "/past", "/open", "/sent",
	"\x08once-per", "\x09forwarded", "\x06claims", "\x08waiting0", "\x04wake",
}

// changedCases want what a rule in CHANGELOG.md has ended. Their snapshots must still restore, and go on.
var changedCases = []string{"until-far-away"}

// From a snapshot of any format, taken at any step, a case must go on as if it had never stopped.
func TestStoredSnapshots(t *testing.T) {
	if *rewriteFixture {
		writeFormatArchive(t)
	}
	for file := range writtenAt {
		t.Run(file, func(t *testing.T) { checkFormatArchive(t, file) })
	}
}

func checkFormatArchive(t *testing.T, file string) {
	archive := must(zip.OpenReader(file))
	defer archive.Close()
	missing := slices.Clone(storeNames)
	for _, folder := range must(fs.ReadDir(archive, ".")) {
		c := must(Parse(folder.Name(), must(fs.ReadFile(archive, folder.Name()+"/case.txtar"))))
		want := Runner{Now: writtenAt[file]}.Run(c)
		for step, name := range must(fs.Glob(archive, folder.Name()+"/*.snapshot")) {
			snapshot := must(fs.ReadFile(archive, name))
			missing = slices.DeleteFunc(missing, func(store string) bool { return bytes.Contains(snapshot, []byte(store)) })
			got := Runner{Now: writtenAt[file], AfterStep: restoreAt(t, step, snapshot)}.Run(c)
			if slices.Contains(changedCases, folder.Name()) {
				if got.Failed {
					t.Errorf("%s: %s", name, got.Log)
				}
			} else if err := c.Check(got); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if !reflect.DeepEqual(got, want) {
				t.Errorf("from %s it gives\n%+v\nand with no stop\n%+v", name, got, want)
			}
		}
	}
	if len(missing) > 0 {
		t.Errorf("no snapshot holds the stores %q", missing)
	}
}

func restoreAt(t *testing.T, step int, snapshot []byte) func(*core.Engine, core.Config) *core.Engine {
	return func(e *core.Engine, config core.Config) *core.Engine {
		if step--; step != -1 {
			return e
		}
		restored, err := core.Restore(snapshot, config)
		if err != nil {
			t.Fatal(err)
		}
		return restored
	}
}

func writeFormatArchive(t *testing.T) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, c := range slices.Concat(must(ReadAll(disk.FS, "../../../testdata/conformance")), must(ReadAll(disk.FS, "../../../testdata/cases"))) {
		if c.Fails {
			continue
		}
		must(must(archive.Create(c.Name + "/case.txtar")).Write(must(os.ReadFile(c.Path))))
		steps := 0
		Runner{Now: writtenAt[newestArchive], AfterStep: func(e *core.Engine, _ core.Config) *core.Engine {
			must(must(archive.Create(fmt.Sprintf("%s/%03d.snapshot", c.Name, steps))).Write(e.AppendSnapshot(nil)))
			steps++
			return e
		}}.Run(c)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(newestArchive, data.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
