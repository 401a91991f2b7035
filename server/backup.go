package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/sitenet"
	"github.com/exmlql/exmlqld/internal/stream"
)

const descriptionMember = "/stream.json"

// backupOrder copies each stream before those that it rests on, so that none is ahead of them in the backup.
var backupOrder = []string{wire.StateStream, wire.OutStream, wire.LogStream}

// Backup writes a copy of a running server's log, results and snapshots to w.
// The connection must be allowed to use the JetStream API.
func Backup(ctx context.Context, conn *nats.Conn, w io.Writer) error {
	manifests, _, err := snapshotStore{Stream: stream.Stream{Conn: conn, Name: wire.StateStream}, prefix: processorPrefix}.manifests(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, nats.ErrNoResponders) {
		return errors.New("NATS is up, but holds no streams of an exmlqld server")
	} else if err != nil {
		return err
	}
	needed := map[string]uint64{wire.LogStream: 1}
	if len(manifests) > 0 {
		needed = map[string]uint64{wire.StateStream: manifests[0].Chunks[0], wire.LogStream: manifests[0].Log.Sequence + 1}
	}
	archive, err := newArchiveWriter(w)
	if err != nil {
		return err
	}
	if d, err := readDivision(ctx, stream.Stream{Conn: conn, Name: wire.StateStream}); err != nil {
		return err
	} else if d != nil {
		return backUpDivided(ctx, conn, archive, d, needed)
	}
	if isSite, err := sitenet.Exists(ctx, conn); err != nil {
		return err
	} else if isSite {
		return backUpSite(ctx, conn, archive, needed)
	}
	for _, name := range backupOrder {
		if err := exportStream(ctx, stream.Stream{Conn: conn, Name: name}, archive, needed[name]); err != nil {
			return err
		}
	}
	return archive.close()
}

// backUpDivided copies the results first, as their commits name the snapshots to go on from.
func backUpDivided(ctx context.Context, conn *nats.Conn, archive *archiveWriter, d *division, needed map[string]uint64) error {
	out, state := stream.Stream{Conn: conn, Name: wire.OutStream}, stream.Stream{Conn: conn, Name: wire.StateStream}
	snapshots, logNeeded := []uint64{needed[wire.StateStream]}, needed[wire.LogStream]
	for number := range d.Partitions {
		c, err := commit.Read(ctx, out, number)
		if err != nil {
			return err
		}
		snapshots, logNeeded = append(snapshots, cmp.Or(c.Snapshot, d.Seed.Chunks[0])), min(logNeeded, c.Needs+1)
	}
	for _, from := range []stream.Stream{out, state} {
		if err := exportStream(ctx, from, archive, 0); err != nil {
			return err
		}
	}
	for _, chunk := range slices.DeleteFunc(snapshots, func(chunk uint64) bool { return chunk == 0 }) {
		if _, err := state.Get(ctx, chunk); errors.Is(err, stream.ErrNoMessage) {
			return errors.New("a snapshot was replaced while the backup ran; try again, or raise --snapshot-interval")
		} else if err != nil {
			return err
		}
	}
	if err := exportStream(ctx, stream.Stream{Conn: conn, Name: wire.LogStream}, archive, logNeeded); err != nil {
		return err
	}
	return archive.close()
}

// exportStream adds a stream to a backup, which must get all from the message needed on, unless that is 0.
func exportStream(ctx context.Context, from stream.Stream, to *archiveWriter, needed uint64) error {
	chunks := 0
	err := from.Export(ctx, func(description stream.Description) error {
		return to.add(from.Name+descriptionMember, encodeJSON(description))
	}, func(chunk []byte) error {
		chunks++
		return to.add(fmt.Sprintf("%s/%08d", from.Name, chunks), chunk)
	})
	if err != nil || needed == 0 {
		return err
	}
	// NATS passes over what is trimmed while it copies, and does not say so.
	state, err := from.State(ctx)
	if err == nil && state.First > needed {
		err = fmt.Errorf("%s was trimmed past the snapshot while the backup ran; "+
			"try again, or raise --max-bytes, --retention or --snapshot-interval", from.Name)
	}
	return err
}

// Restore puts a backup where a server with these options will find it. No server may have stored anything there.
func Restore(ctx context.Context, options Options, backup io.ReadSeeker) error {
	options.Insecure = true // it never listens for clients
	if err := errors.Join(options.complete(), verifyArchive(backup)); err != nil {
		return err
	}
	s := newServer(options)
	defer s.shutDown()
	if options.Connect == "" {
		if err := s.lockFolder(); err != nil {
			return err
		}
	}
	if err := s.openNATS(ctx); err != nil {
		return err
	}
	return s.restoreStreams(ctx, backup)
}

func (s *Server) restoreStreams(ctx context.Context, backup io.ReadSeeker) error {
	for _, name := range backupOrder {
		if _, err := s.link.stream(name).State(ctx); err == nil {
			return fmt.Errorf("the stream %s exists already; restore into an empty data folder or account", name)
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	err := s.importStreams(ctx, backup)
	if err == nil {
		err = s.detachSite(ctx)
	}
	if err != nil {
		for _, name := range slices.Concat(backupOrder, siteStreams) {
			_ = s.link.stream(name).Delete(context.WithoutCancel(ctx)) // it may never have been made
		}
	}
	return err
}

func (s *Server) importStreams(ctx context.Context, backup io.ReadSeeker) error {
	archive, err := openArchive(backup)
	if err != nil {
		return err
	}
	if err := archive.next(); err != nil {
		return err
	}
	for missing := slices.Clone(backupOrder); len(missing) > 0; {
		var description stream.Description
		name, isDescription := strings.CutSuffix(archive.name, descriptionMember)
		if name == siteStreams[0] {
			if !s.isAlone() {
				return errors.New("the backup is that of a site, which goes only into a data folder of its own")
			}
			missing = append(missing, siteStreams...)
		}
		if !isDescription || !slices.Contains(missing, name) || json.Unmarshal(archive.data, &description) != nil {
			return fmt.Errorf("the backup lacks the stream %s", missing[0])
		}
		missing = slices.DeleteFunc(missing, func(other string) bool { return other == name })
		if s.isAlone() {
			description.DropReplicas()
		}
		if name == wire.LogStream && s.options.GrowFrom != "" {
			if err := s.reshare(ctx); err != nil {
				return err
			}
		}
		err := s.link.stream(name).Import(ctx, description, func(yield func([]byte, error) bool) {
			for {
				err := archive.next()
				if err == nil && !strings.HasPrefix(archive.name, name+"/") || !yield(archive.data, err) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
