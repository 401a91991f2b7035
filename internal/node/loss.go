package node

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
)

// losses reports stored data that is found missing: in the log output, in a metric, and as an aside.
// The aside goes through the log, so that the out stream stays a function of that.
type losses struct {
	logger  zerolog.Logger
	metrics *Metrics

	mu sync.Mutex
	// reported has each loss once, however many partitions and lanes meet it. The first recorded are in the log.
	reported []string
	recorded int
}

// Damage implements durable.Reporter.
func (l *losses) Damage(err error) {
	l.metrics.damagedSnapshots.Inc()
	l.logger.Error().Err(err).Msg("a snapshot is damaged; falling back on the one before, or on the log")
}

// Loss implements durable.Reporter.
func (l *losses) Loss(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.reported, text) {
		l.reported = append(l.reported, text)
		l.logger.Error().Msg("data was lost: " + text)
		l.metrics.losses.Inc()
	}
}

// record writes the new reports to the log. It is for one goroutine.
func (l *losses) record(ctx context.Context, log *Log) error {
	l.mu.Lock()
	reported := l.reported
	l.mu.Unlock()
	for ; l.recorded < len(reported); l.recorded++ {
		if err := log.Append(ctx, journal.Record{Kind: journal.Loss, Body: []byte(reported[l.recorded])}); err != nil {
			return err
		}
	}
	return nil
}
