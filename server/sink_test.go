package server

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// useConnectors takes effect at the next start. It returns the file's folder.
func (r *rig) useConnectors(format string, args ...any) string {
	if r.options.Connectors == "" {
		r.options.Connectors = filepath.Join(r.t.TempDir(), "connectors.yaml")
	}
	r.must(os.WriteFile(r.options.Connectors, fmt.Appendf(nil, format, args...), 0o600))
	return filepath.Dir(r.options.Connectors)
}

func (r *rig) awaitConnector(name, what string, holds func(client.Connector) bool) {
	r.t.Helper()
	var all []client.Connector
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the connectors are %+v", all)
		}
	}()
	servertest.Eventually(r.t, name+" "+what, func() bool {
		var err error
		all, err = r.api.Connectors(r.context())
		r.must(err)
		return slices.ContainsFunc(all, func(c client.Connector) bool { return c.Name == name && holds(c) })
	})
}

func (r *rig) awaitMoved(name string, n uint64) {
	r.t.Helper()
	r.awaitConnector(name, fmt.Sprint("has moved ", n), func(c client.Connector) bool { return c.Moved == n && c.Lag == 0 && c.State == "running" })
}

func (r *rig) awaitError(name, text string) {
	r.t.Helper()
	r.awaitConnector(name, "says "+text, func(c client.Connector) bool { return strings.Contains(c.LastError, text) })
}

// testDB is SQLite or PostgreSQL.
type testDB struct {
	*sql.DB
	t   testing.TB
	url string
}

func openSQLite(t testing.TB, path string) testDB {
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return testDB{db, t, "sqlite:" + path}
}

func onBothDatabases(t *testing.T, test func(*testing.T, testDB)) {
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		test(t, openSQLite(t, filepath.Join(t.TempDir(), "a b.db")))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		postgres := servertest.StartPostgres(t)
		test(t, testDB{postgres.DB, t, postgres.URL})
	})
}

func (db testDB) isPostgres() bool { return strings.HasPrefix(db.url, "postgres") }

func (db testDB) do(statements string) {
	db.t.Helper()
	if _, err := db.ExecContext(db.t.Context(), statements); err != nil {
		db.t.Fatal(err)
	}
}

// want takes a query that gives one value.
func (db testDB) want(query, want string) {
	db.t.Helper()
	var got sql.NullString
	if err := db.QueryRowContext(db.t.Context(), query).Scan(&got); err != nil || got.String != want {
		db.t.Errorf("%s\ngives %q, %v\nwant  %q", query, got.String, err, want)
	}
}

// backupAndRestore returns a function that takes the server back to the present.
func (r *rig) backupAndRestore() func() {
	var archive bytes.Buffer
	r.must(Backup(r.context(), r.conn, &archive))
	return func() {
		r.stop()
		r.options.DataDir = r.t.TempDir()
		r.must(Restore(r.context(), r.options, bytes.NewReader(archive.Bytes())))
		r.start()
	}
}

func TestSQLSink(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, db testDB) {
		const table, bodies = `"a""; drop $1 ?"`, `SELECT string_agg(body, '') FROM (SELECT body FROM "a""; drop $1 ?" ORDER BY clock, position) t`
		r := startRig(t, Options{})
		r.subscribe("echo", echoQuery)
		r.subscribe("other", `WHERE <a n=$n/> CONSTRUCT <c/>`)
		r.publish(`<a n="'); --é"/>`)
		r.useConnectors(`sinks: {audit: {from: echo, sql: %q, table: 'a"; drop $1 ?', members: true}}`, db.url)
		r.restart()
		r.awaitMoved("audit", 1)
		db.want(bodies, `<b n="'); --é"/>`)

		// A reader takes rows away, and they do not come again. A row that a trigger refuses is set aside.
		db.do("DELETE FROM " + table)
		if db.isPostgres() {
			db.do(`ALTER TABLE ` + table + ` ADD CONSTRAINT unlucky CHECK (body <> '<b n="13"/>')`)
		} else {
			db.do(`CREATE TRIGGER t BEFORE INSERT ON ` + table + ` WHEN new.body = '<b n="13"/>' BEGIN SELECT raise(ABORT, 'unlucky'); END`)
		}
		r.restart()
		r.publishMany(`<a n="%d"/>`, 0, 1500)
		r.awaitMoved("audit", 1499)
		db.want("SELECT count(*) FROM "+table, "1499")
		r.awaitError("audit", "unlucky")
		aside := r.next(r.watch(client.WatchOptions{Subscription: "none", Asides: true, FromStart: true}))
		if aside.Aside.Reason != "undelivered" || string(aside.XML) != `<b n="13"/>` || !strings.Contains(aside.Aside.Cause, "the sink audit") {
			t.Errorf("the aside is %s %+v", aside.XML, aside.Aside)
		}

		// After a restore, another result has the same identity.
		db.do("DELETE FROM " + table)
		restore := r.backupAndRestore()
		r.publish(`<a n="before"/>`)
		r.awaitMoved("audit", 1500)
		restore()
		r.publish(`<a n="after"/>`)
		r.awaitMoved("audit", 1)
		db.want(bodies, `<b n="before"/><b n="after"/>`)
	})
}

func TestAnSQLiteFileThatIsRemovedIsMadeAnew(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Subscriptions: map[string]string{"echo": echoQuery}})
	path := filepath.Join(r.useConnectors(`sinks: {audit: {from: echo, sql: "sqlite:audit.db"}}`), "audit.db")
	r.start()
	r.publish(`<a n="1"/>`)
	r.awaitMoved("audit", 1)
	if err := os.Remove(path); err != nil {
		t.Skip("this system does not remove an open file:", err)
	}
	r.publish(`<a n="2"/>`)
	r.awaitMoved("audit", 3)
	openSQLite(t, path).want("SELECT string_agg(body, '' ORDER BY position) FROM results", `<b n="1"/><b n="2"/>`)
}

func TestAWebhooksAnswerShowsNoPartOfItsURL(t *testing.T) {
	t.Parallel()
	far := startFeed(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintln(w, "Cannot POST", r.URL.EscapedPath(), r.URL.Query().Get("k"), r.Header.Get("Authorization"), r.Header.Get("X-Key"))
	})
	r := newRig(t, Options{Subscriptions: map[string]string{"echo": echoQuery}})
	r.useConnectors(`sinks: {pager: {from: echo, webhook: "http://me:hush@%s/to/hush%%20path?v=1&k=a%%2Fhush", headers: {X-Key: my-hush-key}}}`, far.Listener.Addr())
	r.start()
	r.publish(`<a n="1"/>`)
	r.awaitError("pager", "Cannot POST /to/*** *** Basic *** ***")
}

func TestASinkThatIsBehindStillStoresEveryMember(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("a share of the bytes needs many of them")
	}
	const documents = 20_000
	r := newRig(t, Options{MaxBytes: 64 << 20})
	folder := filepath.Join(r.useConnectors(`sinks: {audit: {from: ">", sql: "sqlite:later/audit.db", members: true}}`), "later")
	r.start()
	r.subscribe("paid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i/>`)
	r.subscribe("large", `WHERE <pay id=$i/>, $i < 1000 CONSTRUCT <large id=$i/>`)
	first := r.publish(`<unwanted/>`)
	publisher, input := r.api.Publisher(), 0
	for i := range documents {
		name := cmp.Or(map[int]string{50: "order", 150: "pay"}[i%200], "other")
		xml := fmt.Appendf(nil, `<%s id="%d">%s</%[1]s>`, name, i/200*100, strings.Repeat("<line>some goods</line>", 40))
		input += len(xml)
		r.must(publisher.Publish(r.context(), client.Document{Subject: "xml.in", XML: xml}))
	}
	r.must(publisher.Flush(r.context()))
	r.settle()

	r.options.Retention, r.options.SnapshotInterval = time.Millisecond, 20*time.Millisecond
	r.restart()
	isTrimmedPast := func(sequence uint64) func() bool {
		return func() bool {
			r.publish(`<unwanted/>`)
			return r.state(wire.LogStream).First > sequence
		}
	}
	servertest.Eventually(t, "the log is trimmed", isTrimmedPast(first))
	r.awaitConnector("audit", "is behind", func(c client.Connector) bool { return c.Lag == 110 && c.State == "retrying" })
	r.must(os.Mkdir(folder, 0o700))
	r.awaitMoved("audit", 110)
	servertest.Eventually(t, "the members go too", isTrimmedPast(first+documents))
	r.stop()

	db := openSQLite(t, filepath.Join(folder, "audit.db"))
	db.want(`SELECT count(*) FROM results_documents`, "200")
	db.want(`SELECT count(*) || ' of ' || (SELECT sum(member_count) FROM results)
		FROM results JOIN results_members USING (id, clock) JOIN results_documents USING (sequence, stored)
		WHERE instr(xml, substr(body, instr(body, ' '), length(body) - instr(body, ' ') - 1))`, "210 of 210")
	info, err := os.Stat(filepath.Join(folder, "audit.db"))
	r.must(err)
	share := float64(info.Size()) / float64(input)
	if t.Logf("the archive has %.2f%% of the input's bytes", 100*share); share >= 0.03 {
		t.Error("that is too much")
	}
}

// hook is a webhook's far side. It answers by its script, and then with 200.
type hook struct {
	*httptest.Server
	mu     sync.Mutex
	script []http.HandlerFunc
	calls  []hookCall
}

type hookCall struct {
	path, key, body string
	header          http.Header
	at              time.Time
}

func startHook(t testing.TB, script ...http.HandlerFunc) *hook {
	h := &hook{script: script}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.mu.Lock()
		n := len(h.calls)
		h.calls = append(h.calls, hookCall{r.URL.Path, r.Header.Get("Idempotency-Key"), string(body), r.Header, time.Now()})
		h.mu.Unlock()
		if n < len(h.script) {
			h.script[n](w, r)
		}
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) seen() []hookCall {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

func (h *hook) bodies() (all string) {
	for _, call := range h.seen() {
		all += strings.TrimSuffix(strings.TrimPrefix(call.body, `<b n="`), `"/>`) + " "
	}
	return all
}

func answering(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
	}
}

func TestWebhookSink(t *testing.T) {
	t.Parallel()
	elsewhere := startHook(t)
	stuck := startHook(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	far := startHook(t,
		answering(401), answering(404), answering(200),
		answering(422),
		answering(429, "Retry-After", "1"), answering(307, "Location", "/moved"), answering(204),
		answering(302, "Location", "/login"), answering(307, "Location", elsewhere.URL), answering(200))
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	r.publish(`<a n="old"/>`)
	r.settle()
	r.useConnectors(`sinks:
  pager: {from: echo, webhook: "%s/secret-path", headers: {Authorization: Bearer secret-token}}
  stuck: {from: echo, webhook: %q, timeout: 1h}`, far.URL, stuck.URL)
	r.restart()
	r.publishMany(`<a n="%d"/>`, 1, 5)
	r.awaitMoved("pager", 3)
	calls := far.seen()
	if got := far.bodies(); got != "1 1 1 2 3 3 3 4 4 4 " || len(elsewhere.seen()) > 0 || calls[6].path != "/moved" || calls[8].path != "/secret-path" {
		t.Errorf("the webhook got %s: %v", got, calls)
	}
	if waited := calls[5].at.Sub(calls[4].at); waited < time.Second {
		t.Errorf("it tried again after %v", waited)
	}
	if id := r.stored()[1].Header.Get(nats.MsgIdHdr); calls[0].key != id || calls[2].key != id || calls[0].header.Get("Authorization") != "Bearer secret-token" {
		t.Errorf("the identity is %s, and the headers are %v", id, calls[0].header)
	}
	if strings.Contains(r.output.String(), "secret-") {
		t.Error("a secret is in the output")
	}

	restore := r.backupAndRestore()
	r.publish(`<a n="before"/>`)
	r.awaitMoved("pager", 4)
	restore()
	r.publish(`<a n="after"/>`)
	r.awaitMoved("stuck", 5)
	servertest.Eventually(t, "the last result has come", func() bool { return strings.HasSuffix(far.bodies(), "before after ") })
	if last := far.seen()[len(far.seen())-1]; !strings.Contains(last.key, "@") {
		t.Errorf("after a restore the key is %s", last.key)
	}
}

func TestAWebhookThatDoesNotAnswerIsTriedAgain(t *testing.T) {
	t.Parallel()
	far := startHook(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	r := newRig(t, Options{})
	r.useConnectors(`sinks: {pager: {from: [echo, ">"], webhook: %q, timeout: 500ms, format: json}}`, far.URL)
	r.start()
	r.subscribe("echo", echoQuery)
	r.publish(`<a n="0.10"/>`)
	r.awaitMoved("pager", 1)
	r.awaitError("pager", "no answer within the timeout of 500ms")
	if call := far.seen()[1]; !strings.HasSuffix(call.body, `"result":{"b":{"@n":"0.10"}}}`) || call.header.Get("Content-Type") != "application/json" {
		t.Errorf("it got %v", call)
	}
}

func TestFolderSinkAndOneThatLeavesTheFile(t *testing.T) {
	t.Parallel()
	const settings = `sinks: {files: {from: whole, folder: out, members: true}}`
	r := newRig(t, Options{SnapshotInterval: 20 * time.Millisecond})
	folder := filepath.Join(r.useConnectors(settings), "out")
	r.start()
	r.subscribe("whole", `WHERE <w/> #W FORWARD #W`)
	sequence := r.publish("<?xml version='1.0' encoding='latin1'?><w>\xe9</w>")
	r.awaitMoved("files", 1)
	const text = "<?xml version='1.0' encoding='UTF-8'?><w>é</w>"
	for pattern, want := range map[string]string{
		fmt.Sprintf("*Z-whole-0-%d-000000.xml", sequence): fmt.Sprintf("%s\n<!-- members: %d -->\n", text, sequence),
		fmt.Sprintf("members/%012d-*Z.xml", sequence):     text,
	} {
		names, _ := filepath.Glob(filepath.Join(folder, pattern))
		if got, _ := os.ReadFile(strings.Join(names, " ")); string(got) != want {
			t.Errorf("%s: %v has %q", pattern, names, got)
		}
	}

	r.useConnectors("")
	r.options.Retention = time.Millisecond
	r.restart()
	servertest.Eventually(t, "results are no longer kept for it", func() bool {
		r.publish(`<w/>`)
		return r.state(wire.OutStream).First > 3
	})
	r.useConnectors(settings)
	r.restart()
	r.wantOutput("are no longer kept")
}

func TestRetentionBySubject(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Retention: time.Millisecond, SnapshotInterval: 20 * time.Millisecond, SubjectRetention: map[string]time.Duration{"xml.audit": time.Hour}})
	_ = r.refusesToStart("FORWARD them")
	r.options.SubjectRetention = map[string]time.Duration{"exmlql.out.audit": time.Hour, "exmlql.out.audit.debug": time.Millisecond}
	r.start()
	r.subscribe("echo", echoQuery)
	r.subscribe("audit", `WHERE <w to=$t/> #W FORWARD #W TO "$t"`)
	r.publish(`<a n="first"/>`)
	r.publish(`<w to="kept"/>`)
	r.publish(`<w to="debug"/>`)
	r.publish(`<a n="second"/>`)
	r.settle()
	out := r.server.link.Stream(wire.OutStream)
	servertest.Eventually(t, "the others have gone", func() bool {
		r.publish(`<a n="more"/>`)
		next, err := out.Next(r.context(), 3, ">")
		return err == nil && next.Sequence > 4
	})
	if first, err := out.Next(r.context(), 1, ">"); err != nil || string(first.Data) != `<w to="kept"/>` {
		t.Errorf("the first is %s, %v", first.Data, err)
	}
	r.restart()
	if strings.Contains(r.output.String(), "loss") {
		t.Error("a loss is reported")
	}
}

func TestAnotherNodeTakesOverASink(t *testing.T) {
	t.Parallel()
	options := Options{Connect: startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()}
	first := newRig(t, options)
	folder := first.useConnectors(`sinks: {audit: {from: echo, sql: "sqlite:audit.db", members: true}}`)
	first.start()
	first.subscribe("echo", echoQuery)
	first.publishMany(`<a n="%d"/>`, 0, 100)
	first.awaitMoved("audit", 100)
	options.Connectors = first.options.Connectors
	second := startRig(t, options)
	first.publishMany(`<a n="%d"/>`, 100, 200)
	first.stop()
	second.publishMany(`<a n="%d"/>`, 200, 300)
	db := openSQLite(t, filepath.Join(folder, "audit.db"))
	servertest.Eventually(t, "the last result is stored", func() bool {
		return db.QueryRowContext(t.Context(), `SELECT id FROM results WHERE body = '<b n="299"/>'`).Scan(new(string)) == nil
	})
	db.want(`SELECT count(*) FROM results JOIN results_members USING (id, clock) JOIN results_documents USING (sequence, stored)
		WHERE substr(body, 3) = substr(xml, 3)`, "300")
}

func TestUnreadResultsOfASinkAreKeptWhenRoomIsShort(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{MaxOutBytes: minMaxBytes, SnapshotInterval: 20 * time.Millisecond})
	folder := filepath.Join(r.useConnectors(`sinks: {audit: {from: echo, sql: "sqlite:later/audit.db"}}`), "later")
	r.start()
	r.subscribe("echo", echoQuery)
	var stored uint64
	servertest.Eventually(t, "documents are refused for the sink's sake", func() bool {
		err := r.tryPublish(`<a n="` + strings.Repeat("x", minMaxBytes/64) + `"/>`)
		if err == nil {
			stored++
		}
		return err != nil && strings.Contains(err.Error(), "the sink audit")
	})
	r.must(os.Mkdir(folder, 0o700))
	r.awaitMoved("audit", stored)
	servertest.Eventually(t, "there is room again", func() bool { return r.tryPublish(`<other/>`) == nil })
}

func TestAnAuditHasAllMembersOfAWindowLongerThanTheRetention(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Retention: time.Millisecond, SnapshotInterval: 20 * time.Millisecond, Partitions: 2})
	folder := r.useConnectors(`sinks: {audit: {from: many, sql: "sqlite:audit.db", members: true}}`)
	r.start()
	r.subscribe("many", `WHERE <try user=$u/> #T, #T{200} WITHIN 1h CONSTRUCT <many tries={count(#T)}/>`)
	r.subscribe("echo", echoQuery)
	before := r.publish(`<a n="before"/>`)
	for n := range 199 {
		r.publish(`<try user="u" n="%d"/>`, n)
	}
	r.publish(`<a n="after"/>`)
	r.settle()
	servertest.Eventually(t, "all else has passed the retention", func() bool {
		r.publish(`<a n="more"/>`)
		return r.state(wire.LogStream).First > before && r.state(wire.OutStream).First > 5
	})
	last := r.publish(`<try user="u" n="last"/>`)
	r.awaitMoved("audit", 1)
	openSQLite(t, filepath.Join(folder, "audit.db")).want(`SELECT count(*) FROM results_members JOIN results_documents USING (sequence, stored) WHERE xml LIKE '<try %'`, "200")
	servertest.Eventually(t, "the members go too", func() bool {
		r.publish(`<a n="more"/>`)
		return r.state(wire.LogStream).First > last
	})
}
