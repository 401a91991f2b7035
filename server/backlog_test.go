package server

import (
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// After the restart only the directory has a snapshot, so each partition reads the log for itself.
func TestBacklogsOfLargeAndSmallDocuments(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 8, SnapshotInterval: time.Hour})
	r.subscribe("paid", paidQuery)
	r.waitForPartitions()
	r.publishMany(`<order id="%d">`+strings.Repeat("x", 320<<10)+`</order>`, 0, 10)
	r.publishMany(`<order id="%d"/>`, 10, 3000)
	r.settle()
	r.stop()
	r.offline(func(l *durable.Link) { r.must(l.Series("share").Delete(r.context())) })
	r.start()
	r.publishMany(`<pay id="%d"/>`, 0, 20)
	if _, out := servertest.CheckSetAgainstReplay(t, r.conn); len(out) != 20 {
		t.Errorf("%d results", len(out))
	}
}
