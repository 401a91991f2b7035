package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/client"
)

// Each of logsShops has a subject, on which every other document pays the order before it. One payment in fifty is short.
const (
	logsShops, logsDocuments = 96, 192_000
	logsResults              = logsDocuments / 100
)

const shortPayment = `WHERE <order id=$i total=$t/> %[1]s #O, <pay id=$i sum=$s/> %[1]s #P, $s < $t, #O ; #P WITHIN 1h CONSTRUCT <short id=$i/>`

func shopSubject(shop int) string { return fmt.Sprint("xml.shop", shop) }

func shopDocument(shop, n int) []byte {
	lines := strings.Repeat("<line>some text of a line</line>", 17)
	if n%2 == 0 {
		return fmt.Appendf(nil, `<order id="%d-%d" total="100">%s</order>`, shop, n/2, lines)
	}
	return fmt.Appendf(nil, `<pay id="%d-%d" sum="%d">%s</pay>`, shop, n/2, 99+n/2%50, lines)
}

func rulesByShop() (text string) {
	for shop := range logsShops {
		text += fmt.Sprintf("SUBSCRIPTION shop%d\n", shop) + fmt.Sprintf(shortPayment, fmt.Sprintf("IN %q", shopSubject(shop))) + "\n"
	}
	return text
}

// A clusterRun has the most that any node has spent, in seconds, and read, as a share of the documents.
type clusterRun struct {
	took            time.Duration
	processor, read float64
}

// measureLogs gives three real nodes turns with one log and with three, and compares their busiest.
func measureLogs(t *table) error {
	folder, binary, err := buildServer()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for _, load := range []struct{ name, rules string }{
		{"a sequence for each subject", rulesByShop()},
		{"a filter on all subjects", `WHERE <pay id=$i sum="99"/> CONSTRUCT <short id=$i/>`},
		{"one sequence across all subjects, which every document matches", fmt.Sprintf(shortPayment, "")},
	} {
		var runs [2]clusterRun
		for i, logs := range []int{1, clusterNodes} {
			if runs[i], err = runCluster(binary, folder, load.rules, logs); err != nil {
				return fmt.Errorf("%s, with %d logs: %w", load.name, logs, err)
			}
		}
		one, three := runs[0], runs[1]
		t.plain("three nodes and three logs, "+load.name, logsDocuments/three.took.Seconds(), fmt.Sprintf(
			"no node reads over %.0f%%; the busiest spends %.1f µs on a document, which is %.2f times the %.1f with one log",
			100*three.read, three.processor*1e6/logsDocuments, three.processor/one.processor, one.processor*1e6/logsDocuments))
	}
	return nil
}

func runCluster(binary, folder, rules string, logs int) (run clusterRun, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	path := filepath.Join(folder, "short.exmlql")
	routes, err := freeRoutes()
	if err = cmp.Or(err, os.WriteFile(path, []byte(rules), 0o600)); err != nil {
		return run, err
	}
	var nodes []*served
	for i, route := range routes {
		s, args := &served{binary: binary}, []string{"--cluster", route, "--routes", strings.Join(routes, ",")}
		defer s.stop()
		if nodes = append(nodes, s); i == 0 {
			args = append(args, path, fmt.Sprint("--partitions=", clusterNodes), fmt.Sprint("--logs=", logs))
		}
		err = cmp.Or(err, s.start(ctx, filepath.Join(folder, fmt.Sprint(i)), args...))
	}
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = nodes[i].connect()
	}
	hasNoShare := func(s *served) bool { return metric(s.http, "exmlqld_partitions") != 1 }
	for err == nil && slices.ContainsFunc(nodes, hasNoShare) {
		time.Sleep(100 * time.Millisecond)
		err = ctx.Err()
	}
	if err != nil {
		return run, err
	}
	return loadCluster(ctx, nodes)
}

// loadCluster has each node take the documents of some shops, whichever logs those belong to.
func loadCluster(ctx context.Context, nodes []*served) (run clusterRun, err error) {
	before, failures, began := make([]float64, len(nodes)), make([]error, len(nodes)), time.Now()
	var publishing sync.WaitGroup
	for i, s := range nodes {
		before[i] = processorTime(s.http)
		publishing.Go(func() { failures[i] = s.publishShops(ctx, i*logsShops/len(nodes), logsShops/len(nodes)) })
	}
	publishing.Wait()
	if err = cmp.Or(errors.Join(failures...), nodes[0].awaitPartitions(ctx)); err != nil {
		return run, err
	}
	run.took = time.Since(began)
	results := 0.0
	for i, s := range nodes {
		run.processor = max(run.processor, processorTime(s.http)-before[i])
		run.read = max(run.read, metric(s.http, "exmlqld_documents_fetched_total")/logsDocuments)
		results += metric(s.http, "exmlqld_results_total")
	}
	return run, race.Counted(int(results), logsResults)
}

func (s *served) publishShops(ctx context.Context, first, shops int) error {
	api, err := client.New(s.conn, client.Options{Timeout: time.Minute})
	if err != nil {
		return err
	}
	publisher := api.Publisher()
	for n := range logsDocuments / logsShops * shops {
		shop := first + n%shops
		if err := publisher.Publish(ctx, client.Document{Subject: shopSubject(shop), XML: shopDocument(shop, n/shops)}); err != nil {
			return err
		}
	}
	return publisher.Flush(ctx)
}
