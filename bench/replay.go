package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"runtime"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

// measureReplay replays one corpus on one core and on two, in turn, by the wall clock.
func measureReplay(t *table) error {
	const documents, rounds = 400_000, 5
	w := workloads["sequences"](10_000)
	job := replay.Job{Now: origin, Log: io.Discard}
	var compiler exmlql.Compiler
	for i := range w.Subscriptions {
		s, err := compiler.ParseOne(workload.Name(i), w.Query(i))
		if err != nil {
			return err
		}
		job.Subscriptions = append(job.Subscriptions, s)
	}
	var input []byte
	expected := 0
	for range documents {
		document, results := w.Next()
		input, expected = append(append(input, document...), '\n'), expected+results
	}
	job.Inputs = []corpus.Source{corpus.Bytes("orders", input)}
	var spent [2]time.Duration
	var sums [2]uint32
	for round := range 2 * rounds {
		i := round % 2
		job.OnResult = func(r core.Result) { sums[i] = crc32.Update(sums[i], crc32.IEEETable, r.XML) }
		cores, began := runtime.GOMAXPROCS(i+1), time.Now()
		totals, err := replay.Run(job)
		spent[i] += time.Since(began)
		runtime.GOMAXPROCS(cores)
		if err := errors.Join(err, race.Counted(totals.Results, expected)); err != nil {
			return err
		}
	}
	if sums[0] != sums[1] {
		return errors.New("two cores give other results than one")
	}
	t.plain("`replay` of the keyed sequences, two cores", documents*rounds/spent[1].Seconds(),
		fmt.Sprintf("%.2f times one core, same output", spent[0].Seconds()/spent[1].Seconds()))
	return nil
}
