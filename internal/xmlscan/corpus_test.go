package xmlscan

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const corpusDir = "../../../shared/corpus"

type corpusFile struct {
	name, verdict string
	documents     [][]byte
}

func readCorpus(t testing.TB) (files []corpusFile) {
	verdicts, err := os.ReadFile(filepath.Join(corpusDir, "VERDICTS.tsv"))
	if err != nil {
		t.Skip("the corpus is absent")
	}
	for _, line := range strings.Split(strings.TrimSpace(string(verdicts)), "\n")[1:] {
		fields := strings.Split(line, "\t")
		data, err := os.ReadFile(filepath.Join(corpusDir, fields[0]))
		if err != nil {
			t.Fatal(err)
		}
		file := corpusFile{name: fields[0], verdict: fields[1], documents: [][]byte{data}}
		// Only the Windows logs hold several documents.
		if count, _ := strconv.Atoi(fields[2]); count > 1 {
			file.documents = nil
			for _, event := range strings.SplitAfter(string(data), "</Event>")[:count] {
				file.documents = append(file.documents, []byte(event))
			}
		}
		files = append(files, file)
	}
	return files
}

func TestCorpus(t *testing.T) {
	var d Document
	for _, file := range readCorpus(t) {
		for _, data := range file.documents {
			err := d.Scan(data, "", nil)
			if file.verdict == "accept" && err != nil || file.verdict == "refuse" && err == nil {
				t.Errorf("%s: the verdict is %s, but the error is %v", file.name, file.verdict, err)
			}
			if err != nil {
				t.Logf("%s: %v", file.name, err)
			}
		}
	}
}
