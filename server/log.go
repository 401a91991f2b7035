package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/sitenet"
	"github.com/exmlql/exmlqld/internal/stream"
)

const appendTimeout = 5 * time.Second

// inputLog adds the server's records to the log, and decides whether documents may enter it.
//
// While it is open, NATS refuses whatever would pass the limit. Publishers would take any room
// that was added for a record, so the log is then closed: it gives up the input subjects and the limit.
type inputLog struct {
	stream.Stream
	link    *link
	options *Options
	logger  zerolog.Logger
	waiters sync.Map // from a record's token to its chan applied

	// gate is held for reading to append, and for writing to open or close.
	gate   sync.RWMutex
	closed atomic.Bool
	// atLimit says that NATS is refusing documents by itself, or is about to.
	atLimit atomic.Bool
	// site, if the server is one, takes the documents and records first, and puts them in the log in their turn.
	site *sitenet.Node
}

func (l *inputLog) isFull() bool { return l.closed.Load() || l.atLimit.Load() }

// applied is what came of a record.
type applied struct {
	stream.Position
	outcome journal.Outcome
	refusal error
}

func newInputLog(s *Server) *inputLog {
	return &inputLog{Stream: s.link.stream(wire.LogStream), link: s.link, options: &s.options, logger: s.logger}
}

// create makes the log, or brings it in line with the options.
func (l *inputLog) create(ctx context.Context) error {
	switch existing, err := l.link.js.Stream(ctx, l.Name); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return l.configure(ctx, false)
	case err != nil:
		return fmt.Errorf("setting up the stream %s: %w", l.Name, err)
	case existing.CachedInfo().Config.MaxBytes > 0 && existing.CachedInfo().Config.MaxBytes <= l.options.MaxBytes:
		return l.configure(ctx, false)
	}
	// Under a lower limit NATS would drop the oldest entries, needed or not.
	if err := l.configure(ctx, true); err != nil {
		return err
	}
	_, err := l.openIfRoom(ctx)
	return err
}

func (l *inputLog) configure(ctx context.Context, closed bool) error {
	if closed {
		l.closed.Store(true) // even after an error, as the request may have been carried out
	}
	err := l.link.configure(ctx, l.Name, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: documents, commands and ticks"
		config.Discard, config.DenyDelete = jetstream.DiscardNew, true
		config.Subjects, config.MaxBytes = []string{wire.LogPrefix + ">"}, -1
		if !closed {
			config.Subjects, config.MaxBytes = append(config.Subjects, l.options.logInputs()...), l.options.MaxBytes
		}
	})
	if err == nil && l.site != nil {
		err = l.site.TakeDocuments(ctx, !closed)
	}
	if err == nil {
		l.closed.Store(closed)
	}
	return err
}

func (l *inputLog) learnWhetherClosed(ctx context.Context) error {
	l.gate.RLock()
	defer l.gate.RUnlock()
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	existing, err := l.link.js.Stream(ctx, l.Name)
	if err == nil {
		l.closed.Store(existing.CachedInfo().Config.MaxBytes < 0)
	}
	return err
}

// close refuses documents from now on.
func (l *inputLog) close(ctx context.Context, why string) error {
	l.gate.Lock()
	defer l.gate.Unlock()
	if !l.closed.Load() {
		l.logger.Warn().Msg("refusing documents: " + why)
	}
	return l.configure(ctx, true)
}

// openIfRoom takes documents again, unless the log is still nearly full.
func (l *inputLog) openIfRoom(ctx context.Context) (opened bool, err error) {
	l.gate.Lock()
	defer l.gate.Unlock()
	state, err := l.State(ctx)
	if err != nil || state.Bytes > l.options.MaxBytes/8*7 {
		return false, err
	}
	return true, l.configure(ctx, false)
}

// append stores a record and returns its sequence. There is always room for one.
func (l *inputLog) append(ctx context.Context, record journal.Record) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	if l.site != nil {
		return l.site.Append(ctx, record)
	}
	if record.Kind == journal.Tick {
		ctx, cancel = l.link.attempt(ctx)
		defer cancel()
	}
	sequence, err := l.publish(ctx, record)
	if stream.IsFull(err) {
		if err = l.close(ctx, "the log is full"); err == nil {
			sequence, err = l.publish(ctx, record)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("writing to the log: %w", err)
	}
	return sequence, nil
}

func (l *inputLog) publish(ctx context.Context, record journal.Record) (uint64, error) {
	l.gate.RLock()
	defer l.gate.RUnlock()
	ack, err := l.link.js.PublishMsg(ctx, record.Message())
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// submit appends a record and waits until the engine has applied it.
func (l *inputLog) submit(ctx context.Context, record journal.Record) (applied, error) {
	record.Token = rand.Text()
	done := make(chan applied, 1)
	l.waiters.Store(record.Token, done)
	defer l.waiters.Delete(record.Token)
	sequence, err := l.append(ctx, record)
	if err != nil {
		return applied{}, err
	}
	result, err := receive(ctx, done)
	if err != nil {
		return result, fmt.Errorf("the command is stored as log entry %d, and takes effect when the engine gets there: %w", sequence, err)
	}
	return result, nil
}

// notify tells whoever waits for the record with this token.
func (l *inputLog) notify(token string, result applied) {
	if done, ok := l.waiters.LoadAndDelete(token); ok {
		done.(chan applied) <- result
	}
}
