package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

const (
	maxQueryBytes  = 64 << 10
	maxCorpusBytes = 1 << 20
	// draftName is that of a query that gives itself none.
	draftName = "draft"
)

// draft is what is in the workbench's editors.
type draft struct {
	Query string `json:"query"`
	// Documents is a corpus.
	Documents string `json:"documents"`
	// Drain lets time run on after the last document, until every timer has fired.
	Drain bool `json:"drain"`
}

// mark is a mistake or a warning in an editor. Its place counts characters from 1.
type mark struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

// verdict is what came of a draft. It has no explanation if the query has a mistake.
type verdict struct {
	QueryMarks    []mark `json:"queryMarks,omitempty"`
	DocumentMarks []mark `json:"documentMarks,omitempty"`
	// Notices say where the run falls short of what a server would do.
	Notices     []string             `json:"notices,omitempty"`
	Documents   int                  `json:"documents"`
	Results     int                  `json:"results"`
	Explanation *explain.Explanation `json:"explanation,omitempty"`
}

func (c *console) workbench(r *http.Request) (any, error) {
	var d draft
	err := json.NewDecoder(r.Body).Decode(&d)
	if _, large := errors.AsType[*http.MaxBytesError](err); large || len(d.Query) > maxQueryBytes || len(d.Documents) > maxCorpusBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge,
			"the workbench takes a query of %d KiB and %d KiB of documents; for more, use exmlqld explain", maxQueryBytes>>10, maxCorpusBytes>>10)
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body must be JSON with a query and documents (%v)", err)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return c.judge(r.Context(), d)
	case <-r.Context().Done():
		return nil, errors.New("the workbench is busy with other drafts")
	}
}

func (c *console) judge(ctx context.Context, d draft) (verdict, error) {
	subscriptions, err := exmlql.Parse(draftName, []byte(d.Query))
	if mistakes, ok := errors.AsType[exmlql.ErrorList](err); ok {
		return verdict{QueryMarks: marksOf(mistakes)}, nil
	} else if err != nil || len(subscriptions) == 0 {
		return verdict{}, err
	}
	t := newTrial(subscriptions[0])
	for _, s := range subscriptions {
		t.QueryMarks = append(t.QueryMarks, marksOf(s.Warnings())...)
	}
	if len(subscriptions) > 1 {
		t.notice("Only the first subscription, %s, is run.", t.subscription.Name())
	}
	if err := t.copyTables(ctx, c.server); err != nil {
		return verdict{}, err
	}
	err = t.run(ctx, d)
	return t.verdict, err
}

func marksOf(errs []*exmlql.Error) (marks []mark) {
	for _, e := range errs {
		marks = append(marks, mark{e.Line, e.Column, e.Message, e.Warning})
	}
	return marks
}
