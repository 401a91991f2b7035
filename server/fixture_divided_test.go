package server

import (
	"os"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const dividedFixtureDir = "testdata/format-1-divided"

// This folder has two partitions, lanes of three priorities, a handover, and results beyond the snapshots.
func TestFormat1DividedFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Retention: 200 * 365 * 24 * time.Hour})
	r.must(os.CopyFS(r.options.DataDir, os.DirFS(dividedFixtureDir)))
	r.start()
	r.publishMany(`<pay id="%d"/>`, 4, 8)
	if _, out := servertest.CheckSetAgainstReplay(t, r.conn); len(out) != 3*8+6 {
		t.Errorf("%d results", len(out))
	}
	if s := r.subscription("second"); s.Priority != -1 {
		t.Errorf("the priority is %d", s.Priority)
	}
}
