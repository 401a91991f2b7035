package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
)

const appendTimeout = 5 * time.Second

// Log adds the server's records to the log, and decides whether documents may enter it.
//
// While it is open, NATS refuses whatever would pass the limit. Publishers would take any room
// that was added for a record, so the log is then closed: it gives up the input subjects and the limit.
type Log struct {
	stream.Stream
	link     *durable.Link
	inputs   []string
	maxBytes int64
	waiters  sync.Map // from a record's token to its chan Applied

	// gate is held for reading to append, and for writing to open or close.
	gate   sync.RWMutex
	closed atomic.Bool
	// atLimit says that NATS is refusing documents by itself, or is about to.
	atLimit atomic.Bool
	// site, if the server is one, takes the documents and records first, and puts them in the log in their turn.
	site *sitenet.Node
}

// IsFull reports whether documents are refused for lack of room.
func (l *Log) IsFull() bool { return l.closed.Load() || l.atLimit.Load() }

// Applied is what came of a record.
type Applied struct {
	wire.Position
	Outcome journal.Outcome
	Refusal error
}

// create makes the log, or brings it in line with the options.
func (l *Log) create(ctx context.Context) error {
	switch existing, err := l.link.JS.Stream(ctx, l.Name); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return l.configure(ctx, false)
	case err != nil:
		return fmt.Errorf("setting up the stream %s: %w", l.Name, err)
	case existing.CachedInfo().Config.MaxBytes > 0 && existing.CachedInfo().Config.MaxBytes <= l.maxBytes:
		return l.configure(ctx, false)
	}
	// Under a lower limit NATS would drop the oldest entries, needed or not.
	if err := l.configure(ctx, true); err != nil {
		return err
	}
	_, err := l.openIfRoom(ctx)
	return err
}

func (l *Log) configure(ctx context.Context, closed bool) error {
	if closed {
		l.closed.Store(true) // even after an error, as the request may have been carried out
	}
	err := l.link.Configure(ctx, l.Name, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: documents, commands and ticks"
		config.Discard, config.DenyDelete = jetstream.DiscardNew, true
		config.Subjects, config.MaxBytes = []string{wire.LogPrefix + ">"}, -1
		if !closed {
			config.Subjects, config.MaxBytes = append(config.Subjects, l.inputs...), l.maxBytes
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

func (l *Log) learnWhetherClosed(ctx context.Context) error {
	l.gate.RLock()
	defer l.gate.RUnlock()
	ctx, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
	defer cancel()
	existing, err := l.link.JS.Stream(ctx, l.Name)
	if err == nil {
		l.closed.Store(existing.CachedInfo().Config.MaxBytes < 0)
	}
	return err
}

// close refuses documents from now on.
func (l *Log) close(ctx context.Context, why string) error {
	l.gate.Lock()
	defer l.gate.Unlock()
	if !l.closed.Load() {
		l.link.Logger.Warn().Msg("refusing documents: " + why)
	}
	return l.configure(ctx, true)
}

// openIfRoom takes documents again, unless the log is still nearly full.
func (l *Log) openIfRoom(ctx context.Context) (opened bool, err error) {
	l.gate.Lock()
	defer l.gate.Unlock()
	state, err := l.State(ctx)
	if err != nil || state.Bytes > l.maxBytes/8*7 {
		return false, err
	}
	return true, l.configure(ctx, false)
}

// Append stores a record. There is always room for one.
func (l *Log) Append(ctx context.Context, record journal.Record) error {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	if l.site != nil {
		return l.site.Append(ctx, record)
	}
	if record.Kind == journal.Tick {
		ctx, cancel = l.link.Attempt(ctx)
		defer cancel()
	}
	err := l.publish(ctx, record)
	if stream.IsFull(err) {
		if err = l.close(ctx, "the log is full"); err == nil {
			err = l.publish(ctx, record)
		}
	}
	if err != nil {
		return fmt.Errorf("writing to the log: %w", err)
	}
	return nil
}

func (l *Log) publish(ctx context.Context, record journal.Record) error {
	l.gate.RLock()
	defer l.gate.RUnlock()
	_, err := l.link.Put(ctx, record.Message())
	return err
}

// Submit appends a record and waits until the directory has applied it.
func (l *Log) Submit(ctx context.Context, record journal.Record) (Applied, error) {
	record.Token = rand.Text()
	done := make(chan Applied, 1)
	l.waiters.Store(record.Token, done)
	defer l.waiters.Delete(record.Token)
	if err := l.Append(ctx, record); err != nil {
		return Applied{}, err
	}
	result, err := task.Receive(ctx, done)
	if err != nil {
		return result, fmt.Errorf("the command is stored, and takes effect when the server gets there: %w", err)
	}
	return result, nil
}

// notify tells whoever waits for the record with this token.
func (l *Log) notify(token string, result Applied) {
	if done, ok := l.waiters.LoadAndDelete(token); ok {
		done.(chan Applied) <- result
	}
}
