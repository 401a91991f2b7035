package server

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// spread publishes format with each number from first up to end, on twelve subjects in turn.
func (r *rig) spread(format string, first, end int) {
	r.t.Helper()
	ctx, publisher := r.context(), r.api.Publisher()
	for n := first; n < end; n++ {
		r.must(publisher.Publish(ctx, client.Document{Subject: fmt.Sprint("xml.s", n%12), XML: fmt.Appendf(nil, format, n)}))
	}
	r.must(publisher.Flush(ctx))
}

func TestLogsGiveTheResultsOfOne(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	r.subscribe("paid", paidQuery)
	r.subscribe("local", `WHERE <order id=$i/> IN "xml.s3" #O, <pay id=$i/> IN "xml.s3" #P, #O ; #P CONSTRUCT <local id=$i/>`)
	r.spread(`<order id="%d"/>`, 0, 24)
	r.options.Logs = 3
	r.restart()
	for name, want := range map[string]string{"echo": "split by subject", "paid": "split by $i", "local": "whole in partition"} {
		if got := r.subscription(name).Placement; !strings.HasPrefix(got, want) {
			t.Errorf("%s is %s", name, got)
		}
	}
	r.spread(`<order id="%d"/>`, 24, 48)
	r.spread(`<a n="%d"/>`, 0, 48)
	r.publish(`<a>open`)
	r.warm("again", paidQuery)
	r.abort()
	r.options.Logs = 0
	r.start()
	r.spread(`<pay id="%d"/>`, 0, 48)
	r.wantCounts(map[string]int{"exmlql.out.echo": 48, "exmlql.out.paid": 48, "exmlql.out.again": 48, "exmlql.out.local": 4, "exmlql.aside.malformed": 1})
	if echo := r.subscription("echo"); echo.Results != 48 || echo.Blocks[0].Matches != 48 {
		t.Errorf("the counters are %+v", echo)
	}
	if raw, _ := r.server.link.Stream(wire.DocumentLog(2)).State(r.context()); raw.Messages == 0 {
		t.Error("the last log has no documents")
	}

	r.backupAndRestore()()
	tested, _ := r.backtest(paidQuery, client.BacktestOptions{})
	explained, err := r.server.node.History().Explain(r.context(), "echo", explain.Options{})
	r.must(err)
	if exported := r.replayExport(paidQuery); len(tested) != 48 || len(exported) != 48 || len(explained.Inputs) < 48 {
		t.Errorf("a backtest gives %d results, an export %d, and explain has %d inputs", len(tested), len(exported), len(explained.Inputs))
	}
	r.stop()
	r.options.Logs = 2
	_ = r.refusesToStart("--logs 2: this system was created with 3")
}

func TestLogsAreTrimmedWithTheirStubs(t *testing.T) {
	t.Parallel()
	const most = 256 << 10
	r := startRig(t, Options{Logs: 2, Partitions: 4, MaxBytes: most, SnapshotInterval: 20 * time.Millisecond})
	r.subscribe("last", `WHERE <a n="1999"/> CONSTRUCT <last/>`)
	r.spread(`<a n="%d">`+strings.Repeat("x", 500)+`</a>`, 0, 2000)
	r.wantStored("<last/>")
	if bytes := r.state(wire.DocumentLog(0)).Bytes + r.state(wire.DocumentLog(1)).Bytes; bytes > most {
		t.Errorf("the logs hold %d bytes", bytes)
	}
	r.stop()
	r.options.MaxBytes = 0
	r.start()
	if log := servertest.Read(t, r.conn, wire.LogStream); uint64(len(log)) != r.state(wire.LogStream).Messages {
		t.Errorf("only %d of the log's entries have their documents", len(log))
	}
}

func TestALostDocumentIsReported(t *testing.T) {
	t.Parallel()
	wasKept := 0
	for n := range 12 {
		wasKept += 1 - core.Spread(fmt.Sprint("xml.s", n), 2)
	}
	for want, end := range map[int]func(*rig){wasKept: (*rig).abort, 12: (*rig).stop} { // A snapshot has all twelve.
		r := startRig(t, Options{Logs: 2, SnapshotInterval: time.Hour, Subscriptions: map[string]string{"paid": paidQuery}})
		r.spread(`<order id="%d"/>`, 0, 12)
		r.settle()
		end(r)
		r.must(os.RemoveAll(r.streamFolder(wire.DocumentLog(1))))
		r.start()
		r.spread(`<pay id="%d"/>`, 0, 12) // Their pack takes the sequence of the one that is lost.
		r.awaitLossReport()
		if paid := len(sentAfter(r.stored(), "paid", 0)); paid != want {
			t.Errorf("%d are paid, want %d", paid, want)
		}
	}
}

func TestNodesReadOnlyTheirOwnLogs(t *testing.T) {
	if !isLongForm() {
		t.Skip("it waits for elections")
	}
	a := aClusterWithLogs.rig(t, Options{HTTP: "127.0.0.1:0"})
	a.start()
	nodes := a.nodes()
	a.subscribe("echo", echoQuery)
	a.subscribe("paid", paidQuery)
	var all sync.WaitGroup
	for _, r := range nodes { // Each sends the same ids, and so each document is stored once.
		all.Go(func() {
			for n := range 24 {
				id := nats.Header{nats.MsgIdHdr: {fmt.Sprint(n)}}
				if _, err := r.api.Publish(r.context(), client.Document{Subject: fmt.Sprint("xml.s", n%12), XML: fmt.Appendf(nil, `<order id="%d"/>`, n), Header: id}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	nodes[1].spread(`<a n="%d"/>`, 0, 3000)
	nodes[2].spread(`<pay id="%d"/>`, 0, 24)
	log, out := servertest.CheckSetAgainstReplay(t, a.conn)
	documents := len(slices.DeleteFunc(log, func(m wire.Message) bool { return strings.HasPrefix(m.Subject, wire.Root) }))
	if documents != 3048 || len(out) != 3024 {
		t.Errorf("the log has %d documents, and there are %d results", documents, len(out))
	}
	for _, r := range nodes {
		if read := r.counter("exmlqld_documents_fetched_total"); read == 0 || read > documents*2/3 {
			t.Errorf("%s has read %d documents", r.options.Node, read)
		}
	}
}

func (r *rig) counter(name string) (value int) {
	_, page := r.get("/metrics", "")
	_, line, _ := strings.Cut(page, "\n"+name+" ")
	_, err := fmt.Sscan(line, &value)
	r.must(err)
	return value
}

func TestADocumentLogThatIsOutCausesNoAbsence(t *testing.T) {
	if !isLongForm() {
		t.Skip("it waits for elections")
	}
	const window = 900 * time.Millisecond
	r := aClusterWithLogs.rig(t, Options{Grace: DefaultGrace, Subscriptions: map[string]string{"unpaid": unpaidQuery(window.String())}})
	r.start()
	name := wire.DocumentLog((core.Spread("xml.in", 3) + 1) % 3)
	log, err := r.server.link.JS.Stream(r.context(), name)
	r.must(err)
	deadline := time.Now().Add(window)
	r.publishMany(`<order id="%d"/>`, 0, 2)
	r.must(r.server.link.JS.DeleteStream(r.context(), name))
	if time.Until(deadline) < window/4 {
		t.Skip("the machine is too busy to take a log out before the deadline")
	}
	servertest.Eventually(t, "the deadline has passed", func() bool { return time.Since(deadline) > window/4 })
	_, err = r.server.link.JS.CreateStream(r.context(), log.CachedInfo().Config)
	r.must(err)
	r.publish(`<pay id="1"/>`)
	if m := r.next(r.watch(client.WatchOptions{FromStart: true})); !slices.Equal(m.Incomplete, []string{"outage"}) {
		t.Errorf("%s is without %v", m.XML, m.Incomplete)
	}
	r.wantStored(`<unpaid id="0"/>`)
}
