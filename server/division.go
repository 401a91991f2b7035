package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lease"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	divisionSubject = wire.StatePrefix + "division"
	seedPrefix      = wire.StatePrefix + "seed."
)

// A division records that partitions do the work from some log entry on. It changes only as a system grows from it.
//
// A system is divided when it is given partitions or a priority. The processor of each node then takes no more
// documents and sends nothing. It goes on with the commands, so that any node can answer the API.
type division struct {
	Partitions int `json:"partitions"`
	// Seed is the snapshot from which each partition begins.
	Seed manifest `json:"seed"`
	// IsReshared says that there was once a single partition, so that the log since the seed cannot be replayed.
	IsReshared bool `json:"reshared,omitempty"`
}

// readDivision returns nil if the system is not divided.
func readDivision(ctx context.Context, state stream.Stream) (*division, error) {
	d := new(division)
	if _, err := journal.LastValue(ctx, state, divisionSubject, d); errors.Is(err, stream.ErrNoMessage) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return d, nil
}

func (s *Server) isDivided() bool { return s.node.division.Load() != nil }

// divide hands the work to partitions at the engine's present place, however far behind the log that is.
func (s *Server) divide(ctx context.Context) error {
	if s.isDivided() {
		return nil
	}
	failure, err := inspect(ctx, s.processor, func(*core.Engine) error {
		stored := make(chan uint64, 1)
		if err := send(s.life, s.writer.batches, batch{stored: stored}); err != nil {
			return err
		}
		if _, err := receive(s.life, stored); err != nil || s.isDivided() {
			return err
		}
		return s.storeDivision(s.life)
	})
	return errors.Join(err, failure)
}

// storeDivision is for the processor's goroutine, or before that runs. All results so far must be stored.
func (s *Server) storeDivision(ctx context.Context) error {
	d := &division{Partitions: max(s.options.Partitions, 1), Seed: manifest{Log: s.processor.position}}
	seeds := newSnapshotStore(s.link).under(seedPrefix)
	err := s.patiently(ctx, "dividing the work", func(ctx context.Context) (err error) {
		if err = s.openDividedStreams(ctx); err == nil && d.Seed.Chunks == nil {
			var seed manifest
			if seed, err = seeds.save(ctx, d.Seed, s.processor.machine.AppendSnapshot(nil)); err == nil {
				d.Seed = seed
			}
		}
		if err != nil {
			return err
		}
		// The first that is stored stands, whichever node it came from.
		_, refusal := s.link.js.PublishMsg(ctx, journal.ValueMessage(divisionSubject, d), jetstream.WithExpectLastSequencePerSubject(0))
		stands, err := readDivision(ctx, seeds.Stream)
		if stands == nil {
			return errors.Join(refusal, err, context.DeadlineExceeded)
		}
		d = stands
		return nil
	})
	if err == nil {
		err = s.adoptDivision(d)
	}
	if err != nil { // It may have been stored, and then this engine must send nothing more.
		s.end(fmt.Errorf("dividing the work among partitions: %w", err))
	}
	return err
}

func (s *Server) adoptDivision(d *division) error {
	if n := s.options.Partitions; n != 0 && n != d.Partitions {
		return optionError{fmt.Errorf("--partitions %d: this system was created with %d, and that cannot be changed in place", n, d.Partitions)}
	}
	s.processor.outbox.resume = resumePoint{cause: math.MaxUint64}
	s.processor.machine.KeepOnlyCommands()
	s.node.begin(d)
	return nil
}

// divideIfAsked follows the options and the subscriptions that a server starts with.
func (s *Server) divideIfAsked(ctx context.Context) error {
	if s.isDivided() || s.isSite() {
		return nil
	}
	isAsked, err := inspect(ctx, s.processor, func(e *core.Engine) bool {
		return s.options.Partitions > 0 || slices.ContainsFunc(e.Subscriptions("", math.MaxInt32), func(name string) bool {
			status, _ := e.Status(name)
			return status.Priority != 0
		})
	})
	if err != nil || !isAsked {
		return err
	}
	return s.divide(ctx)
}

// joinDivision comes before the processor runs. A new system is divided at once, or each node would begin as a single server.
func (s *Server) joinDivision(ctx context.Context, from *recovery) error {
	s.feed.SkipThrough(from.position.Sequence)
	switch {
	case from.division != nil:
		if err := s.whileStarting(ctx, s.openDividedStreams); err != nil {
			return err
		}
		return s.adoptDivision(from.division)
	case s.options.Partitions > 0 && from.position.Sequence == 0 && s.writer.tail.sequence == 0:
		return s.storeDivision(ctx)
	}
	return nil
}

func (s *Server) openDividedStreams(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
	defer cancel()
	var replicas int
	err := s.link.configure(ctx, wire.OutStream, func(config *jetstream.StreamConfig) {
		config.Subjects, config.AllowAtomicPublish, replicas = outSubjects(true), true, config.Replicas
	})
	if err != nil || s.isAlone() {
		return err
	}
	return s.link.configure(ctx, wire.NodeStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: the leases of nodes"
		config.Subjects, config.MaxMsgsPerSubject = []string{wire.NodePrefix + "*"}, 1
		config.MaxAge, config.Duplicates = lease.Kept, lease.Kept
		config.Replicas = replicas // No partition changes hands without them.
	})
}

func outSubjects(divided bool) []string {
	subjects := []string{wire.OutPrefix + ">", wire.AsidePrefix + ">"}
	if divided {
		subjects = append(subjects, wire.CommitPrefix+"*")
	}
	return subjects
}

// isAlone reports whether no other node can share this server's streams.
func (s *Server) isAlone() bool { return s.options.Connect == "" && s.options.Cluster == "" }

// isSite reports whether the server is a site, which runs one engine and so has no priorities.
func (s *Server) isSite() bool { return s.options.Site.Name != "" }

const noPriorityAtSite = "a priority has no effect at a site"

// divideForPriority comes before a subscription is put, so that one with a priority does not wait behind the others.
func (s *Server) divideForPriority(ctx context.Context, put journal.Record) (warnings []string, err error) {
	if s.isDivided() || !bytes.Contains(bytes.ToUpper(put.Body), []byte("PRIORITY")) {
		return nil, nil
	}
	switch compiled, err := warm.Compile(put.Name, string(put.Body)); {
	case err != nil || !hasPriority(compiled):
		return nil, err
	case s.isSite():
		return []string{noPriorityAtSite}, nil
	}
	return nil, s.divide(ctx)
}

func hasPriority(subscription *exmlql.Subscription) bool {
	return (*plan.Handle)(subscription).Subscription().Plan.Priority != 0
}
