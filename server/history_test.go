package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

// smallMessages makes NATS carry little over 1 MiB, so that replies need pages.
var smallMessages = core.Limits{DocumentBytes: 64 << 10, ResultBytes: 64 << 10, QueryBytes: 64 << 10}

func (r *rig) backtest(query string, options client.BacktestOptions) (results []string, totals client.BacktestTotals) {
	r.t.Helper()
	totals, err := r.api.Backtest(r.context(), "draft", query, options, func(result client.BacktestResult) error {
		results = append(results, result.Change+string(result.XML))
		return nil
	})
	r.must(err)
	return results, totals
}

func (r *rig) putEntry(table, key, xml string) {
	r.t.Helper()
	_, err := r.api.PutEntry(r.context(), table, key, []byte(xml))
	r.must(err)
}

// timeOf returns when a log entry was stored, for a request.
func (r *rig) timeOf(sequence uint64) string {
	r.t.Helper()
	message, err := r.server.node.Log().Get(r.context(), sequence)
	r.must(err)
	return message.Time.Format(time.RFC3339Nano)
}

func wantList(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %.200q, want %.200q", got, want)
	}
}

func TestBacktestStretch(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.publishMany(`<order id="%d"/>`, 1, 4)
	r.publish(`<pay id="1"/>`)
	second := r.timeOf(r.publish(`<pay id="2"/>`))
	r.publish(`<pay id="3"/>`)
	got, totals := r.backtest(paidQuery, client.BacktestOptions{Since: second, Until: second})
	if wantList(t, got, `<paid id="2"/>`); totals.Documents != 1 {
		t.Errorf("the totals are %+v", totals)
	}

	// A timer fires although nothing follows it in the log, and a longer window only moves its result.
	r.publish(`<order id="4"/>`)
	const query = `WHERE <order id="4"/> #O, <pay/> #P, #O ; NOT #P WITHIN %s CONSTRUCT <late/>`
	for len(got) != 1 || got[0] != "<late/>" {
		got, _ = r.backtest(fmt.Sprintf(query, "2ms"), client.BacktestOptions{})
	}
	r.subscribe("live", fmt.Sprintf(query, "1ms"))
	got, totals = r.backtest(fmt.Sprintf(query, "2ms"), client.BacktestOptions{Against: "live"})
	if wantList(t, got); totals.Moved != 1 || totals.Same != 0 {
		t.Errorf("the totals are %+v", totals)
	}
	r.wantStored()
}

func TestBacktestOnTrimmedLog(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	r.putEntry("names", "1", `<name id="1" text="kept"/>`)
	r.putEntry("names", "2", `<name id="2" text="lost"/>`)
	r.trimLog()
	r.publishMany(`<a n="%d"/>`, 1, 3)
	r.putEntry("names", "2", `<name id="2" text="changed"/>`)
	r.publish(`<a n="2"/>`)
	got, totals := r.backtest(`WHERE <b n=$i/> IN "exmlql.out.echo" #B, <name id=$i text=$t/> IN TABLE names CONSTRUCT <c t=$t/>`, client.BacktestOptions{})
	wantList(t, got, `<c t="kept"/>`, `<c t="changed"/>`)
	if warnings := fmt.Sprint(totals.Warnings); !strings.Contains(warnings, "too short") || !strings.Contains(warnings, "1 key of the table names") {
		t.Errorf("the warnings are %s", warnings)
	}

	x, err := r.server.node.History().Explain(r.context(), "echo", explain.Options{})
	r.must(err)
	if len(x.Inputs) != 3 || len(x.Warnings) != 1 {
		t.Errorf("the explanation has %d inputs, and the warnings %q", len(x.Inputs), x.Warnings)
	}
}

func TestRepliesLargerThanAMessage(t *testing.T) {
	t.Parallel()
	const documents = 2500
	r := startRig(t, Options{Limits: smallMessages})
	r.subscribe("echo", echoQuery)
	r.publishMany(`<a n="%d`+strings.Repeat("é", 300)+`"/>`, 0, documents)
	live := sentAfter(r.stored(), "echo", 0)

	got, totals := r.backtest(echoQuery, client.BacktestOptions{})
	if wantList(t, got, live...); totals.Results != documents {
		t.Errorf("the totals are %+v", totals)
	}
	wantList(t, r.replayExport(echoQuery), live...)

	reply, err := r.api.Explain(r.context(), "echo", client.ExplainOptions{})
	r.must(err)
	var x explain.Explanation
	r.must(json.Unmarshal(reply, &x))
	if last := x.Inputs[len(x.Inputs)-1]; x.Spilled == 0 || last.Sequence != r.state(wire.LogStream).Last {
		t.Errorf("%d inputs are left out, and the last is %s", x.Spilled, last.Title)
	}
}

// replayExport returns the results of a query over an export of the whole log.
func (r *rig) replayExport(query string) (results []string) {
	r.t.Helper()
	var exported bytes.Buffer
	stretch, err := r.api.Export(r.context(), &exported, client.ExportOptions{})
	r.must(err)
	compiled, err := warm.Compile("q", query)
	r.must(err)
	totals, err := replay.Run(replay.Job{
		Options:       replay.Options{Until: stretch.Until},
		Subscriptions: []*exmlql.Subscription{compiled}, Inputs: []corpus.Source{corpus.Bytes("export", exported.Bytes())}, Log: io.Discard,
		OnResult: func(result core.Result) { results = append(results, string(result.XML)) },
	})
	if r.must(err); totals.Failed() {
		r.t.Errorf("%v, in the corpus\n%.2000s", totals, &exported)
	}
	return results
}

func TestExportOfAwkwardDocuments(t *testing.T) {
	t.Parallel()
	const query = `WHERE <a>$t</a> IN "xml.in" #A CONSTRUCT <b t=$t start={start(#A)} finish={finish(#A)}/>`
	r := startRig(t, Options{})
	r.subscribe("q", query)
	for _, d := range []client.Document{
		{XML: []byte(`<a>open`)},
		{XML: []byte(`<a>one</a><a>two</a>`)},
		{XML: nil},
		{XML: []byte(`<a>bad start</a>`), Header: nats.Header{wire.Start: {"soon"}}},
		{XML: []byte(`<a>late start</a>`), Start: time.Now().Add(time.Hour)},
		{XML: []byte(`<a>interval</a>`), Header: nats.Header{"exmlql-start": {"2020-01-01T00:00:00Z"}}},
		{XML: []byte(`<?exmlql subject="xml.other"?><a><![CDATA[<?exmlql ?>]]></a><?exmlql finish="1s"?><!-- end -->`)},
		{XML: []byte(`<?xml version="1.0"?><?exmlql finish="1s"?><a>declared</a>`), Header: nats.Header{"Note": {`?>"<`}, "a'b": {"c"}}},
		{XML: []byte("<a>caf\xe9</a>"), Header: nats.Header{wire.ContentType: {"text/xml; charset=iso-8859-1"}}},
		{XML: []byte("\xff\xfe<\x00a\x00>\x00w\x00<\x00/\x00a\x00>\x00\n\x00")},
		{XML: []byte("\xfe\xff\x00<\x00a\x00>\x00w\x00<\x00/\x00a\x00>\x00\n")},
		{XML: []byte("\xef\xbb\xbf<a>last</a>")},
	} {
		d.Subject = "xml.in"
		_, err := r.api.Publish(r.context(), d)
		r.must(err)
	}
	live := sentAfter(r.stored(), "q", 0)
	if wantList(t, r.replayExport(query), live...); len(live) != 8 {
		t.Errorf("the server sent %q", live)
	}
}

func TestExportCutsALargeDocument(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Limits: core.Limits{DocumentBytes: 2 << 20, ResultBytes: 2 << 20}})
	r.subscribe("echo", echoQuery)
	r.publishMany(`<a n="%d`+strings.Repeat("é", 1<<20-100)+`"/>`, 0, 2)
	wantList(t, r.replayExport(echoQuery), sentAfter(r.stored(), "echo", 0)...)
}

func TestHistoryRequestsByHand(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.publish(`<order id="7"/>`)
	r.settle()
	for _, c := range []struct{ subject, body, want string }{
		{"sub.explain.paid", ``, `"title":"document 3"`},
		{"sub.explain.paid", `{"key":{"i":"7"},"since":"start"}`, `"waiting":true`},
		{"sub.explain.paid", `{"since":"then"}`, `"code":400`},
		{"sub.explain.paid", `{"from":"1h"}`, `"code":400`},
		{"sub.explain.a.b", ``, `"code":400`},
		{"sub.pending.paid", ``, `"stored":1`},
		{"sub.pending.paid", `{"after":"?"}`, `"code":400`},
		{"sub.pending.other", ``, `"code":404`},
		{"sub.backtest.x", `{"query":"WHERE <order/> #O CONSTRUCT <o/>"}`, `"xml":"<o/>"`},
		{"sub.backtest.x", `{"query":"WHERE <order/>","after":"?"}`, `"code":400`},
		{"sub.backtest.x", `WHERE <order/>`, `"code":400`},
		{"sub.warm.x", paidQuery, `"outcome":"created"`},
		{"log.export", ``, `<order id=\"7\"/>`},
		{"log.export", `{"until":"start"}`, `"code":400`},
	} {
		reply, err := r.conn.RequestWithContext(r.context(), wire.APIPrefix+c.subject, []byte(c.body))
		if r.must(err); !strings.Contains(string(reply.Data), c.want) {
			t.Errorf("%s %s: got %s, want %s", c.subject, c.body, reply.Data, c.want)
		}
	}
}
