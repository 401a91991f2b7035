package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

var otherBinary = flag.String("against", "", "in the experiment publish, compare with this `binary` of another release")

const (
	publishedDocuments, awaitedDocuments, publishRounds = 100_000, 1000, 5
	// Of the documents, every hundredth has the kind 0.
	allQuery, fewQuery = `WHERE <order id=$i/> CONSTRUCT <seen id=$i/>`, `WHERE <order id=$i kind="0"/> CONSTRUCT <seen id=$i/>`
)

func publishedDocument(n int) []byte {
	return fmt.Appendf(nil, `<order id="%08d" kind="%d">%s</order>`, n, n%100, strings.Repeat("<line>some text of a line</line>", 17))
}

// A served is "exmlqld serve", ready for documents.
type served struct {
	binary, corpus string
	conn           *nats.Conn
	js             jetstream.JetStream
	data, http     string
	process        *exec.Cmd
	output         io.Reader
}

func (s *served) start(ctx context.Context, data string, args ...string) error {
	process := exec.CommandContext(ctx, s.binary, "serve", "--data", data, "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--log-format=json")
	process.Args = append(process.Args, args...)
	s.output, _ = process.StderrPipe() // It fails only for a command that has started.
	if err := process.Start(); err != nil {
		return err
	}
	s.data, s.process = data, process
	return nil
}

// connect waits until the server says where it listens.
func (s *served) connect() (err error) {
	var ready struct{ NATS, HTTP string }
	for lines := json.NewDecoder(s.output); ready.NATS == "" && err == nil; {
		err = lines.Decode(&ready)
	}
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, s.output) }()
	s.http = ready.HTTP
	s.conn, s.js, err = connect(ready.NATS)
	return err
}

func (s *served) stop() {
	s.conn.Close()
	if s.process != nil {
		_, _, _ = s.process.Process.Kill(), s.process.Wait(), os.RemoveAll(s.data)
	}
}

// A way of publishing sends documents, of which a share gives results.
type way struct {
	name, query string
	// flags are added to the defaults.
	flags              []string
	documents, results int
	send               func(context.Context, *served) (delays []time.Duration, err error)
}

var ways = []way{
	{"`publish`, one result in a hundred", fewQuery, nil, publishedDocuments, publishedDocuments / 100, sendByCommand},
	{"`publish`, a result for each", allQuery, nil, publishedDocuments, publishedDocuments, sendByCommand},
	{"a stock client that sends ahead, a result for each", allQuery, nil, publishedDocuments, publishedDocuments, sendAhead},
	{"a stock client that waits for each answer and result", allQuery, nil, awaitedDocuments, awaitedDocuments, sendOneByOne},
	{"the same with `--sync interval`", allQuery, []string{"--sync=interval"}, awaitedDocuments, awaitedDocuments, sendOneByOne},
}

func sendByCommand(ctx context.Context, s *served) ([]time.Duration, error) {
	return nil, exec.CommandContext(ctx, s.binary, "publish", "--server", s.conn.ConnectedUrl(), s.corpus).Run()
}

func sendAhead(_ context.Context, s *served) ([]time.Duration, error) {
	for n := range publishedDocuments {
		if _, err := s.js.PublishAsync("xml.in", publishedDocument(n), jetstream.WithStallWait(time.Minute)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func sendOneByOne(ctx context.Context, s *served) (delays []time.Duration, err error) {
	results, err := s.conn.SubscribeSync("exmlql.out.>")
	for n := 0; n < awaitedDocuments && err == nil; n++ {
		began := time.Now()
		if _, err = s.js.Publish(ctx, "xml.in", publishedDocument(n)); err == nil {
			_, err = results.NextMsgWithContext(ctx)
		}
		delays = append(delays, time.Since(began))
	}
	return delays, err
}

// A serverRun is from the first document until the last result is stored. The server's processor time is in seconds.
type serverRun struct {
	took      time.Duration
	processor float64
	delays    []time.Duration
}

// processorTime asks a server's metrics, which have it on Linux, macOS and Windows.
func processorTime(url string) float64 { return metric(url, "process_cpu_seconds_total") }

func metric(url, name string) (value float64) {
	response, err := http.Get(url + "/metrics") //nolint:noctx,gosec // It is on loopback.
	if err != nil {
		return math.NaN()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return math.NaN()
	}
	return value
}

func (w way) run(binary, corpus string) (run serverRun, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	data := filepath.Join(filepath.Dir(corpus), "data")
	rules := filepath.Join(filepath.Dir(corpus), "seen.exmlql")
	if err := os.WriteFile(rules, []byte(w.query), 0o600); err != nil {
		return run, err
	}
	s := &served{binary: binary, corpus: corpus}
	defer s.stop()
	if err = s.start(ctx, data, append([]string{rules}, w.flags...)...); err == nil {
		err = s.connect()
	}
	if err != nil {
		return run, err
	}
	if err := s.awaitPartitions(ctx); err != nil { // Loading the rules is no part of a document's cost.
		return run, err
	}
	before, began := processorTime(s.http), time.Now()
	run.delays, err = w.send(ctx, s)
	for state := (stream.State{}); err == nil && int(state.Messages) < w.results; time.Sleep(5 * time.Millisecond) {
		state, err = stream.Stream{Conn: s.conn, Name: wire.OutStream}.State(ctx)
	}
	run.took = time.Since(began)
	run.processor = processorTime(s.http) - before
	return run, err
}

// awaitPartitions returns once they have had the whole log.
func (s *served) awaitPartitions(ctx context.Context) error {
	api, err := client.New(s.conn, client.Options{})
	for status := (client.Status{Lag: 1}); err == nil && status.Lag > 0; time.Sleep(5 * time.Millisecond) {
		status, err = api.Status(ctx)
	}
	return err
}

// buildServer returns a new folder, with this tree's binary in it.
func buildServer() (folder, binary string, err error) {
	if folder, err = os.MkdirTemp("", "exmlqld-bench-"); err != nil {
		return "", "", err
	}
	binary = filepath.Join(folder, "exmlqld")
	return folder, binary, exec.Command("go", "build", "-o", binary, "github.com/exmlql/exmlqld/cmd/exmlqld").Run()
}

// measurePublishing gives this tree's binary and any other turns, and takes the median round of each.
func measurePublishing(t *table) error {
	folder, binary, err := buildServer()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var text []byte
	for n := range publishedDocuments {
		text = append(append(text, publishedDocument(n)...), '\n')
	}
	binaries, corpus := []string{binary}, filepath.Join(folder, "corpus.xml")
	if err := os.WriteFile(corpus, text, 0o600); err != nil {
		return err
	}
	if *otherBinary != "" {
		binaries = append(binaries, *otherBinary)
	}
	for _, w := range ways {
		if err := w.measure(t, binaries, corpus); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func (w way) measure(t *table, binaries []string, corpus string) error {
	var times, delays [2][]time.Duration
	for round := range publishRounds * len(binaries) {
		i := round % len(binaries)
		run, err := w.run(binaries[i], corpus)
		if err != nil {
			return err
		}
		times[i], delays[i] = append(times[i], run.took), append(delays[i], run.delays...)
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[publishRounds/2].Seconds() }
	var notes []string
	if len(binaries) > 1 {
		notes = append(notes, fmt.Sprintf("%.2f times the other's rate", median(1)/median(0)))
	}
	for i, whose := range []string{"", "the other's "} {
		if len(delays[i]) > 0 {
			notes = append(notes, fmt.Sprintf("%sp99 %.2f ms", whose, p99(delays[i])))
		}
	}
	t.plain(w.name, float64(w.documents)/median(0), strings.Join(notes, "; "))
	return nil
}
