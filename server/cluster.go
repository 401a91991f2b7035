package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

const (
	// maxPartitions keeps their batches within what NATS lets be open on one stream.
	maxPartitions   = 32
	maxReplicas     = 5
	clusterReplicas = 3
	// attemptTimeout is short, as a request to a leader that has died gets no answer, and its successor may be there.
	attemptTimeout = 2 * time.Second
	// nodeFile holds the name of the node whose data folder this is.
	nodeFile = "node"
)

// checkFolderRole keeps a folder to its kind of server, since a cluster deletes the streams that it does not know.
func (s *Server) checkFolderRole() error {
	dir := s.options.DataDir
	name, err := os.ReadFile(filepath.Join(dir, nodeFile))
	switch isNodes := !errors.Is(err, fs.ErrNotExist); {
	case isNodes && err != nil:
		return fmt.Errorf("the data folder: %w", err)
	case isNodes && (s.options.Cluster == "" || string(name) != s.options.Node):
		return fmt.Errorf("the data in %s belongs to the node %s of a cluster; start it with --cluster, --routes and --node %[2]s", dir, name)
	case isNodes || s.options.Cluster == "":
		return nil
	case len(accountsWithLog(dir)) > 0:
		return fmt.Errorf("the data in %s is a single server's; name a new folder with --data, and this one with --grow-from", dir)
	}
	return os.WriteFile(filepath.Join(dir, nodeFile), []byte(s.options.Node), 0o600)
}

func accountsWithLog(dir string) (accounts []string) {
	store := filepath.Join(dir, "jetstream")
	for _, account := range folderNames(store) {
		if slices.Contains(folderNames(filepath.Join(store, account, "streams")), wire.LogStream) {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// fitReplicas tells a link what kind of NATS it has reached.
func (l *link) fitReplicas(o *Options) {
	l.replicas = o.Replicas
	l.isClustered = o.Cluster != "" || o.Replicas > 1 || o.Connect != "" && l.conn.ConnectedClusterName() != ""
	if o.Cluster != "" {
		l.leastReplicas = clusterReplicas
	}
}

// replicasFor never lowers a stream's replicas by default, as another node may have been given more.
func (l *link) replicasFor(existing jetstream.StreamConfig) int {
	return cmp.Or(l.replicas, max(existing.Replicas, l.leastReplicas))
}

// explainReplicas puts NATS's refusal of a number of replicas in the terms of the flags.
func explainReplicas(err error, replicas int) error {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if ok && slices.Contains([]natsserver.ErrorIdentifier{natsserver.JSClusterNoPeersErrF, natsserver.JSStreamReplicasNotSupportedErr},
		natsserver.ErrorIdentifier(refusal.ErrorCode)) {
		return fmt.Errorf("%d replicas need as many nodes with room; start more, or lower --replicas: %w", replicas, err)
	}
	return err
}

// whyNodeIsNotReady lets a rolling restart wait until the loss of the next node costs no majority.
func (s *Server) whyNodeIsNotReady() string {
	switch {
	case s.node.leases.IsCutOff():
		return "cut off from the majority of the cluster"
	case s.options.Cluster != "" && !s.embedded.hasCaughtUp.Load():
		return "its replicas are catching up"
	}
	return ""
}

// awaitReplicas ends when they have been current once. NATS calls them behind whenever it is a millisecond late.
func (e *embedded) awaitReplicas(ctx context.Context) error {
	for e.nats.Healthz(nil).Error != "" {
		if _, err := receive(ctx, time.After(keepInterval/5)); err != nil {
			return err
		}
	}
	e.hasCaughtUp.Store(true)
	return nil
}

var errNoSystem = errors.New("the system has yet to be created, by a node with --partitions")

// openSystem makes or joins the streams.
func (s *Server) openSystem(ctx context.Context) error {
	if s.options.GrowFrom != "" {
		if err := s.grow(ctx); err != nil {
			return fmt.Errorf("growing from %s: %w", s.options.GrowFrom, err)
		}
	}
	return s.whileStarting(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 4*attemptTimeout)
		defer cancel()
		if s.options.Cluster != "" && s.options.Partitions == 0 {
			if found, err := s.findSystem(ctx); !found {
				return cmp.Or(err, errNoSystem)
			}
		}
		return s.openStreams(ctx)
	})
}

// findSystem reports whether there is a divided one to join. One that is growing gets its log last.
func (s *Server) findSystem(ctx context.Context) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	d, err := readDivision(ctx, s.link.stream(wire.StateStream))
	if d != nil {
		_, err = s.link.stream(wire.LogStream).State(ctx)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return d != nil && err == nil, err
}

// joinOrClaim waits out an election, during which a node would take itself for a single server.
func (s *Server) joinOrClaim(ctx context.Context) error {
	var found bool
	err := s.whileStarting(ctx, func(ctx context.Context) (err error) {
		found, err = s.findSystem(ctx)
		return err
	})
	if found || err != nil && s.link.isClustered { // A divided system takes any number of nodes.
		return err
	}
	return s.claimAccount(ctx) // Setting up the streams says better what is wrong with a single NATS.
}
