package server

import (
	"math"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// loseChunks damages the newest snapshots of a series.
func (r *rig) loseChunks(l *durable.Link, from *durable.Series, count int) {
	r.t.Helper()
	manifests, err := from.Manifests(r.context())
	r.must(err)
	for _, m := range manifests[:min(count, len(manifests))] {
		r.must(l.Stream(wire.StateStream).Remove(r.context(), m.Chunks[0]))
	}
}

// withRearrangedSnapshots returns a server that was killed with results beyond its
// last snapshots, which have other lanes than those before. 20 orders are waiting.
func withRearrangedSnapshots(t *testing.T) *rig {
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.subscribe("twin", paidQuery)
	r.publishMany(`<order id="%d"/>`, 0, 60)
	r.publishMany(`<pay id="%d"/>`, 0, 10)
	r.stop()
	r.options.Partitions = 2
	r.start()
	r.publishMany(`<pay id="%d"/>`, 10, 20)
	r.subscribe("reader", `WHERE <paid id=$i/> IN "exmlql.out.twin" CONSTRUCT <again id=$i/>`)
	r.publishMany(`<pay id="%d"/>`, 20, 30)
	r.waitForPartitions()
	r.restart()
	r.subscribe("urgent", `WHERE <pay id=$i/> BY $i PRIORITY 3 CONSTRUCT <now id=$i/>`)
	r.publishMany(`<pay id="%d"/>`, 30, 40)
	r.publish(`<broken`)
	r.wantResults("paid", 40)
	r.abort()
	return r
}

func TestDamagedSnapshotOfAPartitionFallsBack(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*rig, *durable.Link){
		"newest": func(r *rig, l *durable.Link) {
			r.loseChunks(l, snapshotsOf(l, 0, 2), 1)
			r.loseChunks(l, snapshotsOf(l, 1, 2), 1)
		},
		"both": func(r *rig, l *durable.Link) { r.loseChunks(l, snapshotsOf(l, 0, 2), math.MaxInt) },
		"the directory's too": func(r *rig, l *durable.Link) {
			for _, from := range []*durable.Series{snapshotsOf(l, 0, 2), snapshotsOf(l, 1, 2), l.Series("directory")} {
				r.loseChunks(l, from, math.MaxInt)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := withRearrangedSnapshots(t)
			r.offline(func(l *durable.Link) { damage(r, l) })
			time.Sleep(duplicateWindow) // NATS must not be what hides a result that is sent again.
			r.start()
			r.wantOutput("a snapshot is damaged")
			r.publishMany(`<pay id="%d"/>`, 40, 50)
			r.wantResults("paid", 50)
			r.restart()
			reports := strings.Count(r.output.String(), "a snapshot is damaged")
			r.publishMany(`<pay id="%d"/>`, 50, 60)
			r.wantResults("paid", 60)
			if r.waitForPartitions(); strings.Count(r.output.String(), "a snapshot is damaged") != reports {
				t.Error("the damage was met again")
			}
		})
	}
}

func TestRetentionLeavesAPartitionItsFallback(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 2, Retention: 20 * time.Millisecond, SnapshotInterval: 100 * time.Millisecond})
	r.subscribe("paid", paidQuery)
	r.subscribe("urgent", withPriority(paidQuery, "1"))
	r.publishMany(`<order id="%d"/>`, 0, 5000)
	paid := 0
	servertest.Eventually(t, "the log and the results are trimmed", func() bool {
		r.publish(`<pay id="%d"/>`, paid)
		paid++
		return r.state(wire.LogStream).First > 5010 && r.state(wire.OutStream).First > 10
	})
	r.waitForPartitions()
	r.abort()
	r.offline(func(l *durable.Link) {
		for number := range 2 {
			r.loseChunks(l, snapshotsOf(l, number, 2), 1)
		}
	})
	r.options.Retention, r.options.SnapshotInterval = 0, 0
	r.start()
	r.waitForPartitions()
	if s := r.subscription("paid"); s.Stored != 5000-paid || s.Results != uint64(paid) {
		t.Errorf("after %d payments it is %+v", paid, s)
	}
	if output := r.output.String(); strings.Count(output, "a snapshot is damaged") != 2 || strings.Contains(output, "data was lost") {
		t.Error("it did not fall back on all that it needs")
	}
}

func TestPartitionWithNothingToFallBackOn(t *testing.T) {
	t.Parallel()
	r := withRearrangedSnapshots(t)
	r.start()
	r.waitForPartitions()
	last := r.state(wire.LogStream).Last
	r.stop()
	r.offline(func(l *durable.Link) {
		r.loseChunks(l, snapshotsOf(l, 1, 2), math.MaxInt)
		r.must(l.Stream(wire.LogStream).TrimBelow(r.context(), last))
	})
	r.failsAfterStarting("partition 1: no snapshot can be used")
}

func (r *rig) failsAfterStarting(want string) {
	r.t.Helper()
	s, err := Start(r.context(), r.options)
	if err == nil {
		_, _ = task.Receive(r.context(), s.Done())
		err = s.Stop()
	}
	wantError(r.t, err, want)
}

// The results from before have the identities of a single partition.
func TestGrownSystemFallsBackOnTheLog(t *testing.T) {
	t.Parallel()
	old := startRig(t, Options{})
	old.subscribe("paid", withPriority(paidQuery, "2"))
	old.publishMany(`<order id="%d"/>`, 0, 20)
	old.publishMany(`<pay id="%d"/>`, 0, 10)
	old.waitForPartitions()
	old.stop()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	r := startRig(t, Options{Connect: url, Partitions: 2, GrowFrom: old.options.DataDir})
	r.waitForPartitions()
	r.stop()
	r.offline(func(l *durable.Link) { r.loseChunks(l, snapshotsOf(l, 1, 2), math.MaxInt) })
	r.start()
	r.publishMany(`<pay id="%d"/>`, 10, 20)
	r.wantResults("paid", 20)
}

// The subjects take far more room than the documents, so no snapshot is due by the bytes that the lanes have had.
func TestFullLogDoesNotWaitForTheSnapshotInterval(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 2, MaxBytes: minMaxBytes, SnapshotInterval: time.Hour})
	small := client.Document{Subject: "xml." + strings.Repeat("long", 100), XML: []byte("<a/>")}
	for range minMaxBytes / len(small.Subject) * 5 / 4 {
		servertest.Eventually(t, "there is room", func() bool {
			_, err := r.api.Publish(r.context(), small)
			return err == nil
		})
	}
}
