package core

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/exmlql/exmlqld/construct"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/patterns"
)

// A receiver is the engine as the outputs see it.
type receiver Engine

func (r *receiver) Send(m *patterns.Message) {
	e := (*Engine)(r)
	s := e.turn.subscription
	if m.Forwarded != nil && !e.input.isSoundDocument() {
		e.spendAgain(m.Forwarded)
	}
	if !e.countResult(len(m.XML)) {
		return
	}
	length := len(wire.OutPrefix) + len(s.Name)
	if len(m.To) > 0 {
		length += 1 + len(m.To)
	}
	if limit := e.config.Limits.SubjectBytes; length > limit {
		e.setAside(OverLimit, fmt.Sprintf("a result's subject has %d bytes, past the limit of %d", length, limit))
		return
	}
	memory := &e.memory
	if e.lent != nil && len(e.chains.readers) == 0 && e.tracing == nil {
		memory = &resultMemory{e.lent.bytes[:], e.lent.sequences[:]}
	}
	subject := append(append(memory.bytes.take(length), wire.OutPrefix...), s.Name...)
	if len(m.To) > 0 {
		subject = append(append(subject, '.'), m.To...)
	}
	var result Result
	result.Subscription, result.Subject = s.Name, unsafe.String(unsafe.SliceData(subject), length)
	result.XML = append(memory.bytes.take(len(m.XML)), m.XML...)
	result.Start, result.Finish, result.Faults = m.Span.Start.UTC(), m.Span.Finish.UTC(), m.Faults
	result.Members, result.MemberCount = e.sequencesOf(m.Members, memory)
	if e.cause.isAfterOutage {
		result.Incomplete = []string{IncompleteOutage}
	}
	if m.Forwarded != nil {
		result.Forwarded, result.Charset = true, m.Forwarded.Charset
	}
	if e.tracing != nil {
		e.tracing.sent(result.Subject, m)
	}
	e.turn.sending = m.Members
	e.deliver(s, &result)
	e.turn.sending = nil
}

// deliver gives a result to the subscriptions that read it and, unless s is paused, to the engine's user.
func (e *Engine) deliver(s *subscription, result *Result) {
	e.chain(s, result)
	if e.IsPaused(s.Name) {
		return
	}
	s.results++
	e.stats.Results++
	if e.config.OnResult != nil {
		e.turn.inCallback = true
		e.config.OnResult(*result)
		e.turn.inCallback = false
	}
}

// countResult reports whether there is room for one more. Past the limit, detection goes on and only the outputs stop.
func (e *Engine) countResult(bytes int) bool {
	limit := e.config.Limits.Results
	if e.turn.results++; e.turn.results == limit+1 {
		e.sender.Muted = true
		e.setAside(OverLimit, fmt.Sprintf("it gives more than the limit of %d results, so the rest are not sent", limit))
	}
	return e.turn.results <= limit && e.spendBytes(bytes)
}

func (e *Engine) sequencesOf(members []event.Member, memory *resultMemory) (sequences []uint64, count int) {
	if len(members) == 0 {
		return nil, 0
	}
	sequences = memory.sequences.take(min(len(members), MaxMembers))
	for i := 0; i < len(members) && len(sequences) < MaxMembers; i++ {
		if isNewElement(members, i) {
			sequences = append(sequences, members[i].Sequence)
		}
	}
	switch t := &e.turn; {
	case len(sequences) < MaxMembers:
		return sequences, len(sequences)
	case len(t.subscription.uses) == 1:
		return sequences, len(members)
	case len(t.members) != len(members) || &t.members[0] != &members[0]:
		t.members, t.elements = members, 0
		for i := range members {
			if isNewElement(members, i) {
				t.elements++
			}
		}
	}
	return sequences, e.turn.elements
}

// isNewElement is false for an element that is a member of a second block.
func isNewElement(members []event.Member, i int) bool {
	return i == 0 || members[i].Step != members[i-1].Step
}

func (r *receiver) Fail(err error) {
	e := (*Engine)(r)
	built := 0
	if errors.Is(err, construct.ErrTooLarge) {
		built = e.config.Limits.ResultBytes
	}
	if !e.countResult(built) {
		return
	}
	if built > 0 {
		e.setAside(OverLimit, fmt.Sprintf("a result is larger than the limit of %d bytes", e.config.Limits.ResultBytes))
	} else {
		e.setAside(Failed, err.Error())
	}
}

// resultMemory lets many results share one allocation. It is never reused, so their receiver may keep them.
type resultMemory struct {
	bytes     chunk[byte]
	sequences chunk[uint64]
}

// LendResults makes each result valid only until OnResult returns, which saves the garbage collector work.
func (e *Engine) LendResults() { e.lent = new(lentMemory) }

// lentMemory is for one result after another.
type lentMemory struct {
	bytes     [2 << 10]byte
	sequences [MaxMembers]uint64
}

type chunk[T any] []T

// take returns an empty list with room for n.
func (c *chunk[T]) take(n int) []T {
	const chunkBytes = 16 << 10
	if n > len(*c) {
		var item T
		size := chunkBytes / int(unsafe.Sizeof(item))
		if n > size/8 {
			return make([]T, 0, n)
		}
		*c = make([]T, size)
	}
	taken := (*c)[:0:n]
	*c = (*c)[n:]
	return taken
}
