package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// door decides whether an existing NATS takes documents into the log, which it does even while no server runs.
//
// While it is open, NATS refuses whatever would pass the limit. Publishers would take any room that
// was added for a record, so the door is then closed: the log gives up the input subjects and the limit.
type door struct {
	link     *durable.Link
	inputs   []string
	maxBytes int64
	// offset is that of every record. It is not zero if the log comes from a server that packed.
	offset uint64

	// turn is held for reading to store a record, and for writing to open or close.
	turn     sync.RWMutex
	isClosed atomic.Bool
}

// create makes the log, or brings it in line with the options.
func (d *door) create(ctx context.Context) error {
	switch existing, err := d.link.JS.Stream(ctx, wire.LogStream); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return d.set(ctx, false)
	case err != nil:
		return fmt.Errorf("setting up the stream %s: %w", wire.LogStream, err)
	case existing.CachedInfo().Config.MaxBytes > 0 && existing.CachedInfo().Config.MaxBytes <= d.maxBytes:
		return d.set(ctx, false)
	}
	// Under a lower limit NATS would drop the oldest entries, needed or not.
	if err := d.set(ctx, true); err != nil {
		return err
	}
	return d.openIfRoom(ctx)
}

func (d *door) set(ctx context.Context, isClosed bool) error {
	if isClosed {
		d.isClosed.Store(true) // Even after an error, as the request may have been carried out.
		return configureLog(ctx, d.link, nil, -1)
	}
	err := configureLog(ctx, d.link, d.inputs, d.maxBytes)
	if err == nil {
		d.isClosed.Store(false)
	}
	return err
}

// follow closes the door or opens it. Any node may have closed it, and may be gone when there is room.
func (d *door) follow(ctx context.Context, mustClose bool) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	ctx, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
	defer cancel()
	existing, err := d.link.JS.Stream(ctx, wire.LogStream)
	if err != nil {
		return err
	}
	isClosed := existing.CachedInfo().Config.MaxBytes < 0
	d.isClosed.Store(isClosed)
	if mustClose && !isClosed {
		return d.set(ctx, true)
	} else if mustClose || !isClosed {
		return nil
	}
	if err = d.openIfRoom(ctx); !d.isClosed.Load() {
		d.link.Logger.Info().Msg("taking documents again")
	}
	return err
}

func (d *door) openIfRoom(ctx context.Context) error {
	state, err := d.link.Stream(wire.LogStream).Raw().State(ctx)
	if err != nil || state.Bytes > d.maxBytes/8*7 {
		return err
	}
	return d.set(ctx, false)
}

func (d *door) put(ctx context.Context, record wire.Message) error {
	stream.Stamp(record.Header, d.offset, time.Time{})
	d.turn.RLock()
	_, err := d.link.Put(ctx, record)
	d.turn.RUnlock()
	if !stream.IsFull(err) {
		return err
	}
	d.turn.Lock()
	defer d.turn.Unlock()
	d.link.Logger.Warn().Msg("refusing documents: the log is full")
	if err = d.set(ctx, true); err == nil {
		_, err = d.link.Put(ctx, record)
	}
	return err
}
