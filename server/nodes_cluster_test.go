package server

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// startNATSCluster returns three servers by name, before they have elected a leader, and their URLs.
func startNATSCluster(t *testing.T) (map[string]*existingNATS, string) {
	var routes []*url.URL
	for range 3 {
		routes = append(routes, &url.URL{Scheme: "nats-route", Host: servertest.FreeAddress(t)})
	}
	servers, urls := map[string]*existingNATS{}, []string{}
	for i, route := range routes {
		host, digits, _ := net.SplitHostPort(route.Host)
		port, _ := strconv.Atoi(digits)
		name := fmt.Sprint("n", i)
		servers[name] = startNATS(t, natsserver.Options{
			JetStream: true, ServerName: name, Routes: routes, Cluster: natsserver.ClusterOpts{Name: "existing", Host: host, Port: port},
		})
		urls = append(urls, servers[name].server.ClientURL())
	}
	return servers, strings.Join(urls, ",")
}

// replicated waits until all three servers have a stream, and returns its leader.
func (r *rig) replicated(name string) (leader string) {
	r.t.Helper()
	servertest.Eventually(r.t, name+" has three replicas", func() bool {
		s, err := r.server.link.JS.Stream(r.context(), name)
		if err != nil {
			return false
		}
		info := s.CachedInfo().Cluster
		leader = info.Leader
		return leader != "" && len(info.Replicas) == 2 && info.Replicas[0].Current && info.Replicas[1].Current
	})
	return leader
}

func TestNodesOnAnExistingCluster(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for elections")
	}
	t.Parallel()
	servers, urls := startNATSCluster(t)
	a := startRig(t, Options{Connect: urls, Node: "twin", Partitions: 4, Replicas: 3})
	b := startRig(t, Options{Connect: urls, Node: "twin"})
	a.subscribe("paid", paidQuery)
	b.subscribe("unpaid", unpaidQuery("300ms"))
	a.publishMany(`<order id="%d"/>`, 0, 200)
	servertest.Eventually(t, "nodes of one name have a share each", func() bool {
		return a.gauge("exmlqld_partitions") == 2 && b.gauge("exmlqld_partitions") == 2
	})
	for _, name := range []string{wire.LogStream, wire.StateStream, wire.NodeStream} {
		b.replicated(name)
	}

	// A node that comes during the election has not been told that this is a cluster.
	servers[b.replicated(wire.OutStream)].stop()
	a.abort()
	c := startRig(t, Options{Connect: urls, Node: "c"})
	for n := range 50 {
		servertest.Eventually(t, "a payment is taken", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := c.api.Publish(ctx, client.Document{Subject: "xml.in", XML: fmt.Appendf(nil, `<pay id="%d"/>`, n)})
			return err == nil
		})
	}
	c.waitForShares(map[string]int{"twin": 2, "c": 2})
	servertest.Eventually(t, "all timers have fired", func() bool { return c.subscription("unpaid").Stored == 0 })
	servertest.CheckSetAgainstReplay(t, c.conn)
	if s := c.subscription("paid"); s.Results != 50 {
		t.Errorf("the counters are %+v", s)
	}
}

func TestReplicasFollowTheFlag(t *testing.T) {
	t.Parallel()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	_ = newRig(t, Options{Connect: url, Replicas: 3}).refusesToStart("3 replicas need as many nodes")

}

func (r *rig) gauge(name string) (value float64) {
	r.server.node.Gauges(r.context(), func(found, _ string, v float64) {
		if found == name {
			value = v
		}
	})
	return value
}
