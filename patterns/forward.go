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
	for i := range d.Members {
		member := d.Members[i : i+1]
		switch {
		case !slices.Contains(c.Blocks, int(member[0].Block)):
		case edits == nil:
			s.forward(to, member)
		case s.claim(to, member):
			if xml, err := s.edited(edits, d, member[0].Ref.Source); err != nil {
				s.receiver.Fail(err)
			} else {
				s.sendDocument(to, xml, member)
			}
		}
	}
}

// forward sends the document of one member, unless the same cause has sent it to that subject.
func (s *Sender) forward(to []byte, member []event.Member) {
	if s.claim(to, member) {
		s.sendDocument(to, member[0].Ref.Source.Bytes, member)
	}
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

func (s *Sender) sendDocument(to, xml []byte, member []event.Member) {
	s.message = Message{To: to, XML: xml, Span: member[0].Ref.Span, Members: member, Forwarded: member[0].Ref.Source}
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
