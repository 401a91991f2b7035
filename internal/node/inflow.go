package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/intake"
)

var (
	// ErrNoRoom matches the error for a batch that was not stored, and can be given again.
	ErrNoRoom = errors.New("the server takes no documents for now")

	errCursorMoved = errors.New("another node has read on from this source")
)

// An Inflow stores a source's documents in batches, each with the move of its cursor, whole or not at all.
//
// A server that is alone makes one pack of a batch. Otherwise it is an atomic batch of NATS, which ends with the cursor on a
// subject of the source's own, and is stored only if nothing else has been stored on that subject since the cursor was read.
// So a node that has lost the source and does not know it yet, or a try that arrives late, adds nothing.
//
// It is for one goroutine. After any error but ErrNoRoom, open it again to learn what was stored.
type Inflow struct {
	node *Node
	name string
	// token is that of the cursor which the source goes on from.
	token string
	// guard is NATS's sequence of that cursor, or 0 if that is to be looked up.
	guard, offset uint64
}

// OpenInflow returns the values of a source's cursor too.
func (n *Node) OpenInflow(ctx context.Context, name string) (f *Inflow, values map[string]string, err error) {
	f, values = &Inflow{node: n, name: name}, map[string]string{}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the server is behind its log"))
	defer cancel()
	if n.link.IsShared && n.system.Logs == 0 {
		err = f.allowBatches(ctx)
	}
	if err == nil { // Once this record is through, so are all earlier batches, even those that wait in a site's merge.
		_, err = n.log.Submit(ctx, journal.CursorRecord("", nil))
	}
	n.Look(func(d *journal.Directory) {
		f.token = d.Cursor(name).Token
		maps.Copy(values, d.Cursor(name).Values)
	})
	return f, values, err
}

func (f *Inflow) allowBatches(ctx context.Context) (err error) {
	if f.offset, err = f.node.log.Offset(ctx); err != nil {
		return err
	}
	return f.node.link.Configure(ctx, wire.LogStream, func(config *jetstream.StreamConfig) { config.AllowAtomicPublish = true })
}

// Bounds returns the most documents and bytes in a batch, and the size of the largest document, which is a batch by itself.
func (f *Inflow) Bounds() (documents, bytes, largest int) {
	const inPack, inAtomicBatch, packBytes, forCursor = 8192, 500, 1 << 20, 32 << 10
	n := f.node
	payload := n.link.Conn.MaxPayload()
	documents = inPack
	if n.link.IsShared && n.system.Logs == 0 {
		documents = inAtomicBatch
	}
	return documents, int(min(packBytes, payload/2, n.config.MaxBytes/16)), int(min(payload-min(forCursor, payload/4), n.config.MaxBytes/4))
}

// Store returns once a batch is on the disk.
func (f *Inflow) Store(ctx context.Context, documents []wire.Message, changes map[string]string) (err error) {
	record := journal.CursorRecord(f.name, changes)
	record.Token = rand.Text()
	bytes := RecordBytes(record)
	for _, d := range documents {
		bytes += wire.PackedSize(d.Subject, d.Header, d.Data)
	}
	if len(documents) > 0 {
		if err := f.awaitRoom(ctx, bytes); err != nil {
			return err
		}
	}
	if log := f.node.log; f.node.link.IsShared {
		err = f.storeGuarded(ctx, documents, record, bytes)
	} else {
		_, err = log.intake.Put(ctx, append(documents, log.messageFor(record))...)
	}
	if err == nil {
		f.token = record.Token
	}
	return err
}

// awaitRoom holds the source up as the intake does a publisher.
func (f *Inflow) awaitRoom(ctx context.Context, bytes int) error {
	const patience = time.Second
	log := f.node.log
	for began := time.Now(); ; {
		room := log.room.forDocuments(bytes)
		if log.site != nil {
			room = log.roomAtSite(bytes)
		} else if log.door != nil && log.door.isClosed.Load() {
			room.Lack = cmp.Or(room.Lack, logIsFull)
		}
		switch waits := (room.IsComing || room.IsBehind) && time.Since(began) < patience; {
		case !waits && room.Lack != "":
			return fmt.Errorf("%w: %s", ErrNoRoom, room.Lack)
		case !waits:
			return nil
		case !task.Sleep(ctx, 5*time.Millisecond):
			return context.Cause(ctx)
		}
	}
}

// storeGuarded tries again through an election, or when the last cursor has been trimmed from the log.
func (f *Inflow) storeGuarded(ctx context.Context, documents []wire.Message, record journal.Record, bytes int) error {
	const tries, overhead = 4, 200
	for try := 1; ; try++ {
		isStored, err := f.try(ctx, documents, record)
		if isStored {
			if f.node.system.Logs == 0 { // The intake counts for itself.
				f.node.log.room.logBytes.Add(int64(bytes + overhead*len(documents)))
			}
			return nil
		}
		f.guard = 0
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		switch {
		case stream.IsFull(err) && try == 1:
			return fmt.Errorf("%w: %s", ErrNoRoom, logIsFull)
		case refusal != nil && refusal.ErrorCode == jetstream.ErrorCode(natsserver.JSStreamWrongLastSequenceErrF) && try == 1:
		case try == tries || refusal == nil && !durable.IsTransient(err) || !task.Sleep(ctx, durable.RetryPause):
			return fmt.Errorf("writing to the log: %w", err)
		}
	}
}

func (f *Inflow) try(ctx context.Context, documents []wire.Message, record journal.Record) (isStored bool, err error) {
	if f.guard == 0 {
		switch token, err := f.findGuard(ctx); {
		case err != nil || token == record.Token:
			return err == nil, err
		case token != f.token:
			return false, errCursorMoved
		}
	}
	if f.node.log.contact.isLost() { // A tick brings its record before it.
		if err := f.node.log.Append(ctx, journal.Record{Kind: journal.Tick}); err != nil {
			return false, err
		}
	}
	f.guard, err = f.send(ctx, append(documents, record.Message()))
	return err == nil, err
}

func (f *Inflow) subject(last string) string { return wire.PackPrefix + wire.LogStream + "." + last }

// findGuard returns the token of a cursor that is at least as new as the guard.
func (f *Inflow) findGuard(ctx context.Context) (token string, err error) {
	n := f.node
	attempt, cancel := n.link.Attempt(ctx)
	defer cancel()
	last, err := n.log.Raw().LastOn(attempt, f.subject("cursor-"+f.name))
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return "", err
	}
	state, err := n.log.State(attempt)
	if err != nil {
		return "", err
	}
	f.guard = last.Sequence
	err = task.Await(ctx, func() bool { return n.reader.sequence.Load() >= max(state.Last, f.guard+f.offset) })
	n.Look(func(d *journal.Directory) { token = d.Cursor(f.name).Token })
	return token, err
}

// send makes each entry a pack of its own, so that none of a document's headers reaches NATS.
func (f *Inflow) send(ctx context.Context, entries []wire.Message) (uint64, error) {
	n, id := f.node, rand.Text()
	if n.system.Logs > 0 {
		return n.log.intake.PutGuarded(ctx, intake.Guard{Subject: f.subject("cursor-" + f.name), After: f.guard}, entries)
	}
	var pack wire.Packer
	var message wire.Message
	for i, entry := range entries {
		pack.Reset()
		pack.Add(entry.Subject, entry.Header, entry.Data)
		message = wire.OwnMessage(f.subject("plain"), pack.Bytes())
		var at time.Time
		if n.config.Broker != nil {
			at = n.clock.now()
		}
		stream.Stamp(message.Header, f.offset, at)
		message.Header.Set(natsserver.JSBatchId, id)
		message.Header.Set(natsserver.JSBatchSeq, strconv.Itoa(i+1))
		if i == len(entries)-1 {
			break
		}
		if err := n.link.Conn.PublishMsg(stream.Msg(message)); err != nil {
			return 0, err
		}
	}
	message.Subject = f.subject("cursor-" + f.name)
	message.Header.Set(natsserver.JSBatchCommit, "1")
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	return n.link.Put(ctx, message, jetstream.WithExpectLastSequencePerSubject(f.guard), jetstream.WithRetryAttempts(0))
}
