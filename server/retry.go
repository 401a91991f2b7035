package server

import (
	"context"
	"errors"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/stream"
)

// whileStarting waits for a cluster that has no leader yet. A single server's first try is its only one.
func (s *Server) whileStarting(ctx context.Context, step func(context.Context) error) error {
	if !s.link.isClustered {
		return step(ctx)
	}
	return s.patiently(ctx, "joining the cluster", step)
}

// patiently tries a step again for as long as NATS is unavailable, and says so now and then.
func (s *Server) patiently(ctx context.Context, what string, step func(context.Context) error) error {
	for told := time.Now(); ; {
		err := step(ctx)
		if err == nil || !isTransient(err) {
			return err
		}
		if time.Since(told) > ackTimeout {
			told = time.Now()
			s.logger.Warn().Err(err).Msg(what + " is held up; trying again")
		}
		if _, err := receive(ctx, time.After(reconnectWait)); err != nil {
			return err
		}
	}
}

// isTransient tells the errors of a NATS that lacks a leader, a quorum or a connection.
func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		code := natsserver.ErrorIdentifier(refusal.ErrorCode)
		return refusal.Code == 503 || slices.Contains([]natsserver.ErrorIdentifier{
			natsserver.JSClusterNoPeersErrF, natsserver.JSStreamOfflineErr, natsserver.JSStreamNotFoundErr, natsserver.JSStreamNameExistErr,
		}, code)
	}
	return slices.ContainsFunc([]error{
		errNoSystem, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrConnectionReconnecting,
		nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, stream.ErrNoMessage,
	}, func(transient error) bool { return errors.Is(err, transient) })
}
