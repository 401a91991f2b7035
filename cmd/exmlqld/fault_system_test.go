//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const (
	tradeQuery = `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i/>`
	// attempt is how long a request waits for a NATS that may have no leader.
	attempt = time.Second
)

// A system is real processes in one shape, with a client that knows which results it is owed.
type system struct {
	t *testing.T
	// servers run exmlqld, stores hold its streams, and members are these and any other sites.
	servers, stores, members []*member
	// cables are those of a cluster's routes, under the two members that each joins.
	cables map[*member][]*cable
	// Orders are published on far, and all else on conn.
	conn, far *nats.Conn
	// isDivided says that results are not in the log's order, and isScarred that a replay can no longer give them.
	isDivided, isScarred bool

	mu     sync.Mutex
	orders int
	owed   map[string]bool
}

func alone(t *testing.T, args ...string) *system {
	all := []*member{newServer(t, "server", args...)}
	return &system{t: t, servers: all, stores: all, members: all, isDivided: len(args) > 0}
}

func site(t *testing.T) *system {
	link := servertest.FreeAddress(t)
	s := alone(t, "--site=centre", "--downstream", link, patient, "--site-friction=1000000")
	s.members = append(s.members, newServer(t, "branch", "--site=branch", "--upstream", link, patient))
	s.isDivided = false
	return s
}

// threeNodes reach each other only through cables, since the address that each advertises takes no connection.
func threeNodes(t *testing.T, args ...string) *system {
	s := &system{t: t, cables: map[*member][]*cable{}, isDivided: true}
	nowhere := newCable(t, "")
	nowhere.cut(true)
	config := writeFile(t, "nats.conf", fmt.Sprintf("cluster { advertise: %q }", nowhere.Addr()))
	addresses := map[*member]string{}
	for _, name := range []string{"a", "b", "c"} {
		m := newServer(t, name, append(args, "--nats-config", config, "--partitions=3")...)
		s.members, addresses[m] = append(s.members, m), servertest.FreeAddress(t)
	}
	for _, from := range s.members {
		from.args = append(from.args, "--cluster", addresses[from])
		for to, address := range addresses {
			if to != from {
				c := newCable(t, address)
				from.args = append(from.args, "--routes", c.Addr().String())
				s.cables[from], s.cables[to] = append(s.cables[from], c), append(s.cables[to], c)
			}
		}
	}
	s.servers, s.stores = s.members, s.members
	return s
}

func threeNodesWithLogs(t *testing.T) *system {
	if !isLongForm() {
		t.Skip("it is one more cluster")
	}
	return threeNodes(t, "--logs=3")
}

func onReplicatedNATS(t *testing.T) *system {
	s := &system{t: t}
	routes := []string{servertest.FreeAddress(t), servertest.FreeAddress(t), servertest.FreeAddress(t)}
	for i, route := range routes {
		m := newMember(t, fmt.Sprint("nats", i))
		m.args = []string{"fragile-nats", writeFile(t, "nats.conf", fmt.Sprintf(
			`server_name: %s, listen: %q, jetstream { store_dir: %q }, cluster { name: existing, listen: %q, routes: ["nats://%s"] }`,
			m.name, m.listen, m.data, route, strings.Join(routes, `", "nats://`)))}
		s.stores = append(s.stores, m)
	}
	s.servers = []*member{newServer(t, "server", "--connect", urlsOf(s.stores...), "--replicas=3")}
	s.members = slices.Concat(s.stores, s.servers)
	return s
}

func urlsOf(members ...*member) string {
	var urls []string
	for _, m := range members {
		urls = append(urls, "nats://"+m.listen)
	}
	return strings.Join(urls, ",")
}

func (s *system) isReplicated() bool { return len(s.stores) > 1 }

func (s *system) connect(members ...*member) *nats.Conn {
	conn, err := nats.Connect(urlsOf(members...), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	s.must(err)
	s.t.Cleanup(conn.Close)
	return conn
}

func (s *system) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// begin starts the system. It has a priority for a while, which once made a server another kind of server for good.
func (s *system) begin() {
	s.owed = map[string]bool{}
	s.startStopped()
	s.conn = s.connect(s.stores...)
	s.far = s.conn
	if last := s.members[len(s.members)-1]; !slices.Contains(s.servers, last) {
		s.far = s.connect(last)
		if slices.Contains(last.args, "--upstream") { // The centre does not wait for a site that it has never met.
			s.until("the branch has joined", func() bool {
				status, err := s.api(s.conn).Site(s.t.Context())
				return err == nil && hasLinks(1)(status)
			})
		}
	}
	s.subscribe("urgent", `WHERE <pay/> PRIORITY 1`)
	s.subscribe("paid", tradeQuery)
	if !s.isDivided {
		s.succeed("a subscription is removed", func(ctx context.Context) error {
			_, err := s.api(s.conn).DeleteSubscription(ctx, "urgent")
			return err
		})
	}
}

func (s *system) api(conn *nats.Conn) *client.Client {
	api, _ := client.New(conn, client.Options{}) // The options are sound.
	return api
}

func (s *system) subscribe(name, query string) {
	s.succeed(name+" is added", func(ctx context.Context) error {
		_, err := s.api(s.conn).PutSubscription(ctx, name, query)
		return err
	})
}

// until fails at once if a member ends by itself.
func (s *system) until(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * servertest.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		for _, m := range s.members {
			if m.hasEnded() && !m.isStopped {
				s.t.Fatalf("%s ended before %s", m.name, what)
			}
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (s *system) succeed(what string, try func(context.Context) error) {
	s.t.Helper()
	s.until(what, func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 3*attempt)
		defer cancel()
		return try(ctx) == nil
	})
}

func (s *system) startStopped() {
	s.t.Helper()
	for _, m := range s.members {
		if !m.isStopped {
			continue
		}
		m.start()
		if m.http == "" { // A server does not start before the NATS that it connects to.
			s.succeed(m.name+" listens", func(context.Context) error {
				conn, err := nats.Connect(urlsOf(m))
				conn.Close()
				return err
			})
		}
	}
	s.until("all are ready", func() bool {
		return !slices.ContainsFunc(s.members, func(m *member) bool { return m.http != "" && !m.isReady() })
	})
}

// stream waits until all replicas of a stream are current.
func (s *system) stream(name string) (info *jetstream.StreamInfo) {
	s.t.Helper()
	js, _ := jetstream.New(s.conn)
	s.succeed(name+" is whole", func(ctx context.Context) error {
		found, err := js.Stream(ctx, name)
		if err != nil {
			return err
		}
		info = found.CachedInfo()
		isBehind := func(p *jetstream.PeerInfo) bool { return !p.Current || p.Lag > 0 }
		if s.isReplicated() && (len(info.Cluster.Replicas) != 2 || slices.ContainsFunc(info.Cluster.Replicas, isBehind)) {
			return errors.New("a replica is behind")
		}
		return nil
	})
	return info
}

func (s *system) leaderOf(name string) *member {
	if !s.isReplicated() {
		return s.stores[0]
	}
	leader := s.stream(name).Cluster.Leader
	return s.stores[slices.IndexFunc(s.stores, func(m *member) bool { return m.name == leader })]
}

// publish sends a document again until it is acknowledged, as the manual says to.
func (s *system) publish(ctx context.Context, conn *nats.Conn, xml string) (isStored bool) {
	id := rand.Text()
	document := client.Document{Subject: "xml.in." + id[:1], XML: []byte(xml), Header: nats.Header{nats.MsgIdHdr: {id}}}
	for ctx.Err() == nil {
		try, cancel := context.WithTimeout(ctx, attempt)
		_, err := s.api(conn).Publish(try, document)
		cancel()
		if err == nil {
			return true
		}
		time.Sleep(20 * time.Millisecond)
	}
	return false
}

// order publishes some orders, and returns what pays them. Either may run on any goroutine.
func (s *system) order(conn *nats.Conn) (pay func(*nats.Conn)) {
	const count = 6
	send := func(conn *nats.Conn, element string, first int) {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*servertest.Patience)
		defer cancel()
		var xml strings.Builder
		for id := first; id < first+count; id++ {
			fmt.Fprintf(&xml, `<%s id="%d"/>`, element, id)
		}
		if !s.publish(ctx, conn, "<all>"+xml.String()+"</all>") && s.t.Context().Err() == nil {
			s.t.Errorf("%s %d was never acknowledged", element, first)
		}
	}
	s.mu.Lock()
	first := s.orders
	s.orders += count
	s.mu.Unlock()
	send(conn, "order", first)
	return func(conn *nats.Conn) {
		send(conn, "pay", first)
		s.mu.Lock()
		defer s.mu.Unlock()
		for id := first; id < first+count; id++ {
			s.owed[fmt.Sprintf(`<paid id="%d"/>`, id)] = true
		}
	}
}

// trade publishes orders and payments until stop, which waits for the last to be acknowledged.
func (s *system) trade(orders, payments *nats.Conn) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	s.order(orders)(payments)
	running.Go(func() {
		for task.Sleep(ctx, 10*time.Millisecond) {
			s.order(orders)(payments)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

// results returns what is stored now, or nothing while that cannot be read.
func (s *system) results() (found []wire.Message) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*attempt)
	defer cancel()
	out := stream.Stream{Conn: s.conn, Name: wire.OutStream}
	if state, err := out.State(ctx); err == nil {
		_, _ = out.Read(ctx, state.First, state.Last, func(m wire.Message) error {
			found = append(found, m)
			return nil
		})
	}
	return found
}

// awaitResults waits for the result of every payment that has been acknowledged so far. None may be stored twice.
func (s *system) awaitResults() {
	s.t.Helper()
	s.mu.Lock()
	owed := slices.Collect(maps.Keys(s.owed))
	s.mu.Unlock()
	s.until("all payments have their results", func() bool {
		stored := map[string]bool{}
		for _, m := range s.results() {
			if m.Header.Get(wire.Subscription) == "paid" && stored[string(m.Data)] {
				s.t.Fatalf("%s is stored twice", m.Data)
			}
			stored[string(m.Data)] = true
		}
		return !slices.ContainsFunc(owed, func(xml string) bool { return !stored[xml] })
	})
}

func (s *system) asides(reason core.Reason) []wire.Message {
	return slices.DeleteFunc(s.results(), func(m wire.Message) bool { return m.Subject != wire.AsidePrefix+string(reason) })
}

func (s *system) checkAgainstReplay() {
	s.t.Helper()
	s.stream(wire.LogStream)
	s.stream(wire.OutStream)
	if s.isDivided {
		servertest.CheckSetAgainstReplay(s.t, s.conn)
	} else {
		servertest.CheckAgainstReplay(s.t, s.conn)
	}
}

// count returns how often the servers have logged a text.
func (s *system) count(text string) (n int) {
	for _, m := range s.servers {
		n += strings.Count(m.said(), text)
	}
	return n
}
