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
	if *rewriteFixture {
		writeDividedFixture(t)
	}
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

func writeDividedFixture(t *testing.T) {
	r := startRig(t, Options{Partitions: 2})
	r.subscribe("first", paidQuery)
	r.subscribe("second", paidQuery)
	r.subscribe("whole", `WHERE <order/> #O, <pay/> #P, #O ; #P PRIORITY 2 CONSTRUCT <any/>`)
	_, err := r.api.SetPriority(r.context(), "second", -1)
	r.must(err)
	r.publishMany(`<order id="%d"/>`, 0, 8)
	r.publishMany(`<pay id="%d"/>`, 0, 2)
	r.waitForPartitions()
	r.restart()
	r.subscribe("reader", `WHERE <paid/> IN "exmlql.out.first"`)
	r.publishMany(`<pay id="%d"/>`, 2, 4)
	servertest.CheckSetAgainstReplay(t, r.conn)
	r.abort()
	r.must(os.RemoveAll(dividedFixtureDir))
	r.must(os.CopyFS(dividedFixtureDir+"/jetstream", os.DirFS(r.options.DataDir+"/jetstream")))
}
