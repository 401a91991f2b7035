package server

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// powerCut copies a running server's files as they are flushed. Its function returns a folder with nothing else.
func (r *rig) powerCut() (cut func() string) {
	var mu sync.Mutex
	disk := r.t.TempDir()
	r.must(os.CopyFS(filepath.Join(disk, "jetstream"), os.DirFS(filepath.Join(r.options.DataDir, "jetstream"))))
	r.server.broker.Flusher().Observe(func(path string) {
		mu.Lock()
		defer mu.Unlock()
		if data, err := os.ReadFile(path); err == nil {
			_ = os.WriteFile(filepath.Join(disk, strings.TrimPrefix(path, r.options.DataDir)), data, 0o600) // A failure shows as a loss.
		}
	})
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		left := r.t.TempDir()
		r.must(os.CopyFS(left, os.DirFS(disk)))
		return left
	}
}

func TestAcknowledgedMeansOnDisk(t *testing.T) {
	onShapes(t, oneDisk, Options{SnapshotInterval: 30 * time.Millisecond}, func(r *rig) {
		cut := r.powerCut()
		r.subscribe("echo", echoQuery)
		for round := 1; round <= 3; round++ {
			r.publishMany(`<a n="%d">`+strings.Repeat("x", 3000)+`</a>`, 1000*(round-1), 1000*round-1) // They fill more than a file.
			r.publish(`<a n="%d"/>`, 1000*round-1)
			after := startRig(r.t, Options{Site: r.options.Site, DataDir: cut()})
			after.wantCounts(map[string]int{"exmlql.out.echo": 1000 * round})
			after.stop()
		}
	})
}

func TestNothingIsHandledOrAcknowledgedBeforeItsFlush(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Subscriptions: map[string]string{"echo": echoQuery}})
	r.settle()
	before, flushing, flush := r.server.node.Handled(), make(chan struct{}, 100), make(chan struct{})
	r.server.broker.Flusher().Observe(func(string) {
		flushing <- struct{}{}
		<-flush
	})
	answers, err := r.conn.SubscribeSync(r.conn.NewInbox())
	r.must(err)
	r.must(r.conn.PublishRequest("xml.in", answers.Subject, []byte(`<a n="1"/>`)))
	<-flushing
	if _, err := answers.NextMsg(100 * time.Millisecond); err == nil || r.server.node.Handled() != before {
		t.Error("it did not wait for the disk")
	}
	close(flush)
	_, err = answers.NextMsgWithContext(r.context())
	r.must(err)
	r.wantStored(`<b n="1"/>`)
}

func TestIntakeChecksHeadersAndIDs(t *testing.T) {
	onShapes(t, embedded, Options{}, (*rig).checkIntake)
}

func (r *rig) checkIntake() {
	r.subscribe("paid", paidQuery)
	js, err := jetstream.New(r.conn)
	r.must(err)
	for _, option := range []jetstream.PublishOpt{jetstream.WithExpectLastMsgID("other"), jetstream.WithExpectStream("OTHER")} {
		_, err := js.Publish(r.context(), "xml.in", []byte(`<order id="0"/>`), option)
		wantError(r.t, err, "cannot be met")
	}
	stream := wire.LogStream
	if r.options.Site.Name != "" {
		stream = wire.SiteStream
	}
	publish := func(subject, xml string) *jetstream.PubAck {
		ack, err := js.Publish(r.context(), subject, []byte(xml), jetstream.WithMsgID("42"), jetstream.WithExpectStream(stream))
		r.must(err)
		return ack
	}
	order, pay, again := publish("xml.orders", `<order id="42"/>`), publish("xml.pay", `<pay id="42"/>`), publish("xml.pay", `<pay id="42"/>`)
	if order.Duplicate || pay.Duplicate || !again.Duplicate || again.Sequence != pay.Sequence {
		r.t.Errorf("the answers are %+v, %+v and %+v", order, pay, again)
	}
	publisher := r.api.Publisher()
	for _, id := range []string{"41", "42", "41", "43"} {
		r.must(publisher.Publish(r.context(), client.Document{Subject: "xml.pay", XML: []byte("<pay/>"), Header: wire.Header{nats.MsgIdHdr: {id}}}))
	}
	r.must(publisher.Flush(r.context()))
	if publisher.Acknowledged() != 4 || publisher.Duplicates() != 2 {
		r.t.Errorf("%d are acknowledged, with %d duplicates", publisher.Acknowledged(), publisher.Duplicates())
	}
	r.next(r.watch(client.WatchOptions{FromStart: true}))
	r.wantStored(`<paid id="42"/>`)
	r.abort()
	r.start()
	receipt, err := r.api.Store(r.context(), client.Document{Subject: "xml.pay", XML: []byte("<pay/>"), Header: wire.Header{nats.MsgIdHdr: {"43"}}})
	if err != nil || !receipt.Duplicate {
		r.t.Errorf("after a restart, got %+v, %v", receipt, err)
	}
}

func TestAnotherStreamTakesARelayedResult(t *testing.T) {
	onShapes(t, slices.Concat([]shape{onExistingNATS, aCluster}, oneDisk), Options{}, func(r *rig) {
		far, err := nats.Connect(startNATS(r.t, natsserver.Options{JetStream: true}).server.ClientURL())
		r.must(err)
		defer far.Close()
		js, _ := jetstream.New(far)
		_, err = js.CreateStream(r.context(), jetstream.StreamConfig{Name: "RELAYED", Subjects: []string{"relayed"}})
		r.must(err)
		r.subscribe("echo", echoQuery)
		r.publish(`<all><a n="1"/><a n="2"/><a n="3"/></all>`)
		r.publish(`<a n="4"/>`)
		r.wantCounts(map[string]int{"exmlql.out.echo": 4})
		for i, result := range r.stored() {
			ack, err := js.PublishMsg(r.context(), &nats.Msg{Subject: "relayed", Header: nats.Header(result.Header), Data: result.Data})
			if err != nil || ack.Sequence != uint64(i+1) {
				r.t.Errorf("a result with %v gets %+v, %v", result.Header, ack, err)
			}
		}
	})
}

func TestAPackIsNoWayAroundPermissions(t *testing.T) {
	r := startWithRoles(t)
	var pack wire.Packer
	pack.Add("xml.allowed", nil, []byte("<a/>"))
	pack.Add("xml.other", nil, []byte("<a/>"))
	for data, want := range map[string]string{string(pack.Bytes()): "cannot hold a document for", "<a/>": "is no pack"} {
		answer, err := r.conn.RequestMsgWithContext(r.context(), &nats.Msg{Subject: "xml.allowed", Header: nats.Header{wire.Pack: {"2"}}, Data: []byte(data)})
		if err != nil || !strings.Contains(string(answer.Data), want) {
			t.Errorf("got %v, %v; want %q", answer, err, want)
		}
	}
}

func TestPlainPublishesAreStoredOrCounted(t *testing.T) {
	onShapes(t, embedded, Options{HTTP: "127.0.0.1:0"}, func(r *rig) {
		const count = 100_000
		r.subscribe("rare", `WHERE <a/> #A, <b/> #B, #B ; #A`)
		for range count {
			r.must(r.conn.Publish("xml.in", []byte("<a/>")))
		}
		r.must(r.conn.FlushTimeout(5 * time.Minute)) // The server slows the publisher down to its own pace.
		if len(r.peers) > 0 {                        // A node that stops with all the others can store no more.
			r.publish("<last/>")
		}
		r.restart()
		r.settle()
		if stored := r.subscription("rare").Blocks[0].Matches; stored != count {
			r.t.Errorf("%d are stored", stored)
		}
		r.options.MinFreeBytes = math.MaxInt64 / 2
		r.restart()
		for range 7 {
			r.must(r.conn.Publish("xml.in", []byte("<a/>")))
		}
		r.awaitMetric("exmlqld_dropped_total 7")
		r.awaitLossReport()
	})
}

func (r *rig) awaitMetric(line string) {
	r.t.Helper()
	servertest.Eventually(r.t, "the metrics have "+line, func() bool {
		_, metrics := r.get("/metrics", "")
		return strings.Contains(metrics, "\n"+line+"\n")
	})
}

func TestAFullLogSlowsPublishersDown(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{MaxBytes: 256 << 10, MaxOutBytes: DefaultMaxBytes, Subscriptions: map[string]string{"echo": echoQuery}})
	r.publishMany(`<a n="%d">`+strings.Repeat("x", 500)+`</a>`, 0, 1500)
	r.wantCounts(map[string]int{"exmlql.out.echo": 1500})
}

func TestABitFlippedInTheLogIsReported(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*rig){"after a stop": (*rig).stop, "after a failure": (*rig).abort} {
		t.Run(name, func(t *testing.T) {
			onShapes(t, oneDisk, Options{HTTP: "127.0.0.1:0"}, func(r *rig) {
				for first := 0; first < 1000; first += 100 {
					r.publishMany(`<a n="%d"/>`, first, first+100)
				}
				r.waitForPartitions()
				stop(r)
				blocks, _ := filepath.Glob(filepath.Join(r.streamFolder("EXMLQL_*"), "msgs", "*.blk"))
				for _, block := range blocks {
					data, err := os.ReadFile(block)
					r.must(err)
					if at := bytes.Index(data, []byte(`n="150"`)); at >= 0 {
						data[at] ^= 1
						r.must(os.WriteFile(block, data, 0o600))
						if name == "after a failure" {
							r.must(os.RemoveAll(filepath.Join(filepath.Dir(block), "index.db")))
						}
					}
				}
				r.start()
				r.awaitLossReport()
				r.subscribe("echo", echoQuery)
				r.publish(`<a n="last"/>`)
				r.next(r.watch(client.WatchOptions{Subscription: "echo", FromStart: true}))
			})
		})
	}
}

func TestEntriesKeepTheirNumbersInAnotherKindOfServer(t *testing.T) {
	t.Parallel()
	old := startRig(t, Options{Subscriptions: map[string]string{"paid": paidQuery}})
	old.publishMany(`<order id="%d"/>`, 0, 3000)
	last := old.publish(`<pay id="0"/>`)
	old.stop()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	grown := startRig(t, Options{Connect: url, Partitions: 1, GrowFrom: old.options.DataDir})
	grown.publishMany(`<pay id="%d"/>`, 1, 100)
	if change := grown.subscribe("echo", echoQuery); change.Sequence != last+100 {
		t.Errorf("the entry after %d documents is %d, from %d", 99, change.Sequence, last)
	}
	grown.publishMany(`<pay id="%d"/>`, 100, 200)
	var backup bytes.Buffer
	grown.must(Backup(grown.context(), grown.conn, &backup))
	alone := newRig(t, Options{})
	alone.must(Restore(alone.context(), alone.options, bytes.NewReader(backup.Bytes())))
	alone.start()
	alone.publishMany(`<pay id="%d"/>`, 200, 300)
	log, out := servertest.CheckAgainstReplay(t, alone.conn)
	if len(out) != 300 {
		t.Errorf("%d results", len(out))
	}
	for i := 0; i < len(log); i += 37 {
		entry, err := alone.server.node.Log().Get(alone.context(), uint64(i+1))
		next, failure := alone.server.node.Log().FirstAfter(alone.context(), log[i].Time)
		if err != nil || failure != nil || !entry.Equal(log[i].Position) || !bytes.Equal(entry.Data, log[i].Data) || next != uint64(i+2) {
			t.Fatalf("entry %d is %+v, %v, and the next %d, %v", i+1, entry, err, next, failure)
		}
	}
}

func TestARefusedDocumentTakesNoOtherWithIt(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	publisher := r.api.Publisher()
	for _, header := range []wire.Header{nil, {jetstream.ExpectedLastSeqHeader: {"1"}}, nil, {wire.Pack: {"2"}}, nil} {
		r.must(publisher.Publish(r.context(), client.Document{Subject: "xml.in", XML: []byte("<a/>"), Header: header}))
	}
	wantError(t, publisher.Flush(r.context()), "document 2: ")
	if publisher.Acknowledged() != 3 {
		t.Errorf("%d are stored", publisher.Acknowledged())
	}
	answer, err := r.conn.RequestMsgWithContext(r.context(), &nats.Msg{Subject: "xml.in", Header: nats.Header{wire.Pack: {"2"}}, Data: make([]byte, 3<<20)})
	if err != nil || !strings.Contains(string(answer.Data), "too large for a pack") {
		t.Errorf("got %v, %v", answer, err)
	}
}

func TestAFullServerTellsTheTruth(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0"})
	document := client.Document{Subject: "xml.in", XML: []byte("<a/>"), Header: wire.Header{nats.MsgIdHdr: {"1"}}}
	first, err := r.api.Store(r.context(), document)
	r.must(err)
	r.options.MinFreeBytes = math.MaxInt64 / 2
	r.restart()
	if again, err := r.api.Store(r.context(), document); err != nil || !again.Duplicate || again.Sequence != first.Sequence {
		t.Errorf("the retry of a stored document gets %+v, %v", again, err)
	}

	r.must(r.conn.Publish("xml.in", []byte("<a/>")))
	r.wantOutput("1 or more documents")
	for range 7 {
		r.must(r.conn.Publish("xml.in", []byte("<a/>")))
	}
	r.must(r.conn.FlushTimeout(5 * time.Minute)) // The server slows the publisher down to its own pace.
	r.restart()
	r.wantOutput("7 or more documents")
	r.settle()
	r.wantCounts(map[string]int{"exmlql.aside.loss": 2})
}
