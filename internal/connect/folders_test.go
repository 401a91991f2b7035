package connect_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/sink"
	"github.com/exmlql/exmlqld/internal/connect/source"
)

func TestNoSourceReadsAnotherConnectorsFiles(t *testing.T) {
	t.Parallel()
	const toSink, toSource = "}\nsinks:\n  b: {from: p, ", "}\n  b: {subject: xml.b, "
	for _, c := range []struct{ text, want string }{
		{toSink + "folder: in", "4: sink b: folder: the source a would read"},
		{toSink + "folder: in/out", "4: sink b: folder: the source a would read"},
		{", done: ." + toSink + "folder: in/out", "4: sink b: folder: the source a would read"},
		{", match: '*.XML'" + toSink + "folder: in, format: json, members: true", "4: sink b: folder: the source a would read"},
		{toSource + "folder: in", "3: source b: folder: the source a would read"},
		{toSource + "folder: in, match: '*.xml'", "3: source b: folder: the source a would read"},
		{", match: '*.xml'" + toSource + "folder: in/eu, match: 'a*.xml'", "3: source b: folder: the source a would read"},
		{toSource + "folder: .", "2: source a: folder: the source b would read"},
		{toSource + "folder: other, done: in/done", "3: source b: done: the source a would read"},
		{toSink + "folder: inbox", ""},
		{toSink + "folder: .", ""},
		{toSink + "folder: in/.out", ""},
		{", match: '*.xml'" + toSink + "folder: in, format: json", ""},
		{", match: 'order*.xml'" + toSink + "folder: in", ""},
		{", done: in/done" + toSource + "folder: other, done: in/done", ""},
		{", match: 'a*.xml'" + toSource + "folder: in, match: 'b*.xml'", ""},
	} {
		path := filepath.Join(t.TempDir(), "c.yaml")
		if err := os.WriteFile(path, []byte("sources:\n  a: {subject: xml.a, folder: in"+c.text+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := connect.Load(path, slices.Concat(source.Kinds, sink.Kinds), []string{"xml.>"})
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), path+":"+c.want) {
			t.Errorf("%q:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}
