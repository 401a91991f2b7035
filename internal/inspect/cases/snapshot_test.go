package cases

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
)

// A restart at any point must change nothing: not a result, its times or members, an aside or a counter.
func TestSnapshotAfterEveryStep(t *testing.T) {
	now := time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)
	for _, folder := range []string{"../../../testdata/conformance", "../../../examples"} {
		all, err := ReadAll(disk.FS, folder)
		if err != nil || len(all) == 0 {
			t.Fatalf("%s: %d cases, %v", folder, len(all), err)
		}
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) {
				got, want := Runner{Now: now, AfterStep: restart(t)}.Run(c), Runner{Now: now}.Run(c)
				if err := c.Check(got); err != nil {
					t.Error(err)
				} else if !reflect.DeepEqual(got, want) {
					t.Errorf("with restarts it gives\n%+v\nand without them\n%+v", got, want)
				}
			})
		}
	}
}

func restart(t *testing.T) func(*core.Engine, core.Config) *core.Engine {
	return func(e *core.Engine, config core.Config) *core.Engine {
		snapshot := e.AppendSnapshot(nil)
		restored, err := core.Restore(snapshot, config)
		if err != nil {
			t.Fatal(err)
		}
		if restored.Stats() != e.Stats() {
			t.Errorf("%+v is restored as %+v", e.Stats(), restored.Stats())
		}
		if !bytes.Equal(restored.AppendSnapshot(nil), snapshot) {
			t.Errorf("after %d documents, the restored engine has another snapshot", e.Stats().Documents)
		}
		return restored
	}
}
