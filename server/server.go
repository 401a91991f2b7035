// Package server runs the engine on NATS, embedded or existing.
//
// Documents, commands and clock ticks share one ordered log, and the engine is a function of
// that log alone. Its results are stored exactly once, whatever stops the process. The
// subjects and the API are plain NATS; package client wraps them for Go.
package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/feed"
)

// errStopped is the cause with which Stop ends a server.
var errStopped = errors.New("the server is stopping")

// Server is a running server.
type Server struct {
	// An entry passes through three goroutines: the reader takes it from the log and scans it, the
	// processor applies it to the engine, and the writer stores what that sends. The API and the
	// ticker only add to the log. The keeper takes snapshots and trims, and the watchman guards the disk.

	options Options
	logger  zerolog.Logger
	metrics *metrics

	embedded  *embedded // nil with Options.Connect
	crashes   *crashRecord
	link      *link
	log       *inputLog
	processor *processor
	writer    *writer
	catalog   catalog
	feed      feed.Feed
	node      *node

	url, httpURL  string
	ready         atomic.Bool
	natsAccess    atomic.Int32
	snapshotBytes atomic.Int64 // of the newest

	life     context.Context
	end      context.CancelCauseFunc
	cleanups []func()
	done     chan struct{}
}

// Start returns once the server has recovered and takes clients. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	s := newServer(options)
	detach := context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })
	if err := s.start(s.life); err != nil {
		s.end(err)
	}
	detach()
	if err := context.Cause(s.life); err != nil {
		s.shutDown()
		return nil, err
	}
	context.AfterFunc(s.life, s.shutDown)
	return s, nil
}

func newServer(options Options) *Server {
	s := &Server{options: options, logger: options.Logger, metrics: newMetrics(), done: make(chan struct{})}
	s.node = newNode(s)
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// URL is where NATS clients connect.
func (s *Server) URL() string { return s.url }

// HTTPURL is where the console, the health checks and the metrics are, or empty.
func (s *Server) HTTPURL() string { return s.httpURL }

// Done is closed when the server has stopped, by Stop or by a failure.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop shuts the server down cleanly and returns the failure that stopped it, if one did.
func (s *Server) Stop() error {
	s.end(errStopped)
	<-s.done
	if err := context.Cause(s.life); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// atShutdown adds a step to the shutdown, which takes them in reverse order.
func (s *Server) atShutdown(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *Server) shutDown() {
	s.ready.Store(false)
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	close(s.done)
}

// spawn runs task until its turn in the shutdown. If it fails before that, the server ends.
func (s *Server) spawn(what string, task func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := task(ctx); err != nil && ctx.Err() == nil {
			s.end(fmt.Errorf("%s: %w", what, err))
		}
	})
	s.atShutdown(func() {
		cancel()
		running.Wait()
	})
}

// signal wakes one goroutine. Several wakings before it looks count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// send never succeeds again once it has failed, so what arrives has no holes.
func send[T any](ctx context.Context, to chan<- T, value T) error {
	if ctx.Err() != nil { // a select would choose at random if there is room too
		return context.Cause(ctx)
	}
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}
