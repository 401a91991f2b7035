package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
	"github.com/exmlql/exmlqld/internal/xml/rows"
)

const tableFlagUsage = "load a document, a CSV file, or a folder of them, into a table: `NAME=FILE`"

// A tableFile gives one entry if it is XML, and one for each row if it is CSV.
type tableFile struct {
	name    string
	entries []replay.Entry
	sheet   *rows.Sheet
}

func readTables(flags []string, stdin io.Reader) ([]replay.Entry, error) {
	var all []replay.Entry
	for _, flag := range flags {
		table, path, _ := strings.Cut(flag, "=")
		if !exmlql.ValidName(table) || path == "" {
			return nil, usageErrorf("--table %s: want NAME=FILE, with a name of letters, digits, _ and -", flag)
		}
		files, err := readTableFiles(table, []string{path}, "", stdin)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			all = append(all, file.entries...)
		}
	}
	return all, nil
}

// readTableFiles takes keyColumn for the CSV files. An XML file's key is its base name.
func readTableFiles(table string, args []string, keyColumn string, stdin io.Reader) ([]tableFile, error) {
	sources, err := findSources(args, stdin, "XML or CSV", func(s corpus.Source) bool { return hasCSVName(s) || corpus.LooksLikeXML(s) })
	if err != nil {
		return nil, err
	}
	files, taken := make([]tableFile, len(sources)), map[string]replay.Entry{}
	for i, source := range sources {
		if files[i], err = readTableFile(table, source, keyColumn); err != nil {
			return nil, err
		}
		for _, entry := range files[i].entries {
			switch other, isTaken := taken[entry.Key]; {
			case isTaken && files[i].sheet == nil:
				return nil, fmt.Errorf("%s and %s would both have the key %q; rename one", other.File, entry.File, entry.Key)
			case isTaken && !bytes.Equal(other.XML, entry.XML):
				return nil, fmt.Errorf("%s and %s have different rows with the key %.80q", other.File, entry.File, entry.Key)
			}
			taken[entry.Key] = entry
		}
	}
	return files, nil
}

func readTableFile(table string, source corpus.Source, keyColumn string) (tableFile, error) {
	file := tableFile{name: source.Name}
	data, err := corpus.ReadWhole(source)
	if err != nil {
		return file, err
	}
	if !hasCSVName(source) && corpus.LooksLikeXML(corpus.Bytes(source.Name, data)) {
		key := baseName(strings.TrimSuffix(source.Name, ".gz"))
		if source.Name == stdinName {
			key = table
		}
		file.entries = []replay.Entry{{Table: table, Key: key, XML: data, File: source.Name}}
		return file, nil
	}
	sheet, err := rows.ReadCSV(data, keyColumn)
	if err == nil && len(sheet.Rows) == 0 && !hasCSVName(source) {
		err = errors.New("this is neither XML, nor CSV with a row below the names of its columns")
	}
	if err != nil {
		return file, fmt.Errorf("%s: %w", source.Name, err)
	}
	file.sheet = &sheet
	for _, row := range sheet.Rows {
		file.entries = append(file.entries, replay.Entry{Table: table, Key: row.Key, XML: row.XML, File: source.Name})
	}
	return file, nil
}

func hasCSVName(source corpus.Source) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(source.Name), ".gz"))
	return extension == ".csv" || extension == ".tsv"
}

// describeSheet says how a CSV file was read.
func (f tableFile) describeSheet() string {
	text := fmt.Sprintf("%s: %s, by %s", f.name, words.Count(len(f.entries), "row"), f.sheet.Key)
	if f.sheet.Key == "" {
		text += "their content, as the first column does not tell them apart"
	}
	if len(f.sheet.Renamed) > 0 {
		text += "; " + strings.Join(f.sheet.Renamed, ", ")
	}
	return words.Printable(text)
}
