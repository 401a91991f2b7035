package main

import (
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	pprofile "github.com/google/pprof/profile"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

var guidePath = flag.String("pgo", "", "only write the profile that guides the compiler to this `file`")

// The time is spread thinly over many calls, and the compiler inlines only those that a sample has caught.
const guidePasses = 20

// writeGuide profiles a replay of each workload on one core, and of the first on three, where matches are handed over.
func writeGuide() error {
	runtime.GOMAXPROCS(1)
	var jobs []replay.Job
	var printed []byte
	var printer corpus.Writer
	// The index of equalities and the graph are what most rules use.
	for _, each := range append([]replayCase{sequencesCase, sequencesCase, equalCase}, fastCases...) {
		w := each.make(each.size, each.documents)
		rules, err := exmlql.Parse("rules.exmlql", w.Rules)
		if err != nil {
			return err
		}
		inputs := slices.Repeat([]corpus.Source{corpus.Bytes("corpus.xml", w.Corpus)}, guidePasses)
		job := replay.Job{Subscriptions: rules, Inputs: inputs, Now: time.Now(), Log: io.Discard, LendsResults: true}
		if w.Table != nil {
			job.Entries = []replay.Entry{{Table: "t", Key: "all", XML: w.Table}}
		}
		job.OnResult = func(r core.Result) {
			printed = printer.Append(printed[:0], &corpus.Stamp{Subject: r.Subject, Start: r.Start, Finish: r.Finish}, r.XML)
		}
		jobs = append(jobs, job)
	}
	err := profiled(*guidePath, func() error {
		for _, job := range jobs {
			if _, err := replay.Run(job); err != nil {
				return err
			}
		}
		runtime.GOMAXPROCS(3)
		_, err := replay.Run(jobs[0])
		return err
	})
	if err != nil {
		return err
	}
	return dropPaths(*guidePath)
}

// dropPaths leaves in a profile just the names and lines that the compiler reads, and nothing of the machine.
func dropPaths(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	guide, err := pprofile.ParseData(data)
	if err != nil {
		return err
	}
	for _, function := range guide.Function {
		function.Filename = filepath.Base(function.Filename)
	}
	for _, mapping := range guide.Mapping {
		mapping.File = filepath.Base(mapping.File)
	}
	var written bytes.Buffer
	if err := guide.Write(&written); err != nil {
		return err
	}
	return os.WriteFile(path, written.Bytes(), 0o644) //nolint:gosec // It is part of the source.
}
