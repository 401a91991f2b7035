package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/exmlql/exmlqld/bench/internal/workload"
)

// measurePartitions gives real servers with one partition and with eight turns, and compares their processor times.
func measurePartitions(t *table) error {
	const documents, rounds = 500_000, 3
	folder, binary, err := buildServer()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for _, each := range []struct {
		title, name string
		size        int
	}{{"one keyed sequence", "sequences", 1}, {"10,000 filters", "filters", 10_000}, {"10,000 keyed sequences", "sequences", 10_000}} {
		w := way{documents: documents, send: sendByCommand}
		load, text := workloads[each.name](each.size), []byte{}
		for i := range load.Subscriptions {
			w.query += fmt.Sprintf("SUBSCRIPTION %s\n%s\n", workload.Name(i), load.Query(i))
		}
		for range documents {
			document, results := load.Next()
			text, w.results = append(append(text, document...), '\n'), w.results+results
		}
		corpus := filepath.Join(folder, "corpus.xml")
		if err := os.WriteFile(corpus, text, 0o600); err != nil {
			return err
		}
		var runs [2][]serverRun
		for round := range 2 * rounds {
			w.flags = []string{fmt.Sprint("--partitions=", []int{1, 8}[round%2])}
			run, err := w.run(binary, corpus)
			if err != nil {
				return err
			}
			runs[round%2] = append(runs[round%2], run)
		}
		median := func(i int) serverRun {
			return slices.SortedFunc(slices.Values(runs[i]), func(a, b serverRun) int { return cmp.Compare(a.processor, b.processor) })[rounds/2]
		}
		t.plain("a server with eight partitions, "+each.title, documents/median(1).took.Seconds(),
			fmt.Sprintf("%.2f times the processor time of one partition", median(1).processor/median(0).processor))
	}
	return nil
}
