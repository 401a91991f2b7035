package server

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// A shape is a kind of server. Most promises hold for all of them.
type shape int

const (
	oneServer shape = iota
	withPartitions
	withLogs
	aSite
	onExistingNATS
	aCluster
	aClusterWithLogs
)

var (
	oneDisk = []shape{oneServer, withPartitions, withLogs, aSite}
	// embedded has each way of taking documents. Behind that, the two kinds of cluster are the same, and slow to start.
	embedded  = slices.Concat(oneDisk, []shape{aCluster, aClusterWithLogs})
	allShapes = slices.Concat(oneDisk, []shape{aCluster, onExistingNATS})
)

func (s shape) String() string {
	return [...]string{"one server", "partitions", "logs", "site", "existing NATS", "cluster", "cluster with logs"}[s]
}

func isLongForm() bool { return !testing.Short() && os.Getenv("EXMLQLD_TEST_CLUSTER") != "" }

// onShapes runs a test on a started server of each shape. The plain form of the tests takes only the first.
func onShapes(t *testing.T, shapes []shape, options Options, test func(*rig)) {
	t.Parallel()
	if !isLongForm() {
		shapes = shapes[:1]
	}
	for _, s := range shapes {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			r := s.rig(t, options)
			r.start()
			test(r)
		})
	}
}

func (s shape) rig(t *testing.T, options Options) *rig {
	options.Subscriptions = maps.Clone(options.Subscriptions)
	switch s {
	case withPartitions, aCluster:
		options.Partitions = 3
	case withLogs, aClusterWithLogs:
		options.Logs = 3
	case aSite:
		options.Site = SiteOptions{Name: "here", Timeout: minSiteTimeout}
	case onExistingNATS:
		options.Connect = startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	case oneServer:
	}
	if s < aCluster {
		return newRig(t, options)
	}
	options.Routes = []string{servertest.FreeAddress(t), servertest.FreeAddress(t), servertest.FreeAddress(t)}
	options.Node, options.Cluster = "n0", options.Routes[0]
	var peers []*rig
	for i, route := range options.Routes[1:] {
		own := options
		own.Node, own.Cluster, own.Partitions, own.Logs, own.Subscriptions = fmt.Sprint("n", i+1), route, 0, 0, nil
		peers = append(peers, newRig(t, own))
	}
	first := newRig(t, options) // It is cleaned up first, and stops the others.
	first.peers = peers
	return first
}

// onNodes runs a function for all of a cluster's nodes at once, as none can start or stop well without the others.
func (r *rig) onNodes(do func(*rig) error) {
	r.t.Helper()
	nodes := r.nodes()
	failures := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() { failures[i] = do(node) })
	}
	all.Wait()
	r.must(errors.Join(failures...))
}

func (r *rig) nodes() []*rig { return append([]*rig{r}, r.peers...) }

// awaitCluster waits until each node of a cluster has its partition.
func (r *rig) awaitCluster() {
	r.t.Helper()
	servertest.Eventually(r.t, "each node has a partition", func() bool {
		return !slices.ContainsFunc(r.nodes(), func(r *rig) bool { return r.gauge("exmlqld_partitions") != 1 || r.server.node.WhyNotReady() != "" })
	})
}
