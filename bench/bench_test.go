package main

import (
	"errors"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/internal/core"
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
			size := 200
			if name == "chain" {
				size = 9
			}
			r := start(newWorkload(size), new(race.Score))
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
			// A chain never completes, and the index of a join has a list for each value.
			if err := r.Verify(); err != nil || r.results == 0 && name != "chain" || allocations > allowed && name != "joins" {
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

// A run only counts its results, which would not show one from the wrong subscription.
func TestResultsComeFromTheRightSubscription(t *testing.T) {
	customer := regexp.MustCompile(`<id>c(\d+)`)
	for name, customersEach := range map[string]int{"filters": 1, "few-shapes": 1, "ranges": 1, "prefixes": 10, "all-shapes": 1} {
		w := workloads[name](200)
		var got []string
		e := core.New(core.Config{OnResult: func(r core.Result) { got = append(got, r.Subscription) }})
		for i := range w.Subscriptions {
			if err := e.Subscribe(workload.Name(i), w.Query(i)); err != nil {
				t.Fatal(err)
			}
		}
		for range 500 {
			document, _ := w.Next()
			number, _ := strconv.Atoi(string(customer.FindSubmatch(document)[1]))
			got = nil
			e.Publish(core.Document{Subject: "xml.shop", XML: document, Finish: origin})
			if want := workload.Name(number / customersEach); len(got) != 1 || got[0] != want {
				t.Fatalf("%s: results from %v, want one from %s", name, got, want)
			}
		}
	}
}

func TestPipelinesStoreTheirResults(t *testing.T) {
	for _, p := range []pipeline{durableServer, bareJetStream} {
		l, stop, err := startLoad(t.Context(), p, 10)
		if err != nil {
			t.Fatal(err)
		}
		_, err = l.send(t.Context(), 100)
		if err = errors.Join(err, l.verify(t.Context())); err != nil {
			t.Error(err)
		}
		if l.sent--; l.verify(t.Context()) == nil {
			t.Error("a result too many went unnoticed")
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	}
}

func TestALogTooSmallForItsRulesIsRefused(t *testing.T) {
	records := []record{{id: "1", fields: [][2]string{{"User", "administrator"}, {"Host", "files01.example"}}}}
	if rules, err := drawRules(records, 2); err != nil || rules[0].query == rules[1].query {
		t.Errorf("two rules from two values: %v", err)
	}
	if _, err := drawRules(records, 3); err == nil {
		t.Error("three rules were drawn from two values")
	}
}

func TestThePapersExperiment(t *testing.T) {
	counts, _, err := playPaper(20, "FORWARD #B", paperOrder(false))
	if err != nil || counts[0] != "50%" || counts[1] != "100%" {
		t.Errorf("%v, %v", counts, err)
	}
}
