package main

import (
	"runtime"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
)

// BenchmarkKeyedSequences goes from bytes to results with 10,000 subscriptions. E is how many times
// as fast that is as encoding/xml merely tokenizes the same bytes, on one core and in turns.
func BenchmarkKeyedSequences(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const n = 10_000
	tasks := []race.Task{start(workloads["sequences"](n), new(race.Score)), &tokenizer{Workload: workloads["sequences"](n)}}
	var scores [2]race.Score
	for b.Loop() {
		for i, task := range tasks {
			began := time.Now()
			scores[i].Steps += race.TakeTurn(task)
			scores[i].Spent += time.Since(began)
		}
	}
	if err := tasks[0].Verify(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(1e9/scores[0].Rate(), "ns/op")
	b.ReportMetric(scores[0].Rate()/scores[1].Rate(), "E")
}

func TestWorkloadsGiveTheirResultsAndAllocateNothing(t *testing.T) {
	for name, newWorkload := range workloads {
		if name == "orders" || name == "windows" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := start(newWorkload(200), new(race.Score))
			for range 5000 {
				r.Step()
			}
			// Results share blocks of memory, so a new one is needed now and then.
			const documents, allowed = 1000, 50
			allocations := testing.AllocsPerRun(5, func() {
				for range documents {
					r.Step()
				}
			})
			if err := r.Verify(); err != nil || r.results == 0 || allocations > allowed {
				t.Errorf("%d results, %v; %v allocations for %d documents", r.results, err, allocations, documents)
			}
		})
	}
}

func TestTheScannerAllocatesNothing(t *testing.T) {
	for _, lines := range []int{2, 62} {
		s := &scanner{Workload: workloads["orders"](lines)}
		if allocations := testing.AllocsPerRun(1000, s.Step); allocations > 0 || s.Verify() != nil {
			t.Errorf("%d lines: %v allocations, %v", lines, allocations, s.Verify())
		}
	}
}

func TestThePapersExperiment(t *testing.T) {
	counts, _, err := playPaper(20, "FORWARD #B", paperOrder(false))
	if err != nil || counts[0] != "50%" || counts[1] != "100%" {
		t.Errorf("%v, %v", counts, err)
	}
}
