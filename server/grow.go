package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/serve/backup"
)

// grow copies the streams of a single server's data folder into a new system, once. The node then divides the work.
func (s *Server) grow(ctx context.Context) error {
	if s.options.GrowFrom == "" {
		return nil
	}
	var isCopied bool
	err := s.link.WhileStarting(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
		defer cancel()
		state := s.link.Stream(wire.StateStream)
		if exists, err := state.Exists(ctx); !exists {
			return err
		}
		_, err := state.LastValue(ctx, node.GrownSubject, new(bool))
		if err == nil {
			isCopied, err = s.link.Stream(wire.LogStream).Exists(ctx)
		}
		if errors.Is(err, stream.ErrNoMessage) || err == nil && !isCopied {
			return errors.New("the cluster has streams already; start with empty folders, and give --partitions to this node only")
		}
		return err
	})
	if err != nil || isCopied {
		return err
	}
	return s.copyFolder(ctx)
}

func (s *Server) copyFolder(ctx context.Context) error {
	file, err := os.CreateTemp(s.options.DataDir, "growing-*.tar")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	if err := s.backUpFolder(ctx, file); err != nil {
		return err
	}
	return s.link.WhileStarting(ctx, func(ctx context.Context) error {
		return backup.Restore(ctx, s.link, file, func() error {
			_, err := s.link.Put(ctx, stream.ValueMessage(node.GrownSubject, false))
			return err
		})
	})
}

// backUpFolder runs a NATS of its own on the old folder, with no listener.
func (s *Server) backUpFolder(ctx context.Context, to io.Writer) error {
	old := newServer(Options{DataDir: s.options.GrowFrom, Limits: s.options.Limits, Logger: s.options.Logger, Insecure: true})
	defer old.shutDown()
	config, accounts := old.options.brokerConfig(), broker.AccountsWithLog(s.options.GrowFrom)
	if len(accounts) != 1 {
		return errors.New("it is not the data folder of a single server")
	}
	config.SoleAccount = accounts[0]
	if err := broker.LockFolder(old.group, config.DataDir); err != nil {
		return err
	}
	if err := old.openNATS(config); err != nil {
		return err
	}
	if isSite, err := old.link.Stream(wire.SiteStream).Exists(ctx); err != nil || isSite {
		return cmp.Or(err, errors.New("it is the data folder of a site, which cannot be a cluster"))
	}
	if partitions, err := node.CountPartitions(ctx, old.link); err != nil {
		return err
	} else if partitions > 1 && partitions != cmp.Or(s.options.Partitions, partitions) {
		return fmt.Errorf("it has --partitions %d, and that cannot be changed", partitions)
	}
	return backup.WriteStopped(ctx, old.link, to)
}
