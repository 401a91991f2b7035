package server

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const (
	siteFixtureDir = "testdata/format-1-sites"

	freedQuery = `WHERE <lock id=$i/> #L, <unlock id=$i/> #U, #L ; #U CONSTRUCT <freed id=$i/>`
	twiceQuery = `WHERE <knock/> #K, LET $s = header(#K, "Exmlql-Site"), #K{2} BY $s CONSTRUCT <twice site=$s/>`
)

// newSite has a timeout that no test waits for.
func newSite(t *testing.T, name string, parent *rig) *rig {
	site := SiteOptions{Name: name, Downstream: servertest.FreeAddress(t), Timeout: 30 * time.Second, Friction: 0.01}
	if parent != nil {
		site.Upstream = parent.options.Site.Downstream
	}
	return newRig(t, Options{Site: site, Retention: forGood})
}

func startSite(t *testing.T, name string, parent *rig) *rig {
	r := newSite(t, name, parent)
	r.start()
	if parent != nil {
		parent.awaitLink(name)
	}
	return r
}

func (r *rig) awaitSite(what string, holds func(client.Site) bool) {
	r.t.Helper()
	servertest.Eventually(r.t, what, func() bool { return holds(r.server.node.Site().Status()) })
}

func (r *rig) awaitLink(name string) {
	r.t.Helper()
	r.awaitSite(name+" has joined", func(s client.Site) bool {
		return len(s.Missing) == 0 && slices.ContainsFunc(s.Links, func(l client.SiteLink) bool { return l.Site == name && l.Up })
	})
}

// settleSite waits until the log has all that happened before, and the partitions have taken it.
func (r *rig) settleSite() {
	r.t.Helper()
	now := time.Now()
	r.awaitSite("all is merged", func(s client.Site) bool { return s.Merged.After(now) })
	r.settle()
}

func (r *rig) wantMerged(want ...string) {
	r.t.Helper()
	r.settleSite()
	r.wantStored(want...)
}

// draw publishes a document, with a comment for weight, until another site's detector has come here for it.
func (r *rig) draw(home *rig, name, xml string) {
	r.t.Helper()
	r.publish(`%s<!--%2000s-->`, xml, "")
	home.awaitSite(name+" has moved", func(client.Site) bool { return home.server.node.Site().Elsewhere(name) != "" })
	r.awaitSite(name+" has come", func(s client.Site) bool {
		return slices.ContainsFunc(s.Detectors, func(d client.SiteDetector) bool { return d.Subscription == name && d.Site == s.Name })
	})
}

func startStoredSites(t *testing.T, folder string) (centre, branch *rig) {
	centre = newSite(t, "centre", nil)
	branch = newSite(t, "branch", centre)
	for _, r := range []*rig{centre, branch} {
		r.options.Site.Friction = 1e6
		r.must(os.CopyFS(r.options.DataDir, os.DirFS(folder+"/"+r.options.Site.Name)))
		r.start()
	}
	return centre, branch
}

// The data folders of two sites of format 1 must load for good. Each runs a detector of the other's, and both a replica.
// The branch owes the centre a result and documents, and has commands and documents that are not yet merged.
func TestFormat1Sites(t *testing.T) {
	t.Parallel()
	centre, branch := startStoredSites(t, siteFixtureDir)
	centre.publish(`<unlock id="1"/>`)
	branch.publish(`<pay id="2"/>`)
	branch.publish(`<knock/>`)
	centre.publish(`<knock/>`)
	centre.wantMerged(`<b n="1"/>`, `<b n="2"/>`, `<paid id="1"/>`, `<b n="3"/>`, `<paid id="2"/>`, `<twice site="branch"/>`, `<twice site="centre"/>`)
	branch.wantMerged(`<freed id="1"/>`)
	if _, err := branch.api.Entry(branch.context(), "names", "1"); err != nil {
		t.Errorf("a command that waited is lost: %v", err)
	}
	if here, there := centre.server.node.Site().Elsewhere("paid"), branch.server.node.Site().Elsewhere("freed"); here == "" || there == "" {
		t.Errorf("both detectors should be away: %q, %q", here, there)
	}
	if output := centre.output.String() + branch.output.String(); strings.Contains(output, `"level":"error"`) || strings.Contains(output, "could not use") {
		t.Error("a site logged an error")
	}
}

func TestSiteIsRestored(t *testing.T) {
	t.Parallel()
	centre := startSite(t, "centre", nil)
	branch := startSite(t, "branch", centre)
	branch.subscribe("freed", freedQuery)
	branch.subscribe("paid", paidQuery+` SET seen[$i] = <seen/>`) // so it stays at home
	centre.subscribe("echo", echoQuery)
	centre.draw(branch, "freed", `<lock id="1"/>`)
	branch.publishMany(`<order id="%d"/>`, 1, 3)
	branch.publish(`<pay id="1"/>`)
	var backup bytes.Buffer
	branch.must(Backup(branch.context(), branch.conn, &backup))
	branch.publish(`<a n="1"/>`)
	centre.wantMerged(`<b n="1"/>`)
	branch.stop()

	branch.options.DataDir = t.TempDir()
	branch.must(Restore(branch.context(), Options{DataDir: branch.options.DataDir, Listen: "127.0.0.1:0"}, bytes.NewReader(backup.Bytes())))
	branch.start()
	branch.wantOutput(`exmlqld site forget branch`)
	centre.must(centre.api.ForgetSite(centre.context(), "branch"))
	branch.awaitLink("centre")
	branch.publish(`<pay id="2"/>`)
	branch.publish(`<a n="2"/>`)
	branch.publish(`<r><lock id="2"/><unlock id="2"/></r>`)
	centre.wantMerged(`<b n="1"/>`, `<b n="2"/>`)
	branch.wantMerged(`<paid id="1"/>`, "loss", `<paid id="2"/>`, `<freed id="2"/>`)
}

func TestSiteStartsWithoutItsParent(t *testing.T) {
	t.Parallel()
	centre := newSite(t, "centre", nil)
	branch := newSite(t, "branch", centre)
	branch.options.Site.Timeout = time.Hour
	branch.start()
	branch.publish(`<a n="1"/>`)
	js, err := jetstream.NewWithDomain(branch.conn, "branch")
	branch.must(err)
	_, err = js.Stream(branch.context(), wire.OutStream)
	branch.must(err)
}

func TestTwinSiteLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	centre := startSite(t, "centre", nil)
	branch := startSite(t, "branch", centre)
	twin := newSite(t, "branch", centre)
	twin.start()
	twin.wantOutput("knows another site called branch")
	branch.subscribe("echo", echoQuery)
	centre.publish(`<a n="1"/>`)
	branch.wantMerged(`<b n="1"/>`)
	if strings.Contains(branch.output.String(), "Duplicate") {
		t.Error("the twin has broken the link of the first")
	}
	startSite(t, "branch", startSite(t, "other", centre))
	centre.wantOutput("two sites have one name")
}

// A detector leaves a divided home and comes back, while its priority changes and a warm start replaces another that is away.
func TestSitesHavePartitionsPrioritiesAndWarmStarts(t *testing.T) {
	t.Parallel()
	centre := newSite(t, "centre", nil)
	centre.options.Partitions = 3
	centre.start()
	branch := startSite(t, "branch", centre)
	centre.subscribe("paid", withPriority(paidQuery, "3"))
	centre.subscribe("freed", freedQuery)
	centre.publishMany(`<order id="%d"/>`, 0, 12)
	centre.publishMany(`<lock id="%d"/>`, 0, 6)
	centre.settleSite()
	if s := centre.subscription("paid"); s.Priority != 3 || s.Stored != 12 || !strings.HasPrefix(s.Placement, "split") {
		t.Errorf("at first it is %+v", s)
	}
	branch.draw(centre, "paid", `<order id="12"/>`)
	branch.draw(centre, "freed", `<lock id="6"/>`)
	branch.publishMany(`<pay id="%d"/>`, 0, 4)
	_, err := centre.api.SetPriority(centre.context(), "paid", -1)
	centre.must(err)
	centre.restart()
	centre.warm("freed", withPriority(freedQuery, "1"))
	centre.warm("again", paidQuery)
	branch.publishMany(`<pay id="%d"/>`, 4, 8)
	branch.publishMany(`<unlock id="%d"/>`, 0, 6)

	centre.publish(`<order id="13"/><!--%100000s-->`, "")
	centre.awaitSite("paid has come home", func(client.Site) bool { return centre.server.node.Site().Elsewhere("paid") == "" })
	centre.subscribe("reader", `WHERE <paid id=$i/> IN "exmlql.out.paid" CONSTRUCT <read id=$i/>`)
	centre.abort()
	centre.start()
	branch.publishMany(`<pay id="%d"/>`, 8, 14)
	centre.settleSite()
	centre.wantCounts(map[string]int{"exmlql.out.paid": 14, "exmlql.out.again": 10, "exmlql.out.freed": 6, "exmlql.out.reader": 6})
	servertest.CheckSetAgainstReplay(t, centre.conn)
}

func TestASiteStartsWithMoreToMergeThanItsLogHolds(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Site: SiteOptions{Name: "only"}, SnapshotInterval: time.Hour, Subscriptions: map[string]string{"echo": echoQuery}})
	r.publishMany(`<a n="%d"/>`, 0, 2000)
	r.abort()
	r.options.MaxBytes = 64 << 10
	r.start()
	servertest.Eventually(t, "all have results", func() bool { return r.state(wire.OutStream).Last == 2000 })
}
