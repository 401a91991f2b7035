package corpus

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// FuzzSplit checks that the sizes of reads change nothing, that documents are the
// input's own bytes in order, and that a well-formed document stays whole.
func FuzzSplit(f *testing.F) {
	for _, xml := range sound {
		f.Add([]byte(xml), false)
		f.Add([]byte("<a></a>\n<a></a><a></a>\r\n<a><!--</a>\n--><a></a></a>\n<a/>"+xml+"\n"+xml+"\n<a><b></a>\n"+xml), false)
		f.Add([]byte("<all xmlns='u'>"+xml+"<a><b></a>\n<?exmlql finish='1s'?>"+xml), true)
		f.Add([]byte("<a>\n<b x='\n"+xml+"\n{}\n"+xml), false)
		f.Add([]byte("<30>box: "+xml+"\x00"+xml+"]]>]]>"+chunked(xml, 1000)), false)
	}
	f.Fuzz(func(t *testing.T, data []byte, each bool) {
		if bytes.HasPrefix(data, []byte{0x1F, 0x8B}) {
			return
		}
		var options Options
		if each {
			options.Each = "a"
		}
		got := split(Bytes("f", data), options)
		if slowly := split(trickle(string(data)), options); !slices.Equal(got, slowly) {
			t.Fatalf("at once %q, but byte by byte %q", got, slowly)
		}
		options.Accept = func(d *Document) bool { return new(xmlscan.Document).Scan(d.XML, "", nil) == nil }
		if guessing := split(Bytes("f", data), options); !slices.Equal(got, guessing) {
			t.Fatalf("by its tags %q, but by guessing %q", got, guessing)
		}
		if each || bytes.Contains(data, []byte("#")) { // Records gain namespaces, and chunks lose their marks.
			return
		}
		rest := string(data)
		for _, xml := range got {
			if _, after, found := strings.Cut(rest, xml); found {
				rest = after
			} else if !strings.HasPrefix(xml, "! f") {
				t.Fatalf("%q is not in what is left of the input", xml)
			}
		}
		var d xmlscan.Document
		if text, _ := xmlscan.ToUTF8(data, ""); d.Scan(data, "", nil) == nil && !bytes.Contains(text, []byte(stampOpening)) {
			if len(got) != 1 || d.Scan([]byte(got[0]), "", nil) != nil {
				t.Fatalf("a well-formed document became %q", got)
			}
		}
	})
}

func TestRealFilesGetTheirVerdicts(t *testing.T) {
	folder := os.Getenv("EXMLQLD_TEST_CORPUS")
	if folder == "" {
		t.Skip("EXMLQLD_TEST_CORPUS names no folder")
	}
	verdicts, err := os.ReadFile(filepath.Join(folder, "VERDICTS.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	var d xmlscan.Document
	for _, line := range strings.Split(strings.TrimSpace(string(verdicts)), "\n")[1:] {
		fields := strings.Split(line, "\t")
		source, err := File(disk.FS, filepath.Join(folder, fields[0]))
		if err != nil {
			t.Fatal(err)
		}
		got := split(source, Options{})
		refused := slices.ContainsFunc(got, func(xml string) bool { return d.Scan([]byte(xml), "", nil) != nil })
		if fields[1] == "refuse" && !refused || fields[1] == "accept" && (refused || strconv.Itoa(len(got)) != fields[2]) {
			t.Errorf("%s: %d documents, refused: %v", line, len(got), refused)
		}
	}
}
