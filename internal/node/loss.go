package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
)

// losses reports stored data that is found missing: in the log output, in a metric, and as an aside.
// The aside goes through the log, so that the out stream stays a function of that.
type losses struct {
	logger  zerolog.Logger
	metrics *Metrics

	// recording is held while reports are written to the log.
	recording sync.Mutex

	mu sync.Mutex
	// reported has each loss once, however many partitions and lanes meet it. The first recorded are in the log.
	reported []string
	recorded int
	// gaps are the last entries of those in the log that have been reported.
	gaps []uint64
	// unheard counts the documents that have been dropped since toldOfDropped, for the reason lastDrop.
	unheard       int
	lastDrop      string
	toldOfDropped time.Time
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

// missing reports a gap in the log.
func (l *losses) missing(first, last uint64, effect string) {
	l.mu.Lock()
	isNew := !slices.Contains(l.gaps, last)
	l.gaps = append(l.gaps, last)
	l.mu.Unlock()
	if isNew {
		l.Loss("log entries %d to %d are missing, and %s", first, last, effect)
	}
}

// unlessTold reports a loss, if there is one and the recovery has not met it in another way.
func (l *losses) unlessTold(text string) {
	l.mu.Lock()
	isTold := len(l.reported) > 0
	l.mu.Unlock()
	if text != "" && !isTold {
		l.Loss("%s", text)
	}
}

// dropped counts documents that were published with no request for an answer, and not stored.
func (l *losses) dropped(count int, why string) {
	l.metrics.dropped.Add(float64(count))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unheard, l.lastDrop = l.unheard+count, why
}

// reportDropped sums them up, at most every few seconds.
func (l *losses) reportDropped() {
	const interval = 5 * time.Second
	l.mu.Lock()
	count, why := l.unheard, l.lastDrop
	isDue := why != "" && time.Since(l.toldOfDropped) > interval
	if isDue {
		l.unheard, l.lastDrop, l.toldOfDropped = 0, "", time.Now()
	}
	l.mu.Unlock()
	if isDue {
		l.Loss("by %s, %d or more documents with no reply subject were dropped: %s", time.Now().UTC().Format(time.RFC3339), count, why)
	}
}

// recordLast is record for a server that stops, and so cannot put a report off.
func (l *losses) recordLast(ctx context.Context, log *Log) {
	l.mu.Lock()
	l.toldOfDropped = time.Time{}
	l.mu.Unlock()
	_ = l.record(ctx, log) // The log output has them in any case.
}

// record writes the new reports to the log.
func (l *losses) record(ctx context.Context, log *Log) error {
	l.recording.Lock()
	defer l.recording.Unlock()
	l.reportDropped()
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
