package server

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const (
	// manifestSubject is that of the snapshots of a system's only partition.
	manifestSubject = wire.StatePrefix + "share.0.1.snapshot"
	// duplicateWindow is that of the out stream, and fatalDeaths is how often an entry may kill a server.
	duplicateWindow = 250 * time.Millisecond
	fatalDeaths     = 3
	maxPageItems    = 1000

	echoQuery = `WHERE <a n=$n/> #A CONSTRUCT <b n=$n/>`
	paidQuery = `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P CONSTRUCT <paid id=$i/>`
)

// TestMain lets more tests run at once than there are cores, as most of them wait.
// The long form, and -short under the race detector, have enough to do.
func TestMain(m *testing.M) {
	flag.Parse()
	isSet := false
	flag.Visit(func(f *flag.Flag) { isSet = isSet || f.Name == "test.parallel" })
	if !isSet && !testing.Short() && os.Getenv("EXMLQLD_TEST_CLUSTER") == "" {
		_ = flag.Set("test.parallel", fmt.Sprint(max(runtime.GOMAXPROCS(0), 6))) // It is a number.
	}
	m.Run()
}

func unpaidQuery(window string) string {
	return `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN ` + window + ` CONSTRUCT <unpaid id=$i/>`
}

// rig is a server with a client, which a test can stop and start again on the same data.
type rig struct {
	t       testing.TB
	options Options
	login   []nats.Option
	output  logOutput
	// peers are the other nodes of a cluster, which start and stop with this one.
	peers []*rig

	server *Server
	conn   *nats.Conn
	api    *client.Client
}

type logOutput struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *logOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *logOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func newRig(t testing.TB, options Options, login ...nats.Option) *rig {
	r := &rig{t: t, options: options, login: login}
	r.options.DataDir = cmp.Or(options.DataDir, t.TempDir())
	r.options.Grace = cmp.Or(options.Grace, -1)
	r.options.Logger = zerolog.New(&r.output)
	if options.Connect == "" {
		r.options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
	}
	t.Cleanup(func() {
		if r.server != nil {
			r.stop()
		}
		if t.Failed() {
			t.Log("the server's output:\n" + r.output.String())
		}
	})
	return r
}

func startRig(t testing.TB, options Options, login ...nats.Option) *rig {
	t.Helper()
	r := newRig(t, options, login...)
	r.start()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), servertest.Patience)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) start() {
	r.t.Helper()
	r.onNodes(func(r *rig) (err error) {
		r.server, err = Start(r.context(), r.options)
		return err
	})
	for _, r := range r.nodes() {
		r.conn, r.api = r.connect(r.login...)
	}
	if len(r.peers) > 0 && r.options.MinFreeBytes == 0 {
		r.awaitCluster()
	}
}

// refusesToStart expects an error that holds want.
func (r *rig) refusesToStart(want string) error {
	r.t.Helper()
	var err error
	r.server, err = Start(r.context(), r.options)
	wantError(r.t, err, want)
	return err
}

func (r *rig) connect(login ...nats.Option) (*nats.Conn, *client.Client) {
	r.t.Helper()
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(r.server.URL(), append(login, quiet, nats.ReconnectWait(durable.RetryPause/10), nats.MaxReconnects(-1))...)
	r.must(err)
	r.t.Cleanup(conn.Close)
	api, err := client.New(conn, client.Options{})
	r.must(err)
	return conn, api
}

func (r *rig) stop() {
	r.t.Helper()
	r.onNodes(func(r *rig) (err error) {
		if r.conn != nil {
			r.conn.Close()
		}
		if r.server != nil {
			err, r.server = r.server.Stop(), nil
		}
		return err
	})
}

// abort stops the server as a failure does, with no last snapshot and no wait for results.
func (r *rig) abort() {
	r.onNodes(func(r *rig) error {
		r.conn.Close()
		r.server.group.End(errors.New("aborted"))
		<-r.server.Done()
		r.server = nil
		return nil
	})
}

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.start()
}

// offline runs work on the streams of a stopped server.
func (r *rig) offline(work func(*durable.Link)) {
	r.t.Helper()
	options := r.options
	r.must(options.complete())
	s := newServer(options)
	defer s.shutDown()
	r.must(s.openNATS(options.brokerConfig()))
	work(s.link)
}

func (r *rig) subscribe(name, query string) client.Change {
	r.t.Helper()
	change, err := r.api.PutSubscription(r.context(), name, query)
	r.must(err)
	return change
}

func (r *rig) publish(format string, args ...any) uint64 {
	r.t.Helper()
	sequence, err := r.api.Publish(r.context(), client.Document{Subject: "xml.in", XML: fmt.Appendf(nil, format, args...)})
	r.must(err)
	return sequence
}

// publishMany sends format with each number from first up to end.
func (r *rig) publishMany(format string, first, end int) {
	r.t.Helper()
	ctx, publisher := r.context(), r.api.Publisher()
	for n := first; n < end; n++ {
		r.must(publisher.Publish(ctx, client.Document{Subject: "xml.in", XML: fmt.Appendf(nil, format, n)}))
	}
	r.must(publisher.Flush(ctx))
}

// settle waits until the results of all that is in the log are stored.
func (r *rig) settle() {
	r.t.Helper()
	if r.options.Site.Name != "" { // This follows the documents through the merge.
		r.must(r.command(journal.Record{Kind: journal.Tick}))
	}
	n, last := r.server.node, r.state(wire.LogStream).Last
	servertest.Eventually(r.t, "the partitions have caught up", func() bool {
		return !slices.ContainsFunc(n.Partitions(r.context()), func(p client.Partition) bool { return p.Sequence < last })
	})
}

// command puts a record in force, and returns its refusal.
func (r *rig) command(record journal.Record) error {
	done, err := r.server.node.Log().Submit(r.context(), record)
	return cmp.Or(err, done.Refusal)
}

// onEngine runs a function on the first lane's engine, between two entries.
func (r *rig) onEngine(look func(*core.Engine)) {
	r.t.Helper()
	r.must(r.server.node.BetweenRounds(r.context(), 0, func(p *partition.Partition) { look(p.Lanes()[0].Engine()) }))
}

func (r *rig) state(name string) stream.State {
	r.t.Helper()
	state, err := r.server.link.Stream(name).State(r.context())
	r.must(err)
	return state
}

// stored returns the results and asides in the out stream.
func (r *rig) stored() []wire.Message {
	r.t.Helper()
	r.settle()
	return servertest.Results(r.t, r.server.link.Conn)
}

// wantStored compares the out stream with the XML of results and the reasons of asides.
func (r *rig) wantStored(want ...string) {
	r.t.Helper()
	var got []string
	for _, message := range r.stored() {
		if reason, ok := strings.CutPrefix(message.Subject, wire.AsidePrefix); ok {
			got = append(got, reason)
		} else {
			got = append(got, string(message.Data))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("stored %v, want %v", got, want)
	}
}

func (r *rig) watch(options client.WatchOptions) *client.Watcher {
	r.t.Helper()
	watcher, err := r.api.Watch(r.context(), options)
	r.must(err)
	r.t.Cleanup(watcher.Close)
	return watcher
}

func (r *rig) next(watcher *client.Watcher) client.Message {
	r.t.Helper()
	message, err := watcher.Next(r.context())
	r.must(err)
	return message
}

// holdEngine stops the engine, as a slow subscription would, until release is called.
func (r *rig) holdEngine() (release func()) {
	held, isHeld := make(chan struct{}), make(chan struct{})
	go func(n *node.Node, ctx context.Context) {
		_ = n.BetweenRounds(ctx, 0, func(*partition.Partition) {
			close(isHeld)
			<-held
		})
	}(r.server.node, r.context())
	_, err := task.Receive(r.context(), isHeld)
	r.must(err)
	release = sync.OnceFunc(func() { close(held) })
	r.t.Cleanup(release)
	return release
}

func (r *rig) wantOutput(text string) {
	r.t.Helper()
	servertest.Eventually(r.t, "the server logs "+text, func() bool { return r.hasSaid(text) })
}

func (r *rig) hasSaid(text string) bool {
	return slices.ContainsFunc(r.nodes(), func(r *rig) bool { return strings.Contains(r.output.String(), text) })
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}
