package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// briefCommand is exmlqld with a deadline, so that one which waits for ever fails its test.
func briefCommand(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, "exmlqld", args...)
}

// serveProcess is "exmlqld serve" in a process of its own.
type serveProcess struct {
	command *exec.Cmd
	url     chan string // gets the URL when it is ready, and is closed when its output ends
	output  []string    // may be read after that
}

func startServe(t *testing.T, args ...string) *serveProcess {
	p := &serveProcess{url: make(chan string, 1)}
	p.command = exec.Command("exmlqld", append([]string{"serve", "--http=off", "--log-format=json"}, args...)...)
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--connect=") }) {
		p.command.Args = slices.Insert(p.command.Args, 2, "--listen=127.0.0.1:0")
	}
	output, err := p.command.StderrPipe()
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.command.Process.Kill() })
	go func() {
		defer close(p.url)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.output = append(p.output, lines.Text())
			var event struct{ Message, NATS string }
			if json.Unmarshal(lines.Bytes(), &event) == nil && event.Message == "ready" {
				p.url <- event.NATS
			}
		}
	}()
	return p
}

func (p *serveProcess) connect(t *testing.T) *nats.Conn {
	url, ready := <-p.url
	if !ready {
		t.Fatalf("the server ended:\n%s", strings.Join(p.output, "\n"))
	}
	conn, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// end sends a signal and returns the exit status, which is -1 if the signal killed it.
func (p *serveProcess) end(t *testing.T, signal os.Signal) int {
	if err := p.command.Process.Signal(signal); err != nil {
		t.Error(err)
	}
	for open := true; open; {
		_, open = <-p.url
	}
	_ = p.command.Wait()
	if output := strings.Join(p.output, "\n"); strings.Contains(output, `"level":"error"`) || strings.Contains(output, "exmlqld:") {
		t.Fatalf("the server reported an error:\n%s", output)
	}
	return p.command.ProcessState.ExitCode()
}

const killQueries = `
SUBSCRIPTION paid
WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i/>
SUBSCRIPTION unpaid
WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 150ms CONSTRUCT <unpaid id=$i/>
SUBSCRIPTION fresh
WHERE <order who=$w/> #O, NOT <seen who=$w/> IN TABLE seen CONSTRUCT <fresh who=$w/> SET seen[$w] = <seen who=$w/> FOR 400ms
`

// load sends orders and payments, and remembers what was acknowledged.
type load struct {
	random       *rand.Rand
	orders       int
	acknowledged map[uint64]string
}

func (l *load) document() string {
	switch n := l.random.IntN(100); {
	case n == 0:
		return "<broken"
	case n < 45:
		return fmt.Sprintf(`<pay id="%d"/>`, l.orders-l.random.IntN(50))
	}
	l.orders++
	return fmt.Sprintf(`<batch><order id="%d" who="%d"/><order id="x%[1]d"/></batch>`, l.orders, l.random.IntN(500))
}

// run sends bursts until the connection ends.
func (l *load) run(conn *nats.Conn) {
	inbox := nats.NewInbox()
	acks, err := conn.SubscribeSync(inbox + ".*")
	for sent := []string{}; err == nil; time.Sleep(time.Millisecond) {
		const burst = 40
		for range burst {
			sent = append(sent, l.document())
			_ = conn.PublishRequest("xml.in", fmt.Sprint(inbox, ".", len(sent)-1), []byte(sent[len(sent)-1]))
		}
		for i := 0; i < burst && err == nil; i++ {
			var msg *nats.Msg
			var ack struct{ Seq uint64 }
			if msg, err = acks.NextMsg(servertest.Patience); err == nil && json.Unmarshal(msg.Data, &ack) == nil {
				n, _ := strconv.Atoi(msg.Subject[len(inbox)+1:])
				l.acknowledged[ack.Seq] = sent[n]
			}
		}
	}
}

// TestKills kills a server under load at random moments. $EXMLQLD_TEST_KILLS sets how often.
func TestKills(t *testing.T) {
	t.Run("one engine", func(t *testing.T) { killAtRandom(t, killQueries, servertest.CheckAgainstReplay) })
	t.Run("partitions and priorities", func(t *testing.T) {
		t.Parallel()
		queries := strings.Replace(killQueries, "WITHIN 1h", "WITHIN 1h PRIORITY 1", 1)
		killAtRandom(t, queries, servertest.CheckSetAgainstReplay, "--partitions=2")
	})
}

type replayCheck func(testing.TB, *nats.Conn) (log, out []wire.Message)

func killAtRandom(t *testing.T, text string, check replayCheck, flags ...string) {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("EXMLQLD_TEST_KILLS"), "10"))
	if err != nil {
		t.Fatal(err)
	}
	if testing.Short() {
		kills = 3
	}
	dir := t.TempDir()
	queries := filepath.Join(dir, "kills.exmlql")
	if err := os.WriteFile(queries, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	serve := func(snapshotInterval string) *serveProcess {
		return startServe(t, append(flags, "--data", filepath.Join(dir, "data"), "--grace=0", "--snapshot-interval", snapshotInterval, queries)...)
	}
	work := &load{random: rand.New(rand.NewPCG(1, 2)), acknowledged: map[uint64]string{}}
	var startup time.Duration
	for kill := range kills {
		// Some runs take snapshots all the time, and the others leave a long log to replay.
		began, p := time.Now(), serve([]string{"1ms", "1h"}[kill%2])
		if kill%3 == 2 {
			time.Sleep(rand.N(startup))
			p.end(t, syscall.SIGKILL)
			continue
		}
		conn, stopped := p.connect(t), make(chan struct{})
		startup = time.Since(began)
		go func() {
			defer close(stopped)
			work.run(conn)
		}()
		time.Sleep(20*time.Millisecond + rand.N(300*time.Millisecond))
		if status := p.end(t, syscall.SIGKILL); status != -1 {
			t.Fatalf("the server had ended with status %d:\n%s", status, strings.Join(p.output, "\n"))
		}
		<-stopped
		if kill == 1 {
			time.Sleep(time.Second) // longer than the out stream remembers ids
		}
	}

	p := serve("1h")
	checkAfterKills(t, p.connect(t), work, check)
	if status := p.end(t, syscall.SIGTERM); status != 0 {
		t.Errorf("a clean stop gave the status %d", status)
	}
}

func checkAfterKills(t *testing.T, conn *nats.Conn, work *load, check replayCheck) {
	if _, err := conn.Request("xml.in", []byte("<broken"), servertest.Patience); err != nil { // A short run may have had none.
		t.Fatal(err)
	}
	log, out := check(t, conn)
	for sequence, xml := range work.acknowledged {
		if sequence == 0 || sequence > uint64(len(log)) || string(log[sequence-1].Data) != xml {
			t.Fatalf("%s was acknowledged as entry %d, and is not there", xml, sequence)
		}
	}
	counts := map[string]int{}
	for _, message := range out {
		counts[strings.TrimPrefix(message.Subject, wire.Root)]++
	}
	t.Logf("%d documents acknowledged, %d log entries, stored %v", len(work.acknowledged), len(log), counts)
	if len(counts) != 4 {
		t.Errorf("the load did not reach every subscription: %v", counts)
	}
}

// Each rule is far below its own limit, and together they would take several times the memory.
func TestMemoryIsBounded(t *testing.T) {
	t.Parallel()
	for i, shape := range []string{"--partitions=1", "--partitions=3", "--logs=3", "--site=here", "--cluster", "--connect"} {
		if i == 0 || isLongForm() {
			t.Run(shape, func(t *testing.T) { checkMemoryIsBounded(t, shape) })
		}
	}
}

// startShape starts one server with a flag, or else all that the flag needs.
func startShape(t *testing.T, shape, memory string) (nodes []*serveProcess) {
	switch shape {
	case "--cluster":
		routes := []string{servertest.FreeAddress(t), servertest.FreeAddress(t), servertest.FreeAddress(t)}
		for i, route := range routes {
			args := []string{"--data", t.TempDir(), memory, fmt.Sprint("--node=n", i), shape, route, "--routes", strings.Join(routes, ",")}
			if i == 0 {
				args = append(args, "--partitions=3")
			}
			nodes = append(nodes, startServe(t, args...))
		}
		return nodes
	case "--connect":
		existing, err := natsserver.NewServer(&natsserver.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
		if err != nil {
			t.Fatal(err)
		}
		existing.Start()
		t.Cleanup(func() {
			existing.Shutdown()
			existing.WaitForShutdown()
		})
		servertest.Eventually(t, "NATS is ready", func() bool { return existing.ReadyForConnections(time.Second) })
		shape += "=" + existing.ClientURL()
	}
	return []*serveProcess{startServe(t, "--data", t.TempDir(), memory, shape)}
}

func checkMemoryIsBounded(t *testing.T, shape string) {
	most := 256
	if shape == "--site=here" || shape == "--cluster" || shape == "--connect" { // Buffers for NATS would be half of that.
		most = 512
	}
	nodes := startShape(t, shape, fmt.Sprintf("--max-memory=%dMiB", most))
	api, err := client.New(nodes[0].connect(t), client.Options{})
	for i := 0; i < 20 && err == nil; i++ {
		query := fmt.Sprintf(`WHERE <order>$x</> #O, <pay n="%d"/> #P, #O ; #P WITHIN %dh CONSTRUCT <paid>{concat($x, "%[1]d")}</>`, i, i+1)
		_, err = api.PutSubscription(t.Context(), fmt.Sprint("rule", i), query)
	}
	if err != nil {
		t.Fatal(err)
	}
	order := client.Document{Subject: "xml.in", XML: []byte("<order>" + strings.Repeat("x", 20_000) + "</order>")}
	for n := 0; n < 10_000 && err == nil; n++ {
		_, err = api.Publish(t.Context(), order)
	}
	if shape == "--connect" { // There the log gives up its inputs, a moment later and with no reason.
		servertest.Eventually(t, "documents are refused", func() bool {
			_, refusal := api.Publish(t.Context(), client.Document{Subject: "xml.in", XML: []byte("<small/>")})
			status, _ := api.Status(t.Context())
			err = fmt.Errorf("%w: %s", client.ErrFull, status.Lack)
			return refusal != nil
		})
	}
	if !errors.Is(err, client.ErrFull) || !strings.Contains(err.Error(), "store most are rule") {
		t.Fatalf("publishing has ended with %v", err)
	}
	for i := range 20 {
		if _, err := api.DeleteSubscription(t.Context(), fmt.Sprint("rule", i)); err != nil {
			t.Fatal(err)
		}
	}
	servertest.Eventually(t, "documents are taken again", func() bool {
		_, err := api.Publish(t.Context(), order)
		return err == nil
	})
	for _, p := range nodes {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
		if status == nil || isRaceBuild() {
			break
		}
		peak, _ := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
		if t.Logf("the peak was %d KiB", peak); peak > (most+44)<<10 {
			t.Error("that is over the limit, with the program's own 44 MiB")
		}
	}
}

// isRaceBuild tells a build that takes several times the memory.
func isRaceBuild() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
