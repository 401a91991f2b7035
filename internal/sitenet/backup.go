package sitenet

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/wire"
)

// SnapshotStream holds a site's snapshot.
const SnapshotStream = "OBJ_" + snapshotBucket

// BackUp has export copy a site's snapshot, its log and its intake. In that order, the log has all
// outputs up to the snapshot, and the intake gives the rest. What is owed is left out; see Detach.
func BackUp(ctx context.Context, conn *nats.Conn, export func(stream string) error) error {
	before, err := snapshotID(ctx, conn)
	if err != nil {
		return err
	}
	for _, name := range []string{SnapshotStream, wire.LogStream, wire.SiteStream} {
		if err := export(name); err != nil {
			return err
		}
	}
	after, err := snapshotID(ctx, conn)
	if err == nil && after != before { // the intake has been trimmed to the new one
		err = errors.New("the site's snapshot was replaced while the backup ran; try again, or raise --snapshot-interval")
	}
	return err
}

func snapshotID(ctx context.Context, conn *nats.Conn) (string, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return "", err
	}
	var info *jetstream.ObjectInfo
	store, err := js.ObjectStore(ctx, snapshotBucket)
	if err == nil {
		info, err = store.GetInfo(ctx, snapshotName)
	}
	if err != nil {
		return "", fmt.Errorf("finding the site's snapshot: %w", err)
	}
	return info.NUID, nil
}

// Detach makes a site that has been restored give up its neighbours, which have gone on since the backup.
func Detach(ctx context.Context, js jetstream.JetStream) error {
	if _, err := js.PublishMsg(ctx, site.RestoreMessage()); err != nil {
		return fmt.Errorf("writing to %s: %w", wire.SiteStream, err)
	}
	return nil
}
