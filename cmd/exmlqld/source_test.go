//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// An inbox is a folder in which a test drops numbered documents.
type inbox struct {
	t         *testing.T
	path      string
	documents int
}

func newInbox(t *testing.T) *inbox { return &inbox{t: t, path: t.TempDir()} }

// source is the section of a connectors file that reads it.
func (in *inbox) source() string {
	return fmt.Sprintf("sources:\n  inbox: {folder: %q, done: %q, subject: xml.in, each: a, settle: 10ms, every: 100ms}\n", in.path, in.t.TempDir())
}

// drop adds a file with so many documents.
func (in *inbox) drop(count int) {
	var text strings.Builder
	for range count {
		fmt.Fprintf(&text, "<a n=\"%d\"/>\n", in.documents)
		in.documents++
	}
	path := filepath.Join(in.path, fmt.Sprintf("%09d.xml", in.documents))
	if err := os.WriteFile(path, []byte("<all>"+text.String()+"</all>"), 0o600); err != nil {
		in.t.Fatal(err)
	}
}

func (in *inbox) isEmpty() bool {
	left, err := os.ReadDir(in.path)
	return err == nil && len(left) == 0
}

// awaitSource returns the server that runs it.
func (s *system) awaitSource(holds func(client.Connector) bool) (runner *member) {
	s.t.Helper()
	s.until("a node runs the source", func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), attempt)
		defer cancel()
		all, err := s.api(s.conn).Connectors(ctx)
		if err != nil || all[0].State != "running" || !holds(all[0]) {
			return false
		}
		runner = s.servers[slices.IndexFunc(s.servers, func(m *member) bool { return m.name == all[0].Node })]
		return !runner.isStopped
	})
	return runner
}

// TestASourceGoesThroughFaults kills its node in the middle of a file. In a cluster, the next node is frozen until a third has taken over.
func TestASourceGoesThroughFaults(t *testing.T) {
	if testing.Short() || !isLongForm() {
		t.Skip("it waits for elections")
	}
	t.Parallel()
	var running sync.WaitGroup
	for _, name := range []string{"cluster", "existing NATS", "site"} {
		running.Go(func() { t.Run(name, func(t *testing.T) { shapes[name](t).readThroughFaults() }) })
	}
	running.Wait()
}

func (s *system) readThroughFaults() {
	const inFile = 6000
	in := newInbox(s.t)
	file := servertest.WriteFile(s.t, in.source())
	for _, m := range s.servers {
		m.args = append(m.args, "--connectors", file)
	}
	s.begin()
	s.subscribe("echo", `WHERE <a n=$n/> CONSTRUCT <b n=$n/>`)
	anywhere := func(client.Connector) bool { return true }
	amidFile := func() *member {
		runner, before := s.awaitSource(anywhere), s.stream(wire.LogStream).State.LastSeq
		in.drop(inFile)
		if s.isReplicated() {
			servertest.Eventually(s.t, "the file is begun", func() bool {
				ctx, cancel := context.WithTimeout(s.t.Context(), attempt)
				defer cancel()
				state, err := stream.Stream{Conn: s.conn, Name: wire.LogStream}.Raw().State(ctx)
				return err == nil && state.Last > before+inFile/10
			})
		} else {
			s.awaitSource(func(c client.Connector) bool { return c.Moved > 0 })
		}
		return runner
	}
	amidFile().kill()
	if len(s.servers) > 1 {
		s.until("another node has read the file", in.isEmpty)
		s.startStopped()
		frozen := amidFile()
		frozen.signal(syscall.SIGSTOP)
		s.until("another node has read the file", in.isEmpty)
		frozen.signal(syscall.SIGCONT)
	}
	s.startStopped()
	in.drop(1)
	s.until("the folder is empty", in.isEmpty)
	s.until("each document has its result", func() bool {
		stored := map[string]bool{}
		for _, m := range s.results() {
			if m.Header.Get(wire.Subscription) != "echo" {
				continue
			}
			if stored[string(m.Data)] {
				s.t.Fatalf("%s is stored twice", m.Data)
			}
			stored[string(m.Data)] = true
		}
		return len(stored) == in.documents
	})
}

// TestAFolderReachesPostgreSQLOnce takes the number of kills from $EXMLQLD_TEST_KILLS.
func TestAFolderReachesPostgreSQLOnce(t *testing.T) {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("EXMLQLD_TEST_KILLS"), "4"))
	if err != nil || testing.Short() {
		t.Skip("servers are processes")
	}
	t.Parallel()
	postgres, in, s := servertest.StartPostgres(t), newInbox(t), alone(t)
	execute := func(statement string) {
		_, err := postgres.DB.ExecContext(t.Context(), statement)
		s.must(err)
	}
	execute(`CREATE TABLE rates (id int, rate text); INSERT INTO rates VALUES (1, 'old')`)
	server := s.servers[0]
	server.args[0] = "exmlqld" // The backlog of many kills needs more memory than a fragile one has.
	server.args = append(server.args, "--snapshot-interval=100ms",
		writeFile(t, "priced.exmlql", `WHERE <a n=$n/>, <row rate=$r/> IN TABLE rates CONSTRUCT <b n=$n rate=$r/>`),
		"--connectors", servertest.WriteFile(t, in.source()+fmt.Sprintf(
			"tables:\n  rates: {sql: %q, query: SELECT * FROM rates, key: id, every: 50ms}\nsinks:\n  audit: {from: priced, sql: %[1]q}", postgres.URL)))
	for kill := range kills {
		in.drop(1)
		in.drop(1 + rand.N(100))
		if kill%40 == 0 {
			in.drop(10_000) // It takes several batches.
		}
		server.start()
		if busy := []string{"inbox", "audit", "inbox", ""}[kill%4]; busy == "" {
			time.Sleep(rand.N(300 * time.Millisecond))
		} else {
			hasMoved := regexp.MustCompile(`moved_total\{name="` + busy + `".*\} [1-9]`)
			servertest.Eventually(t, busy+" is at work", func() bool {
				metrics, _ := server.get("/metrics")
				return hasMoved.MatchString(metrics)
			})
			in.drop(10)
			time.Sleep(rand.N(30 * time.Millisecond))
		}
		if server.hasEnded() {
			t.Fatal("the server has ended by itself")
		}
		server.kill()
	}
	s.startStopped()
	s.conn = s.connect(server)
	awaitRows := func(rate string, first int) {
		s.until("the folder is empty", in.isEmpty)
		var rows, wanted int
		s.until("PostgreSQL has all results", func() bool {
			err := postgres.DB.QueryRowContext(t.Context(), `SELECT count(*), count(DISTINCT body) FILTER (WHERE body IN
				(SELECT format('<b n="%s" rate="%s"/>', n, $1::text) FROM generate_series($2::int, $3::int) n)) FROM results`,
				rate, first, in.documents-1).Scan(&rows, &wanted)
			return err == nil && wanted == in.documents-first
		})
		if rows != in.documents {
			t.Fatalf("%d documents have given %d rows", in.documents, rows)
		}
	}
	awaitRows("old", 0)
	execute(`UPDATE rates SET rate = 'new'`)
	s.until("the table has changed", func() bool {
		entry, err := s.api(s.conn).Entry(t.Context(), "rates", "1")
		return err == nil && strings.Contains(entry.XML, "new")
	})
	in.drop(1)
	awaitRows("new", in.documents-1)
	s.checkAgainstReplay()
	t.Logf("%d documents, through %d kills", in.documents, kills)
}
