// Package backup copies a server's streams to a file, and back.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
)

const descriptionMember = "/stream.json"

// streams lists those of any server. Each comes before those that it rests on, so that none is ahead of them in a backup.
// At a site, the intake follows. What a site owes its neighbours is left out, since it joins them anew after a restore.
var streams = []string{wire.StateStream, wire.OutStream, wire.LogStream}

// Write copies the streams of a running server.
func Write(ctx context.Context, link *durable.Link, w io.Writer) error {
	series, err := node.Series(ctx, link)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, nats.ErrNoResponders) {
		return errors.New("NATS is up, but holds no streams of an exmlqld server")
	} else if err != nil {
		return err
	}
	// The backup must get the newest snapshot of each machine, and its input from there on.
	needed := map[string][]uint64{}
	need := func(series *durable.Series, input string) error {
		manifests, err := series.Manifests(ctx)
		newest := append(manifests, durable.Manifest{})[0]
		needed[input] = append(needed[input], newest.Log.Sequence+1)
		needed[wire.StateStream] = append(needed[wire.StateStream], newest.Chunks[:min(len(newest.Chunks), 1)]...)
		return err
	}
	for _, s := range series {
		err = cmp.Or(err, need(s, wire.LogStream))
	}
	if err := cmp.Or(err, need(link.Series(sitenet.Series), wire.SiteStream)); err != nil {
		return err
	}
	return write(ctx, link, w, needed)
}

// WriteStopped copies the streams of a server that is not running, in whatever format they are.
func WriteStopped(ctx context.Context, link *durable.Link, w io.Writer) error {
	return write(ctx, link, w, nil)
}

func write(ctx context.Context, link *durable.Link, w io.Writer, needed map[string][]uint64) error {
	archive, err := newArchiveWriter(w)
	if err != nil {
		return err
	}
	names := streams
	if isSite, err := link.Stream(wire.SiteStream).Exists(ctx); err != nil {
		return err
	} else if isSite {
		names = append(slices.Clone(names), wire.SiteStream)
	}
	documentLogs, err := node.DocumentLogs(ctx, link)
	if err != nil {
		return err
	}
	if needed == nil { // Nothing changes meanwhile, and a cluster that grows from it must get its log last.
		names = slices.Concat(documentLogs, names)
	} else {
		names = slices.Concat(names, documentLogs)
	}
	for _, name := range names {
		if err := export(ctx, link.Stream(name), archive); err != nil {
			return err
		}
		if wire.IsDocumentLog(name) { // It is trimmed only after the log.
			name = wire.LogStream
		}
		if err := checkKept(ctx, link.Stream(name), needed[name]); err != nil {
			return err
		}
	}
	return archive.close()
}

func export(ctx context.Context, from stream.Stream, to *archiveWriter) error {
	chunks := 0
	return from.Export(ctx, func(description stream.Description) error {
		return to.add(from.Name+descriptionMember, wire.JSON(description))
	}, func(chunk []byte) error {
		chunks++
		return to.add(fmt.Sprintf("%s/%08d", from.Name, chunks), chunk)
	})
}

// checkKept follows an export. NATS passes over what is trimmed while it copies, and does not say so.
func checkKept(ctx context.Context, s stream.Stream, needed []uint64) error {
	state, err := s.State(ctx)
	for i := 0; i < len(needed) && err == nil; i++ {
		if needed[i] <= state.Last {
			_, err = s.Stubs().Get(ctx, needed[i])
		}
	}
	if errors.Is(err, stream.ErrNoMessage) {
		return fmt.Errorf("%s was trimmed past the snapshot while the backup ran; "+
			"try again, or raise --max-bytes, --retention or --snapshot-interval", s.Name)
	}
	return err
}
