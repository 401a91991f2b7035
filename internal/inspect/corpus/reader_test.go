package corpus

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/exmlql/exmlqld/internal/disk"
)

// split lists the documents of a source, with "! " and the error for each that cannot be read.
func split(source Source, options Options) (list []string) {
	for r := NewReader([]Source{source}, options); ; {
		switch d, err := r.Next(); {
		case errors.Is(err, io.EOF):
			return list
		case err != nil:
			list = append(list, "! "+err.Error())
		default:
			list = append(list, string(d.XML))
		}
	}
}

func trickle(text string) Source { return Stream("f", iotest.OneByteReader(strings.NewReader(text))) }

// checkSplit ignores white space around a document, and wants only the start of an error.
func checkSplit(t *testing.T, text string, options Options, want ...string) {
	t.Helper()
	for _, source := range []Source{Bytes("f", []byte(text)), trickle(text)} {
		got := split(source, options)
		if !slices.EqualFunc(got, want, func(got, want string) bool {
			return strings.TrimSpace(got) == want || want[0] == '!' && strings.HasPrefix(got, want)
		}) {
			t.Fatalf("%.200q:\n got %.200q\nwant %.200q", text, got, want)
		}
	}
}

func encode(e encoding.Encoding, text string) string {
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

var (
	inUTF16 = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	sound   = []string{
		`<a/>`,
		`<a b=">" c='/>'><a><a/></a></a >`,
		"<a><!-- </a> --><![CDATA[</a><?exmlql?>]]><?p </a>?></a>",
		"<?xml version='1.0'?>\r\n<!-- first -->\r\n<b>é</b>",
		`<!DOCTYPE a [<!ENTITY e "<b>]>"><!-- ' -->]><a/>`,
		"\uFEFF<a/>",
		encode(inUTF16, "<?xml version='1.0'?>\n<a>㰼😀</a>"),
		encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "<a>㰼</a>"),
		encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "<a>é</a>"),
		encode(japanese.ShiftJIS, `<?xml version="1.0" encoding="Shift_JIS"?><a>表示</a>`),
		encode(japanese.ISO2022JP, `<?xml version="1.0" encoding="ISO-2022-JP"?><a>七実</a>`),
	}
)

func TestAnyDocumentCanFollowAnyOther(t *testing.T) {
	for _, first := range sound {
		for _, second := range sound {
			for _, gap := range []string{"", "\n", "\r\n\r\n", "\n<?exmlql subject='x'?>\n"} {
				checkSplit(t, first+gap+second+"\n", Options{}, first, second)
			}
		}
	}
}

func TestWhatIsNoDocument(t *testing.T) {
	checkSplit(t, "", Options{})
	checkSplit(t, " \n<!-- nothing -->\n", Options{})
	checkSplit(t, "<a/>\n<!-- end -->\n\x1a", Options{}, "<a/>")
	checkSplit(t, "<a/>\n<?exmlql?>", Options{}, "<a/>", "! f:2:1: no document follows")
}

func TestReadingGoesOnAfterABrokenDocument(t *testing.T) {
	for _, want := range [][]string{
		{"<a>1</a>", "<a><b></a>", "<a>3</a>"},
		{"<a>1</a>", "<a><b>cut", "<a>3</a>", "<a>4</a>"},
		{"<a>1</a>", "<a x='1></a>", "<a>3</a>"},
		{"<a></b>", "<c/>", "<d/>"},
		{"<a>\n  <b>\n  <c/>\n</a>", "<a/>"},
		{"<?xml version='1.0'?>\n<a>\n<b/>", "<?xml version='1.0'?>\n<c/>"},
		{"<a><!-- open</a>", "<a/>"},
		{"<a><!-- open</a>", "<a/>", "<a><!-- closed --></a>", "<a/>"},
		{"<a>1</a>", "<a><!-- cut", "<a/>", "<a><!-- cut", "<a><!-- closed --></a>"},
		{"<a><!-- outer <b/><!-- inner --><b/> --></a>", "<a><!-- x -- y ---></a>", "<a><!-- <!--></a>", "<a/>"},
		{"<a/>", "<!-- open\n<a>2</a>", "<a>3</a>", "<!-- closed -->\n<a/>"},
		{`{"xml": "<b/>"}`, "<a/>"},
		{"<a/>", "some words", "<a/>"},
		{"<a/>", "<a><b>"},
	} {
		checkSplit(t, strings.Join(want, "\n"), Options{}, want...)
	}
}

func TestSizeLimit(t *testing.T) {
	checkSplit(t, "<a>1</a><a>12</a><a>3</a>", Options{MaxBytes: 8}, "<a>1</a>", "! f:1:9: the document size limit of 8", "<a>3</a>")

	huge := "<a>\n" + strings.Repeat("<b>text</b>\n", 1<<19) + "</a>\n<c/>"
	if got := split(Bytes("f", []byte(huge)), Options{MaxBytes: 100}); len(got) != 2 || got[0][0] != '!' || got[1] != "<c/>" {
		t.Errorf("past the window: got %.80q", got[:min(len(got), 3)])
	}
}

func TestEach(t *testing.T) {
	each := Options{Each: "r"}
	checkSplit(t, "<all><head/><r>1</r><!-- <r/> --><in><r><r/></r></in></all><r/>", each, "<r>1</r>", "<r><r/></r>", "<r/>")
	checkSplit(t, `<all xmlns="u"><in xmlns:p="v"><p:r xmlns="w"/></in><r/></all>`, each, `<p:r xmlns:p="v" xmlns="w"/>`, `<r xmlns="u"/>`)
	checkSplit(t, `<!DOCTYPE all [<!ENTITY e "x">]><all><r>&e;</r></all>`, each, `<!DOCTYPE all [<!ENTITY e "x">]><r>&e;</r>`)
	checkSplit(t, "<all>\n<r><b></r>\n<r/>\n", each, "<r><b></r>", "<r/>", "! f:4:1: the document ends before <all> of line 1")
	checkSplit(t, "<all>\n<!-- open\n<r>1</r><!-- <r/> --><r>2</r></all>", each, "! f:2:1: this comment is never closed", "<r>1</r>", "<r>2</r>")
	checkSplit(t, "<all><!-- open <r/></all>", each, "! f:1:6: this comment is never closed", "<r/>")
	checkSplit(t, "<all><!--"+strings.Repeat("<r/>", 600_000)+"--><r>1</r></all>", Options{Each: "r", MaxBytes: 100}, "<r>1</r>")
	checkSplit(t, "<all><p:r/><q:r/></all>", Options{Each: "q:r"}, "<q:r/>")
	checkSplit(t, encode(inUTF16, `<?xml version="1.0" encoding="UTF-16"?><all xmlns="u"><r>é</r></all>`), each,
		encode(inUTF16, `<?xml version="1.0" encoding="UTF-16"?><r xmlns="u">é</r>`))
}

func TestLocate(t *testing.T) {
	r := NewReader([]Source{Bytes("f", []byte("<all xmlns='u'>\r\n é<r a='1'>\r\n<b/></r></all>"))}, Options{Each: "r"})
	d, err := r.Next()
	if err != nil {
		t.Fatal(err)
	}
	attribute := bytes.Index(d.XML, []byte("a='1'")) + 1
	if got := fmt.Sprint(d.Place, d.Locate(1, attribute), d.Locate(2, 2), d.Locate(0, 0)); got != "f:2:3 f:2:6 f:3:2 f:2:3" {
		t.Error(got)
	}
}

// endless repeats a text for ever.
type endless struct{ text, rest string }

func (e *endless) Read(p []byte) (int, error) {
	if e.rest == "" {
		e.rest = e.text
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

func TestMemoryDoesNotFollowTheInput(t *testing.T) {
	const records, most = 200_000, 4 << 20
	record := "<r>" + strings.Repeat("x", 200) + "</r>\n"
	for each, opening := range map[string]string{"": "", "r": "<all>"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := NewReader([]Source{Stream("f", io.MultiReader(strings.NewReader(opening), &endless{text: record}))}, Options{Each: each})
		for range records {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > most {
			t.Errorf("each %q: %d bytes allocated", each, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestADocumentInAPipeComesWithoutWaitingForMore(t *testing.T) {
	waited := iotest.ErrReader(errors.New("waited"))
	waits := 0
	r := NewReader([]Source{Stream("f", io.MultiReader(strings.NewReader("<a></a>"), waited))}, Options{BeforeWait: func() { waits++ }})
	if d, err := r.Next(); err != nil || string(d.XML) != "<a></a>" || waits != 2 {
		t.Errorf("got %q and %v after %d waits, want one to open and one to read", d.XML, err, waits)
	}
}

func compressed(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestGzip(t *testing.T) {
	whole := compressed("<a/><b/>")
	checkSplit(t, whole+compressed("<c/>"), Options{}, "<a/>", "<b/>", "<c/>")
	checkSplit(t, whole[:len(whole)-4], Options{}, "<a/>", "<b/>", "! f: the compressed file is cut short")
}

func TestFolders(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"b.xml": "junk", "a/z.cap": " <alert/>", "c.gz": compressed("<a/>"), "d.log": encode(inUTF16, "<a/>"),
		"notes.txt": "words", "README.md": "<p>", ".hidden.xml": "<a/>", ".git/x.xml": "<a/>",
	} {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	files, _, err := Walk(disk.FS, folder)
	var got []string
	for _, file := range files {
		if source, _ := File(disk.FS, file); LooksLikeXML(source) {
			got = append(got, filepath.Base(file))
		}
	}
	if want := []string{"z.cap", "b.xml", "c.gz", "d.log"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestLinkedFoldersAreReadOnce(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for _, name := range []string{"in/b/1.xml", "in/d.xml", "in/.data/e/3.xml", "shared/2.xml", "beside.xml"} {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"in/a": "b", "in/c": "../shared", "in/e": ".data/e", "in/twice": "../shared", "in/up": "..", "in/.hidden": "..", "shared/back": "../in",
	} {
		if err := os.Symlink(target, filepath.Join(folder, link)); err != nil {
			t.Skip(err)
		}
	}
	got, _, err := Walk(disk.FS, filepath.Join(folder, "in"))
	var want []string
	for _, name := range []string{"b/1.xml", "c/2.xml", "d.xml", "e/3.xml"} {
		want = append(want, filepath.Join(folder, "in", name))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
