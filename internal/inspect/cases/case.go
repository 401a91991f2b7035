// Package cases reads and runs test cases for subscriptions. A case is a txtar archive that
// holds the subscriptions, the documents and the wanted results; docs/commands.md has the format.
package cases

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

// Extension ends the name of a case's file.
const Extension = ".txtar"

// The sections of a case.
const (
	querySection = "query.exmlql"
	inputSection = "input.xml"
	wantSection  = "want.xml"
	flagsSection = "flags"
	warnSection  = "warn"
	errorSection = "error"
	tableFolder  = "table/"
)

// Case is one test.
type Case struct {
	// Path is the case's file, and Name its base name without the extension.
	Path, Name string
	// Query is the text of the subscriptions. QueryFile names it in messages, and names an unnamed one.
	Query     []byte
	QueryFile string
	Entries   []replay.Entry
	// Input and Want are corpora.
	Input, Want []byte
	// Flags are those of a replay.
	Flags []string
	// Fails says that the run must fail. Messages must each appear in its log.
	Fails    bool
	Messages []string

	archive *txtar.Archive
}

// Find lists the cases in and below a folder, or just path if it is no folder.
func Find(tree fs.FS, path string) ([]string, error) {
	files, isFolder, err := corpus.Walk(tree, path)
	if err != nil || !isFolder {
		return files, err
	}
	var found []string
	for _, file := range files {
		if filepath.Ext(file) == Extension {
			found = append(found, file)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no %s files", path, Extension)
	}
	return found, nil
}

// ReadAll reads every case that Find lists.
func ReadAll(tree fs.FS, path string) ([]*Case, error) {
	files, err := Find(tree, path)
	if err != nil {
		return nil, err
	}
	all := make([]*Case, len(files))
	for i, file := range files {
		if all[i], err = Read(tree, file); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return all, nil
}

// Read reads a case. One with no query section tests the .exmlql file of the same name beside it.
func Read(tree fs.FS, file string) (*Case, error) {
	data, err := fs.ReadFile(tree, file)
	if err != nil {
		return nil, err
	}
	c, err := Parse(file, data)
	if err != nil || c.QueryFile != "" {
		return c, err
	}
	c.QueryFile = strings.TrimSuffix(file, filepath.Ext(file)) + path.Ext(querySection)
	if c.Query, err = fs.ReadFile(tree, c.QueryFile); err != nil {
		return nil, fmt.Errorf("the case has no section \"-- %s --\", nor a file to test: %w", querySection, err)
	}
	return c, nil
}

var (
	carriageReturn = regexp.MustCompile(`\r\n?`)
	looseMarker    = regexp.MustCompile(`(?m)^(-- .* --)[ \t]+$`)
)

// tidy undoes what editors do that would hide the start of a section.
func tidy(data []byte) []byte {
	data = carriageReturn.ReplaceAll(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\n"))
	return looseMarker.ReplaceAll(data, []byte("$1"))
}

// Parse reads the text of a case.
func Parse(file string, data []byte) (*Case, error) {
	c := &Case{
		Path: file, Name: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)),
		Flags: []string{"--drain"}, archive: txtar.Parse(tidy(data)),
	}
	if len(c.archive.Files) == 0 {
		return nil, fmt.Errorf("this is no test case: it has no line such as \"-- %s --\"", inputSection)
	}
	seen := map[string]bool{}
	for _, section := range c.archive.Files {
		if seen[section.Name] {
			return nil, fmt.Errorf("the section %q appears twice", section.Name)
		}
		seen[section.Name] = true
		if err := c.take(section.Name, section.Data); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Case) take(section string, data []byte) error {
	switch section {
	case querySection:
		c.Query, c.QueryFile = data, section
	case inputSection:
		c.Input = data
	case wantSection:
		c.Want = data
	case flagsSection:
		c.Flags = strings.Fields(string(data))
	case warnSection, errorSection:
		c.Fails = c.Fails || section == errorSection
		for line := range strings.Lines(string(data)) {
			c.Messages = append(c.Messages, strings.TrimSpace(line))
		}
	default:
		file, ok := strings.CutPrefix(section, tableFolder)
		if !ok {
			return fmt.Errorf("unknown section %q; a case has %s, %s, %sNAME.xml, %s, %s, %s and %s", section,
				querySection, inputSection, tableFolder, wantSection, flagsSection, warnSection, errorSection)
		}
		name := strings.TrimSuffix(file, path.Ext(file))
		c.Entries = append(c.Entries, replay.Entry{Table: name, Key: name, XML: data, File: section})
	}
	return nil
}

// Documents splits the input. Their stamps hold only what the case gives.
func (c *Case) Documents() ([]corpus.Document, error) { return corpus.ReadAll(inputSection, c.Input) }
