package server

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// sourceRig is a server with one source, whose file is in a folder with an inbox.
type sourceRig struct {
	*rig
	folder string
	// want are the documents that the log is to have.
	want []string
}

func newSourceRig(t *testing.T, options Options, settings string, args ...any) *sourceRig {
	folder := t.TempDir()
	options.Connectors = filepath.Join(folder, "connectors.yaml")
	r := &sourceRig{rig: newRig(t, options), folder: folder}
	r.configure(settings, args...)
	r.must(os.Mkdir(r.path("in"), 0o700))
	return r
}

func startSourceRig(t *testing.T, options Options, settings string, args ...any) *sourceRig {
	r := newSourceRig(t, options, settings, args...)
	r.start()
	return r
}

func (r *sourceRig) configure(settings string, args ...any) {
	r.must(os.WriteFile(r.options.Connectors, fmt.Appendf(nil, "sources:\n  s: {subject: xml.in, "+settings+"}", args...), 0o600))
}

func (r *sourceRig) path(name string) string {
	return filepath.Join(r.folder, filepath.FromSlash(name))
}

// drop puts a whole file in the inbox.
func (r *sourceRig) drop(name, text string) {
	r.t.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path("in/"+name)), 0o700))
	r.must(os.WriteFile(r.path("dropping"), []byte(text), 0o600))
	r.must(os.Rename(r.path("dropping"), r.path("in/"+name)))
}

func (r *sourceRig) awaitGone(name string) {
	r.t.Helper()
	servertest.Eventually(r.t, name+" is gone", func() bool {
		_, err := os.Lstat(r.path("in/" + name))
		return err != nil
	})
}

func (r *sourceRig) logged() (documents []journal.Entry) {
	for _, message := range servertest.Read(r.t, r.conn, wire.LogStream) {
		entry, err := journal.Decode(message)
		r.must(err)
		if entry.Kind == journal.Document {
			documents = append(documents, entry)
		}
	}
	return documents
}

// expect waits until the log has gained these documents, and no others. It returns the last.
func (r *sourceRig) expect(more ...string) (last journal.Entry) {
	r.t.Helper()
	r.want = append(r.want, more...)
	var got []string
	servertest.Eventually(r.t, fmt.Sprintf("the log has %.200q", more), func() bool {
		got = nil
		for _, last = range r.logged() {
			got = append(got, string(last.Document.XML))
		}
		return len(got) >= len(r.want)
	})
	if !slices.Equal(got, r.want) {
		r.t.Fatalf("the log has %d documents:\n%.2000s\nwant %d:\n%.2000s", len(got), fmt.Sprint(got), len(r.want), fmt.Sprint(r.want))
	}
	return last
}

func (r *sourceRig) awaitStatus(what string, holds func(client.Connector) bool) (status client.Connector) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the last status: %+v", status)
		}
	}()
	servertest.Eventually(r.t, what, func() bool {
		all, err := r.api.Connectors(r.t.Context())
		r.must(err)
		status = all[0]
		return holds(status)
	})
	return status
}

func (r *sourceRig) awaitError(text string) client.Connector {
	r.t.Helper()
	return r.awaitStatus("the source says "+text, func(c client.Connector) bool { return strings.Contains(c.LastError, text) })
}

func (r *sourceRig) awaitRunning() {
	r.t.Helper()
	r.awaitStatus("the source runs", func(c client.Connector) bool { return c.State == "running" })
}

func numberedDocuments(first, end int) (documents []string) {
	for n := first; n < end; n++ {
		documents = append(documents, fmt.Sprintf(`<a n="%d"/>`, n))
	}
	return documents
}

const quickFolder = "folder: in, settle: 10ms, every: 50ms"

var sourceShapes = map[string]func(*testing.T) Options{
	"alone": func(*testing.T) Options { return Options{} },
	"site":  func(*testing.T) Options { return Options{Site: SiteOptions{Name: "only", Timeout: time.Second}} },
	"existing NATS": func(t *testing.T) Options {
		return Options{Connect: startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()}
	},
}

// A file of many times the log's size is read through refusals and failures, and is still known once the log has none of it.
func TestASourceOutlivesItsLog(t *testing.T) {
	t.Parallel()
	for name, shape := range sourceShapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := shape(t)
			options.MaxBytes, options.MaxOutBytes, options.SnapshotInterval = 64<<10, 8<<20, 20*time.Millisecond
			options.Subscriptions = map[string]string{"echo": echoQuery}
			r := startSourceRig(t, options, quickFolder+", each: a")
			var file strings.Builder
			var want []string
			for n := range 400 {
				fmt.Fprintf(&file, `<a n="%d">%400s</a>`, n, "")
				want = append(want, fmt.Sprintf(`<b n="%d"/>`, n))
			}
			r.drop("big.xml", "<all>"+file.String()+"</all>")
			r.awaitStatus("some are stored", func(c client.Connector) bool { return c.Moved > 0 })
			r.abort()
			r.start()
			r.awaitStatus("all are stored", func(c client.Connector) bool { return c.State == "running" && c.Lag == 0 })
			results := func() (got []string) {
				for _, m := range servertest.Results(t, r.conn) {
					got = append(got, string(m.Data))
				}
				return got
			}
			servertest.Eventually(t, "all have results", func() bool { return len(results()) >= len(want) })
			if got := results(); !slices.Equal(got, want) {
				t.Fatalf("%d results: %v", len(got), got)
			}
			r.options.Retention = time.Millisecond
			r.restart()
			servertest.Eventually(t, "the log is trimmed", func() bool { return r.state(wire.LogStream).Messages <= 1 })
			r.options.Retention = 0
			r.restart()
			r.drop("big.xml", "<all>"+file.String()+"<a/></all>")
			r.expect("<a/>")
		})
	}
}

func TestABackupHasTheCursor(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{}, quickFolder+", done: done")
	r.drop("1.xml", "<one/>")
	r.awaitGone("1.xml")
	var backup bytes.Buffer
	r.must(Backup(r.context(), r.conn, &backup))
	r.drop("2.xml", "<two/>")
	r.awaitGone("2.xml")
	r.stop()

	r.options.DataDir = t.TempDir()
	r.must(Restore(r.context(), r.options, bytes.NewReader(backup.Bytes())))
	r.must(os.CopyFS(r.path("in"), os.DirFS(r.path("done"))))
	r.start()
	r.awaitGone("1.xml")
	r.awaitGone("2.xml")
	r.expect("<one/>", "<two/>")
}

func TestOnlyOneReaderGoesOnFromACursor(t *testing.T) {
	t.Parallel()
	r := &sourceRig{rig: startRig(t, sourceShapes["existing NATS"](t))}
	document := func(xml string) []wire.Message { return []wire.Message{{Subject: "xml.in", Data: []byte(xml)}} }
	old, _, err := r.server.node.OpenInflow(r.context(), "s")
	r.must(err)
	idle, _, err := r.server.node.OpenInflow(r.context(), "s")
	r.must(err)
	r.must(old.Store(r.context(), document("<one/>"), map[string]string{"at": "1"}))
	successor, cursor, err := r.server.node.OpenInflow(r.context(), "s")
	r.must(err)
	if cursor["at"] != "1" {
		t.Errorf("the cursor is %v", cursor)
	}
	r.must(successor.Store(r.context(), document("<two/>"), map[string]string{"at": "2"}))
	wantError(t, old.Store(r.context(), document("<two/>"), map[string]string{"at": "2"}), "another node")
	wantError(t, idle.Store(r.context(), document("<one/>"), map[string]string{"at": "1"}), "another node")
	r.expect("<one/>", "<two/>")
}

func TestADocumentIsNoCursor(t *testing.T) {
	t.Parallel()
	for name, shape := range sourceShapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, shape(t))
			record := journal.CursorRecord("s", map[string]string{"at": "9"}).Message()
			_, err := r.api.Publish(r.context(), client.Document{Subject: "xml.in", Header: record.Header, XML: record.Data})
			r.must(err)
			_, cursor, err := r.server.node.OpenInflow(r.context(), "s")
			if err != nil || len(cursor) > 0 {
				t.Errorf("the cursor is %v, %v", cursor, err)
			}
		})
	}
}

func TestASourceWaitsWhileDocumentsAreRefused(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{MinFreeBytes: 1 << 60, HTTP: "127.0.0.1:0"}, quickFolder+", done: done")
	r.drop("1.xml", "<one/>")
	if status := r.awaitError("takes no documents for now"); status.State != "retrying" || status.Lag != 1 {
		t.Errorf("%+v", status)
	}
	response, err := http.Get(r.server.HTTPURL() + "/metrics")
	r.must(err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	r.must(err)
	for _, want := range []string{`exmlqld_connector_up{name="s",role="source"} 0`, `exmlqld_connector_lag{name="s",role="source"} 1`} {
		if !bytes.Contains(metrics, []byte(want)) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	r.options.MinFreeBytes = 1
	r.restart()
	r.expect("<one/>")
}
