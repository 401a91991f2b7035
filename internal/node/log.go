package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/exmlql"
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
	// documentLogs are there with --logs, and documentBytes is their size when it was last asked for.
	documentLogs  []stream.Stream
	documentBytes atomic.Int64
	// door stands in for the intake on an existing NATS.
	door      *door
	contact   contact
	measuring sync.Mutex
	waiters   sync.Map // from a record's token to its submission
	// urgent counts the writers that wait for the directory, other than the ticker.
	urgent atomic.Int32
}

// A submission is a record whose writer waits for it.
type submission struct {
	compiled *exmlql.Subscription
	done     chan Applied
}

// Applied is what came of a record.
type Applied struct {
	wire.Position
	Outcome journal.Outcome
	Refusal error
}

// IsFull reports whether documents are refused for lack of room.
func (l *Log) IsFull() bool { return l.Lack() != "" }

// Lack says why documents are refused, if they are.
func (l *Log) Lack() string {
	if l.door != nil && l.door.isClosed.Load() {
		return cmp.Or(l.room.lack(), "the log is full")
	}
	return l.room.lack()
}

// acknowledged returns the last entry that this node's intake has put in the log, or 0.
func (l *Log) acknowledged() uint64 {
	if l.intake == nil || l.site != nil {
		return 0
	}
	return l.intake.Flushed()
}

// Packing says which documents a client may send in one message, and how large that may be.
func (l *Log) Packing() (wire.Packing, int) {
	if l.intake == nil {
		return wire.NoPacks, 0
	}
	return l.intake.Packing()
}

// Append stores a record, or several of one kind that fit in MostRecordBytes. There is always room for them.
func (l *Log) Append(ctx context.Context, records ...journal.Record) (err error) {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	if records[0].Kind == journal.Tick {
		ctx, cancel = l.link.Attempt(ctx)
		defer cancel()
	}
	if l.intake != nil {
		messages := make([]wire.Message, len(records))
		for i, record := range records {
			messages[i] = l.messageFor(record)
		}
		_, err = l.intake.Put(ctx, messages...)
		if kind := records[0].Kind; l.site != nil && (kind == journal.DeleteSubscription || kind == journal.SyncCommit) {
			l.site.NoteRemoval()
		}
	} else {
		for i := 0; i < len(records) && err == nil; i++ {
			err = l.putAfterOutage(ctx, records[i])
		}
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

// RecordBytes is at least what a record takes among others.
func RecordBytes(record journal.Record) int { return 128 + len(record.Name) + len(record.Body) }

// MostRecordBytes bounds the records that are stored together.
func (l *Log) MostRecordBytes() int {
	const oneByOne = 16 << 10 // An existing NATS is waited for after each.
	_, most := l.Packing()
	return cmp.Or(most, oneByOne)
}

// fitting returns how many of the first records can be stored together.
func (l *Log) fitting(records []journal.Record) int {
	n, room := 1, l.MostRecordBytes()-RecordBytes(records[0])
	for ; n < len(records) && records[n].Kind == records[0].Kind && RecordBytes(records[n]) <= room; n++ {
		room -= RecordBytes(records[n])
	}
	return n
}

// Submit appends a record and waits until the directory has applied it.
func (l *Log) Submit(ctx context.Context, record journal.Record) (Applied, error) {
	applied, err := l.SubmitAll(ctx, []journal.Record{record})
	return applied[0], err
}

// SubmitAll is Submit for what Append takes. With an error, those that are not known to be applied are left zero.
func (l *Log) SubmitAll(ctx context.Context, records []journal.Record) ([]Applied, error) {
	l.urgent.Add(1)
	defer l.urgent.Add(-1)
	return l.submitInTurn(ctx, records)
}

// submitInTurn does not hurry the directory past the documents that the partitions have yet to take.
func (l *Log) submitInTurn(ctx context.Context, records []journal.Record) (applied []Applied, err error) {
	applied = make([]Applied, len(records))
	token, done := rand.Text(), make([]chan Applied, len(records))
	for i := range records {
		records[i].Token, done[i] = token+strconv.Itoa(i), make(chan Applied, 1)
		l.waiters.Store(records[i].Token, submission{records[i].Compiled, done[i]})
		defer l.waiters.Delete(records[i].Token)
	}
	if err := l.Append(ctx, records...); err != nil {
		return applied, err
	}
	for i := range records {
		if applied[i], err = task.Receive(ctx, done[i]); err != nil {
			return applied, fmt.Errorf("the command is stored, and takes effect when the server gets there: %w", err)
		}
	}
	return applied, nil
}

// notify tells whoever waits for the record with this token.
func (l *Log) notify(token string, result Applied) {
	if waiting, ok := l.waiters.LoadAndDelete(token); ok {
		waiting.(submission).done <- result
	}
}

// recognize gives a record that has come back from the log what its writer here had compiled.
func (l *Log) recognize(record *journal.Record) {
	if waiting, ok := l.waiters.Load(record.Token); ok {
		record.Compiled = waiting.(submission).compiled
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
