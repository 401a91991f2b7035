package server

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// existingNATS is a NATS server that is not the embedded one.
type existingNATS struct {
	t       testing.TB
	options natsserver.Options
	server  *natsserver.Server
}

func startNATS(t testing.TB, options natsserver.Options) *existingNATS {
	n := &existingNATS{t: t, options: options}
	n.options.Host, n.options.Port, n.options.NoSigs, n.options.StoreDir = "127.0.0.1", natsserver.RANDOM_PORT, true, cmp.Or(options.StoreDir, t.TempDir())
	n.start()
	t.Cleanup(n.stop)
	return n
}

func (n *existingNATS) start() {
	var err error
	if n.server, err = natsserver.NewServer(n.options.Clone()); err != nil {
		n.t.Fatal(err)
	}
	n.server.Start()
	if !n.server.ReadyForConnections(servertest.Patience) {
		n.t.Fatal("NATS did not start")
	}
	n.options.Port = n.server.Addr().(*net.TCPAddr).Port
}

func (n *existingNATS) stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

func TestRidesOutRestartsOfNATS(t *testing.T) {
	t.Parallel()
	existing := startNATS(t, natsserver.Options{JetStream: true})
	r := startRig(t, Options{Connect: existing.server.ClientURL()})
	r.subscribe("echo", echoQuery)
	for round := range 2 {
		release := r.holdEngine()
		r.publishMany(`<a n="%d"/>`, round*3000, (round+1)*3000)
		release()
		existing.stop() // with results on their way
		existing.start()
		servertest.Eventually(t, "the API answers", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := r.api.Status(ctx)
			return err == nil
		})
	}
	r.subscribe("unpaid", unpaidQuery("1ms"))
	r.publish(`<order id="1"/>`)
	r.next(r.watch(client.WatchOptions{Subscription: "unpaid", FromStart: true}))
	if _, out := servertest.CheckAgainstReplay(t, r.conn); len(out) != 6001 {
		t.Errorf("%d results are stored", len(out))
	}
}

func TestExistingNATSTakesDocumentsWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	existing := startNATS(t, natsserver.Options{JetStream: true})
	r := startRig(t, Options{Connect: existing.server.ClientURL()})
	r.subscribe("echo", echoQuery)
	_, api := r.connect()
	r.stop()
	r.api = api
	r.publish(`<a n="1"/>`)
	r.start()
	r.wantStored(`<b n="1"/>`)
}

func TestSecondServerStandsBy(t *testing.T) {
	t.Parallel()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	a := startRig(t, Options{Connect: url, Node: "a"})
	a.subscribe("paid", paidQuery)
	a.waitForShares(map[string]int{"a": 1})
	b := startRig(t, Options{Connect: url, Node: "b"})
	b.publishMany(`<order id="%d"/>`, 0, 100)
	b.publishMany(`<pay id="%d"/>`, 0, 50)
	_ = newRig(t, Options{Connect: url, Partitions: 2}).refusesToStart("another server is at work")
	a.abort()
	b.publishMany(`<pay id="%d"/>`, 50, 100)
	if _, out := servertest.CheckAgainstReplay(t, b.conn); len(out) != 100 {
		t.Errorf("%d results are stored", len(out))
	}
}

func TestConnectRefusals(t *testing.T) {
	t.Parallel()
	url := startNATS(t, natsserver.Options{Username: "me", Password: "s3cret"}).server.ClientURL()
	for login, want := range map[string]string{"me:s3cret@": "jetstream not enabled", "me:s3cret-not@": "uthorization", "me:s3cret%zz/@": "want URLs"} {
		r := newRig(t, Options{Connect: strings.Replace(url, "//", "//"+login, 1)})
		if text := r.refusesToStart(want).Error() + r.output.String(); strings.Contains(text, "s3cret") {
			t.Errorf("the password shows in %s", text)
		}
	}
}

func startConfiguredNATS(t *testing.T, config string) string {
	options := natsserver.Options{JetStream: true}
	if err := options.ProcessConfigString(config); err != nil {
		t.Fatal(err)
	}
	return startNATS(t, options).server.ClientURL()
}

func TestSettingsOfNATSThatAreRefused(t *testing.T) {
	t.Parallel()
	const account = `no_auth_user: u, accounts { A { users: [{user: u, password: p}], jetstream { %s } } }`
	for want, config := range map[string]string{
		"max_control_line is below 1152": `max_control_line: 1151`,
		"max_bytes_required":             fmt.Sprintf(account, "max_bytes_required: true"),
		"disk_max_stream_bytes":          fmt.Sprintf(account, "disk_max_stream_bytes: 1MB"),
		"max_file":                       fmt.Sprintf(account, "max_file: 1MB"),
	} {
		_ = newRig(t, Options{Connect: startConfiguredNATS(t, config)}).refusesToStart(want)
	}
}

func TestSettingsOfNATSThatAreAdaptedTo(t *testing.T) {
	t.Parallel()
	url := startConfiguredNATS(t, `max_control_line: 1152, jetstream { limits { max_request_batch: 7, duplicate_window: "100ms" } }`)
	r := startRig(t, Options{Connect: url, Partitions: 2})
	r.subscribe("echo", echoQuery+` TO "`+strings.Repeat("x", 1000)+`"`)
	r.publishMany(`<all><a n="%d"/><a n="x"/></all>`, 0, 100)
	r.settle()
	r.stop()
	// The directory is then ahead of a partition, which pulls the log for itself.
	r.offline(func(l *durable.Link) { r.loseChunks(l, snapshotsOf(l, 1, 2), math.MaxInt) })
	r.start()
	r.settle()
	_, out := servertest.CheckSetAgainstReplay(t, r.conn)
	watcher := r.watch(client.WatchOptions{FromStart: true})
	for n := range 200 {
		if m := r.next(watcher); string(m.XML) != string(out[n].Data) {
			t.Fatalf("result %d is watched as %s", n, m.XML)
		}
	}
}

func TestVersionsOfNATS(t *testing.T) {
	for version, isTaken := range map[string]bool{
		"2.9.25": false, "2.11.9": false, "2.12.6": false, "": false, "2.14.0": true, "2.15.0-RC.1": true, "3.0.0": true, natsserver.VERSION: true,
	} {
		if err := checkVersion(version); (err == nil) != isTaken {
			t.Errorf("%s: %v", version, err)
		}
	}
}
