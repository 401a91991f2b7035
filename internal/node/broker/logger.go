package broker

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// natsLogger passes on what NATS logs. NATS reports a failure to start only here.
type natsLogger struct {
	logger zerolog.Logger
	fatal  atomic.Pointer[string]
}

func (l *natsLogger) Tracef(string, ...any) {}

func (l *natsLogger) Debugf(string, ...any) {}

func (l *natsLogger) Noticef(format string, args ...any) { l.logger.Debug().Msgf(format, args...) }

func (l *natsLogger) Errorf(format string, args ...any) { l.logger.Error().Msgf(format, args...) }

func (l *natsLogger) Warnf(format string, args ...any) {
	if !strings.HasPrefix(format, "Maximum payloads over") { // the limits ask for that
		l.logger.Warn().Msgf(format, args...)
	}
}

func (l *natsLogger) Fatalf(format string, args ...any) {
	l.logger.Debug().Msgf(format, args...)
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

func (l *natsLogger) failure() error {
	if text := l.fatal.Load(); text != nil {
		return errors.New(*text)
	}
	return nil
}
