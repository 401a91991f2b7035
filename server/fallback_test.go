package server

import (
	"math"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// loseChunks damages the newest snapshots of a series.
func (r *rig) loseChunks(from snapshotStore, count int) {
	r.t.Helper()
	manifests, _, err := from.manifests(r.context())
	r.must(err)
	for _, m := range manifests[:min(count, len(manifests))] {
		r.must(from.Remove(r.context(), m.Chunks[0]))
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
	r.subscribe("urgent", `WHERE <pay id=$i/> BY $i PRIORITY 3 CONSTRUCT <now id=$i/>`)
	r.publishMany(`<pay id="%d"/>`, 30, 40)
	r.publish(`<broken`)
	r.wantResults("paid", 40)
	r.abort()
	return r
}

func TestDamagedSnapshotOfAPartitionFallsBack(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*rig, snapshotStore){
		"newest": func(r *rig, all snapshotStore) {
			r.loseChunks(partitionSnapshots(all, 0), 1)
			r.loseChunks(partitionSnapshots(all, 1), 1)
		},
		"both": func(r *rig, all snapshotStore) { r.loseChunks(partitionSnapshots(all, 0), math.MaxInt) },
		"the seed too": func(r *rig, all snapshotStore) {
			for _, from := range []snapshotStore{partitionSnapshots(all, 0), partitionSnapshots(all, 1), all.under(seedPrefix)} {
				r.loseChunks(from, math.MaxInt)
			}
		},
		"manifests": func(r *rig, all snapshotStore) {
			r.must(all.TrimSubjects(r.context(), partitionSnapshots(all, 1).prefix+manifestToken, math.MaxInt64))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := withRearrangedSnapshots(t)
			r.offline(func(l *link) { damage(r, newSnapshotStore(l)) })
			time.Sleep(outDuplicates) // NATS must not be what hides a result that is sent again.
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
	var before []commit.Commit
	r.offline(func(l *link) {
		for number := range 2 {
			c, err := commit.Read(r.context(), l.stream(wire.OutStream), number)
			r.must(err)
			r.must(l.stream(wire.StateStream).Remove(r.context(), c.Snapshot))
			before = append(before, c)
		}
	})
	r.options.Retention, r.options.SnapshotInterval = 0, 0
	r.start()
	r.waitForPartitions()
	if s := r.subscription("paid"); s.Stored != 5000-paid || s.Results != uint64(paid) {
		t.Errorf("after %d payments it is %+v", paid, s)
	}
	if output := r.output.String(); strings.Count(output, "a snapshot is damaged") != 2 || strings.Contains(output, "are gone") {
		t.Errorf("it did not fall back on all that it needs, from %+v", before)
	}
}

// The owner before had fallen back, and left cursors that mean nothing to the last snapshot.
func TestNextOwnerFallsBackToo(t *testing.T) {
	t.Parallel()
	r := withRearrangedSnapshots(t)
	r.offline(func(l *link) {
		for number := range 2 {
			w := commit.Writer{Out: l.stream(wire.OutStream), Partition: number}
			last, err := commit.Read(r.context(), w.Out, number)
			r.must(err)
			for lane := range 5 {
				last.Cursors[lane] = partition.Cursor{Cause: 1000}
			}
			r.must(w.Claim(r.context(), "before", last))
			_, err = w.FallBack(r.context(), 0)
			r.must(err)
		}
	})
	r.start()
	r.publishMany(`<pay id="%d"/>`, 40, 60)
	r.wantResults("paid", 60)
}

func TestPartitionWithNothingToFallBackOn(t *testing.T) {
	t.Parallel()
	r := withRearrangedSnapshots(t)
	r.start()
	r.waitForPartitions()
	last := r.state(wire.LogStream).Last
	r.stop()
	r.offline(func(l *link) {
		r.loseChunks(partitionSnapshots(newSnapshotStore(l), 1), math.MaxInt)
		r.must(l.stream(wire.LogStream).TrimBelow(r.context(), last))
	})
	r.failsAfterStarting("partition 1: no snapshot can be used")
}

func (r *rig) failsAfterStarting(want string) {
	r.t.Helper()
	s, err := Start(r.context(), r.options)
	if err == nil {
		_, _ = receive(r.context(), s.Done())
		err = s.Stop()
	}
	wantError(r.t, err, want)
}

// The snapshots and the seed from before are those of a single partition, with all the keys.
func TestGrownSystemDoesNotFallBackToBeforeItGrew(t *testing.T) {
	t.Parallel()
	old := startRig(t, Options{})
	old.subscribe("paid", withPriority(paidQuery, "2"))
	old.publishMany(`<order id="%d"/>`, 0, 20)
	old.waitForPartitions()
	old.stop()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	r := startRig(t, Options{Connect: url, Partitions: 2, GrowFrom: old.options.DataDir})
	r.waitForPartitions()
	r.stop()
	r.offline(func(l *link) { r.loseChunks(partitionSnapshots(newSnapshotStore(l), 0), 1) })
	r.failsAfterStarting("partition 0: no snapshot can be used")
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
