package server

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/engine"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func (r *sourceRig) wantFiles(folder string, patterns ...string) {
	r.t.Helper()
	entries, err := os.ReadDir(r.path(folder))
	r.must(err)
	matches := func(entry os.DirEntry, pattern string) bool {
		ok, _ := filepath.Match(pattern, entry.Name())
		return ok
	}
	if !slices.EqualFunc(entries, patterns, matches) {
		r.t.Errorf("%s holds %v, want %v", folder, entries, patterns)
	}
}

func TestAFolderTakesFinishedFilesInOrder(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t, Options{}, "folder: in, settle: 200ms, done: in/done")
	for _, name := range []string{".hidden.xml", ".git/a.xml", "a.xml.part", "a.TMP", "a.xml~"} {
		r.drop(name, "<never/>")
	}
	for age, name := range []string{"a.xml", "sub/b.xml.gz", "c"} {
		text := "<n" + name[len(name)-1:] + "/>"
		if strings.HasSuffix(name, ".gz") {
			text = gzipped(text)
		}
		r.drop(name, text)
		r.must(os.Chtimes(r.path("in/"+name), time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	r.start()
	r.expect("<nc/>", "<nz/>", "<nl/>")
	r.awaitGone("a.xml")
	r.wantFiles("in/done", "a.xml", "c", "sub")
	r.wantFiles("in/done/sub", "b.xml.gz")

	r.must(os.Rename(r.path("in/a.xml.part"), r.path("in/b.xml")))
	if name := r.expect("<never/>").Document.Header["Exmlql-File"]; !slices.Equal(name, []string{"b.xml"}) {
		t.Errorf("the file's name is %q", name)
	}
	if runtime.GOOS == "linux" {
		r.drop("é \r\nA: *>\xff.xml", `<?exmlql table="t" key="k"?><row/><?exmlql subject="other.x" header-Tag="t"?><odd/>`)
		d := r.expect("<odd/>").Document
		if d.Header["Exmlql-File"][0] != "é %0D%0AA: *>%FF.xml" || d.Header["Tag"][0] != "t" || d.Subject != "xml.in" {
			t.Errorf("%s %q", d.Subject, d.Header)
		}
	}
}

func TestANameThatComesAgain(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{}, quickFolder+", done: done")
	deliver := func(text string, stored ...string) {
		t.Helper()
		r.drop("a.xml", text)
		r.awaitGone("a.xml")
		r.expect(stored...)
	}
	deliver("<a/>", "<a/>")
	deliver("<a/>")
	deliver("<b/>", "<b/>")
	deliver("<b/><c/>", "<c/>")
	deliver("<a/><b/><c/>", "<a/>", "<b/>", "<c/>")
	r.wantFiles("done", "a.2*Z.xml", "a.2*Z.xml", "a.2*Z.xml", "a.2*Z.xml", "a.xml")

	r.configure(quickFolder + ", done: done, repeats: true")
	r.restart()
	deliver("<d/>", "<d/>")
	deliver("<d/>", "<d/>")
}

func TestFilesThatStay(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{}, quickFolder+`, match: "*.xml"`)
	r.drop("notes.txt", "<never/>")
	r.drop("a.XML", "<a/>\n")
	r.expect("<a/>")
	r.restart()
	r.must(os.Chtimes(r.path("in/a.XML"), time.Time{}, time.Now().Add(-time.Hour)))
	r.drop("b.xml", "<b/><c/><d/>")
	r.expect("<b/>", "<c/>", "<d/>")

	r.must(os.WriteFile(r.path("in/a.XML"), []byte("<a/>\n<grown/>\n"), 0o600))
	r.expect("<grown/>")
	r.drop("b.xml", "<b/><c") // as if it were copied again, slowly
	r.awaitError("b.xml:1:7")
	r.drop("b.xml", "<b/><c/><d/><e/>")
	r.expect("<e/>")
	r.wantFiles("in", "a.XML", "b.xml", "notes.txt")
}

func TestAFileThatIsWrittenSlowly(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{}, quickFolder+", done: done, each: a")
	for _, text := range []string{"", "<all><a>1</a><a>", "<all><a>1</a><a>2</a>"} {
		before := r.awaitStatus("it answers", func(client.Connector) bool { return true }).SetAside
		r.drop("a.xml", text)
		r.awaitStatus("it has been read", func(c client.Connector) bool { return c.SetAside > before })
	}
	r.drop("a.xml", "<all><a>1</a><a>2</a><a>3</a></all>")
	r.awaitGone("a.xml")
	r.expect("<a>1</a>", "<a>2</a>", "<a>3</a>")
}

func TestAMistypedEachLosesNoFile(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{}, quickFolder+", done: done, each: entyr")
	r.drop("a.xml", "<all><entry/></all>")
	r.awaitError("a.xml holds no <entyr>")
	r.drop("empty.xml", "<all/>")
	r.awaitError("empty.xml holds no <entyr>")
	r.wantFiles("in", "a.xml", "empty.xml")

	r.stop()
	r.must(os.Rename(r.path("in/a.xml"), r.path("a.xml")))
	r.configure(quickFolder + ", done: done, each: entry")
	r.start()
	r.awaitError("empty.xml holds no <entry>")
	r.must(os.Rename(r.path("a.xml"), r.path("in/a.xml")))
	r.expect("<entry/>")
	r.awaitGone("empty.xml")
}

func TestFaultyFilesStayAndCanBeMended(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{Limits: engine.Limits{DocumentBytes: 100}}, quickFolder+", done: done")
	large := "<large>" + strings.Repeat("x", 100) + "</large>"
	r.drop("a.xml", "<a/>\n<b>&nbsp;</b>\n<c/>\n"+large+"\n<d/>\n")
	r.expect("<a/>", "<c/>", "<d/>")
	if said := r.awaitError("a.xml:2:4: ").LastError; !strings.Contains(said, "the first of 2 faults") {
		t.Error(said)
	}
	r.drop("b.csv", "a,b\n")
	r.awaitError("b.csv is not XML")
	r.drop("c.xml.gz", gzipped("<cut/>")[:15])
	r.awaitError("c.xml.gz")
	if os.Symlink(r.options.Connectors, r.path("in/link.xml")) == nil {
		r.awaitError("link.xml is a link")
		r.must(os.Remove(r.path("in/link.xml")))
	}
	r.drop("a.xml", "<a/>\n<b/><b2/>\n<c/>\n"+large+"\n<d/>\n")
	r.expect("<b/>", "<b2/>")

	r.options.Limits.DocumentBytes = 0
	r.restart()
	r.awaitGone("a.xml")
	r.expect(large)
	r.wantFiles("in", "b.csv", "c.xml.gz")
}

func TestAFolderThatIsMissingOrFramed(t *testing.T) {
	t.Parallel()
	r := startSourceRig(t, Options{}, "folder: in/later, settle: 10ms, framing: syslog")
	r.awaitError("later")
	r.drop("later/messages", "<30>Mar  1 09:00:00 host app: <a/>\n<30>Mar  1 09:00:01 host app: <b/>\n")
	r.expect("<a/>", "<b/>")
	r.awaitRunning()
}

func TestDoneOnAnotherFileSystem(t *testing.T) {
	t.Parallel()
	done, err := os.MkdirTemp("/dev/shm", "exmlqld") //nolint:usetesting // It must be elsewhere.
	if err != nil {
		t.Skip("there is no other file system")
	}
	t.Cleanup(func() { _ = os.RemoveAll(done) })
	r := startSourceRig(t, Options{}, quickFolder+", done: %q", done)
	r.drop("sub/a.xml", "<a/>")
	r.awaitGone("sub/a.xml")
	r.expect("<a/>")
	if text, err := os.ReadFile(filepath.Join(done, "sub", "a.xml")); string(text) != "<a/>" {
		t.Errorf("done has %q, %v", text, err)
	}
}
