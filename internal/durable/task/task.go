// Package task has the few things that a server's goroutines share: a lifetime, signals, and waits that end with a context.
package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Group is the lifetime of some goroutines. They stop in the reverse order of their starts.
type Group struct {
	// Life ends at the first failure, or at End.
	Life     context.Context
	End      context.CancelCauseFunc
	cleanups []func()
}

// ErrStopped is the cause of an end in good order.
var ErrStopped = errors.New("the server is stopping")

// NewGroup returns a group that is alive.
func NewGroup() *Group {
	g := &Group{}
	g.Life, g.End = context.WithCancelCause(context.Background())
	return g
}

// Go runs work until its turn in the shutdown. If it fails before that, the group's life ends.
func (g *Group) Go(what string, work func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(ctx); err != nil && ctx.Err() == nil {
			g.End(fmt.Errorf("%s: %w", what, err))
		}
	})
	g.Defer(func() {
		cancel()
		running.Wait()
	})
}

// Defer adds a step to the shutdown.
func (g *Group) Defer(cleanup func()) { g.cleanups = append(g.cleanups, cleanup) }

// HasFailed reports whether the group's life has ended other than in good order.
func (g *Group) HasFailed() bool {
	return g.Life.Err() != nil && !errors.Is(context.Cause(g.Life), ErrStopped)
}

// ShutDown ends the group's life, and returns when all has stopped.
func (g *Group) ShutDown() {
	g.End(ErrStopped)
	for _, cleanup := range slices.Backward(g.cleanups) {
		cleanup()
	}
}

// Signal wakes one goroutine. Several wakings before it looks count as one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never waits.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Send never succeeds again once it has failed, so what arrives has no holes.
func Send[T any](ctx context.Context, to chan<- T, value T) error {
	if ctx.Err() != nil { // A select would choose at random if there is room too.
		return context.Cause(ctx)
	}
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Receive waits for a value.
func Receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// Sleep reports whether ctx has lasted.
func Sleep(ctx context.Context, d time.Duration) bool {
	_, err := Receive(ctx, time.After(d))
	return err == nil
}

// Await looks at a condition every millisecond until it holds.
func Await(ctx context.Context, holds func() bool) error {
	for !holds() {
		if !Sleep(ctx, time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return nil
}
