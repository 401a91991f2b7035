package exmlql_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/exmlql/exmlqld/exmlql"
)

const formatCases = "testdata/format.txtar"

func TestFormat(t *testing.T) {
	archive, err := txtar.ParseFile(formatCases)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(archive.Files); i += 2 {
		in, want := archive.Files[i], &archive.Files[i+1]
		got, err := exmlql.Format(in.Name, in.Data)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want.Data) && !*update {
			t.Errorf("%s gives:\n%s", in.Name, got)
		}
		want.Data = got
	}
	if *update {
		if err := os.WriteFile(formatCases, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFormatRefusesBadGrammar(t *testing.T) {
	_, err := exmlql.Format("q", []byte("WHERE <a>"))
	wantError(t, err, "q:1:7: <a> is never closed")
}

func addSeeds(f *testing.F) {
	paths, _ := filepath.Glob("../testdata/conformance/*.txtar")
	for _, path := range append(paths, formatCases) {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, file := range archive.Files {
			if file.Name == "query.exmlql" || path == formatCases {
				f.Add(file.Data)
			}
		}
	}
	for _, path := range []string{"testdata/mistakes.txt", "testdata/warnings.txt"} {
		for _, paragraph := range readParagraphs(f, path)[1:] {
			marked, _, _ := strings.Cut(paragraph, "\n=> ")
			f.Add([]byte(strings.ReplaceAll(marked, "‸", "")))
		}
	}
	f.Add([]byte(library))
}

// FuzzParse checks that no text panics, and that printing a query, or taking its Text, keeps its meaning.
func FuzzParse(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, src []byte) {
		all, parseErr := exmlql.Parse("q", src)
		formatted, err := exmlql.Format("q", src)
		if err != nil {
			if parseErr == nil || parseErr.Error() == "" {
				t.Fatalf("it parses, but does not format: %v", err)
			}
			return
		}
		if twice, err := exmlql.Format("q", formatted); !bytes.Equal(twice, formatted) {
			t.Fatalf("formatting once gives:\n%s\nand twice:\n%s%v", formatted, twice, err)
		}
		printed, err := exmlql.Parse("q", formatted)
		if len(printed) != len(all) {
			t.Fatalf("formatted as:\n%s\nthe error was %v\nand is %v", formatted, parseErr, err)
		}
		for i, s := range all {
			if !sameMeaning(s, printed[i]) || s.Name() != printed[i].Name() || len(s.Warnings()) != len(printed[i].Warnings()) {
				t.Fatalf("%s means something else when formatted as:\n%s", s.Name(), formatted)
			}
			if !sameMeaning(s, parse(t, s.Text())) {
				t.Fatalf("%s means something else by itself:\n%s", s.Name(), s.Text())
			}
		}
	})
}
