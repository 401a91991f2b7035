package server

import (
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// After the restart the processor's snapshot is ahead of the partitions', so each of them reads the log for itself.
func TestBacklogsOfLargeAndSmallDocuments(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 8, SnapshotInterval: time.Hour})
	r.subscribe("paid", paidQuery)
	r.waitForPartitions()
	r.publishMany(`<order id="%d">`+strings.Repeat("x", 5*largeBytes)+`</order>`, 0, 10)
	r.publishMany(`<order id="%d"/>`, 10, 3000)
	r.settle()
	r.must(newKeeper(r.server, &recovery{}).snapshot(r.context()))
	r.abort()
	r.start()
	r.publishMany(`<pay id="%d"/>`, 0, 20)
	if _, out := servertest.CheckSetAgainstReplay(t, r.conn); len(out) != 20 {
		t.Errorf("%d results", len(out))
	}
}
