package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/intake"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
	"github.com/exmlql/exmlqld/internal/site"
)

const appendTimeout = 5 * time.Second

// Log adds the server's records to the log, and tells their writers what has come of them.
type Log struct {
	stream.Stream
	link *durable.Link
	room *room
	// intake takes documents and records on the embedded NATS. At a site, they go through the merge on their way to the log.
	intake *intake.Intake
	site   *sitenet.Node
	// door stands in for the intake on an existing NATS.
	door      *door
	contact   contact
	measuring sync.Mutex
	waiters   sync.Map // from a record's token to its chan Applied
}

// Applied is what came of a record.
type Applied struct {
	wire.Position
	Outcome journal.Outcome
	Refusal error
}

// IsFull reports whether documents are refused for lack of room.
func (l *Log) IsFull() bool { return l.room.lack() != "" || l.door != nil && l.door.isClosed.Load() }

// Packing says which documents a client may send in one message, and how large that may be.
func (l *Log) Packing() (wire.Packing, int) {
	if l.intake == nil {
		return wire.NoPacks, 0
	}
	return l.intake.Packing()
}

// Append stores a record. There is always room for one.
func (l *Log) Append(ctx context.Context, record journal.Record) (err error) {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	if record.Kind == journal.Tick {
		ctx, cancel = l.link.Attempt(ctx)
		defer cancel()
	}
	if l.intake != nil {
		_, err = l.intake.Put(ctx, l.messageFor(record))
	} else {
		err = l.putAfterOutage(ctx, record)
	}
	if err != nil {
		return fmt.Errorf("writing to the log: %w", err)
	}
	return nil
}

// putAfterOutage does on an existing NATS what the intake does.
func (l *Log) putAfterOutage(ctx context.Context, record journal.Record) error {
	if outage, isDue := l.contact.outage(); isDue {
		if err := l.door.put(ctx, outage.Message()); err != nil {
			return err
		}
		l.contact.note()
	}
	return l.door.put(ctx, record.Message())
}

func (l *Log) messageFor(record journal.Record) wire.Message {
	if l.site != nil {
		return site.CommandMessage(record)
	}
	return record.Message()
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

// configureLog makes the log, or brings it in line. NATS itself takes documents on inputs, up to maxBytes.
func configureLog(ctx context.Context, link *durable.Link, inputs []string, maxBytes int64) error {
	return link.Configure(ctx, wire.LogStream, func(config *jetstream.StreamConfig) {
		config.Description = "exmlqld: documents, commands and ticks"
		config.Discard, config.DenyDelete, config.MaxBytes = jetstream.DiscardNew, true, maxBytes
		config.Subjects = append([]string{wire.LogPrefix + ">", intake.PackSubjects(wire.LogStream)}, inputs...)
	})
}
