package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/sitenet"
	"github.com/exmlql/exmlqld/internal/stream"
)

// grownSubject records that a system was made from a single server's data, so that this is done once.
const grownSubject = wire.StatePrefix + "grown"

// grow copies the streams of a single server's data folder into a new system.
func (s *Server) grow(ctx context.Context) error {
	var isGrown bool
	err := s.whileStarting(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		state := s.link.stream(wire.StateStream)
		if _, err := state.State(ctx); errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		_, err := journal.LastValue(ctx, state, grownSubject, &isGrown)
		if errors.Is(err, stream.ErrNoMessage) {
			return errors.New("the cluster has streams already; start with empty folders, and give --partitions to this node only")
		}
		return err
	})
	if err != nil || isGrown {
		return err
	}
	if err := s.copyFolder(ctx); err != nil {
		return err
	}
	return s.whileStarting(ctx, func(ctx context.Context) error {
		_, err := s.link.js.PublishMsg(ctx, journal.ValueMessage(grownSubject, true))
		return err
	})
}

func (s *Server) copyFolder(ctx context.Context) error {
	backup, err := os.CreateTemp(s.options.DataDir, "growing-*.tar")
	if err != nil {
		return err
	}
	defer func() { _, _ = backup.Close(), os.Remove(backup.Name()) }()
	if err := s.backUpFolder(ctx, backup); err != nil {
		return err
	}
	return s.whileStarting(ctx, func(ctx context.Context) error {
		if _, err := backup.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return s.restoreStreams(ctx, backup)
	})
}

// backUpFolder runs a NATS of its own on the old folder, with no listener.
func (s *Server) backUpFolder(ctx context.Context, to *os.File) error {
	options := Options{DataDir: s.options.GrowFrom, Limits: s.options.Limits, Logger: s.logger, Insecure: true}
	accounts := accountsWithLog(options.DataDir)
	if len(accounts) != 1 {
		return errors.New("it is not the data folder of a single server")
	}
	options.soleAccount = accounts[0]
	old := newServer(options)
	defer old.shutDown()
	if err := old.lockFolder(); err != nil {
		return err
	}
	if err := old.openNATS(ctx); err != nil {
		return err
	}
	if isSite, err := sitenet.Exists(ctx, old.link.conn); err != nil || isSite {
		return cmp.Or(err, errors.New("it is the data folder of a site, which cannot be a cluster"))
	}
	d, err := readDivision(ctx, old.link.stream(wire.StateStream))
	if err != nil {
		return err
	} else if d != nil && d.Partitions != 1 && d.Partitions != s.options.Partitions {
		return fmt.Errorf("it has --partitions %d, and that cannot be changed", d.Partitions)
	}
	return Backup(ctx, old.link.conn, to)
}
