// Package server runs the engine on NATS, embedded or existing.
//
// Documents, commands and clock ticks share one ordered log, and the engine is a function of
// that log alone. Its results are stored exactly once, whatever stops the process. The
// subjects and the API are plain NATS; package client wraps them for Go.
package server

import (
	"context"

	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/broker"
)

// Server is a running server.
type Server struct {
	options Options
	group   *task.Group
	broker  *broker.Broker // nil with Options.Connect
	link    *durable.Link
	node    *node.Node

	url, httpURL string
	done         chan struct{}
}

// Start returns once the server has recovered and takes clients. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	s := newServer(options)
	detach := context.AfterFunc(ctx, func() { s.group.End(context.Cause(ctx)) })
	if err := s.start(); err != nil {
		s.group.End(err)
	}
	detach()
	if err := context.Cause(s.group.Life); err != nil {
		s.shutDown()
		return nil, err
	}
	context.AfterFunc(s.group.Life, s.shutDown)
	return s, nil
}

func newServer(options Options) *Server {
	return &Server{options: options, group: task.NewGroup(), done: make(chan struct{})}
}

// URL is where NATS clients connect.
func (s *Server) URL() string { return s.url }

// HTTPURL is where the console, the health checks and the metrics are, or empty.
func (s *Server) HTTPURL() string { return s.httpURL }

// Done is closed when the server has stopped, by Stop or by a failure.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop shuts the server down cleanly and returns the failure that stopped it, if one did.
func (s *Server) Stop() error {
	s.group.End(task.ErrStopped)
	<-s.done
	if s.group.HasFailed() {
		return context.Cause(s.group.Life)
	}
	return nil
}

func (s *Server) shutDown() {
	s.group.ShutDown()
	close(s.done)
}
