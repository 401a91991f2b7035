package stream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// The log and a site's intake are packed: one message of NATS can hold many entries. The methods of such a Stream
// speak of entries, which are numbered one by one, and Raw gives the messages.
//
// An entry's number is its message's sequence, plus the message's offset, plus its place in the message. The offset
// is the number of entries that earlier packs have held beyond one each. Whatever the server itself stores has
// its offset in a header, unless that is zero. Any other message is one entry, and has the offset of its neighbours.
const (
	offsetHeader = "Exmlql-Offset"
	// timeHeader, in Unix nanoseconds, stands in for the time at which NATS has stored a message.
	timeHeader = "Exmlql-Time"
)

// Raw returns the stream with each pack as one message, under NATS's own sequences.
func (s Stream) Raw() Stream {
	s.isRaw = true
	return s
}

func (s Stream) isPacked() bool {
	return !s.isRaw && (s.Name == wire.LogStream || s.Name == wire.SiteStream)
}

// Stamp gives one of the server's own messages its offset and, unless that is zero, its time.
func Stamp(header wire.Header, offset uint64, at time.Time) {
	if offset > 0 {
		header.Set(offsetHeader, strconv.FormatUint(offset, 10))
	}
	if !at.IsZero() {
		header.Set(timeHeader, strconv.FormatInt(at.UnixNano(), 10))
	}
}

// A span is the entries of one message.
type span struct {
	raw, offset, count uint64
	time               time.Time
	isOwn, isPack      bool
}

func (p span) first() uint64     { return p.raw + p.offset }
func (p span) last() uint64      { return p.first() + p.count - 1 }
func (p span) endOffset() uint64 { return p.offset + p.count - 1 }

// spanOf takes offset for a message that does not have its own.
func spanOf(message wire.Message, offset uint64) span {
	p := span{raw: message.Sequence, offset: offset, count: 1, time: message.Time}
	if !strings.HasPrefix(message.Subject, wire.Root) || !message.IsOwn() {
		return p
	}
	p.isOwn, p.isPack = true, strings.HasPrefix(message.Subject, wire.PackPrefix) || message.Header.Get(wire.Pack) != ""
	p.offset, _ = strconv.ParseUint(cmp.Or(message.Header.Get(offsetHeader), "0"), 10, 64)
	if text := message.Header.Get(timeHeader); text != "" {
		nanoseconds, _ := strconv.ParseInt(text, 10, 64)
		p.time = time.Unix(0, nanoseconds).UTC()
	}
	if p.isPack {
		count, _ := strconv.ParseUint(message.Header.Get(wire.Pack), 10, 64)
		p.count = max(count, 1)
	}
	return p
}

// entries appends those of a message. The entries of a pack are a nanosecond apart, so that each comes after the one before.
func (p span) entries(into []wire.Message, message wire.Message) []wire.Message {
	first := len(into)
	if p.isPack {
		into, _ = wire.Unpack(into, message.Data) // What cannot be read is a gap.
		wire.ReadStubs(message.Header, into[first:])
	} else {
		if p.isOwn { // A site passes its records on to another stream.
			delete(message.Header, offsetHeader)
			delete(message.Header, timeHeader)
		}
		into = append(into, message)
	}
	for i := range into[first:] {
		into[first+i].Position = wire.Position{Sequence: p.first() + uint64(i), Time: p.time.Add(time.Duration(i))}
	}
	return into
}

// Ends remembers the first and the last message of a packed stream, so that State seldom has to fetch them.
type Ends struct {
	mu          sync.Mutex
	first, last span
	// If isFixed, no message after last is a pack of several.
	isFixed bool
}

// Stored notes a message that this process has just stored, as the only one that packs.
func (e *Ends) Stored(message wire.Message) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = spanOf(message, 0)
}

// Fix says that no pack of several will be stored from now on.
func (e *Ends) Fix() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.isFixed = true
}

// ends returns the spans at both ends of a stream. If its last message is gone, the last is one that stands for that.
func (s Stream) ends(ctx context.Context) (raw State, first, last span, err error) {
	if raw, err = s.Raw().State(ctx); err != nil || raw.Messages == 0 {
		return raw, span{raw: raw.Last + 1, count: 1}, span{raw: raw.Last, count: 1}, err
	}
	e := cmp.Or(s.Ends, new(Ends))
	e.mu.Lock()
	first, last, isFixed := e.first, e.last, e.isFixed
	e.mu.Unlock()
	if first.raw != raw.First || first.count == 0 {
		if _, first, err = s.spanFrom(ctx, raw.First); err != nil {
			return raw, first, last, err
		}
	}
	if isFixed && last.count > 0 && last.raw < raw.Last {
		last = span{raw: raw.Last, offset: last.endOffset(), count: 1}
	} else if last.raw != raw.Last || last.count == 0 {
		if _, last, err = s.spanFrom(ctx, raw.Last); errors.Is(err, ErrNoMessage) {
			last = span{raw: raw.Last, count: 1}
			last.offset, err = s.offsetAt(ctx, raw.Last)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.first = first
	if err == nil && last.raw > e.last.raw {
		e.last = last
	}
	return raw, first, last, err
}

func (s Stream) entryState(ctx context.Context) (State, error) {
	state, first, last, err := s.ends(ctx)
	if err == nil && state.Messages > 0 {
		state.First, state.FirstTime, state.Last = first.first(), first.time, last.last()
		state.Messages = state.Last - state.First + 1
	}
	return state, err
}

// Offset returns that of the next message.
func (s Stream) Offset(ctx context.Context) (uint64, error) {
	_, _, last, err := s.ends(ctx)
	return last.endOffset(), err
}

// Tail is where a packed stream ends: at NATS's sequence Raw, after which a message has Offset.
type Tail struct{ Raw, Offset uint64 }

// Tail asks where the stream ends.
func (s Stream) Tail(ctx context.Context) (Tail, error) {
	raw, _, last, err := s.ends(ctx)
	return Tail{raw.Last, last.endOffset()}, err
}

// After returns the tail once a message of the Raw stream has followed.
func (t Tail) After(message wire.Message) Tail {
	return Tail{message.Sequence, spanOf(message, t.Offset).endOffset()}
}

// Entries returns those of a message that follows.
func (t Tail) Entries(message wire.Message) []wire.Message {
	return spanOf(message, t.Offset).entries(nil, message)
}

// spanFrom returns the first message at or after a raw sequence.
func (s Stream) spanFrom(ctx context.Context, raw uint64) (wire.Message, span, error) {
	message, err := s.Raw().Next(ctx, raw, ">")
	if err != nil {
		return message, span{}, err
	}
	p, err := s.spanFor(ctx, message)
	return message, p, err
}

func (s Stream) spanFor(ctx context.Context, message wire.Message) (p span, err error) {
	if p = spanOf(message, 0); !p.isOwn {
		p.offset, err = s.offsetAt(ctx, message.Sequence)
	}
	return p, err
}

// offsetAt asks the next of the server's own messages, or else the last.
func (s Stream) offsetAt(ctx context.Context, raw uint64) (uint64, error) {
	const own = wire.Root + ">"
	last, err := s.Raw().LastOn(ctx, own)
	for err == nil && !last.IsOwn() { // a stray acknowledgement
		last, err = s.Raw().lastMatching(ctx, last.Sequence, own)
	}
	if errors.Is(err, ErrNoMessage) {
		return 0, nil
	} else if p := spanOf(last, 0); err != nil || p.raw < raw || p.endOffset() == 0 {
		return p.endOffset(), err
	}
	for ; ; raw++ {
		next, err := s.Raw().Next(ctx, raw, own)
		if err != nil || next.IsOwn() {
			return spanOf(next, 0).offset, err
		}
		raw = next.Sequence
	}
}

// locate returns the first message with an entry at or after a number. With ErrNoMessage, the span is where the next will be.
func (s Stream) locate(ctx context.Context, number uint64) (wire.Message, span, error) {
	_, first, last, err := s.ends(ctx)
	found, at := wire.Message{}, span{raw: last.raw + 1, offset: last.endOffset(), count: 1}
	// Offsets never fall, so those at the ends bound the sequence, and each probe narrows the bounds from both sides.
	low := max(first.raw, number-min(number, last.endOffset()))
	high := min(last.raw, max(first.raw, number-min(number, first.offset)))
	for guess := true; err == nil && number <= last.last() && low <= high; guess = !guess {
		probe := low + (high-low)/2
		if guess && number > first.first() {
			share := float64(number-first.first()) / float64(last.last()-first.first()+1)
			probe = min(max(low, first.raw+uint64(share*float64(last.raw-first.raw+1))), high)
		}
		message, p, failure := s.spanFrom(ctx, probe)
		switch {
		case errors.Is(failure, ErrNoMessage):
			high = probe - 1
		case failure != nil:
			err = failure
		case p.last() < number:
			first, low, high = p, p.raw+1, min(high, p.raw+number-p.last())
		case p.first() <= number:
			return message, p, nil
		default:
			found, at, last, high = message, p, p, probe-1
			low = max(low, number-min(number, p.offset))
		}
	}
	if err == nil && found.Sequence == 0 {
		err = ErrNoMessage
	}
	return found, at, err
}

// nextEntry is Next for a filter that is > or has the server's own subjects. Others would mean opening every pack.
func (s Stream) nextEntry(ctx context.Context, number uint64, filter string) (wire.Message, error) {
	message, p, err := s.locate(ctx, number)
	if err == nil && filter != ">" {
		if message, err = s.Raw().Next(ctx, p.raw, filter); err == nil {
			p, err = s.spanFor(ctx, message)
		}
	}
	if err != nil {
		return wire.Message{}, err
	}
	fetcher := Fetcher{Conn: s.Conn}
	for _, entry := range p.entries(nil, message) {
		if entry.Sequence < number {
			continue
		}
		if err := s.complete(ctx, &fetcher, &entry); !errors.Is(err, ErrNoMessage) {
			return entry, err
		}
	}
	return wire.Message{}, ErrNoMessage
}

// lastEntry returns the last entry of the last message on a subject.
func (s Stream) lastEntry(ctx context.Context, subject string) (wire.Message, error) {
	message, err := s.Raw().LastOn(ctx, subject)
	if err != nil {
		return message, err
	}
	p, err := s.spanFor(ctx, message)
	entries := p.entries([]wire.Message{{}}, message)
	return entries[len(entries)-1], err
}

// rawSequence returns NATS's sequence of the first message with an entry at or after a number, or that of the next message.
func (s Stream) rawSequence(ctx context.Context, number uint64) (uint64, error) {
	_, p, err := s.locate(ctx, number)
	if errors.Is(err, ErrNoMessage) {
		err = nil
	}
	return p.raw, err
}

// HeadersBelow hands over the header of each message that TrimBelow would remove.
func (s Stream) HeadersBelow(ctx context.Context, number uint64, visit func(wire.Header)) error {
	state, err := s.Raw().State(ctx)
	if err != nil {
		return err
	}
	end, err := s.rawSequence(ctx, number)
	if err != nil || end <= state.First {
		return err
	}
	_, err = s.Raw().ReadHeaders(ctx, state.First, end-1, func(message wire.Message) error {
		visit(message.Header)
		return nil
	})
	return err
}

// Hole is some entries that are missing.
type Hole struct{ First, Last uint64 }

// Holes reads the headers of a whole packed stream, and returns what is missing after its first entry.
func (s Stream) Holes(ctx context.Context) (holes []Hole, err error) {
	raw, before, _, err := s.ends(ctx)
	if err != nil || raw.Messages == 0 {
		return nil, err
	}
	_, err = s.Raw().ReadHeaders(ctx, raw.First+1, raw.Last, func(message wire.Message) error {
		p := spanOf(message, before.endOffset())
		if p.first() > before.last()+1 {
			holes = append(holes, Hole{before.last() + 1, p.first() - 1})
		}
		before = p
		return nil
	})
	if before.raw < raw.Last {
		holes = append(holes, Hole{before.last() + 1, raw.Last + before.endOffset()})
	}
	return s.untrimmed(ctx, holes, err)
}

// HolesWithDocuments is Holes for a log with stubs. It reads all their documents too.
func (s Stream) HolesWithDocuments(ctx context.Context) (holes []Hole, err error) {
	state, err := s.State(ctx)
	if err != nil || state.Messages == 0 {
		return nil, err
	}
	next := state.First
	_, err = s.Read(ctx, state.First, state.Last, func(entry wire.Message) error {
		if entry.Sequence > next {
			holes = append(holes, Hole{next, entry.Sequence - 1})
		}
		next = entry.Sequence + 1
		return nil
	})
	if next <= state.Last {
		holes = append(holes, Hole{next, state.Last})
	}
	return s.untrimmed(ctx, holes, err)
}

// untrimmed leaves out the holes that trimming has made during a reading, which has ended with err.
func (s Stream) untrimmed(ctx context.Context, holes []Hole, err error) ([]Hole, error) {
	state, failure := s.State(ctx)
	return slices.DeleteFunc(holes, func(h Hole) bool { return h.First <= state.First }), cmp.Or(err, failure)
}
