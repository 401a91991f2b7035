package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	_ "modernc.org/sqlite"

	"github.com/exmlql/exmlqld/client"
)

// The files are complete when they arrive, so the second that a folder waits for each to settle is left out.
const folderConnectors = `
sources:
  inbox: {folder: in, done: done, subject: xml.in, settle: 1ms}
sinks:
  audit: {from: ">", sql: "sqlite:audit.db"}
`

// A folderCase races a folder that is read into SQLite against publish, which reads the same files into EXMLQL_OUT alone.
type folderCase struct {
	name, query               string
	files, documents, results int
}

var folderCases = []folderCase{
	{"folder to SQLite, one file, one result in a hundred", fewQuery, 1, publishedDocuments, publishedDocuments / 100},
	{"folder to SQLite, one file, a result for each", allQuery, 1, publishedDocuments, publishedDocuments},
	{"folder to SQLite, a file and a result for each", allQuery, publishedDocuments / 5, publishedDocuments / 5, publishedDocuments / 5},
}

func measureFolder(t *table) error {
	folder, binary, err := buildServer()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for _, c := range folderCases {
		var published, connected []time.Duration
		for range publishRounds {
			byCommand, byFolder, err := c.round(binary, filepath.Join(folder, "round"))
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			published, connected = append(published, byCommand), append(connected, byFolder)
		}
		median := func(times []time.Duration) float64 {
			return slices.Sorted(slices.Values(times))[publishRounds/2].Seconds()
		}
		t.plain(c.name, float64(c.documents)/median(connected), fmt.Sprintf("%.2f times the rate of `publish`", median(published)/median(connected)))
	}
	return nil
}

func (c folderCase) round(binary, folder string) (byCommand, byFolder time.Duration, err error) {
	defer os.RemoveAll(folder)
	files, connectors := filepath.Join(folder, "files"), filepath.Join(folder, "connectors.yaml")
	if err := c.prepare(files, connectors); err != nil {
		return 0, 0, err
	}
	published, err := way{query: c.query, results: c.results, send: sendByCommand}.run(binary, files)
	if err != nil {
		return 0, 0, err
	}
	connected, err := way{query: c.query, results: c.results, send: c.sendByFolder, flags: []string{"--connectors", connectors}}.run(binary, files)
	if err != nil {
		return 0, 0, err
	}
	return published.took, connected.took, c.verify(filepath.Join(folder, "audit.db"))
}

func (c folderCase) prepare(files, connectors string) error {
	for _, folder := range []string{files, filepath.Join(filepath.Dir(files), "in")} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	for file, each := 0, c.documents/c.files; file < c.files; file++ {
		var text []byte
		for n := range each {
			text = append(append(text, publishedDocument(file*each+n)...), '\n')
		}
		if err := os.WriteFile(filepath.Join(files, fmt.Sprintf("%06d.xml", file)), text, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(connectors, []byte(folderConnectors), 0o600)
}

// sendByFolder returns once all files are in done, and all results in SQLite.
func (c folderCase) sendByFolder(ctx context.Context, s *served) ([]time.Duration, error) {
	api, err := client.New(s.conn, client.Options{})
	if err == nil {
		err = os.Rename(s.corpus, filepath.Join(filepath.Dir(s.corpus), "in", "files"))
	}
	for ; err == nil; time.Sleep(5 * time.Millisecond) {
		var all []client.Connector
		all, err = api.Connectors(ctx)
		if err == nil && int(all[0].Moved) == c.documents && all[0].Lag == 0 && int(all[1].Moved) == c.results {
			break
		}
	}
	return nil, err
}

func (c folderCase) verify(path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	var rows, different int
	if err := db.QueryRowContext(context.Background(), "SELECT count(*), count(DISTINCT body) FROM results").Scan(&rows, &different); err != nil {
		return err
	}
	if rows != c.results || different != c.results {
		return fmt.Errorf("SQLite has %d rows, of which %d differ; want %d", rows, different, c.results)
	}
	return nil
}
