package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/exmlql/exmlqld/bench/internal/workload"
)

// measurePartitions gives real servers with one partition and with eight turns, and compares their processor times.
func measurePartitions(t *table) error {
	const documents, rounds = 500_000, 9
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
		var rates, costs []float64
		for range rounds {
			var runs [2]serverRun
			for i, partitions := range []string{"1", "8"} {
				w.flags = []string{"--partitions", partitions}
				if runs[i], err = w.run(binary, corpus); err != nil {
					return err
				}
			}
			rates, costs = append(rates, documents/runs[1].took.Seconds()), append(costs, runs[1].processor/runs[0].processor)
		}
		t.plain("a server with eight partitions, "+each.title, median(rates),
			fmt.Sprintf("%.2f times the processor time of one partition; its rounds gave %.2f to %.2f", median(costs), slices.Min(costs), slices.Max(costs)))
	}
	return nil
}
