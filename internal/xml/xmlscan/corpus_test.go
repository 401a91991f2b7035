package xmlscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// corpusDir is a folder of real documents, whose VERDICTS.tsv says which to accept.
var corpusDir = os.Getenv("EXMLQLD_TEST_CORPUS")

type corpusFile struct {
	name, verdict string
	documents     [][]byte
}

func readCorpus(t testing.TB) (files []corpusFile) {
	if corpusDir == "" {
		t.Skip("EXMLQLD_TEST_CORPUS names no folder")
	}
	verdicts, err := os.ReadFile(filepath.Join(corpusDir, "VERDICTS.tsv"))
	if err != nil {
		t.Fatal(err)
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

// expatTokens returns what tokens should give for each document, or nil where expat refuses it.
func expatTokens(t *testing.T, documents [][]byte) (lists [][]string) {
	if exec.Command("python3", "-c", "import pyexpat").Run() != nil {
		t.Skip("Python with expat is absent")
	}
	input, _ := json.Marshal(documents)
	command := exec.Command("python3", "testdata/expat.py")
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	if err = errors.Join(err, json.Unmarshal(output, &lists)); err != nil {
		t.Fatal(err)
	}
	return lists
}

func TestCorpusAgreesWithExpat(t *testing.T) {
	var names []string
	var documents [][]byte
	for _, file := range readCorpus(t) {
		for _, data := range file.documents {
			if file.verdict == "accept" {
				names, documents = append(names, file.name), append(documents, data)
			}
		}
	}
	for i, want := range expatTokens(t, documents) {
		if want == nil {
			// Expat knows few encodings, and allows nothing before a declaration.
			t.Logf("%s: expat gets it as UTF-8", names[i])
			text, _ := ToUTF8(documents[i], "")
			want = expatTokens(t, [][]byte{bytes.TrimSpace(text)})[0]
		}
		if got := tokens(scanned(t, string(documents[i]))); !slices.Equal(got, want) {
			t.Errorf("%s: %d tokens differ from the %d of expat", names[i], len(got), len(want))
		}
	}
	t.Logf("%d documents", len(documents))
}
