package server

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// withTwoSnapshots leaves a stopped server on which order 1 is paid, and order 2 is waiting.
func withTwoSnapshots(t *testing.T) *rig {
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.publish(`<order id="1"/>`)
	r.settle()
	r.restart()
	r.publish(`<order id="2"/>`)
	r.publish(`<pay id="1"/>`)
	r.settle()
	r.stop()
	return r
}

func snapshotsOf(l *durable.Link, index, count int) *durable.Series {
	return l.Series(fmt.Sprintf("share.%d.%d", index, count))
}

// manifests returns those of a system's only partition.
func (r *rig) manifests(l *durable.Link) []durable.Manifest {
	manifests, err := snapshotsOf(l, 0, 1).Manifests(r.context())
	r.must(err)
	return manifests
}

func (r *rig) streamFolder(name string) string {
	return filepath.Join(r.options.DataDir, "jetstream", "$G", "streams", name)
}

// remember returns a function that takes a stream of a stopped server back to now, as a loss of power can.
func (r *rig) remember(name string) (loseTheRest func()) {
	saved := r.t.TempDir()
	r.must(os.CopyFS(saved, os.DirFS(r.streamFolder(name))))
	return func() {
		r.must(os.RemoveAll(r.streamFolder(name)))
		r.must(os.CopyFS(r.streamFolder(name), os.DirFS(saved)))
	}
}

func (r *rig) awaitLossReport() {
	r.t.Helper()
	r.wantOutput("data was lost")
	r.next(r.watch(client.WatchOptions{Subscription: "none", FromStart: true, Asides: true}))
}

func TestRecoveryResumesInsideAnEntry(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("one", echoQuery)
	r.subscribe("two", echoQuery)
	r.publish(`<all><a n="1"/><a n="2"/><a n="3"/></all>`)
	whole := r.stored()
	r.abort()
	for kept := range whole {
		r.offline(func(l *durable.Link) {
			for _, message := range servertest.Read(t, l.Conn, wire.OutStream)[kept:] {
				r.must(l.Stream(wire.OutStream).Remove(r.context(), message.Sequence))
			}
		})
		time.Sleep(duplicateWindow)
		r.start()
		r.settle()
		if _, out := servertest.CheckAgainstReplay(t, r.conn); len(out) != 6 {
			t.Fatalf("%d results are stored", len(out))
		}
		r.abort()
	}
}

func TestDamagedSnapshotFallsBack(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*rig, *durable.Link){
		"newest": func(r *rig, l *durable.Link) {
			r.must(l.Stream(wire.StateStream).Remove(r.context(), r.manifests(l)[0].Chunks[0]))
			r.must(l.Stream(wire.LogStream).TrimBelow(r.context(), r.manifests(l)[1].Log.Sequence))
		},
		"both": func(r *rig, l *durable.Link) {
			for _, m := range r.manifests(l) {
				r.must(l.Stream(wire.StateStream).Remove(r.context(), m.Chunks[0]))
			}
		},
		"content": func(r *rig, l *durable.Link) {
			store, m := snapshotsOf(l, 0, 1), r.manifests(l)[0]
			data, err := store.Load(r.context(), m)
			r.must(err)
			_, err = store.Save(r.context(), m, data[:len(data)-1]) // The store's own checksum is then right.
			r.must(err)
		},
		"manifest": func(r *rig, l *durable.Link) {
			_, err := l.JS.PublishMsg(r.context(), &nats.Msg{Subject: manifestSubject, Header: nats.Header{wire.Format: {"1"}}, Data: []byte("{")})
			r.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := withTwoSnapshots(t)
			r.offline(func(l *durable.Link) { damage(r, l) })
			r.start()
			r.wantOutput("a snapshot is damaged")
			r.publish(`<pay id="2"/>`)
			r.wantStored(`<paid id="1"/>`, `<paid id="2"/>`)
		})
	}
}

func TestNothingToRecoverFrom(t *testing.T) {
	t.Parallel()
	r := withTwoSnapshots(t)
	r.offline(func(l *durable.Link) {
		r.must(l.Stream(wire.StateStream).Delete(r.context()))
		r.must(l.Stream(wire.LogStream).TrimBelow(r.context(), 3))
	})
	_ = r.refusesToStart("--accept-loss")
	r.options.AcceptLoss = true
	r.start()
	r.awaitLossReport()
	r.wantOutput("log entries 1 to 2 are missing")
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	for _, subject := range []string{manifestSubject, wire.LogPrefix + "tick"} {
		r := withTwoSnapshots(t)
		r.offline(func(l *durable.Link) {
			_, err := l.JS.PublishMsg(r.context(), &nats.Msg{Subject: subject, Header: nats.Header{wire.Format: {"3"}}})
			r.must(err)
		})
		if err := r.refusesToStart("format 3"); !errors.Is(err, wire.ErrNewerFormat) {
			t.Error(err)
		}
	}
}

func TestPositionOutlivesTheResults(t *testing.T) {
	t.Parallel()
	r := withTwoSnapshots(t)
	r.offline(func(l *durable.Link) {
		r.must(l.Stream(wire.OutStream).TrimBelow(r.context(), 2))
		r.must(l.Stream(wire.StateStream).Remove(r.context(), r.manifests(l)[0].Chunks[0]))
	})
	r.start()
	r.publish(`<pay id="2"/>`)
	r.wantStored(`<paid id="2"/>`)
}

func TestResultsPurgedSinceTheSnapshotAreReported(t *testing.T) {
	t.Parallel()
	r := withTwoSnapshots(t)
	r.start()
	r.publish(`<pay id="2"/>`)
	r.settle()
	r.must(r.server.link.Stream(wire.OutStream).TrimBelow(r.context(), 3))
	r.abort()
	r.start()
	r.wantOutput("have been purged")
	r.wantStored(`<paid id="2"/>`)
}

func TestGapInTheLogIsReported(t *testing.T) {
	t.Parallel()
	for name, kept := range map[string]uint64{"middle": 1, "end": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := withTwoSnapshots(t)
			r.offline(func(l *durable.Link) {
				last := servertest.AppendToLog(t, l, slices.Repeat([]wire.Message{document(`<other/>`)}, 3)...)[2].Sequence
				r.must(l.Stream(wire.LogStream).TrimBelow(r.context(), last+1-kept))
			})
			r.start()
			r.awaitLossReport()
			r.wantOutput("log entries 6 to ")
			r.publish(`<pay id="2"/>`)
			r.wantStored(`<paid id="1"/>`, "loss", `<paid id="2"/>`)
		})
	}
}

func TestLogThatLostItsEnd(t *testing.T) {
	t.Parallel()
	for name, snapshotsSince := range map[string]int{"one snapshot is ahead": 1, "all are ahead": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := withTwoSnapshots(t)
			r.offline(func(l *durable.Link) { r.must(l.Stream(wire.LogStream).TrimBelow(r.context(), 3)) })
			loseTheRest := r.remember(wire.LogStream)
			for range snapshotsSince {
				r.start()
				r.publish(`<other/>`)
				r.publish(`<pay id="2"/>`)
				r.settle()
				r.stop()
			}
			loseTheRest()
			r.start()
			r.awaitLossReport()
			r.wantOutput("a snapshot is ahead of EXMLQL_LOG")
			r.publish(`<order id="3"/>`)
			r.publish(`<pay id="3"/>`)
			want := []string{`<paid id="1"/>`, `<paid id="2"/>`, "loss", `<paid id="3"/>`}
			if snapshotsSince == 1 { // The older snapshot also meets results that are ahead.
				want = slices.Insert(want, 2, "loss")
			}
			r.wantStored(want...)
			r.restart()
			r.settle()
			r.wantStored(want...)
		})
	}
}

// NATS drops the rest of a damaged file, and yet keeps the last sequence.
func TestResultsLostFromADamagedFileAreSentAgain(t *testing.T) {
	t.Parallel()
	r := withTwoSnapshots(t)
	r.start()
	r.publish(`<pay id="2"/>`)
	r.settle()
	r.stop()
	r.offline(func(l *durable.Link) { r.must(l.Stream(wire.OutStream).Remove(r.context(), 2)) })
	time.Sleep(duplicateWindow)
	r.start()
	r.awaitLossReport()
	r.wantStored(`<paid id="1"/>`, `<paid id="2"/>`, "loss")
}

func TestLostResultsAreSentAgainFromTheOlderSnapshot(t *testing.T) {
	t.Parallel()
	r := withTwoSnapshots(t)
	loseTheRest := r.remember(wire.OutStream)
	for _, id := range []int{3, 4} {
		r.start()
		r.publish(`<order id="%d"/>`, id)
		r.publish(`<pay id="%d"/>`, id)
		r.settle()
		r.stop()
	}
	r.offline(func(l *durable.Link) {
		r.must(l.Stream(wire.LogStream).TrimBelow(r.context(), r.manifests(l)[1].Log.Sequence))
	})
	loseTheRest()
	r.start()
	r.awaitLossReport()
	r.wantStored(`<paid id="1"/>`, `<paid id="4"/>`, "loss")
}

func TestLimitsAreReplayedFromTheLog(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Limits: core.Limits{DocumentBytes: 20}})
	r.subscribe("paid", paidQuery)
	padding := strings.Repeat(" ", 20)
	r.publish(`<order id="1"/>%s`, padding)
	r.abort()
	r.options.Limits = core.Limits{}
	r.start()
	r.publish(`<order id="2"/>%s`, padding)
	r.publishMany(`<pay id="%d"/>`, 1, 3)
	r.wantStored("limit", `<paid id="2"/>`)
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	r := withTwoSnapshots(t)
	r.start()
	r.publishMany(`<order id="%d"/>`, 3, 5000)
	var backup bytes.Buffer
	r.must(Backup(r.context(), r.conn, &backup))
	wantError(t, Restore(r.context(), r.options, bytes.NewReader(backup.Bytes())), "another server")
	r.stop()
	wantError(t, Restore(r.context(), r.options, bytes.NewReader(backup.Bytes())), "exists already")

	second := newRig(t, Options{})
	flipped := bytes.Replace(backup.Bytes(), []byte("exmlqld: snapshots"), []byte("exmlqld: snapshotz"), 1)
	for want, bad := range map[string][]byte{"checksum": flipped, "cut short": backup.Bytes()[:backup.Len()/2], "not a file that": []byte("<a/>")} {
		wantError(t, Restore(r.context(), second.options, bytes.NewReader(bad)), want)
	}
	r.must(Restore(r.context(), second.options, bytes.NewReader(backup.Bytes())))
	second.start()
	second.publish(`<pay id="2"/>`)
	second.publish(`<pay id="4999"/>`)
	second.wantStored(`<paid id="1"/>`, `<paid id="2"/>`, `<paid id="4999"/>`)
	servertest.CheckAgainstReplay(t, second.conn)
}

// The engine finishes its entry after a stop, and none of that entry's later results may pass one that was dropped.
func TestStopInsideAnEntryLeavesNoHole(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Subscriptions: map[string]string{"echo": echoQuery}})
	var document strings.Builder
	for n := range 10_000 {
		fmt.Fprintf(&document, `<a n="%d"/>`, n)
	}
	r.publish(`<all>%s</all>`, &document)
	servertest.Eventually(t, "results are being stored", func() bool { return r.state(wire.OutStream).Last > 0 })
	r.abort()
	r.start()
	r.settle()
	servertest.CheckAgainstReplay(t, r.conn)
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestBackupThatTrimmingOvertakesFails(t *testing.T) {
	t.Parallel()
	for _, name := range []string{wire.StateStream, wire.LogStream} {
		r := withTwoSnapshots(t)
		r.start()
		r.publish(`<order id="3"/>`)
		r.publish(`<order id="4"/>`)
		r.settle()
		err := Backup(r.context(), r.conn, writerFunc(func(p []byte) {
			if bytes.HasPrefix(p, []byte(name+"/stream.json")) { // its copying has begun
				r.must(r.server.link.Stream(name).TrimBelow(r.context(), r.state(name).Last))
			}
		}))
		wantError(t, err, name+" was trimmed")
	}
}

func TestASnapshotThatWasCutShortIsRemoved(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{SnapshotInterval: time.Hour, Subscriptions: map[string]string{"paid": paidQuery}})
	r.publish(`<order id="1"/>`)
	r.restart()
	chunk, err := r.server.link.Put(r.context(), wire.OwnMessage(wire.StatePrefix+"share.0.1.chunk", []byte("the first of several")))
	r.must(err)
	r.abort()
	r.start()
	if _, err := r.server.link.Stream(wire.StateStream).Get(r.context(), chunk); !errors.Is(err, stream.ErrNoMessage) {
		t.Errorf("looking for the chunk gives %v", err)
	}
	r.publish(`<pay id="1"/>`)
	r.wantStored(`<paid id="1"/>`)
}
