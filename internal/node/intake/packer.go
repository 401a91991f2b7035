package intake

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// packSubject tells packs with ids from others, so that a start need not read those.
func packSubject(stream string, hasIDs bool) string {
	if hasIDs {
		return wire.PackPrefix + stream + ".ids"
	}
	return wire.PackPrefix + stream + ".plain"
}

// PackSubjects is the filter of a stream's packs.
func PackSubjects(stream string) string { return wire.PackPrefix + stream + ".*" }

// packer is the writer of a server that is alone, and so knows the offset and the ids of its stream.
type packer struct {
	link   *durable.Link
	stream stream.Stream
	seen   seen
	// offset is that of the next message, and at the time of its first entry.
	offset uint64
	at     time.Time

	// The pack being made has the documents of these arrivals, with these ids.
	pack    wire.Packer
	members []member
	ids     map[id]int
	last    uint64
	bytes   int
}

// A member is an arrival whose last document so far has a place in the pack, or repeats the one that has.
type member struct {
	arrival *arrival
	place   int
}

func newPacker(ctx context.Context, link *durable.Link, name string, now time.Time) (p *packer, err error) {
	p = &packer{link: link, stream: link.Stream(name), ids: map[id]int{}}
	p.seen.turn(now)
	if p.offset, err = p.stream.Offset(ctx); err != nil {
		return nil, err
	}
	// The last run may have been killed between a write and its flush.
	return p, cmp.Or(p.seen.recall(ctx, p.stream, p.offset, now), link.Flush(name))
}

func (p *packer) write(ctx context.Context, arrivals []arrival, now time.Time) (last uint64, bytes int, err error) {
	p.seen.turn(now)
	p.last, p.bytes = 0, 0
	if now.After(p.at) {
		p.at = now
	}
	for i := 0; i < len(arrivals) && err == nil; i++ {
		a := &arrivals[i]
		if a.done != nil {
			err = p.writeRecord(ctx, a)
		}
		for j := 0; j < len(a.messages) && a.done == nil && a.err == nil && err == nil; j++ {
			err = p.add(ctx, a, &a.messages[j])
		}
	}
	if err = cmp.Or(err, p.close(ctx)); err == nil && p.last > 0 {
		err = p.link.FlushEnd(p.stream.Name)
	}
	return p.last, p.bytes, err
}

func (p *packer) recognize(a *arrival, now time.Time) bool { return p.seen.recognize(a, now) }

func (p *packer) writeRecord(ctx context.Context, a *arrival) error {
	_, a.err = p.put(ctx, recordsMessage(p.stream.Name, a.messages), len(a.messages))
	a.last = p.last
	return fatal(a.err)
}

// recordsMessage packs several records under the subject that they share, so that a reader of only commands finds them.
// A source's documents, which end with its cursor, go under that of other documents.
func recordsMessage(stream string, records []wire.Message) wire.Message {
	if len(records) == 1 {
		return records[0]
	}
	var pack wire.Packer
	for _, record := range records {
		pack.Add(record.Subject, record.Header, record.Data)
	}
	if subject := records[0].Subject; strings.HasPrefix(subject, wire.Root) {
		return packMessage(subject, &pack)
	}
	return packMessage(packSubject(stream, false), &pack)
}

func packMessage(subject string, pack *wire.Packer) wire.Message {
	message := wire.OwnMessage(subject, pack.Bytes())
	message.Header.Set(wire.Pack, strconv.Itoa(pack.Count))
	return message
}

// fatal passes over the failure of a single message. After any other, NATS stores nothing more in the stream.
func fatal(err error) error {
	if errors.Is(err, nats.ErrMaxPayload) {
		return nil
	}
	return err
}

func (p *packer) add(ctx context.Context, a *arrival, document *wire.Message) error {
	size := wire.PackedSize(document.Subject, document.Header, document.Data)
	if p.pack.Count > 0 && len(p.pack.Bytes())+size > min(wire.PackBytes, int(p.link.Conn.MaxPayload()/2)) {
		if err := p.close(ctx); err != nil {
			return err
		}
	}
	place := p.pack.Count
	if key, ok := idOf(document); ok {
		if entry, isStored := p.seen.find(key, p.at); isStored {
			a.last, a.duplicates = max(a.last, entry), a.duplicates+1
			return nil
		} else if earlier, isPacked := p.ids[key]; isPacked {
			p.members, a.duplicates = append(p.members, member{a, earlier}), a.duplicates+1
			return nil
		}
		p.ids[key] = place
	}
	p.pack.Add(document.Subject, document.Header, document.Data)
	p.members = append(p.members, member{a, place})
	return nil
}

// close stores the pack that is being made.
func (p *packer) close(ctx context.Context) error {
	if p.pack.Count == 0 {
		return nil
	}
	message, at := packMessage(packSubject(p.stream.Name, len(p.ids) > 0), &p.pack), p.at
	first, err := p.put(ctx, message, p.pack.Count)
	for _, m := range p.members {
		if err == nil {
			m.arrival.last = max(m.arrival.last, first+uint64(m.place))
		} else {
			m.arrival.err = badRequest("the document cannot be stored: %v", err)
		}
	}
	for key, place := range p.ids {
		if err == nil {
			p.seen.add(key, wire.Position{Sequence: first + uint64(place), Time: at})
		}
	}
	p.pack.Reset()
	p.members = p.members[:0]
	clear(p.ids)
	return fatal(err)
}

// put returns the number of a message's first entry. It waits however long the disk takes, since only the answer says what the next offset is.
func (p *packer) put(ctx context.Context, message wire.Message, count int) (first uint64, err error) {
	stream.Stamp(message.Header, p.offset, p.at)
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
	defer cancel()
	if message.Sequence, err = p.link.Put(ctx, message); err != nil {
		return 0, err
	}
	p.stream.Ends.Stored(message)
	first = message.Sequence + p.offset
	p.offset, p.at = p.offset+uint64(count-1), p.at.Add(time.Duration(count))
	p.last, p.bytes = first+uint64(count-1), p.bytes+len(message.Data)+messageOverhead
	return first, nil
}

// messageOverhead is about what NATS stores with one of the intake's messages.
const messageOverhead = 160
