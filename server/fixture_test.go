package server

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

const fixtureDir = "testdata/format-1"

var rewriteFixture = flag.Bool("rewrite-fixture", false, "write "+fixtureDir+" anew; never after that format has been released")

// A data folder of format 1 must load for good. This one has a snapshot from the middle of a warm start, a trimmed log, and every kind of command after it.
func TestFormat1Folder(t *testing.T) {
	t.Parallel()
	if *rewriteFixture {
		writeFixture(t)
	}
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

func writeFixture(t *testing.T) {
	r := startRig(t, Options{Grace: time.Hour})
	put := func(table, key, xml string) {
		_, err := r.api.PutEntry(r.context(), table, key, []byte(xml))
		r.must(err)
	}
	done := func(_ client.Change, err error) { r.must(err) }
	r.subscribe("paid", paidQuery)
	r.subscribe("unpaid", unpaidQuery("2s"))
	r.subscribe("dropped", `WHERE <ask/> #A FORWARD #A`)
	put("names", "1", `<name id="1" text="one"/>`)
	put("names", "2", `<name id="2" text="two"/>`)
	put("dropped", "1", `<a/>`)
	r.publish(`<lock id="1"/>`)
	commit := r.beginWarming("freed", `WHERE <lock id=$i/> #L, <unlock id=$i/> #U, #L ; #U CONSTRUCT <freed id=$i/>`)
	r.publish(`<lock id="2"/>`)
	r.publishMany(`<order id="%d"/>`, 1, 3)
	r.settle()
	r.options.Limits.Depth = 50
	r.restart()
	r.must(r.server.log.TrimBelow(r.context(), r.state(wire.LogStream).Last-1))
	done(r.server.command(r.context(), commit, nil))
	_, err := r.api.WarmSubscription(r.context(), "echo", echoQuery)
	r.must(err)
	r.subscribe("known", `WHERE <ask id=$i/> #A, <name id=$i text=$t/> IN TABLE names CONSTRUCT <known name=$t/>`)
	put("names", "3", `<name id="3" text="three"/>`)
	done(r.api.DeleteEntry(r.context(), "names", "2"))
	done(r.api.DeleteTable(r.context(), "dropped"))
	done(r.api.DeleteSubscription(r.context(), "dropped"))
	r.publish(`<order id="3"/>`)
	r.publish(`<pay id="1"/>`)
	r.settle()
	r.abort()
	r.must(os.RemoveAll(fixtureDir))
	r.must(os.CopyFS(fixtureDir+"/jetstream", os.DirFS(r.options.DataDir+"/jetstream")))
}
