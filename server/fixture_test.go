package server

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
)

const fixtureDir = "testdata/format-1"

// A data folder of format 1 must load for good. This one has a snapshot from the middle of a warm start, a trimmed log, and every kind of command after it.
func TestFormat1Folder(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Retention: 200 * 365 * 24 * time.Hour})
	r.must(os.CopyFS(r.options.DataDir, os.DirFS(fixtureDir)))
	r.start()
	for watcher, n := r.watch(client.WatchOptions{Subscription: "unpaid", FromStart: true}), 0; n < 2; n++ {
		if m := r.next(watcher); m.Finish.Sub(m.Start) != 2*time.Second {
			t.Errorf("%s runs from %v to %v", m.XML, m.Start, m.Finish)
		}
	}
	r.publishMany(`<pay id="%d"/>`, 2, 4)
	r.publishMany(`<ask id="%d"/>`, 1, 4)
	r.publish(`<unlock id="1"/>`)
	r.publish(`<unlock id="2"/>`)
	r.wantStored(`<paid id="1"/>`, `<unpaid id="2"/>`, `<unpaid id="3"/>`, `<paid id="2"/>`, `<paid id="3"/>`,
		`<known name="one"/>`, `<known name="three"/>`, `<freed id="1"/>`, `<freed id="2"/>`)
	if output := r.output.String(); strings.Contains(output, `"level":"error"`) {
		t.Error("the server logged an error")
	}
}
