package console

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/examples"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/shape"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// example is a query of package examples, with the documents of its folder.
type example struct {
	Name string `json:"name"`
	draft
}

func listExamples(*http.Request) (any, error) {
	var list []example
	files, _ := fs.Glob(examples.Files, "*/*.exmlql") // it fails only for a bad pattern
	for _, file := range files {
		query, err := examples.Files.ReadFile(file)
		if err != nil {
			return nil, err
		}
		documents, err := examples.Files.ReadFile(path.Join(path.Dir(file), "input.xml"))
		if err != nil {
			return nil, err
		}
		list = append(list, example{strings.TrimSuffix(file, ".exmlql"), draft{Query: string(query), Documents: string(documents)}})
	}
	return list, nil
}

// recent is the end of the log as a corpus. Omitted counts the documents that an editor cannot hold.
type recent struct {
	Corpus  string `json:"corpus"`
	Omitted int    `json:"omitted"`
}

func (c *console) documents(r *http.Request) (any, error) {
	found, err := c.newestDocuments(r.Context())
	var text []byte
	var omitted int
	for _, m := range slices.Backward(found) {
		m = m.unwrapped()
		if xml, ok := m.asOneDocument(); ok {
			text = corpus.Append(text, m.stamp(), xml)
		} else {
			omitted++
		}
	}
	return recent{string(text), omitted}, err
}

// asOneDocument returns a message in UTF-8, unless it is cut, or a corpus would not read it as one document.
func (m stored) asOneDocument() ([]byte, bool) {
	text, err := m.text()
	if err != nil || m.size > len(m.Data) {
		return nil, false
	}
	documents, err := corpus.ReadAll("", []byte(text))
	if err != nil || len(documents) != 1 {
		return nil, false
	}
	return documents[0].XML, true
}

func (m stored) stamp() corpus.Stamp {
	stamp := corpus.Stamp{Subject: m.Subject, Finish: m.Time, Header: maps.Clone(m.Header)}
	if start, err := corpus.ParseTime(m.Header.Get(wire.Start)); err == nil && start.Before(m.Time) {
		stamp.Start = start
	}
	delete(stamp.Header, wire.Start)
	return stamp
}

// shapeOf takes the bytes of a file, and gives a draft that has its text and a first query for it.
func shapeOf(r *http.Request) (any, error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, maxCorpusBytes+1))
	if err != nil || len(data) > maxCorpusBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the workbench takes %d KiB of documents; for more, use exmlqld shape", maxCorpusBytes>>10)
	}
	text, err := xmlscan.ToUTF8(data, "")
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	reader := corpus.NewReader([]corpus.Source{corpus.Bytes("", text)}, corpus.Options{})
	defer reader.Close()
	var survey shape.Survey
	var cause string
	survey.Read(reader, func(fault *corpus.Error) {
		cause = cmp.Or(cause, fmt.Sprintf("line %d, column %d: %s", fault.Place.Line, fault.Place.Column, fault.Cause))
	})
	if survey.Documents == 0 {
		return nil, refuse(http.StatusBadRequest, "%s", cmp.Or(cause, "there is no document in this"))
	}
	query, err := survey.Query()
	return draft{Query: string(query), Documents: string(text)}, err
}
