package server

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/client"
)

var rewriteFixture = flag.Bool("rewrite-fixture", false, "write the data folders of format 2 anew, which is only for as long as that is unreleased")

// format2Shapes has the options of the server that wrote each folder.
var format2Shapes = map[string]Options{"testdata/format-2": {}, "testdata/format-2-logs": {Partitions: 2, Logs: 2}}

// fillFormat2 puts each kind of content in a snapshot, and again in the log after it.
func (r *rig) fillFormat2() {
	for n := range 2 {
		r.restart()
		r.subscribe("freed", fmt.Sprint(freedQuery, " // version ", n))
		r.subscribe(fmt.Sprint("known", n), fmt.Sprintf(`WHERE <ask id=$i/>, <name id=$i is=$s/> IN TABLE names%d CONSTRUCT <known name=$s/>`, n))
		r.subscribe(fmt.Sprint("paused", n), `WHERE <ask/>`)
		changed := func(_ client.Change, err error) { r.must(err) }
		changed(r.api.PauseSubscription(r.context(), fmt.Sprint("paused", n)))
		changed(r.api.SetPriority(r.context(), fmt.Sprint("known", n), 3))
		changed(r.api.ReplaceTable(r.context(), fmt.Sprint("names", n), map[string][]byte{"k": fmt.Appendf(nil, `<name id="%d" is="n%[1]d"/>`, n)}))
		r.publishMany(`<lock id="%d"/>`, 3*n, 3*n+3)
		r.publish(`<unlock id="%d"/>`, 3*n)
		r.publish(`<broken>`)
		r.settle()
	}
}

func (r *rig) goOnFromFormat2() {
	r.publishMany(`<unlock id="%d"/>`, 0, 6)
	r.publishMany(`<ask id="%d"/>`, 0, 2)
	r.settle()
	var got []string
	for _, m := range r.stored() {
		got = append(got, string(m.Data))
	}
	slices.Sort(got)
	const want = `<broken><broken><freed id="0"/><freed id="1"/><freed id="2"/><freed id="3"/><freed id="4"/><freed id="5"/><known name="n0"/><known name="n1"/>`
	if strings.Join(got, "") != want {
		r.t.Errorf("stored %v, want %v", got, want)
	}
	if s := r.subscription("known0"); s.Priority != 3 {
		r.t.Errorf("the priority is %d", s.Priority)
	}
	versions := 0
	for _, err := range r.api.Versions(r.context(), "freed") {
		r.must(err)
		versions++
	}
	if versions != 2 {
		r.t.Errorf("%d versions", versions)
	}
}

func (r *rig) keepAs(folder string) {
	r.must(os.RemoveAll(folder))
	r.must(os.CopyFS(folder+"/jetstream", os.DirFS(r.options.DataDir+"/jetstream")))
}

func writeFormat2(t *testing.T, folder string, shape Options) {
	shape.Retention, shape.Node = forGood, "first"
	r := startRig(t, shape)
	r.fillFormat2()
	var backup bytes.Buffer
	r.must(Backup(r.context(), r.conn, &backup))
	r.must(os.WriteFile(folder+".tar", backup.Bytes(), 0o600))
	r.abort()
	r.keepAs(folder)
}

func TestFormat2Folder(t *testing.T) {
	t.Parallel()
	for folder, shape := range format2Shapes {
		if *rewriteFixture {
			writeFormat2(t, folder, shape)
		}
		t.Run(folder, func(t *testing.T) { newRig(t, Options{DataDir: copyOf(t, folder)}).goOn((*rig).goOnFromFormat2) })
		t.Run(folder+".tar", func(t *testing.T) { newRig(t, Options{}).restore(folder).goOn((*rig).goOnFromFormat2) })
	}
}

// The centre runs a detector of the branch's, and the branch owes the centre a document.
func writeFormat2Sites(t *testing.T, folder string) {
	centre := startSite(t, "centre", nil)
	branch := startSite(t, "branch", centre)
	branch.subscribe("freed", freedQuery)
	centre.subscribe("paid", paidQuery+` SET seen[$i] = <seen/>`) // so it stays at home
	centre.draw(branch, "freed", `<lock id="1"/>`)
	branch.publishMany(`<order id="%d"/>`, 1, 3)
	centre.settleSite()
	centre.stop()
	branch.publish(`<pay id="1"/>`)
	branch.abort()
	centre.keepAs(folder + "/centre")
	branch.keepAs(folder + "/branch")
}

func TestFormat2Sites(t *testing.T) {
	t.Parallel()
	const folder = "testdata/format-2-sites"
	if *rewriteFixture {
		writeFormat2Sites(t, folder)
	}
	centre, branch := startStoredSites(t, folder)
	centre.publish(`<unlock id="1"/>`)
	branch.publish(`<pay id="2"/>`)
	centre.wantMerged(`<paid id="1"/>`, `<paid id="2"/>`)
	branch.wantMerged(`<freed id="1"/>`)
	if branch.server.node.Site().Elsewhere("freed") == "" {
		t.Error("the detector should be away")
	}
}
