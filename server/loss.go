package server

import (
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
)

// losses reports stored data that is found missing: in the log output, in a metric, and as an aside.
// The aside goes through the log, so that the out stream stays a function of that.
type losses struct {
	logger zerolog.Logger
	count  prometheus.Counter

	mu         sync.Mutex
	unrecorded []string
}

func (l *losses) report(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.logger.Error().Msg("data was lost: " + text)
	l.count.Inc()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unrecorded = append(l.unrecorded, text)
}

// record writes the new reports to the log, and says whether there were any. It is for one goroutine.
func (l *losses) record(ctx context.Context, log *inputLog) (recorded bool, err error) {
	l.mu.Lock()
	reports := l.unrecorded
	l.mu.Unlock()
	for _, text := range reports {
		if _, err := log.append(ctx, journal.Record{Kind: journal.Loss, Body: []byte(text)}); err != nil {
			return recorded, err
		}
		recorded = true
		l.mu.Lock()
		l.unrecorded = l.unrecorded[1:]
		l.mu.Unlock()
	}
	return recorded, nil
}
