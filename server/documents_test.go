package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestPlainNATSIsEnough(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	results, err := r.conn.SubscribeSync("exmlql.out.paid")
	r.must(err)
	reply, err := r.conn.RequestWithContext(r.context(), "exmlql.api.sub.put.paid", []byte(paidQuery))
	r.must(err)
	if want := `{"name":"paid","outcome":"created","sequence":2`; !strings.HasPrefix(string(reply.Data), want) {
		t.Errorf("the reply is %s, want %s…", reply.Data, want)
	}
	order := &nats.Msg{Subject: "xml.orders", Data: []byte(`<order id="7"/>`), Header: nats.Header{"exmlql-start": {"2026-03-01T10:00:00+01:00"}}}
	r.must(r.conn.PublishMsg(order))
	r.must(r.conn.Publish("xml.payments", []byte(`<pay id="7"/>`)))

	result, err := results.NextMsg(servertest.Patience)
	r.must(err)
	if string(result.Data) != `<paid id="7"/>` {
		t.Errorf("the result is %s", result.Data)
	}
	for name, want := range map[string]string{
		"Nats-Msg-Id":         "paid:0:4:0",
		"Content-Type":        "application/xml; charset=utf-8",
		"Exmlql-Subscription": "paid",
		"Exmlql-Start":        "2026-03-01T09:00:00Z",
		"Exmlql-Finish":       servertest.Read(t, r.conn, wire.LogStream)[3].Time.UTC().Format(time.RFC3339Nano),
		"Exmlql-Members":      "3,4",
		"Exmlql-Member-Count": "2",
	} {
		if got := result.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestStartDecidesOrderAndWindow(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("paid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i/>`)
	for _, d := range []struct {
		xml string
		age time.Duration
	}{
		{`<order id="in-time"/>`, 59 * time.Minute}, {`<pay id="in-time"/>`, 0},
		{`<order id="too-long"/>`, 61 * time.Minute}, {`<pay id="too-long"/>`, 0},
		{`<order id="overlaps"/>`, 0}, {`<pay id="overlaps"/>`, time.Minute},
	} {
		document := client.Document{Subject: "xml.in", XML: []byte(d.xml)}
		if d.age > 0 {
			document.Start = time.Now().Add(-d.age)
		}
		_, err := r.api.Publish(r.context(), document)
		r.must(err)
	}
	r.wantStored(`<paid id="in-time"/>`)
}

func TestBadDocumentsAreSetAside(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Limits: core.Limits{DocumentBytes: 100}})
	r.subscribe("echo", echoQuery)
	watcher := r.watch(client.WatchOptions{Asides: true})
	for _, test := range []struct {
		xml, reason, cause string
		header             nats.Header
		line               int
	}{
		{xml: "<a>\n<b></a>", reason: "malformed", cause: "does not match <b>", line: 2},
		{xml: "<a>" + strings.Repeat(" ", 100) + "</a>", reason: "limit", cause: "100", line: -1},
		{xml: `<a n="1"/>`, reason: "bad-time", cause: `"noon"`, header: nats.Header{wire.Start: {"noon"}}},
		{xml: `<a n="1"/>`, reason: "bad-time", cause: "1678", header: nats.Header{wire.Start: {"0001-01-01T00:00:00Z"}}},
		// The NATS client would take these for signals of its server.
		{reason: "malformed", header: nats.Header{"Status": {"503"}}, line: -1},
		{reason: "malformed", header: nats.Header{"Status": {"100"}, "Nats-Last-Consumer": {"9"}}, line: -1},
	} {
		sequence, err := r.api.Publish(r.context(), client.Document{Subject: "xml.bad", XML: []byte(test.xml), Header: test.header})
		r.must(err)
		m := r.next(watcher)
		if a := m.Aside; a == nil || a.Reason != test.reason || !strings.Contains(a.Cause, test.cause) || a.Sequence != sequence ||
			a.Subject != "xml.bad" || test.line >= 0 && a.Line != test.line || string(m.XML) != test.xml {
			t.Errorf("%q gave %q with %+v", test.xml, m.XML, a)
		}
	}
	r.publish(`<a n="2"/>`)
	if m := r.next(watcher); string(m.XML) != `<b n="2"/>` {
		t.Errorf("the next document gave %q", m.XML)
	}
}

func TestLargestDocumentIsForwarded(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("all", `WHERE <a/> #A FORWARD #A`)
	limit := core.DefaultLimits().DocumentBytes
	largest := "<a>" + strings.Repeat("x", limit-len("<a></a>")) + "</a>"
	r.publish("%s", largest)
	r.publish("%s ", largest)
	out := r.stored()
	if len(out) != 2 || string(out[0].Data) != largest || out[1].Subject != "exmlql.aside.limit" || len(out[1].Data) != limit+1 {
		t.Errorf("%d messages are stored, not a result and an aside with all their bytes", len(out))
	}
}

func TestForwardedDocumentKeepsItsCharset(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("all", `WHERE <a n="é"/> #A FORWARD #A`)
	latin1 := []byte("<a n='\xe9'/>")
	_, err := r.api.Publish(r.context(), client.Document{Subject: "xml.in", XML: latin1, Header: nats.Header{"Content-Type": {"text/xml; charset=ISO-8859-1"}}})
	r.must(err)
	m := r.next(r.watch(client.WatchOptions{FromStart: true}))
	if !slices.Equal(m.XML, latin1) || !strings.EqualFold(m.ContentType, "application/xml; charset=ISO-8859-1") {
		t.Errorf("got %q as %s", m.XML, m.ContentType)
	}
}

func TestWhatDoesNotFitIsCut(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{MaxOutBytes: minMaxBytes})
	r.subscribe("all", `WHERE <a/> #A FORWARD #A`)
	large := "<a>" + strings.Repeat("x", minMaxBytes) + "</a>"
	r.publish("%s", large)
	out := r.stored()
	if len(out) != 1 || out[0].Subject != "exmlql.aside.limit" || out[0].Header.Get(wire.Size) != fmt.Sprint(len(large)) ||
		len(out[0].Data) < minMaxBytes/2 || !strings.HasPrefix(large, string(out[0].Data)) {
		t.Fatalf("stored %+v", out)
	}
	r.abort()
	r.options.MaxOutBytes = 0
	r.start()
	r.wantStored("limit")
}

func TestLiveEqualsReplay(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{SnapshotInterval: 10 * time.Millisecond})
	r.subscribe("unpaid", unpaidQuery("20ms"))
	r.subscribe("chained", `WHERE <unpaid id=$i/> IN "exmlql.out.unpaid" #U CONSTRUCT <again id=$i/>`)
	ctx, publisher := r.context(), r.api.Publisher()
	for n := range 3000 {
		xml := fmt.Appendf(nil, [...]string{`<order id="%d"/>`, `<pay id="%d"/>`, `<order id="%d"/>`, `<pay id=%d/>`}[n%4], n/2)
		r.must(publisher.Publish(ctx, client.Document{Subject: "xml.in", XML: xml}))
		switch n % 500 {
		case 100:
			r.subscribe("paid", paidQuery)
		case 400:
			_, err := r.api.DeleteSubscription(ctx, "paid")
			r.must(err)
		}
	}
	r.must(publisher.Flush(ctx))
	servertest.Eventually(t, "the timers have fired", func() bool {
		status, err := r.api.Subscription(ctx, "chained")
		return err == nil && status.Results >= 750
	})
	if _, out := servertest.CheckAgainstReplay(t, r.conn); len(out) < 3*750 {
		t.Errorf("only %d messages were compared", len(out))
	}
}

func TestIdleSubscriberHoldsUpNoOne(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	r.watch(client.WatchOptions{})
	plain, err := r.conn.SubscribeSync("exmlql.out.>")
	r.must(err)
	r.must(plain.SetPendingLimits(1, -1))
	r.publishMany(`<a n="%d"/>`, 0, 3000)
	if n := len(r.stored()); n != 3000 {
		t.Errorf("%d results are stored", n)
	}
}

func TestFaultsAreReportedAndCounted(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0"})
	r.subscribe("total", `WHERE <a v=$v/> #A, #A{2} CONSTRUCT <total>{sum($v)}</total>`)
	r.publish("<a v='n/a'>\x01</a>")
	r.publish(`<a v="2"/>`)
	if m := r.next(r.watch(client.WatchOptions{FromStart: true})); m.Faults != 1 || string(m.XML) != "<total>2</total>" {
		t.Errorf("got %s with %d faults", m.XML, m.Faults)
	}
	r.settle()
	_, metrics := r.get("/metrics", "")
	for _, want := range []string{"\nexmlqld_faults_total 1\n", "\nexmlqld_control_characters_total 1\n", `{reason="bad-value"} 1`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %q", want)
		}
	}
}

func TestRulesThatCanNeverWorkHereAreNamed(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	_, err := r.api.PutEntry(r.context(), "known", "1", []byte("<e/>"))
	r.must(err)
	for query, want := range map[string]string{
		`WHERE <a/>, <e/> IN TABLE known`:  "",
		`WHERE <b/> IN "exmlql.out.echo"`:  "",
		`WHERE <a/>, <e/> IN TABLE absent`: "absent",
		`WHERE <b/> IN "exmlql.out.gone"`:  "gone",
		`WHERE <a/> IN "json.in"`:          "json.in",
	} {
		if warnings := strings.Join(r.subscribe("draft", query).Warnings, ""); (want == "") != (warnings == "") || !strings.Contains(warnings, want) {
			t.Errorf("%s gives the warnings %q", query, warnings)
		}
	}
}

// Every partition meets a block's fault, and only one that of an output.
func TestPartitionsCountEachFaultOnce(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0", Partitions: 3})
	r.subscribe("total", `WHERE <a k=$k v=$v w=$w/>, $w > 0 BY $k CONSTRUCT <total>{sum($v)}</total>`)
	r.publishMany(`<a k="%d" v="n/a" w="1"/>`, 1, 10)
	r.publish(`<a k="0" v="1" w="n/a"/>`)
	r.settle()
	if s, err := r.api.Subscription(r.context(), "total"); err != nil || s.Faults != 10 {
		t.Errorf("it has %d faults: %v", s.Faults, err)
	}
	servertest.Eventually(t, "the metric has them all", func() bool {
		_, metrics := r.get("/metrics", "")
		return strings.Contains(metrics, "\nexmlqld_faults_total 10\n")
	})
}
