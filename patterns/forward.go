package patterns

import (
	"encoding/binary"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

func (s *Sender) forwardMembers(c *clause, d *event.Occurrence, rows []event.Row) {
	to, edits := s.subjectAndEdits(c, rows)
	for i, member := range d.Members {
		if slices.Contains(c.Blocks, int(member.Block)) {
			s.forward(to, edits, d, d.Members[i:i+1])
		}
	}
}

// forward sends the document of one member, unless the same cause has sent it to that subject.
func (s *Sender) forward(to []byte, edits []*edit, d *event.Occurrence, member []event.Member) {
	if !s.claim(to, member) {
		return
	}
	source := member[0].Ref.Source
	xml, err := s.edited(edits, d, source)
	if err != nil {
		s.receiver.Fail(err)
		return
	}
	s.message = Message{To: to, XML: xml, Span: member[0].Ref.Span, Members: member, Forwarded: source}
	s.deliver()
}

// claim reports whether the member's document has yet to go to a subject, and notes that it goes.
func (s *Sender) claim(to []byte, member []event.Member) bool {
	key := s.keyOf(member[0].Ref.Source.Base, to)
	if s.cause.Base == 0 {
		_, isNew := s.sent.Add(s.graph.Arena, key)
		return isNew
	}
	s.key = binary.LittleEndian.AppendUint64(key, s.cause.Base)
	return markOnce(s.graph.Account.Store(s.outputs.forwarded), s.key, member[0].Step, s.cause.Until)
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
