package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// A siteProcess is a site in a process of its own.
type siteProcess struct {
	*serveProcess
	t                      *testing.T
	name, data, downstream string
	args                   []string
	conn                   *nats.Conn
	api                    *client.Client
	// cable is its link to its parent.
	cable *cable
}

func startSite(t *testing.T, name string, parent *siteProcess, args ...string) *siteProcess {
	p := &siteProcess{t: t, name: name, data: t.TempDir(), downstream: servertest.FreeAddress(t)}
	p.args = []string{"--site", name, "--data", p.data, "--downstream", p.downstream, "--grace=0", "--min-free=1", "--snapshot-interval=1s"}
	if parent != nil {
		p.cable = newCable(t, parent.downstream)
		p.args = append(p.args, "--upstream", p.cable.Addr().String())
	}
	p.args = append(p.args, args...)
	p.start()
	return p
}

func (p *siteProcess) start() {
	process := startServe(p.t, p.args...)
	p.t.Cleanup(func() {
		_ = process.command.Process.Kill()
		for range process.url { // until its output ends
		}
		if p.t.Failed() {
			p.t.Logf("%s said:\n%s", p.name, strings.Join(process.output, "\n"))
		}
	})
	p.serveProcess, p.conn = process, process.connect(p.t)
	p.api, _ = client.New(p.conn, client.Options{Timeout: servertest.Patience})
}

func (p *siteProcess) killAndStart() {
	p.end(p.t, syscall.SIGKILL)
	p.start()
}

func (p *siteProcess) status() client.Site {
	status, err := p.api.Site(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	return status
}

// await waits until the site's status passes a test, and calls each meanwhile.
func (p *siteProcess) await(what string, each func(), holds func(client.Site) bool) {
	p.t.Helper()
	servertest.Eventually(p.t, what, func() bool {
		if each != nil {
			each()
		}
		time.Sleep(10 * time.Millisecond)
		return holds(p.status())
	})
}

func hasLinks(n int) func(client.Site) bool {
	return func(s client.Site) bool {
		return len(s.Links) == n && len(s.Missing) == 0 && !slices.ContainsFunc(s.Links, func(l client.SiteLink) bool { return !l.Up })
	}
}

func runsAt(name, site string) func(client.Site) bool {
	return func(s client.Site) bool {
		return slices.ContainsFunc(s.Detectors, func(d client.SiteDetector) bool { return d.Subscription == name && d.Site == site })
	}
}

func filtersHere(want ...string) func(client.Site) bool {
	return func(s client.Site) bool {
		i := slices.IndexFunc(s.Links, func(l client.SiteLink) bool { return l.Upstream })
		return slices.Equal(s.Links[i].FiltersHere, want)
	}
}

// subscribe returns once the subscription is in force, which on a busy machine may be after the API has given up.
func (p *siteProcess) subscribe(name, text string) {
	servertest.Eventually(p.t, name+" is added", func() bool {
		_, err := p.api.PutSubscription(p.t.Context(), name, text)
		return err == nil
	})
}

// publish sends n documents, and waits until the last is stored.
func (p *siteProcess) publish(n int, document func(i int) string) {
	for i := range n - 1 {
		_ = p.conn.Publish("xml.in", []byte(document(i)))
	}
	// A site slows its publishers down while a neighbour is behind, by up to a second for a few thousand documents.
	patience := servertest.Patience + time.Duration(n)*time.Millisecond
	if _, err := p.conn.Request("xml.in", []byte(document(n-1)), patience); err != nil {
		p.t.Fatal(err)
	}
}

// awaitMerged waits until the sites have in their logs all that was published so far.
func awaitMerged(sites ...*siteProcess) {
	now := time.Now()
	for _, p := range sites {
		p.await(p.name+" has merged all", nil, func(s client.Site) bool { return s.Merged.After(now) && len(s.Missing) == 0 })
	}
}

func (p *siteProcess) log() (entries []journal.Entry) {
	for _, m := range servertest.Read(p.t, p.conn, wire.LogStream) {
		entry, err := journal.Decode(m)
		if err != nil {
			p.t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

func (p *siteProcess) out() []wire.Message {
	_, out := servertest.CheckAgainstReplay(p.t, p.conn)
	return out
}

// checkAgainstCentral compares a site's results with those of one engine, which gets each site's own documents from its log.
func (p *siteProcess) checkAgainstCentral(sites ...*siteProcess) int {
	awaitMerged(sites...)
	var merged []journal.Entry
	for _, site := range slices.SortedFunc(slices.Values(sites), func(a, b *siteProcess) int { return cmp.Compare(a.name, b.name) }) {
		for _, e := range site.log() {
			isOwnDocument := e.Kind == journal.Document && e.Document.Header[wire.Site][0] == site.name
			if isOwnDocument || site == p && (e.Kind == journal.PutSubscription || e.Kind == journal.DeleteSubscription || e.Kind == journal.Outage) {
				merged = append(merged, e)
			}
		}
	}
	slices.SortStableFunc(merged, func(a, b journal.Entry) int { return a.Merged.At.Compare(b.Merged.At) })
	got, want := map[string][]string{}, map[string][]string{}
	machine := journal.NewMachine(core.Config{OnResult: func(r core.Result) {
		want[r.Subscription] = append(want[r.Subscription], fmt.Sprint(r.Start.Format(time.RFC3339Nano), r.Finish.Format(time.RFC3339Nano), string(r.XML)))
	}})
	for i := range merged {
		_ = machine.Apply(&merged[i])
	}
	if err := machine.Engine().Drain(); err != nil {
		p.t.Fatal(err)
	}
	count := int(machine.Engine().Stats().Results)
	servertest.Eventually(p.t, fmt.Sprint(p.name, " has ", count, " results"), func() bool {
		state, _ := stream.Stream{Conn: p.conn, Name: wire.OutStream}.State(p.t.Context())
		return int(state.Messages) >= count
	})
	for _, m := range p.out() {
		name := m.Header.Get(wire.Subscription)
		got[name] = append(got[name], fmt.Sprint(m.Header.Get(wire.Start), m.Header.Get(wire.Finish), string(m.Data)))
	}
	for name := range got {
		if !slices.Equal(got[name], want[name]) {
			same := 0
			for same < min(len(got[name]), len(want[name])) && got[name][same] == want[name][same] {
				same++
			}
			p.t.Errorf("at %s, after %d equal results, %q gives\n%v\nand a central server\n%v", p.name, same, name, got[name][same:], want[name][same:])
		}
	}
	return count
}

// A cable carries a link over loopback, counts its bytes, and can be cut.
type cable struct {
	net.Listener
	bytes atomic.Int64
	// perByte is the time that it takes for each.
	perByte atomic.Int64
	// jam, while it is locked, holds up all that is sent and breaks no connection.
	jam   sync.RWMutex
	mu    sync.Mutex
	isCut bool
	ends  []net.Conn
	// cutAt, if set, cuts it just after it has carried this text.
	cutAt string
}

func newCable(t *testing.T, to string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &cable{Listener: listener}
	t.Cleanup(func() { _ = listener.Close(); c.cut(true) })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.connect(near, to)
		}
	}()
	return c
}

func (c *cable) connect(near net.Conn, to string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCut {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", to)
	if err != nil {
		_ = near.Close()
		return
	}
	c.ends = append(c.ends, near, far)
	for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(io.MultiWriter(jammed{&c.jam, way[0]}, c), way[1])
			_ = way[0].Close()
		}()
	}
}

type jammed struct {
	jam *sync.RWMutex
	to  io.Writer
}

func (j jammed) Write(data []byte) (int, error) {
	j.jam.RLock()
	defer j.jam.RUnlock()
	return j.to.Write(data)
}

func (c *cable) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	time.Sleep(time.Duration(c.perByte.Load() * int64(len(data))))
	c.mu.Lock()
	isTime := c.cutAt != "" && strings.Contains(string(data), c.cutAt)
	c.mu.Unlock()
	if isTime {
		c.cut(true)
	}
	return len(data), nil
}

func (c *cable) cutAfter(text string) (happened func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cutAt = text
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.isCut
	}
}

func (c *cable) cut(isCut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCut, c.cutAt = isCut, ""; isCut {
		for _, end := range c.ends {
			_ = end.Close()
		}
	}
}
