// Package stream reads, searches, trims and copies a JetStream stream by sequence.
//
// It speaks the JetStream protocol itself where the NATS client would misread what a publisher
// stored: the client takes an empty message with a Status header for a signal from the server,
// and fails to get a message whose headers it cannot parse.
package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

const requestTimeout = 10 * time.Second

// ErrNoMessage says that the stream holds no such message.
var ErrNoMessage = errors.New("no such message")

// Stream is a stream on a connection. It is safe for use by several goroutines.
type Stream struct {
	Conn *nats.Conn
	Name string
	// Ends may be set for a packed stream.
	Ends              *Ends
	isRaw, keepsStubs bool
}

// State is what a stream holds now. If it is empty, First is after Last or both are zero.
type State struct {
	Messages  uint64    `json:"messages"`
	Bytes     int64     `json:"bytes"`
	First     uint64    `json:"first_seq"`
	FirstTime time.Time `json:"first_ts"`
	Last      uint64    `json:"last_seq"`
}

// Missing counts the messages that are gone from between the first and the last.
func (s State) Missing() uint64 {
	if s.Messages == 0 {
		return 0
	}
	return s.Last - s.First + 1 - s.Messages
}

// State asks what the stream holds.
func (s Stream) State(ctx context.Context) (State, error) {
	if s.isPacked() {
		return s.entryState(ctx)
	}
	var reply struct {
		State   State
		Cluster *jetstream.ClusterInfo
	}
	err := s.call(ctx, "STREAM.INFO", struct{}{}, &reply)
	if err == nil && !isFromLeader(reply.Cluster) {
		return State{}, fmt.Errorf("stream %s: %w", s.Name, errNoLeader)
	}
	return reply.State, err
}

// Subjects lists those that the stream has messages on, up to 100,000.
func (s Stream) Subjects(ctx context.Context) ([]string, error) {
	var reply struct {
		State struct{ Subjects map[string]uint64 }
	}
	err := s.call(ctx, "STREAM.INFO", map[string]any{"subjects_filter": ">"}, &reply)
	return slices.Collect(maps.Keys(reply.State.Subjects)), err
}

// Get returns the message at a sequence.
func (s Stream) Get(ctx context.Context, sequence uint64) (wire.Message, error) {
	if !s.isPacked() {
		return s.get(ctx, map[string]any{"seq": sequence})
	}
	entry, err := s.nextEntry(ctx, sequence, ">")
	if err == nil && entry.Sequence != sequence {
		return wire.Message{}, ErrNoMessage
	}
	return entry, err
}

// Next returns the first message at or after a sequence whose subject matches filter.
func (s Stream) Next(ctx context.Context, sequence uint64, filter string) (wire.Message, error) {
	if s.isPacked() {
		return s.nextEntry(ctx, sequence, filter)
	}
	return s.get(ctx, map[string]any{"seq": sequence, "next_by_subj": filter})
}

// LastOn returns the last message on a subject.
func (s Stream) LastOn(ctx context.Context, subject string) (wire.Message, error) {
	if s.isPacked() {
		return s.lastEntry(ctx, subject)
	}
	return s.get(ctx, map[string]any{"last_by_subj": subject})
}

// Last returns the last message at or before a sequence. NATS finds none if the very last has been removed.
func (s Stream) Last(ctx context.Context, through uint64) (wire.Message, error) {
	if through == 0 {
		return wire.Message{}, ErrNoMessage
	}
	last, err := s.Get(ctx, through)
	if !errors.Is(err, ErrNoMessage) {
		return last, err
	}
	return s.lastMatching(ctx, through, ">")
}

// lastMatching returns the last message before a sequence whose subject matches filter.
func (s Stream) lastMatching(ctx context.Context, before uint64, filter string) (last wire.Message, err error) {
	err = ErrNoMessage
	for low, high := uint64(1), before; low < high; {
		middle := low + (high-low)/2
		switch message, failure := s.Next(ctx, middle, filter); {
		case errors.Is(failure, ErrNoMessage) || failure == nil && message.Sequence >= before:
			high = middle
		case failure != nil:
			return wire.Message{}, failure
		default:
			last, err, low = message, nil, message.Sequence+1
		}
	}
	return last, err
}

// End returns the position of the last message or, if there is none, just the last sequence that was used.
func (s Stream) End(ctx context.Context) (wire.Position, error) {
	for before := uint64(0); ; {
		state, err := s.State(ctx)
		if err != nil || state.Messages == 0 {
			return wire.Position{Sequence: state.Last}, err
		}
		last, err := s.Stubs().Last(ctx, state.Last)
		if !errors.Is(err, ErrNoMessage) || state.Last == before {
			return last.Position, err
		}
		before = state.Last // It has just been trimmed, or replaced as a lease is.
	}
}

func (s Stream) get(ctx context.Context, request map[string]any) (wire.Message, error) {
	var reply struct {
		Message struct {
			Subject    string
			Seq        uint64
			Time       time.Time
			Hdrs, Data []byte
		}
	}
	err := s.call(ctx, "STREAM.MSG.GET", request, &reply)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return wire.Message{}, ErrNoMessage
	}
	stored := reply.Message
	header, _ := nats.DecodeHeadersMsg(stored.Hdrs) // headers that are absent or unreadable are none
	return wire.Message{Position: wire.Position{Sequence: stored.Seq, Time: stored.Time}, Subject: stored.Subject, Header: wire.Header(header), Data: stored.Data}, err
}

// Holds reports whether the stream has, or once had, the message at p.
func (s Stream) Holds(ctx context.Context, p wire.Position) (bool, error) {
	if p.Sequence == 0 {
		return true, nil
	}
	s = s.Stubs()
	message, err := s.Get(ctx, p.Sequence)
	if errors.Is(err, ErrNoMessage) {
		if state, err := s.State(ctx); err != nil || p.Sequence > state.Last {
			return false, err
		}
		message, err = s.Get(ctx, p.Sequence) // It has been trimmed, or else another has just been stored there.
	}
	if errors.Is(err, ErrNoMessage) {
		return true, nil
	}
	return p.Time.IsZero() || message.Time.Equal(p.Time), err
}

// FirstAfter returns the sequence from which on the messages were stored after t.
// Where the clock has gone back there are several, and it returns one of them.
func (s Stream) FirstAfter(ctx context.Context, t time.Time) (uint64, error) {
	state, err := s.Raw().State(ctx)
	if err != nil {
		return 0, err
	}
	var before wire.Message // the last that begins at or before t
	low, high := max(state.First, 1), state.Last+1
	for low < high {
		middle := low + (high-low)/2
		switch message, err := s.Raw().Next(ctx, middle, ">"); {
		case errors.Is(err, ErrNoMessage) || err == nil && spanOf(message, 0).time.After(t):
			high = middle
		case err != nil:
			return 0, err
		default:
			before, low = message, message.Sequence+1
		}
	}
	if !s.isPacked() {
		return low, nil
	} else if before.Sequence == 0 {
		state, err = s.State(ctx)
		return max(state.First, 1), err
	}
	p, err := s.spanFor(ctx, before)
	return p.first() + min(p.count, uint64(t.Sub(p.time))+1), err
}

// TrimBelow removes the messages before a sequence. A pack stays whole.
func (s Stream) TrimBelow(ctx context.Context, sequence uint64) (err error) {
	if s.isPacked() && sequence > 1 {
		if sequence, err = s.rawSequence(ctx, sequence); err != nil {
			return err
		}
	}
	if sequence <= 1 { // to NATS, 0 means everything
		return nil
	}
	return s.call(ctx, "STREAM.PURGE", map[string]any{"seq": sequence}, nil)
}

// TrimSubjects removes the messages before a sequence whose subjects match filter.
func (s Stream) TrimSubjects(ctx context.Context, filter string, sequence uint64) error {
	if sequence <= 1 {
		return nil
	}
	return s.call(ctx, "STREAM.PURGE", map[string]any{"seq": sequence, "filter": filter}, nil)
}

// Remove removes one message, unless another has been quicker.
func (s Stream) Remove(ctx context.Context, sequence uint64) error {
	err := s.call(ctx, "STREAM.MSG.DELETE", map[string]any{"seq": sequence, "no_erase": true}, nil)
	if _, isRefusal := errors.AsType[*jetstream.APIError](err); !isRefusal {
		return err
	}
	if _, lookup := s.Get(ctx, sequence); errors.Is(lookup, ErrNoMessage) {
		return nil
	}
	return err
}

// Delete removes the stream itself.
func (s Stream) Delete(ctx context.Context) error {
	return s.exchange(ctx, s.subject("STREAM.DELETE"), nil, nil)
}

func (s Stream) subject(verb string) string { return jetstream.DefaultAPIPrefix + verb + "." + s.Name }

func (s Stream) call(ctx context.Context, verb string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return s.exchange(ctx, s.subject(verb), body, reply)
}

// exchange sends a request and decodes the answer into reply, unless that is nil.
func (s Stream) exchange(ctx context.Context, subject string, body []byte, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.exchangePatiently(ctx, subject, body, reply)
}

func (s Stream) exchangePatiently(ctx context.Context, subject string, body []byte, reply any) error {
	ctx, cancel := s.whileConnected(ctx)
	defer cancel()
	answer, err := s.request(ctx, subject, body)
	if err == nil {
		err = decodeAnswer(answer.Data, reply)
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", s.Name, err)
	}
	return nil
}

// whileConnected ends when the connection breaks, after which no answer will come.
func (s Stream) whileConnected(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	broken := s.Conn.StatusChanged(nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED)
	go func() {
		defer s.Conn.RemoveStatusListener(broken)
		select {
		case <-broken:
			cancel(nats.ErrDisconnected)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

func decodeAnswer(data []byte, reply any) error {
	if bytes.Contains(data, []byte(`"error"`)) { // a stored message is too large to decode twice
		var refusal struct{ Error *jetstream.APIError }
		if json.Unmarshal(data, &refusal) == nil && refusal.Error != nil {
			return refusal.Error
		}
	}
	if reply == nil {
		return nil
	}
	return json.Unmarshal(data, reply)
}
