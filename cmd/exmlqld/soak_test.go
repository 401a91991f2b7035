package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// TestSoak runs a server under a mixed load for as long as $EXMLQLD_TEST_SOAK says. What it uses must level off.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("EXMLQLD_TEST_SOAK"))
	if err != nil {
		t.Skip("set EXMLQLD_TEST_SOAK to a duration of several minutes")
	}
	dir, address := t.TempDir(), servertest.FreeAddress(t)
	p := startServe(t, "--data", dir, "--http", address, "--retention=1m", "--snapshot-interval=10s")
	api, err := client.New(p.connect(t), client.Options{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	jobs := []func(context.Context, *client.Client) error{publishMixed, churnSubscriptions, askQuestions}
	ended := make(chan error, len(jobs))
	for _, job := range jobs {
		go func() { ended <- job(ctx, api) }()
	}
	const samples = 80
	use := map[string][]float64{}
	for clock := time.Tick(length / samples); len(use["disk"]) < samples; {
		select {
		case err := <-ended:
			t.Fatalf("%v\nlag: %.0f\nprocessor seconds: %.0f", err, use["exmlqld_lag_entries"], use["process_cpu_seconds_total"])
		case <-clock:
			sampleUse(t, use, address, dir)
		}
	}
	stop()
	for range jobs {
		t.Log("stopped:", <-ended)
	}
	t.Logf("%.0f documents and %.0f results in %.0f processor seconds",
		use["exmlqld_documents_total"][samples-1], use["exmlqld_results_total"][samples-1], use["process_cpu_seconds_total"][samples-1])
	for _, name := range []string{"process_resident_memory_bytes", "go_memstats_heap_alloc_bytes", "go_goroutines", "process_open_fds", "exmlqld_stored_occurrences", "disk"} {
		var medians []float64
		for quarter := range slices.Chunk(use[name], samples/4) {
			medians = append(medians, slices.Sorted(slices.Values(quarter))[len(quarter)/2])
		}
		if t.Logf("%s, the median of each quarter: %.0f", name, medians); medians[3] > 1.2*medians[1] {
			t.Errorf("%s does not level off", name)
		}
	}
	if status := p.end(t, syscall.SIGTERM); status != 0 {
		t.Errorf("a clean stop gave the status %d", status)
	}
}

var metricLine = regexp.MustCompile(`(?m)^(\w+) (\S+)$`)

func sampleUse(t *testing.T, use map[string][]float64, address, dir string) {
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	for _, line := range metricLine.FindAllStringSubmatch(string(text), -1) {
		value, _ := strconv.ParseFloat(line[2], 64)
		use[line[1]] = append(use[line[1]], value)
	}
	var size int64
	// Files come and go during the walk.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
		return nil
	})
	use["disk"] = append(use["disk"], float64(size))
}

// every calls step with a count, until it fails.
func every(ctx context.Context, period time.Duration, step func(n int) error) error {
	for n, clock := 0, time.Tick(period); ctx.Err() == nil; n++ {
		if err := step(n); err != nil {
			return err
		}
		<-clock
	}
	return ctx.Err()
}

// publishMixed sends 1,000 documents a second, whose keys and names never come again.
func publishMixed(ctx context.Context, api *client.Client) error {
	random, publisher := rand.New(rand.NewPCG(1, 2)), api.Publisher()
	orders := load{random: random}
	return every(ctx, 20*time.Millisecond, func(n int) (err error) {
		documents := []string{
			fmt.Sprintf(`<reading room="%d" at="%s">%d.5</reading>`, n/20, time.Now().Format(time.RFC3339Nano), random.IntN(40)),
			fmt.Sprintf(`<n%d:e%[1]d xmlns:n%[1]d="urn:%[1]d"/>`, n),
		}
		for len(documents) < 20 {
			documents = append(documents, orders.document())
		}
		for _, xml := range documents {
			err = errors.Join(err, publisher.Publish(ctx, client.Document{Subject: fmt.Sprint("xml.in.", n%100), XML: []byte(xml)}))
		}
		return err
	})
}

// soakQueries each take a number, which gives them a constant or a shape of their own.
var soakQueries = []string{
	`WHERE <order id=$i who="%d"/> #O, <pay id=$i/> #P, #O ; #P WITHIN 20s CONSTRUCT <paid id=$i/>`,
	`WHERE <order id=$i/> #O, <pay id=$i/> #P, <e%d id=$i/> #E, #O ; #P ; #E WITHIN 10s`,
	`WHERE <order id=$i who=$w/> #O, $w < 5, <pay id=$i/> #P, #O ; NOT #P WITHIN 5s CONSTRUCT <unpaid%d id=$i/>`,
	`WHERE <reading room=$r at=$at>$t</> #R AT $at, #R* OVER 5s BY $r LATE 1s HAVING max($t) > 38 CONSTRUCT <hot%d avg={avg($t)}/>`,
	`WHERE <order id=$i who="7"/> #O, NOT <seen id=$i/> IN TABLE seen SET seen[$i] = <seen id=$i n="%d"/> FOR 10s`,
}

// churnSubscriptions keeps a hundred in force, under ever new names. One in eleven starts warm.
func churnSubscriptions(ctx context.Context, api *client.Client) error {
	const inForce = 100
	return every(ctx, 250*time.Millisecond, func(n int) error {
		put := api.PutSubscription
		if n%11 == 0 {
			put = api.WarmSubscription
		}
		_, err := put(ctx, fmt.Sprint("s", n), fmt.Sprintf(soakQueries[n%len(soakQueries)], n))
		if err == nil && n >= inForce {
			_, err = api.DeleteSubscription(ctx, fmt.Sprint("s", n-inForce))
		}
		return err
	})
}

// askQuestions does what a person at the console does.
func askQuestions(ctx context.Context, api *client.Client) error {
	const query = `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 10s CONSTRUCT <paid id=$i/>`
	if _, err := api.PutSubscription(ctx, "paid", query); err != nil {
		return err
	}
	return every(ctx, 10*time.Second, func(int) error {
		watcher, err := api.Watch(ctx, client.WatchOptions{Asides: true})
		if err != nil {
			return err
		}
		defer watcher.Close()
		_, watched := watcher.Next(ctx)
		_, listed := api.Pending(ctx, "paid", client.PendingOptions{})
		_, planned := api.Plan(ctx, "paid")
		_, explained := api.Explain(ctx, "paid", client.ExplainOptions{Since: "2s", Key: map[string]string{"i": "1"}})
		_, tested := api.Backtest(ctx, "draft", query, client.BacktestOptions{Since: "5s"}, nil)
		return errors.Join(watched, listed, planned, explained, tested)
	})
}
