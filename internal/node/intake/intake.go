// Package intake stands between publishers and a stream of the embedded NATS.
//
// It takes whatever has gathered, drops duplicates, stores the rest in packs, flushes the disk once, and then answers
// each publisher as JetStream would. So an acknowledged document is on the disk, and no header of a publisher's ever
// reaches NATS's own checks. It is also the one place where publishers are slowed down or refused.
package intake

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	// A batch ends at one of these.
	batchDocuments, batchBytes = 4096, 4 << 20
	// patience is how long documents wait for room before they are refused. It is below a stock client's for an answer.
	patience = 4 * time.Second
	// longestDelay is how long each batch is held up for Room.IsBehind.
	longestDelay = time.Second
	// drainTime bounds the storing of what has arrived when the server stops.
	drainTime = 10 * time.Second
)

// Room says whether documents may be stored. The zero value says that they may.
type Room struct {
	// Lack says why not.
	Lack string
	// IsComing says that waiting a little is likely to help.
	IsComing bool
	// IsBehind asks for documents to be held up for a moment, and not refused.
	IsBehind bool
}

// Config sets up an Intake.
type Config struct {
	Link   *durable.Link
	Stream string
	Inputs []string
	Line   *Line
	// Packing is what clients are told.
	Packing wire.Packing
	// MostBytes bounds a batch further, so that it is a small part of what the stream may hold.
	MostBytes int64
	Now       func() time.Time
	// Room is asked before each batch.
	Room func(bytes int) Room
	// Stored is told of each batch that is on the disk, with its last entry. Dropped is told of documents that no publisher hears about.
	Stored  func(last uint64, bytes int)
	Dropped func(count int, why string)
	// Outage returns a record that must come before anything else is stored, if there is one.
	Outage func() (wire.Message, bool)
}

// An arrival is what one message has brought: a document, a pack, or one of the server's own records.
type arrival struct {
	messages []wire.Message
	reply    string
	// done is set for a record.
	done chan<- outcome
	// guard may be set for a source's batch.
	guard *Guard
	outcome
}

// An outcome has the number of the last entry, and counts the duplicates.
type outcome struct {
	last uint64
	// raw is NATS's sequence of the message, for an arrival with a guard.
	raw        uint64
	duplicates int
	err        error
}

// A writer stores arrivals in order, and fills in their outcomes. It returns the last entry, and the bytes that it has added.
// After an error the intake can do no more.
type writer interface {
	write(ctx context.Context, arrivals []arrival, now time.Time) (last uint64, bytes int, err error)
	// recognize fills in the outcome of an arrival that is known to be stored already, and so needs no room.
	recognize(a *arrival, now time.Time) bool
}

// Intake is for one Run. Its other methods are for any goroutine.
type Intake struct {
	config  Config
	writer  writer
	records chan arrival
	line    *Line
	opened  chan struct{}

	// storing is held while the stream has something that may not be on the disk, which is anything after flushed.
	storing sync.RWMutex
	flushed atomic.Uint64

	// These are Run's. hadRoom is when documents began to lack room, or zero.
	hadRoom  time.Time
	batch    []arrival
	messages []wire.Message
}

// New reads what it needs from the end of the stream. The intake takes no documents until Open.
func New(ctx context.Context, config Config) (in *Intake, err error) {
	in = &Intake{config: config, records: make(chan arrival, 64), line: config.Line, opened: make(chan struct{})}
	if config.Link.IsShared {
		in.writer, err = newRelay(ctx, config.Link, config.Stream, config.Now())
	} else {
		in.writer, err = newPacker(ctx, config.Link, config.Stream, config.Now())
	}
	return in, err
}

// Packing says which documents a client may send in one message, and how large that may be.
func (in *Intake) Packing() (wire.Packing, int) {
	return in.config.Packing, int(min(wire.PackBytes, in.config.MostBytes, in.config.Link.Conn.MaxPayload()/2))
}

// Put stores some of the server's own messages on one subject, for which there is always room. It returns the last entry's number.
func (in *Intake) Put(ctx context.Context, messages ...wire.Message) (uint64, error) {
	o, err := in.put(ctx, arrival{messages: messages})
	return o.last, err
}

// A Guard lets a pack be stored on a subject only while the last one there has a sequence of NATS's.
type Guard struct {
	Subject string
	After   uint64
}

// PutGuarded is Put for a source's batch after Divide. It returns what the next guard comes after.
func (in *Intake) PutGuarded(ctx context.Context, guard Guard, messages []wire.Message) (uint64, error) {
	o, err := in.put(ctx, arrival{messages: messages, guard: &guard})
	return o.raw, err
}

func (in *Intake) put(ctx context.Context, a arrival) (outcome, error) {
	done := make(chan outcome, 1)
	a.done = done
	if err := task.Send(ctx, in.records, a); err != nil {
		return outcome{}, err
	}
	o, err := task.Receive(ctx, done)
	return o, cmp.Or(err, o.err)
}

// Flushed returns the last entry that the intake has stored.
func (in *Intake) Flushed() uint64 { return in.flushed.Load() }

// AwaitDisk returns once an entry that has been read is on the disk. Nothing may rest on one that a loss of power could take back.
func (in *Intake) AwaitDisk(entry uint64) {
	if entry > in.flushed.Load() && !in.config.Link.IsShared {
		in.storing.RLock()
		defer in.storing.RUnlock()
	}
}

// Run works until ctx ends.
func (in *Intake) Run(ctx context.Context) error {
	var arrived chan *nats.Msg
	for opened := in.opened; ; {
		var err error
		select {
		case <-opened:
			opened, arrived = nil, in.line.arrived
		case record := <-in.records:
			err = in.storeRecords(ctx, record)
		case msg := <-arrived:
			err = in.storeDocuments(ctx, msg)
		case <-ctx.Done():
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (in *Intake) storeRecords(ctx context.Context, first arrival) error {
	records := []arrival{first}
	for range len(in.records) {
		records = append(records, <-in.records)
	}
	err := in.store(ctx, records)
	for _, record := range records {
		record.err = cmp.Or(err, record.err)
		record.done <- record.outcome
	}
	return err
}

// storeDocuments stores what has gathered behind a message, with no wait for more.
func (in *Intake) storeDocuments(ctx context.Context, next *nats.Msg) (err error) {
	in.line.working.Store(true)
	defer in.line.working.Store(false)
	for next != nil && err == nil {
		var bytes int
		bytes, next = in.gather(next)
		err = in.storeBatch(ctx, bytes)
		if len(in.records) > 0 && err == nil {
			err = in.storeRecords(ctx, <-in.records)
		}
	}
	return err
}

func (in *Intake) storeBatch(ctx context.Context, bytes int) error {
	room, err := in.awaitRoom(ctx, bytes+messageOverhead)
	if err == nil && room.Lack == "" {
		err = in.store(ctx, in.batch)
	}
	if err != nil {
		return err
	}
	for i := range in.batch {
		a := &in.batch[i]
		if room.Lack != "" && a.err == nil && !in.writer.recognize(a, in.config.Now()) {
			a.err = lackOfRoom(room.Lack)
		}
		in.answer(a)
	}
	clear(in.batch)
	clear(in.messages)
	return nil
}

// gather makes a batch, and returns any message that has not fitted in it.
func (in *Intake) gather(msg *nats.Msg) (bytes int, next *nats.Msg) {
	in.batch, in.messages = in.batch[:0], in.messages[:0]
	for most := int(min(batchBytes, in.config.MostBytes)); msg != nil; {
		size := msg.Size()
		if bytes > 0 && (bytes+size > most || len(in.messages) >= batchDocuments) {
			break
		}
		in.batch, bytes, msg = append(in.batch, in.read(msg)), bytes+size, nil
		if len(in.line.arrived) > 0 {
			msg = <-in.line.arrived
		}
	}
	in.line.took(bytes)
	return bytes, msg
}

// awaitRoom holds publishers up while room is being made. The server's own records pass meanwhile.
func (in *Intake) awaitRoom(ctx context.Context, bytes int) (Room, error) {
	for began := time.Now(); ; {
		room := in.config.Room(bytes)
		if room.Lack == "" {
			in.hadRoom = time.Time{}
		} else if in.hadRoom.IsZero() {
			in.hadRoom = began
		}
		waits := room.IsComing && time.Since(in.hadRoom) < patience || room.IsBehind && time.Since(began) < longestDelay
		if !waits || in.line.isOverflowing() {
			return room, nil
		}
		select {
		case record := <-in.records:
			if err := in.storeRecords(ctx, record); err != nil {
				return room, err
			}
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return room, context.Cause(ctx)
		}
	}
}

func (in *Intake) store(ctx context.Context, arrivals []arrival) error {
	in.storing.Lock()
	defer in.storing.Unlock()
	if outage, ok := in.config.Outage(); ok {
		record := []arrival{{messages: []wire.Message{outage}, done: make(chan outcome)}}
		if _, _, err := in.writer.write(ctx, record, in.config.Now()); err != nil {
			return err
		}
		if record[0].err != nil { // Anything stored without it would fire the deadlines.
			fail(arrivals, record[0].err)
			return nil
		}
	}
	last, bytes, err := in.writer.write(ctx, arrivals, in.config.Now())
	if err == nil && last > 0 {
		in.flushed.Store(last)
		in.config.Stored(last, bytes)
	}
	return err
}

func fail(arrivals []arrival, err error) {
	for i := range arrivals {
		arrivals[i].err = cmp.Or(arrivals[i].err, err)
	}
}
