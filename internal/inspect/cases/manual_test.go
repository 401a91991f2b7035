package cases

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

type fence struct {
	info []string
	line int
	text []byte
}

func fences(page string) (all []fence) {
	var open *fence
	for i, line := range strings.Split(page, "\n") {
		switch info, isFence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case isFence && open == nil:
			open = &fence{info: strings.Fields(info), line: i + 1}
		case isFence:
			all, open = append(all, *open), nil
		case open != nil:
			open.text = append(open.text, line+"\n"...)
		}
	}
	return all
}

// manualCases makes a case of each "exmlql" block and the "xml input [FLAGS]", "xml table NAME"
// and "xml result" blocks that follow it. A second input makes another case of the same query.
func manualCases(t *testing.T, path string) (all []*Case) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var c *Case
	for _, f := range fences(string(page)) {
		name := fmt.Sprintf("%s:%d", filepath.Base(path), f.line)
		switch kind := strings.Join(f.info[:min(len(f.info), 2)], " "); {
		case kind == "exmlql":
			c = &Case{Name: name, Query: f.text, QueryFile: querySection, Flags: []string{"--drain"}}
			all = append(all, c)
		case kind != "xml input" && kind != "xml table" && kind != "xml result":
		case c == nil:
			t.Errorf("%s: no query comes before this %s", name, kind)
		case kind == "xml table":
			table := f.info[len(f.info)-1]
			c.Entries = append(c.Entries, replay.Entry{Table: table, Key: table, XML: f.text, File: name})
		case kind == "xml result":
			c.Want = append(c.Want, f.text...)
		default:
			if c.Input != nil {
				c = &Case{Name: name, Query: c.Query, QueryFile: c.QueryFile, Entries: c.Entries, Flags: c.Flags}
				all = append(all, c)
			}
			if c.Input = f.text; len(f.info) > 2 {
				c.Flags = f.info[2:]
			}
		}
	}
	return all
}

func TestManual(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/*.md")
	readme, _ := filepath.Glob("../../../README.md")
	count := 0
	for _, page := range append(pages, readme...) {
		for _, c := range manualCases(t, page) {
			count++
			t.Run(c.Name, func(t *testing.T) {
				check := c.Check
				if c.Input == nil {
					// With no input, it only has to be free of mistakes.
					check, c.Flags = c.CheckLog, nil
				}
				if err := check(Runner{}.Run(c)); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if count == 0 {
		t.Error("the manual has no examples")
	}
}
