package sitenet

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/stream"
)

// SnapshotStream holds a site's snapshot.
const SnapshotStream = "OBJ_" + snapshotBucket

// BackUp has export copy a site's snapshot, its log and its intake. In that order, the log has all
// outputs up to the snapshot, and the intake gives the rest. What is owed is left out; see Detach.
func BackUp(ctx context.Context, conn *nats.Conn, export func(name string) error) error {
	snapshots := stream.Stream{Conn: conn, Name: SnapshotStream}
	before, err := snapshots.State(ctx)
	if err != nil {
		return err
	}
	for _, name := range []string{SnapshotStream, wire.LogStream, wire.SiteStream} {
		if err := export(name); err != nil {
			return err
		}
	}
	after, err := snapshots.State(ctx)
	if err == nil && after.Last != before.Last { // the intake has been trimmed to the new one
		err = errors.New("the site's snapshot was replaced while the backup ran; try again, or raise --snapshot-interval")
	}
	return err
}

// Detach makes a site that has been restored give up its neighbours, which have gone on since the backup.
func Detach(ctx context.Context, js jetstream.JetStream) error {
	if _, err := js.PublishMsg(ctx, site.RestoreMessage()); err != nil {
		return fmt.Errorf("writing to %s: %w", wire.SiteStream, err)
	}
	return nil
}
