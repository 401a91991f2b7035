package intake

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// Division says how documents are divided among the document logs.
type Division struct {
	Logs, Partitions int
	// Node is this one's name.
	Node string
}

// divider is the writer of a system with document logs. It stores a batch's documents in those, and then their stubs in the log.
//
// Other nodes write to the log too. So each of its messages is stored only directly after the last that it has seen, which
// gives it the offset, and all ids so far. A try that got no answer can be stored only in that one place, and the divider
// makes no other until it has seen what is there. So a batch is stored once, whatever is lost or late.
type divider struct {
	Division
	link *durable.Link
	log  stream.Stream
	now  func() time.Time
	// packs has one for each partition, and stubs is for the log.
	packs []wire.Packer
	stubs wire.Packer
	// at is after the time of the last entry that this node has stored.
	at time.Time

	tail tail
}

// Divide has the intake store documents in the document logs from now on. It comes before Open.
func (in *Intake) Divide(ctx context.Context, group *task.Group, division Division) error {
	link := in.config.Link
	d := &divider{Division: division, link: link, log: link.Stream(wire.LogStream), now: in.config.Now, packs: make([]wire.Packer, division.Partitions)}
	d.tail.log, d.tail.logger, d.tail.moved = d.log, link.Logger, task.NewSignal()
	if err := d.tail.find(ctx, d.now()); err != nil {
		return err
	}
	group.Go("following the log's end", d.tail.follow)
	in.storing.Lock()
	defer in.storing.Unlock()
	in.writer = d
	return nil
}

func (d *divider) recognize(a *arrival, now time.Time) bool {
	d.tail.mu.Lock()
	defer d.tail.mu.Unlock()
	return d.tail.seen.recognize(a, now)
}

func (d *divider) write(ctx context.Context, arrivals []arrival, _ time.Time) (last uint64, bytes int, err error) {
	for len(arrivals) > 0 {
		b := &batch{arrivals: arrivals[:d.cut(arrivals)], token: rand.Text()}
		switch err := d.store(ctx, b); {
		case err == nil:
			last, bytes = max(last, b.last), bytes+b.bytes
		case ctx.Err() != nil || !d.link.IsShared && fatal(err) != nil:
			return last, bytes, err
		case durable.IsTransient(err): // The rest would wait as long.
			fail(arrivals, err)
			return last, bytes, nil
		default:
			fail(b.arrivals, err)
		}
		arrivals = arrivals[len(b.arrivals):]
	}
	return last, bytes, nil
}

// cut returns how many arrivals make the next batch. One of the server's own is a batch by itself.
func (d *divider) cut(arrivals []arrival) (n int) {
	const mostBytes = 1 << 20
	for room := min(mostBytes, int(d.link.Conn.MaxPayload()/2)); n < len(arrivals); n++ {
		for _, m := range arrivals[n].messages {
			room -= wire.PackedSize(m.Subject, m.Header, m.Data) + stubOverhead
		}
		if n > 0 && (room < 0 || arrivals[n].done != nil || arrivals[0].done != nil) {
			break
		}
	}
	return n
}

// stubOverhead is about what a stub takes beyond its subject and id.
const stubOverhead = 8

// A batch is what one message of the log stands for.
type batch struct {
	arrivals []arrival
	token    string
	entries  []entry
	stored   []wire.StoredPack
	// last and bytes are set once it is stored.
	last  uint64
	bytes int
}

// An entry is a document or a record of a batch.
type entry struct {
	*wire.Message
	arrival *arrival
	// A document has a place in its partition's pack. A record has a partition of -1.
	partition, place int
	id               id
	hasID            bool
	// number is the entry that it is in the try at hand, or that it repeats.
	number      uint64
	isDuplicate bool
}

func (d *divider) store(ctx context.Context, b *batch) error {
	if d.link.IsShared {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	d.sort(b)
	if err := d.storeDocuments(ctx, b); err != nil {
		return err
	}
	if err := d.storeStubs(ctx, b); err != nil {
		return err
	}
	for _, e := range b.entries {
		e.arrival.last = max(e.arrival.last, e.number)
		if e.isDuplicate {
			e.arrival.duplicates++
		}
	}
	return d.link.FlushEnd(wire.LogStream)
}

// sort puts each document in the pack of its partition.
func (d *divider) sort(b *batch) {
	for i := range d.packs {
		d.packs[i].Reset()
	}
	for i := range b.arrivals {
		a := &b.arrivals[i]
		for j := 0; j < len(a.messages) && a.err == nil; j++ {
			e := entry{Message: &a.messages[j], arrival: a, partition: -1}
			if !strings.HasPrefix(e.Subject, wire.Root) {
				e.partition = core.Spread(e.Subject, d.Partitions)
				e.place = d.packs[e.partition].Count
				d.packs[e.partition].Add(e.Subject, e.Header, e.Data)
			}
			if a.done == nil {
				e.id, e.hasID = idOf(e.Message)
			}
			b.entries = append(b.entries, e)
		}
	}
}

// storeDocuments may store a pack twice. One that no stub names is trimmed with the node's later ones.
func (d *divider) storeDocuments(ctx context.Context, b *batch) error {
	for partition, pack := range d.packs {
		if pack.Count > 0 {
			b.stored = append(b.stored, wire.StoredPack{Partition: partition, Log: partition % d.Logs, Node: d.Node})
			b.bytes += len(pack.Bytes()) + messageOverhead
		}
	}
	failures := make([]error, len(b.stored))
	var all sync.WaitGroup
	for i := range b.stored {
		all.Go(func() { failures[i] = d.storePack(ctx, &b.stored[i], b.token) })
	}
	all.Wait()
	return cmp.Or(failures...)
}

func (d *divider) storePack(ctx context.Context, p *wire.StoredPack, token string) (err error) {
	message := wire.OwnMessage(wire.DocumentsSubject(p.Log, strconv.Itoa(p.Partition), p.Node), d.packs[p.Partition].Bytes())
	message.Header.Set(wire.Batch, token)
	for {
		p.Sequence, err = d.put(ctx, message)
		if err == nil {
			return d.link.FlushEnd(wire.DocumentLog(p.Log))
		} else if !d.link.IsShared || !durable.IsTransient(err) || !task.Sleep(ctx, durable.RetryPause/5) {
			return err
		}
	}
}

// put waits however long a single server's disk takes.
func (d *divider) put(ctx context.Context, message wire.Message, conditions ...jetstream.PublishOpt) (uint64, error) {
	timeout := 24 * time.Hour
	if d.link.IsShared {
		timeout = durable.AttemptTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return d.link.Put(ctx, message, append(conditions, jetstream.WithRetryAttempts(0))...)
}

// storeStubs tries behind each new end of the log, until its message is the one that follows.
func (d *divider) storeStubs(ctx context.Context, b *batch) error {
	for {
		if err := d.tail.refresh(ctx, d.now()); err != nil {
			return err
		}
		message, after, isSure := d.compose(b)
		count := d.stubs.Count
		if !isSure {
			continue
		} else if count == 0 {
			return nil
		}
		isStored, err := d.storeAfter(ctx, message, after, b.arrivals[0].guard)
		if isStored {
			b.arrivals[0].raw = after.Raw + 1
			b.last, b.bytes = after.Raw+after.Offset+uint64(count), b.bytes+len(message.Data)+messageOverhead
		}
		if isStored || err != nil {
			return err
		}
	}
}

// storeAfter returns once it knows whether its message or another has followed an end of the log.
func (d *divider) storeAfter(ctx context.Context, message wire.Message, after stream.Tail, guard *Guard) (isStored bool, err error) {
	conditions := []jetstream.PublishOpt{jetstream.WithExpectLastSequence(after.Raw)}
	if guard != nil {
		conditions = append(conditions, jetstream.WithExpectLastSequencePerSubject(guard.After))
	}
	token := message.Header.Get(wire.Batch)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, durable.RetryPause) {
		if message.Sequence, err = d.put(ctx, message, conditions...); err == nil {
			d.tail.Message(message)
			return true, nil
		}
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		isOvertaken := refusal != nil && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence
		if !isOvertaken && !durable.IsTransient(err) {
			return false, err
		}
		if next, isKnown, unknowable := d.tail.awaitNext(ctx, after, pause); unknowable != nil {
			return false, unknowable
		} else if isKnown {
			return next == token, nil
		}
		if isOvertaken && guard != nil && d.hasFailed(ctx, guard, token) {
			return false, err
		}
	}
}

// hasFailed reports whether it is a guard that NATS refuses a message for, and no earlier try of that message.
func (d *divider) hasFailed(ctx context.Context, guard *Guard, token string) bool {
	last, err := d.log.Raw().LastOn(ctx, guard.Subject)
	return (err == nil || errors.Is(err, stream.ErrNoMessage)) && last.Sequence != guard.After && last.Header.Get(wire.Batch) != token
}

// compose returns the message for the log as it ends now, if that is sure. It leaves out the duplicates.
func (d *divider) compose(b *batch) (message wire.Message, after stream.Tail, isSure bool) {
	d.tail.mu.Lock()
	defer d.tail.mu.Unlock()
	if after, isSure = d.tail.expect(); !isSure {
		return message, after, false
	}
	now := d.now()
	d.tail.seen.turn(now)
	d.stubs.Reset()
	ids := map[id]uint64{}
	for i := range b.entries {
		e := &b.entries[i]
		if e.hasID {
			if e.number, e.isDuplicate = d.tail.seen.find(e.id, now); !e.isDuplicate {
				e.number, e.isDuplicate = ids[e.id]
			}
		}
		if e.isDuplicate {
			continue
		}
		e.number = after.Raw + after.Offset + uint64(d.stubs.Count) + 1
		if e.hasID {
			ids[e.id] = e.number
		}
		d.addStub(e)
	}
	message = d.messageFor(b, len(ids) > 0)
	message.Header.Set(wire.Batch, b.token)
	if now.After(d.at) {
		d.at = now
	}
	stream.Stamp(message.Header, after.Offset, d.at)
	d.at = d.at.Add(time.Duration(d.stubs.Count))
	return message, after, true
}

func (d *divider) addStub(e *entry) {
	if e.partition < 0 {
		d.stubs.Add(e.Subject, e.Header, e.Data)
		return
	}
	var header wire.Header
	if e.hasID {
		header = wire.Header{nats.MsgIdHdr: e.Header[nats.MsgIdHdr][:1]}
	}
	var data [1 + binary.MaxVarintLen64]byte
	d.stubs.Add(e.Subject, header, wire.AppendStub(data[:0], e.partition, e.place))
}

func (d *divider) messageFor(b *batch, hasIDs bool) wire.Message {
	first := &b.arrivals[0]
	if len(b.stored) == 0 && first.done != nil && first.guard == nil {
		message := recordsMessage(wire.LogStream, first.messages)
		message.Header = maps.Clone(message.Header) // Each try has its own offset.
		return message
	}
	message := packMessage(packSubject(wire.LogStream, hasIDs), &d.stubs)
	if first.guard != nil {
		message.Subject = first.guard.Subject
	}
	if len(b.stored) > 0 {
		wire.SetStoredPacks(message.Header, b.stored)
	}
	return message
}
