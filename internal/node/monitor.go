package node

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// monitor looks at the disk, the log's size and the clock.
type monitor struct {
	config *Config
	log    *Log
	reader *reader
	roster *roster
	clock  clockWatch

	wasFull bool
}

func (m *monitor) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m.log.link.Repeat(ctx, keepInterval, "watching the room in the log", func() error {
		m.clock.check(time.Unix(0, m.reader.now.Load()))
		if m.config.Broker != nil {
			if err := m.config.Broker.StorageFailure(); err != nil {
				fail(err)
			}
		}
		here := m.roster.totals()
		if here.loading == 0 {
			m.reader.feed.DropThrough(here.sequence)
		}
		return errors.Join(m.clearSuspect(here), m.measureRoom(ctx))
	})
	return context.Cause(ctx)
}

// clearSuspect forgives the entry that the last run died on, once all that this node runs has got past it.
func (m *monitor) clearSuspect(here totals) error {
	if here.loading > 0 || here.running == 0 || here.caughtUp < here.running {
		return nil
	}
	return m.config.Crashes.Recovered()
}

// measureRoom also shares this node's shortages with the others.
func (m *monitor) measureRoom(ctx context.Context) error {
	room, leases := m.log.room, &m.roster.leases
	room.set(ofDisk, m.lackOfDisk())
	leases.Lack.Store(new(room.shortOf(ofOtherNode)))
	room.set(ofOtherNode, leases.OthersLack())
	if err := m.log.measure(ctx); err != nil {
		return err
	}
	m.config.Metrics.logBytes.Set(float64(room.logBytes.Load()))
	isFull := room.isLogFull()
	if isFull && !m.wasFull {
		room.logger.Warn().Msg("documents are held up or refused: " + logIsFull)
	}
	m.wasFull = isFull
	if m.log.IsFull() {
		room.owesOutage.Store(true)
	}
	if m.log.door == nil {
		return nil
	}
	return m.log.door.follow(ctx, room.shortOf(shortages) != "")
}

// measure errs on the large side, as what the intake adds meanwhile may count twice.
func (l *Log) measure(ctx context.Context) error {
	l.measuring.Lock()
	defer l.measuring.Unlock()
	before := l.room.logBytes.Load()
	documentBytes, err := l.measureDocumentLogs(ctx)
	if err != nil {
		return err
	}
	state, err := l.Raw().State(ctx)
	if err == nil {
		l.room.logBytes.Add(state.Bytes + documentBytes - before)
	}
	return err
}

// lackOfDisk keeps room for the next snapshot too. The disk of an existing NATS cannot be seen.
func (m *monitor) lackOfDisk() string {
	if m.config.Broker == nil {
		return ""
	}
	free, isKnown := diskFree(m.config.Broker.DataDir())
	if !isKnown || free-int64(m.roster.totals().snapshotBytes) >= m.config.MinFreeBytes {
		return ""
	}
	return fmt.Sprintf("the disk is full, with only %d bytes free", free)
}
