package node

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/node/intake"
)

// receiptFile holds the number of the last entry that a server which is alone has acknowledged.
// It shows a loss at the end of the stream even if no snapshot or result has got that far.
const receiptFile = "acknowledged"

// openLog makes the log, and the stream in front of it at a site.
func (n *Node) openLog(ctx context.Context) (err error) {
	if n.config.Broker != nil {
		return configureLog(ctx, n.link, nil, -1)
	}
	d := &door{link: n.link, inputs: n.config.Inputs, maxBytes: n.config.MaxBytes}
	if err := d.create(ctx); err != nil {
		return err
	}
	n.log.door = d
	d.offset, err = n.log.Offset(ctx)
	return err
}

// startIntake lets the server store its own records. Documents follow with Open.
func (n *Node) startIntake(ctx context.Context) error {
	b := n.config.Broker
	if b == nil {
		return nil
	}
	config := intake.Config{
		Link: n.link, Stream: wire.LogStream, Inputs: n.config.Inputs, Line: n.config.Line, Packing: wire.PackAny,
		MostBytes: n.config.MaxBytes / 16, Now: n.clock.now, Room: n.log.room.forDocuments, Dropped: n.losses.dropped,
		Outage: n.outageMessage,
	}
	if b.NeedsCredentials() {
		config.Packing = wire.PackSubject
	}
	grown := func(_ uint64, bytes int) { n.log.room.logBytes.Add(int64(bytes)) }
	if s := n.log.site; s != nil {
		config.Stream, grown = wire.SiteStream, s.Grown
		config.Room = n.log.roomAtSite
	}
	note, err := n.openReceipt(ctx, config.Stream)
	if err != nil {
		return err
	}
	config.Stored = func(last uint64, bytes int) {
		note(last)
		grown(last, bytes)
	}
	err = n.link.WhileStarting(ctx, func(ctx context.Context) (err error) {
		n.log.intake, err = intake.New(ctx, config)
		return err
	})
	if err == nil {
		n.group.Go("the data folder cannot be written to", n.log.intake.Run)
	}
	return err
}

// roomAtSite makes an outage of the time for which a site holds documents up, as they may be what a deadline waits for.
func (l *Log) roomAtSite(bytes int) intake.Room {
	room := cmp.Or(l.room.forDocuments(bytes), l.site.Room(bytes))
	if room != (intake.Room{}) {
		l.room.owesOutage.Store(true)
	}
	return room
}

func (n *Node) openReceipt(ctx context.Context, name string) (note func(last uint64), err error) {
	if n.link.IsShared {
		return func(uint64) { n.log.contact.note() }, nil
	}
	state, err := n.link.Stream(name).State(ctx)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(n.config.Broker.DataDir(), receiptFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the data folder: %w", err)
	}
	n.group.Defer(func() { _ = file.Close() })
	var number [8]byte
	if _, err := file.ReadAt(number[:], 0); err == nil && binary.BigEndian.Uint64(number[:]) > state.Last {
		n.lostEnd = fmt.Sprintf("%s ends at entry %d, and entries up to %d had been acknowledged", name, state.Last, binary.BigEndian.Uint64(number[:]))
	}
	note = func(last uint64) {
		binary.BigEndian.PutUint64(number[:], last)
		_, _ = file.WriteAt(number[:], 0) // Without it, a loss may only go unreported.
	}
	note(state.Last)
	return note, nil
}

// Open takes documents, and lets timers fire in silence. It comes just before clients can connect, from which the grace counts.
func (n *Node) Open() error {
	if err := n.endDowntime(n.group.Life); err != nil {
		return err
	}
	t := &ticker{log: n.log, reader: n.reader, roster: n.roster, clock: n.clock}
	if n.log.intake != nil {
		drain := n.log.intake.Open(n.group)
		n.group.Defer(func() {
			drain()
			if !n.group.HasFailed() {
				n.losses.recordLast(context.WithoutCancel(n.group.Life), n.log)
			}
		})
		if !n.link.IsShared {
			n.group.Go("watching for a standstill", n.log.watchForStandstill)
		}
		n.group.Go("counting what is dropped", func(ctx context.Context) error {
			n.link.Repeat(ctx, keepInterval, "counting what is dropped", n.log.intake.CountDropped)
			return nil
		})
	}
	n.group.Go("ticking", t.run)
	return nil
}

func (n *Node) outageMessage() (wire.Message, bool) {
	n.log.confirmDocumentLogs(n.group.Life)
	record, isDue := n.log.contact.outage()
	if !isDue {
		return wire.Message{}, false
	}
	if !n.link.IsShared { // The record is then stored, or the server stops.
		n.log.contact.note()
	}
	return n.log.messageFor(record), true
}
