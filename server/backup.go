package server

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/serve/backup"
)

// Backup writes a copy of a running server's log, results and snapshots to w.
// The connection must be allowed to use the JetStream API.
func Backup(ctx context.Context, conn *nats.Conn, w io.Writer) error {
	return backup.Write(ctx, &durable.Link{Conn: conn}, w)
}

// Restore puts a backup where a server with these options will find it. No server may have stored anything there.
func Restore(ctx context.Context, options Options, from io.ReadSeeker) error {
	options.Insecure = true // It never listens for clients.
	if err := errors.Join(options.complete(), backup.Verify(from)); err != nil {
		return err
	}
	s := newServer(options)
	defer s.shutDown()
	if options.Connect == "" {
		if err := broker.LockFolder(s.group, options.DataDir); err != nil {
			return err
		}
	}
	if err := s.openNATS(options.brokerConfig()); err != nil {
		return err
	}
	if err := backup.Restore(ctx, s.link, from, nil); err != nil {
		return err
	}
	return cmp.Or(node.NoteRestore(ctx, s.link), s.link.Flush(wire.StateStream))
}
