//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const clusterQueries = killQueries + `
SUBSCRIPTION probe
WHERE <probe k=$k round=$r/> BY $k PRIORITY 1 CONSTRUCT <round>$r</round> TO "$k"
`

const (
	clusterPartitions = 4
	// probeKeys are enough for every partition to have one.
	probeKeys = 12
	// resumeWithin is the promise, which only the long form holds a busy machine to.
	resumeWithin = 15 * time.Second
)

// cluster is a system of real processes under load.
type cluster struct {
	*testing.T
	dir    string
	routes []string
	nodes  map[string]*serveProcess
	conns  map[string]*nats.Conn

	mu           sync.Mutex
	usable       []*nats.Conn
	lastAvoided  *nats.Conn // stands in while no node is up
	acknowledged map[uint64]string
	rounds       int
}

func (c *cluster) launch(name string, args ...string) {
	c.nodes[name] = startServe(c.T, append(args, "--data", filepath.Join(c.dir, name), "--node", name, "--grace=0", "--snapshot-interval=2s",
		"--cluster", c.routes[name[0]-'a'], "--routes", strings.Join(c.routes[:3], ","))...)
}

func (c *cluster) admit(name string) {
	c.conns[name] = c.nodes[name].connect(c.T)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usable = append(c.usable, c.conns[name])
}

func (c *cluster) avoid(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastAvoided = c.conns[name]
	c.usable = slices.DeleteFunc(c.usable, func(conn *nats.Conn) bool { return conn == c.conns[name] })
}

func (c *cluster) anyNode() *nats.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.usable) == 0 {
		return c.lastAvoided
	}
	return c.usable[rand.IntN(len(c.usable))]
}

func (c *cluster) api() *client.Client {
	api, err := client.New(c.anyNode(), client.Options{Timeout: 3 * time.Second})
	if err != nil {
		c.Fatal(err)
	}
	return api
}

func (c *cluster) publish(conn *nats.Conn, xml string) (stored bool) {
	js, _ := jetstream.New(conn)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	ack, err := js.Publish(ctx, "xml.in", []byte(xml))
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.acknowledged[ack.Sequence] = xml
	}
	return err == nil
}

func (c *cluster) startLoad() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for work := (load{random: rand.New(rand.NewPCG(1, 2))}); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			c.publish(c.anyNode(), work.document())
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	c.Cleanup(stop)
	return stop
}

func (c *cluster) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(3 * servertest.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("waited in vain until %s", what)
		}
	}
}

// waitForBalance returns the node of each partition, once they are shared evenly among the usable ones.
func (c *cluster) waitForBalance() (owners []string) {
	c.until("the partitions are shared out", func() bool {
		status, _ := c.api().Status(c.Context())
		counts := map[string]int{}
		owners = nil
		for _, p := range status.Partitions {
			owners = append(owners, p.Node)
			counts[p.Node]++
		}
		return counts[""] == 0 && len(counts) == len(c.usable)
	})
	return owners
}

func probes(round, keys int) string {
	var xml strings.Builder
	for k := range keys {
		fmt.Fprintf(&xml, `<probe k="%d" round="%d"/>`, k, round)
	}
	return "<all>" + xml.String() + "</all>"
}

// waitForResults waits until every partition has stored a result of a document that is sent from now on.
func (c *cluster) waitForResults(after string) {
	began := time.Now()
	c.rounds++
	c.until("a document is taken after "+after, func() bool { return c.publish(c.anyNode(), probes(c.rounds, probeKeys)) })
	for k := range probeKeys {
		c.until("results resume after "+after, func() bool {
			ctx, cancel := context.WithTimeout(c.Context(), time.Second)
			defer cancel()
			last, _ := stream.Stream{Conn: c.anyNode(), Name: wire.OutStream}.LastOn(ctx, fmt.Sprint(wire.OutPrefix, "probe.", k))
			return string(last.Data) == fmt.Sprintf("<round>%d</round>", c.rounds)
		})
	}
	took := time.Since(began).Round(100 * time.Millisecond)
	c.Logf("results resumed %v after %s", took, after)
	if took > resumeWithin {
		c.Errorf("that is more than %v", resumeWithin)
	}
}

func (c *cluster) leaderOf(name string) (leader string) {
	c.until(name+" has a leader, and its replicas are current", func() bool {
		js, _ := jetstream.New(c.anyNode())
		s, err := js.Stream(c.Context(), name)
		if err != nil {
			return false
		}
		info := s.CachedInfo().Cluster
		leader = info.Leader
		return leader != "" && len(info.Replicas) == 2 && !slices.ContainsFunc(info.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	})
	return leader
}

func (c *cluster) stop(name string, signal syscall.Signal) {
	c.avoid(name)
	p := c.nodes[name]
	_ = p.command.Process.Signal(signal)
	for open := true; open; {
		_, open = <-p.url
	}
	if err := p.command.Wait(); err != nil && signal == syscall.SIGTERM || p.command.ProcessState.ExitCode() > 0 {
		c.Errorf("node %s ended with %v", name, err)
	}
	if delete(c.nodes, name); c.Failed() || os.Getenv("EXMLQLD_TEST_OUTPUT") != "" {
		c.Logf("the output of node %s:\n%s", name, strings.Join(p.output, "\n"))
	}
}

func (c *cluster) bringBack(name string) {
	c.launch(name)
	c.admit(name)
	c.waitForBalance()
}

// waitForReplicas lets the next fault be the only one.
func (c *cluster) waitForReplicas() {
	for _, name := range []string{wire.LogStream, wire.OutStream, wire.StateStream, wire.NodeStream} {
		c.leaderOf(name)
	}
}

func (c *cluster) killOwner() {
	owner := c.waitForBalance()[0]
	c.stop(owner, syscall.SIGKILL)
	c.waitForResults("SIGKILL of an owner")
	c.bringBack(owner)
}

// killLeaderInBatch kills at the sight of the first results of a long batch, which plain subscribers get before it is stored.
func (c *cluster) killLeaderInBatch() {
	leader := c.leaderOf(wire.OutStream)
	c.avoid(leader)
	conn, seen := c.anyNode(), make(chan struct{})
	kill := sync.OnceFunc(func() {
		_ = c.nodes[leader].command.Process.Kill()
		close(seen)
	})
	watching, _ := conn.Subscribe(wire.OutPrefix+"probe.*", func(*nats.Msg) { kill() })
	defer func() { _ = watching.Unsubscribe() }()
	c.until("a long batch is caused", func() bool { return c.publish(conn, probes(0, 4000)) })
	<-seen
	c.stop(leader, syscall.SIGKILL)
	c.waitForResults("SIGKILL of the results' leader")
	c.bringBack(leader)
}

func (c *cluster) pause() {
	owner := c.waitForBalance()[1]
	c.avoid(owner)
	_ = c.nodes[owner].command.Process.Signal(syscall.SIGSTOP)
	c.waitForResults("SIGSTOP")
	_ = c.nodes[owner].command.Process.Signal(syscall.SIGCONT)
	c.waitForResults("SIGCONT")
	c.mu.Lock()
	c.usable = append(c.usable, c.conns[owner])
	c.mu.Unlock()
	c.waitForBalance()
}

func (c *cluster) restartInTurn() {
	for _, name := range []string{"a", "b", "c"} {
		c.waitForReplicas()
		c.stop(name, syscall.SIGTERM)
		c.waitForResults("SIGTERM of " + name)
		c.bringBack(name)
	}
}

func (c *cluster) join() {
	c.bringBack("d")
	c.waitForResults("a node joined")
}

// growFromSingleServer starts three nodes on the data of a server that was killed with matches in progress.
func (c *cluster) growFromSingleServer() {
	old, queries := filepath.Join(c.dir, "single"), filepath.Join(c.dir, "all.exmlql")
	if err := os.WriteFile(queries, []byte(killQueries), 0o600); err != nil {
		c.Fatal(err)
	}
	single := startServe(c.T, "--data", old, queries)
	conn := single.connect(c.T)
	for n := range 40 {
		c.publish(conn, fmt.Sprintf(`<order id="early%d"/>`, n))
	}
	c.isRepeat(conn)
	sent := time.Now()
	single.end(c.T, syscall.SIGKILL)
	if err := os.WriteFile(queries, []byte(clusterQueries), 0o600); err != nil {
		c.Fatal(err)
	}
	c.launch("a", fmt.Sprint("--partitions=", clusterPartitions), "--grow-from", old, queries)
	c.launch("b")
	c.launch("c")
	for _, name := range []string{"a", "b", "c"} {
		c.admit(name)
	}
	if !c.isRepeat(c.anyNode()) && time.Since(sent) < time.Minute {
		c.Error("the cluster does not know an id from before it grew")
	}
}

// isRepeat publishes one document under the same id each time.
func (c *cluster) isRepeat(conn *nats.Conn) (isDuplicate bool) {
	js, _ := jetstream.New(conn)
	c.until("a document with an id is taken", func() bool {
		ack, err := js.Publish(c.Context(), "xml.in", []byte("<other/>"), jetstream.WithMsgID("once"))
		isDuplicate = err == nil && ack.Duplicate
		return err == nil
	})
	return isDuplicate
}

// TestCluster grows a cluster, and changes its nodes and subscriptions under load. It needs $EXMLQLD_TEST_CLUSTER.
func TestCluster(t *testing.T) {
	if testing.Short() || !isLongForm() {
		t.Skip("it waits for elections")
	}
	t.Parallel()
	c := &cluster{T: t, dir: t.TempDir(), nodes: map[string]*serveProcess{}, conns: map[string]*nats.Conn{}, acknowledged: map[uint64]string{}}
	for range 4 {
		c.routes = append(c.routes, servertest.FreeAddress(t))
	}
	defer func() {
		for name := range c.nodes {
			c.stop(name, syscall.SIGKILL)
		}
	}()
	c.growFromSingleServer()
	stopLoad := c.startLoad()
	c.waitForBalance()
	c.waitForResults("the start")
	stopChurn := c.startChurn()
	for _, fault := range []func(){c.killLeaderInBatch, c.killOwner, c.pause, c.restartInTurn, c.killAll, c.replaceDisk, c.join} {
		c.waitForReplicas()
		fault()
	}
	for n := range 40 {
		c.until("a payment is taken", func() bool { return c.publish(c.anyNode(), fmt.Sprintf(`<pay id="early%d"/>`, n)) })
	}
	stopChurn()
	stopLoad()
	c.checkResults()
}

func (c *cluster) checkResults() {
	log, out := servertest.CheckSetAgainstReplay(c.T, c.anyNode())
	for sequence, xml := range c.acknowledged {
		if sequence > uint64(len(log)) || string(log[sequence-1].Data) != xml {
			c.Fatalf("%.80s was acknowledged as entry %d, and is not there", xml, sequence)
		}
	}
	counts := map[string]uint64{}
	for _, message := range out {
		counts[message.Header.Get(wire.Subscription)]++
	}
	c.Logf("%d documents acknowledged, %d log entries, stored %v", len(c.acknowledged), len(log), counts)
	for range 4 { // Each time, any node may answer.
		if paid, err := c.api().Subscription(c.Context(), "paid"); err != nil || paid.Results != counts["paid"] || paid.Results < 40 {
			c.Errorf("%d are stored, and the API gives %+v, %v", counts["paid"], paid, err)
		}
	}
}
