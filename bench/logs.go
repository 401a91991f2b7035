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

const shortFilter = `WHERE <pay id=$i sum="99"/> CONSTRUCT <short id=$i/>`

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

// A clusterLoad has its documents on as many subjects as it says, and as many of its nodes take them.
type clusterLoad struct {
	name, rules                 string
	nodes, subjects, publishers int
	flags                       []string
}

// A clusterRun has what each node has spent on a document, in microseconds, and the largest share of them that one has read.
type clusterRun struct {
	rate, read float64
	spent      []float64
	// wait is the median time for which a publisher waits for one answer.
	wait time.Duration
}

// measureLogs gives three real nodes turns with one log and with three, and compares their busiest.
func measureLogs(t *table) error {
	folder, binary, err := buildServer()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for _, load := range []clusterLoad{
		{"a sequence for each subject", rulesByShop(), clusterNodes, logsShops, clusterNodes, nil},
		{"a filter on all subjects", shortFilter, clusterNodes, logsShops, clusterNodes, nil},
		{"one sequence across all subjects, which every document matches", fmt.Sprintf(shortPayment, ""), clusterNodes, logsShops, clusterNodes, nil},
	} {
		one, errOne := load.run(binary, folder, 1)
		three, errThree := load.run(binary, folder, clusterNodes)
		if err := errors.Join(errOne, errThree); err != nil {
			return fmt.Errorf("%s: %w", load.name, err)
		}
		busiest, before := slices.Max(three.spent), slices.Max(one.spent)
		t.plain("three nodes and three logs, "+load.name, three.rate, fmt.Sprintf(
			"no node reads over %.0f%%; the busiest spends %.1f µs on a document, %.2f times the %.1f with one log, which takes %s a second; one answer in %v, and %v with one log",
			100*three.read, busiest, busiest/before, before, grouped(int(one.rate)/100*100), three.wait, one.wait))
	}
	return nil
}

// measureOrder finds what a node spends on a document that it neither takes, stores nor reads. With one subject and
// one replica, those tasks leave at least two of five nodes with none.
func measureOrder(t *table) error {
	const nodes = 5
	folder, binary, err := buildServer()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	run, err := clusterLoad{"", shortFilter, nodes, 1, 1, []string{"--replicas=1"}}.run(binary, folder, nodes)
	if err == nil {
		t.plain("five nodes and five logs, one subject", run.rate, fmt.Sprintf("the idlest node spends %.1f µs on a document", slices.Min(run.spent)))
	}
	return err
}

func (l clusterLoad) run(binary, folder string, logs int) (run clusterRun, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	path := filepath.Join(folder, "short.exmlql")
	routes, err := freeRoutes(l.nodes)
	if err = cmp.Or(err, os.WriteFile(path, []byte(l.rules), 0o600)); err != nil {
		return run, err
	}
	var nodes []*served
	for i, route := range routes {
		s, args := &served{binary: binary}, append([]string{"--cluster", route, "--routes", strings.Join(routes, ",")}, l.flags...)
		defer s.stop()
		if nodes = append(nodes, s); i == 0 {
			args = append(args, path, fmt.Sprint("--partitions=", l.nodes), fmt.Sprint("--logs=", logs))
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
	return l.send(ctx, nodes)
}

// send has each publisher's node take the documents of some shops, whichever logs those belong to.
func (l clusterLoad) send(ctx context.Context, nodes []*served) (run clusterRun, err error) {
	before, failures, began := make([]float64, len(nodes)), make([]error, len(nodes)), time.Now()
	var publishing sync.WaitGroup
	for i, s := range nodes {
		if before[i] = processorTime(s.http); i < l.publishers {
			publishing.Go(func() { failures[i] = l.publish(ctx, s, i*logsShops/l.publishers) })
		}
	}
	publishing.Wait()
	if err = cmp.Or(errors.Join(failures...), nodes[0].awaitPartitions(ctx)); err != nil {
		return run, err
	}
	run.rate = logsDocuments / time.Since(began).Seconds()
	results := 0.0
	for i, s := range nodes {
		run.spent = append(run.spent, (processorTime(s.http)-before[i])*1e6/logsDocuments)
		run.read = max(run.read, metric(s.http, "exmlqld_documents_fetched_total")/logsDocuments)
		results += metric(s.http, "exmlqld_results_total")
	}
	waits := make([]time.Duration, 101)
	for i := 0; i < len(waits) && err == nil; i++ {
		began := time.Now()
		_, err = nodes[0].js.Publish(ctx, shopSubject(i), []byte("<other/>"))
		waits[i] = time.Since(began).Round(100 * time.Microsecond)
	}
	run.wait = slices.Sorted(slices.Values(waits))[len(waits)/2]
	return run, cmp.Or(err, race.Counted(int(results), logsResults))
}

func (l clusterLoad) publish(ctx context.Context, s *served, first int) error {
	shops := logsShops / l.publishers
	api, err := client.New(s.conn, client.Options{Timeout: time.Minute})
	if err != nil {
		return err
	}
	publisher := api.Publisher()
	for n := range logsDocuments / logsShops * shops {
		shop := first + n%shops
		if err := publisher.Publish(ctx, client.Document{Subject: shopSubject(shop % l.subjects), XML: shopDocument(shop, n/shops)}); err != nil {
			return err
		}
	}
	return publisher.Flush(ctx)
}
