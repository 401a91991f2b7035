package main

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/internal/core"
)

// A run is a workload on an engine.
type run struct {
	workload.Workload
	engine            *core.Engine
	now               time.Time
	results, expected int
	failure           error
}

var origin = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func start(w workload.Workload, score *race.Score) *run { return newRun(w).prepare(score) }

func startUnshared(w workload.Workload, score *race.Score) race.Task {
	r := newRun(w)
	r.engine.ShareNothing()
	return r.prepare(score)
}

func newRun(w workload.Workload) *run {
	r := &run{Workload: w, now: origin}
	r.engine = core.New(core.Config{
		OnResult: func(core.Result) { r.results++ },
		OnAside:  func(a core.Aside) { r.failure = fmt.Errorf("set aside as %s: %s", a.Reason, a.Cause) },
	})
	return r
}

// prepare adds the subscriptions and reaches a steady state. It notes the cost of each
// open match if the workload has many, and else of each subscription besides its text.
func (r *run) prepare(score *race.Score) *run {
	w := r.Workload
	texts := make([]string, w.Subscriptions)
	for i := range texts {
		texts[i] = w.Query(i)
	}
	score.AddTime, score.Bytes = race.Cost(len(texts), func() {
		for i, text := range texts {
			r.failure = errors.Join(r.failure, r.engine.Subscribe(workload.Name(i), text))
		}
	})
	runtime.KeepAlive(texts)
	_, bytes := race.Cost(1, func() {
		for range w.Warmup + 1000 {
			r.Step()
		}
	})
	if score.Stored = r.engine.Stats().Stored; w.Warmup > 0 {
		score.Bytes = bytes / max(1, score.Stored)
	}
	return r
}

func (r *run) Step() {
	document, results := r.Next()
	r.now, r.expected = r.now.Add(workload.Gap), r.expected+results
	r.engine.Publish(core.Document{Subject: "xml.shop", XML: document, Finish: r.now})
}

func (r *run) Verify() error { return errors.Join(r.failure, race.Counted(r.results, r.expected)) }
