package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

func (s *Server) start(ctx context.Context) error {
	subscriptions, err := s.parseSubscriptions()
	if err != nil {
		return err
	}
	if err := s.openFolder(); err != nil {
		return err
	}
	if err := s.serveHTTP(); err != nil {
		return err
	}
	if err := s.openNATS(ctx); err != nil {
		return err
	}
	s.noteNATSAccess()
	if err := s.openSystem(ctx); err != nil {
		return err
	}
	var from *recovery
	if err := s.whileStarting(ctx, func(ctx context.Context) (err error) {
		from, err = s.recoverState(ctx)
		return err
	}); err != nil {
		return err
	}
	if err := s.joinDivision(ctx, from); err != nil {
		return err
	}
	if err := s.catchUp(ctx, from); err != nil {
		return err
	}
	if err := s.runSite(ctx); err != nil {
		return err
	}
	if err := s.whileStarting(ctx, func(ctx context.Context) error { return s.applyOptions(ctx, subscriptions) }); err != nil {
		return err
	}
	if err := s.divideIfAsked(ctx); err != nil {
		return err
	}
	return s.takeClients(from)
}

// parseSubscriptions returns the records for Options.Subscriptions, in order of name.
func (s *Server) parseSubscriptions() ([]journal.Record, error) {
	var records []journal.Record
	for _, name := range slices.Sorted(maps.Keys(s.options.Subscriptions)) {
		record, _, err := subscriptionRecord(name, s.options.Subscriptions[name], s.options.Limits)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// catchUp starts the pipeline, and waits until it has handled what the log held at the start.
func (s *Server) catchUp(ctx context.Context, from *recovery) error {
	began := time.Now()
	reader := newReader(s, from)
	s.spawn("storing results", s.writer.run)
	s.spawn("running the engine", func(ctx context.Context) error { return s.processor.run(ctx, reader, from.logEnd) })
	s.spawn("reading the log", reader.run)
	if _, err := receive(ctx, s.processor.caughtUp); err != nil {
		return err
	}
	if from.logEnd > 0 {
		s.logger.Info().Uint64("snapshot", from.position.Sequence).Uint64("replayed", from.logEnd-from.position.Sequence).
			Stringer("took", time.Since(began).Round(time.Millisecond)).Msg("recovered")
	}
	if s.isDivided() { // The partitions have yet to recover.
		s.node.suspectAfterCrash(from.logEnd)
		return nil
	}
	return s.crashes.recovered()
}

// applyOptions writes to the log only what differs from the engine, since any record lets overdue timers fire.
func (s *Server) applyOptions(ctx context.Context, subscriptions []journal.Record) error {
	records, err := inspect(ctx, s.processor, func(e *core.Engine) (records []journal.Record) {
		if s.options.ResetClock && isAhead(e.Now()) {
			s.logger.Warn().Time("from", e.Now()).Msg("resetting the clock, and dropping all matches in progress")
			records = append(records, journal.Record{Kind: journal.ResetClock})
		}
		// A log begins with its limits, so that it means the same to a release with other defaults.
		if e.Limits() != s.options.Limits || s.processor.position.Sequence == 0 {
			records = append(records, journal.LimitsRecord(s.options.Limits))
		}
		for _, record := range subscriptions {
			if status, ok := e.Status(record.Name); !ok || status.Text != string(record.Body) {
				records = append(records, record)
			}
		}
		return records
	})
	if err != nil {
		return err
	}
	for _, record := range records {
		if s.isSite() && record.Kind == journal.SetLimits { // it comes before any document, and a neighbour may be away for long
			if _, err := s.log.append(ctx, record); err != nil {
				return err
			}
		} else if done, err := s.log.submit(ctx, record); err != nil {
			return err
		} else if done.refusal != nil {
			return fmt.Errorf("putting the options in force: %w", done.refusal)
		}
	}
	return nil
}

func (s *Server) takeClients(from *recovery) error {
	keeper := newKeeper(s, from)
	s.atShutdown(keeper.lastSnapshot)
	s.spawn("keeping the streams", keeper.run)
	s.spawn("running partitions", s.node.run)
	s.spawn("reading the counters", s.markCounters)
	s.spawn("watching the disk", (&watchman{Server: s}).run)
	if s.options.Cluster != "" {
		s.spawn("waiting for the replicas", s.embedded.awaitReplicas)
	}
	if err := s.serveAPI(); err != nil {
		return err
	}
	if s.embedded != nil {
		var err error
		if s.url, err = s.embedded.listen(); err != nil {
			return err
		}
	}
	s.spawn("ticking", newTicker(s, from.logEnd > 0).run)
	s.ready.Store(true)
	return nil
}
