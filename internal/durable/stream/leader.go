package stream

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/durable/task"
)

// deposeTime is how soon a leader that was cut off hears of its successor, once the network is back.
const deposeTime = 2 * time.Second

var errNoLeader = &jetstream.APIError{Code: http.StatusServiceUnavailable, Description: "a replica that knows of no leader has answered"}

// isFromLeader is false for the answer of a replica, which NATS lets give its own state, however old, while it has no leader.
func isFromLeader(c *jetstream.ClusterInfo) bool {
	return c == nil || len(c.Replicas) == 0 ||
		c.Leader != "" && !slices.ContainsFunc(c.Replicas, func(other *jetstream.PeerInfo) bool { return other.Name == c.Leader })
}

// Confirm runs a check that the stream has all it should. In a cluster, only a second failure counts,
// as the first answer may be from a leader that has been replaced.
func (s Stream) Confirm(ctx context.Context, check func() (isWhole bool, err error)) (isWhole bool, err error) {
	isWhole, err = check()
	if isWhole || err != nil || s.Conn.ConnectedClusterName() == "" {
		return isWhole, err
	}
	if !task.Sleep(ctx, deposeTime) {
		return false, context.Cause(ctx)
	}
	return check()
}
