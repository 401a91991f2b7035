package patterns

import (
	"encoding/binary"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

func (s *Sender) forwardMembers(c *clause, d *event.Occurrence, rows []event.Row) {
	to := s.subject(c, rows)
	for i := range d.Members {
		if slices.Contains(c.Blocks, int(d.Members[i].Block)) {
			s.forward(to, d.Members[i:i+1])
		}
	}
}

// forward sends the document of one member, unless the same cause has sent it to that subject.
func (s *Sender) forward(to []byte, member []event.Member) {
	ref := member[0].Ref
	key := s.keyOf(ref.Source.Base, to)
	if s.cause.Base == 0 {
		if _, isNew := s.sent.Add(s.graph.Arena, key); !isNew {
			return
		}
	} else if s.key = binary.LittleEndian.AppendUint64(key, s.cause.Base); !markOnce(s.graph.Account.Store(s.outputs.forwarded), s.key, member[0].Step, s.cause.Until) {
		return
	}
	s.message = Message{To: to, XML: ref.Source.Bytes, Span: ref.Span, Members: member, Forwarded: ref.Source}
	s.deliver()
}

// keyOf is valid until the next call.
func (s *Sender) keyOf(id uint64, to []byte) []byte {
	s.key = append(binary.LittleEndian.AppendUint64(s.key[:0], id), to...)
	return s.key
}

// markOnce remembers key until a time, and reports whether it is new.
func markOnce(store *state.Store, key []byte, step event.Step, until interval.Time) bool {
	if store.Find(key) != nil {
		return false
	}
	store.Mark(key, &event.Extent{First: step, Last: step}, until)
	return true
}
