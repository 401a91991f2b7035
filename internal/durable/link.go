package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	// AttemptTimeout is short, as a request to a leader that has died gets no answer, and its successor may be there.
	AttemptTimeout = 2 * time.Second
	// RetryPause is the time between two tries of a step that NATS was not there for.
	RetryPause = 250 * time.Millisecond
	// stallTime is how long NATS may be unable to do something before that is reported.
	stallTime = 5 * time.Second
)

// ErrNotYet marks a failure that waiting will mend.
var ErrNotYet = errors.New("not yet")

// Link is a server's connection to NATS.
type Link struct {
	Conn *nats.Conn
	JS   jetstream.JetStream
	// IsShared says that other processes may work on the same streams, and IsClustered that NATS has several servers.
	IsShared, IsClustered bool
	// Replicas is that of every stream, or 0 to leave it as it is if that is LeastReplicas or more.
	Replicas, LeastReplicas int
	// Disk is nil if NATS flushes by itself, or nothing is to be flushed.
	Disk   Disk
	Logger zerolog.Logger

	logEnds, siteEnds stream.Ends
}

// Disk brings what NATS has acknowledged to the disk.
type Disk interface {
	// Flush covers all changes to a stream, and FlushEnd only the messages that have been added.
	Flush(stream string) error
	FlushEnd(stream string) error
}

// Flush is that of the Disk, if there is one.
func (l *Link) Flush(stream string) error {
	if l.Disk == nil {
		return nil
	}
	return l.Disk.Flush(stream)
}

// FlushEnd is that of the Disk, if there is one.
func (l *Link) FlushEnd(stream string) error {
	if l.Disk == nil {
		return nil
	}
	return l.Disk.FlushEnd(stream)
}

// Stream returns the stream with a name.
func (l *Link) Stream(name string) stream.Stream {
	s := stream.Stream{Conn: l.Conn, Name: name}
	switch name {
	case wire.LogStream:
		s.Ends = &l.logEnds
	case wire.SiteStream:
		s.Ends = &l.siteEnds
	}
	return s
}

// ReplyRoom is the size that a reply which can be cut aims for.
func (l *Link) ReplyRoom() int { return min(int(l.Conn.MaxPayload())/4*3, 8<<20) }

// Attempt bounds a request that will be made again.
func (l *Link) Attempt(ctx context.Context) (context.Context, context.CancelFunc) {
	if !l.IsClustered {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, AttemptTimeout)
}

// Put stores a message, and returns its sequence.
func (l *Link) Put(ctx context.Context, message wire.Message, options ...jetstream.PublishOpt) (uint64, error) {
	ack, err := l.JS.PublishMsg(ctx, stream.Msg(message), options...)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// Configure creates a stream or changes it, and keeps what else an operator has set, such as its replicas.
func (l *Link) Configure(ctx context.Context, name string, change func(*jetstream.StreamConfig)) error {
	ctx, cancel := l.Attempt(ctx)
	defer cancel()
	config := jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage}
	existing, err := l.JS.Stream(ctx, name)
	if err == nil {
		config = existing.CachedInfo().Config
	}
	if err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
		config.MaxAge = 0 // NATS would delete what recovery needs during an outage.
		config.Replicas = cmp.Or(l.Replicas, max(config.Replicas, l.LeastReplicas))
		change(&config)
		if err == nil && reflect.DeepEqual(config, existing.CachedInfo().Config) {
			return nil
		}
		_, err = l.JS.CreateOrUpdateStream(ctx, config)
	}
	if IsRefusal(err, natsserver.JSStreamInvalidConfigF) && strings.Contains(err.Error(), "duplicates window") {
		config.Duplicates = 0 // NATS then takes the longest that its duplicate_window allows.
		_, err = l.JS.CreateOrUpdateStream(ctx, config)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, nats.ErrNoResponders):
		err = jetstream.ErrJetStreamNotEnabled
	case IsRefusal(err, natsserver.JSClusterNoPeersErrF, natsserver.JSStreamReplicasNotSupportedErr):
		err = fmt.Errorf("%d replicas need as many nodes with room; start more, or lower --replicas: %w", config.Replicas, err)
	case IsRefusal(err, natsserver.JSStreamMaxBytesRequired):
		err = fmt.Errorf("snapshots and commands must always have room, so use an account without max_bytes_required: %w", err)
	case IsRefusal(err, natsserver.JSStreamMaxStreamBytesExceeded):
		err = fmt.Errorf("raise the account's disk_max_stream_bytes, or lower --max-bytes and --max-out-bytes: %w", err)
	case IsRefusal(err, natsserver.JSStorageResourcesExceededErr):
		err = fmt.Errorf("raise JetStream's or the account's max_file, or lower --max-bytes and --max-out-bytes: %w", err)
	}
	return fmt.Errorf("setting up the stream %s: %w", name, err)
}

// WhileStarting waits for a cluster that has no leader yet. A single server's first try is its only one.
func (l *Link) WhileStarting(ctx context.Context, step func(context.Context) error) error {
	if !l.IsClustered {
		return step(ctx)
	}
	return l.Patiently(ctx, "joining the cluster", step)
}

// Patiently tries a step again for as long as NATS is unavailable, and says so now and then.
func (l *Link) Patiently(ctx context.Context, what string, step func(context.Context) error) error {
	for told := time.Now(); ; {
		err := step(ctx)
		if err == nil || !IsTransient(err) {
			return err
		}
		if time.Since(told) > stallTime {
			told = time.Now()
			l.Logger.Warn().Err(err).Msg(what + " is held up; trying again")
		}
		if !task.Sleep(ctx, RetryPause) {
			return context.Cause(ctx)
		}
	}
}

// Repeat does a chore while NATS is connected, until ctx is done. It logs the first of a run of failures.
func (l *Link) Repeat(ctx context.Context, interval time.Duration, what string, chore func() error) {
	rounds := time.NewTicker(interval)
	defer rounds.Stop()
	for failing := false; ctx.Err() == nil; _, _ = task.Receive(ctx, rounds.C) {
		if !l.Conn.IsConnected() {
			continue
		}
		err := chore()
		if err != nil && !failing && ctx.Err() == nil {
			l.Logger.Warn().Err(err).Msg(what + " failed; trying again")
		}
		failing = err != nil
	}
}

// IsTransient tells the errors of a NATS that lacks a leader, a quorum or a connection.
func IsTransient(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == http.StatusServiceUnavailable || IsRefusal(err,
			natsserver.JSClusterNoPeersErrF, natsserver.JSStreamOfflineErr, natsserver.JSStreamNotFoundErr, natsserver.JSStreamNameExistErr,
			natsserver.JSStreamWrongLastSequenceConstantErr) // Another's write to the same subject is on its way.
	}
	return slices.ContainsFunc([]error{
		ErrNotYet, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrConnectionReconnecting,
		nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, stream.ErrNoMessage,
	}, func(transient error) bool { return errors.Is(err, transient) })
}

// IsRefusal reports whether NATS has answered with one of some errors.
func IsRefusal(err error, codes ...natsserver.ErrorIdentifier) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, natsserver.ErrorIdentifier(refusal.ErrorCode))
}
