package server

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// outDuplicates is short, as NATS keeps every id in memory for that long and nothing here rests on it.
const outDuplicates = 250 * time.Millisecond

func (s *Server) openStreams(ctx context.Context) error {
	s.log = newInputLog(s)
	if err := s.openSite(ctx); err != nil {
		return err
	}
	err := s.link.configure(ctx, wire.StateStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: snapshots"
		config.Subjects = []string{wire.StatePrefix + ">"}
	})
	if err != nil {
		return err
	}
	err = s.link.configure(ctx, wire.OutStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: results, and what was set aside"
		config.Subjects = outSubjects(config.AllowAtomicPublish)
		config.MaxBytes, config.Discard = s.options.MaxOutBytes, jetstream.DiscardOld
		config.Duplicates = outDuplicates
	})
	if err != nil {
		return err
	}
	return s.log.create(ctx)
}

// configure creates a stream or changes it, and keeps what else an operator has set, such as its replicas.
func (l *link) configure(ctx context.Context, name string, change func(*jetstream.StreamConfig)) error {
	ctx, cancel := l.attempt(ctx)
	defer cancel()
	config := jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage}
	existing, err := l.js.Stream(ctx, name)
	if err == nil {
		config = existing.CachedInfo().Config
	}
	if err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
		config.MaxAge = 0 // NATS would delete what recovery needs during an outage
		config.Replicas = l.replicasFor(config)
		if change(&config); err == nil && l.isClustered && reflect.DeepEqual(config, existing.CachedInfo().Config) {
			return nil
		}
		_, err = l.js.CreateOrUpdateStream(ctx, config)
	}
	if errors.Is(err, nats.ErrNoResponders) {
		err = jetstream.ErrJetStreamNotEnabled
	}
	if err != nil {
		return fmt.Errorf("setting up the stream %s: %w", name, explainReplicas(err, config.Replicas))
	}
	return nil
}
