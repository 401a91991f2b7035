package main

import (
	"io"
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

func TestReplayCasesGiveTheirResults(t *testing.T) {
	for _, c := range slices.Concat(fastCases, slowCases) {
		w := c.make(min(c.size/2, 50), 120)
		subscriptions, err := new(exmlql.Compiler).Parse("rules", w.Rules)
		if err != nil {
			t.Fatal(err)
		}
		job := replay.Job{Subscriptions: subscriptions, Inputs: []corpus.Source{corpus.Bytes("corpus", w.Corpus)}, Now: origin, Log: io.Discard}
		job.OnResult = func(core.Result) {}
		if w.Table != nil {
			job.Entries = []replay.Entry{{Table: "t", Key: "all", XML: w.Table}}
		}
		totals, err := replay.Run(job)
		if err != nil || totals.Documents != w.Documents || totals.Results != w.Results {
			t.Errorf("%s: %v, %v; want %d results", c.name, totals, err, w.Results)
		}
	}
}
