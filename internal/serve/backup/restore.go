package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/site"
)

// Restore makes the streams from a backup, or none of them. It calls beforeLog, if set, when only the log is still to come.
func Restore(ctx context.Context, link *durable.Link, backup io.ReadSeeker, beforeLog func() error) error {
	for _, name := range streams {
		if exists, err := link.Stream(name).Exists(ctx); err != nil {
			return err
		} else if exists {
			return fmt.Errorf("the stream %s exists already; restore into an empty data folder or account", name)
		}
	}
	restored, err := importStreams(ctx, link, backup, beforeLog)
	if err == nil && slices.Contains(restored, wire.SiteStream) { // Its neighbours have gone on since the backup.
		var offset uint64
		if offset, err = link.Stream(wire.SiteStream).Offset(ctx); err == nil {
			message := site.RestoreMessage()
			stream.Stamp(message.Header, offset, time.Time{})
			_, err = link.Put(ctx, message)
		}
	}
	for _, name := range restored {
		err = cmp.Or(err, link.Flush(name))
	}
	if err != nil {
		for _, name := range restored {
			_ = link.Stream(name).Delete(context.WithoutCancel(ctx)) // It may never have been made.
		}
	}
	return err
}

func importStreams(ctx context.Context, link *durable.Link, backup io.ReadSeeker, beforeLog func() error) (begun []string, err error) {
	archive, err := openArchive(backup)
	if err == nil {
		err = archive.next()
	}
	for err == nil && archive.name != checksumMember {
		var description stream.Description
		name, isDescription := strings.CutSuffix(archive.name, descriptionMember)
		isOfSite := name == wire.SiteStream || name == node.SiteStream1
		switch {
		case !isDescription || !isOfSite && !slices.Contains(streams, name) && !wire.IsDocumentLog(name) || json.Unmarshal(archive.data, &description) != nil:
			return begun, fmt.Errorf("the backup has the unknown member %.80q", archive.name)
		case isOfSite && link.IsShared:
			return begun, errors.New("the backup is that of a site, which goes only into a data folder of its own")
		case name == wire.LogStream && beforeLog != nil:
			if err := beforeLog(); err != nil {
				return begun, err
			}
		}
		if !link.IsShared {
			description.DropReplicas()
		}
		begun = append(begun, name)
		err = link.Stream(name).Import(ctx, description, archive.chunks(name))
	}
	if i := slices.IndexFunc(streams, func(name string) bool { return !slices.Contains(begun, name) }); err == nil && i >= 0 {
		err = fmt.Errorf("the backup lacks the stream %s", streams[i])
	}
	return begun, err
}

// chunks yields those of a stream, and leaves the reader at the member after them.
func (a *archiveReader) chunks(name string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for {
			err := a.next()
			if err == nil && !strings.HasPrefix(a.name, name+"/") || !yield(a.data, err) {
				return
			}
		}
	}
}
