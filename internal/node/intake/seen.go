package intake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// DuplicateWindow is how long a document's id counts.
const DuplicateWindow = 2 * time.Minute

// An id counts within its subject.
type id [16]byte

func idOf(document *wire.Message) (id, bool) {
	given := document.Header.Get(nats.MsgIdHdr)
	if given == "" {
		return id{}, false
	}
	sum := sha256.Sum256([]byte(document.Subject + " " + given))
	return id(sum[:]), true
}

// seen has the ids of the last two windows, and forgets a whole one at a time.
type seen struct {
	newer, older map[id]sighting
	turned       time.Time
}

type sighting struct {
	entry uint64
	at    int64
}

func (s *seen) find(key id, now time.Time) (entry uint64, ok bool) {
	found := cmp.Or(s.newer[key], s.older[key])
	return found.entry, found.entry > 0 && now.UnixNano()-found.at <= int64(DuplicateWindow)
}

func (s *seen) add(key id, at wire.Position) {
	s.newer[key] = sighting{at.Sequence, at.Time.UnixNano()}
}

func (s *seen) turn(now time.Time) {
	if now.Sub(s.turned) > DuplicateWindow {
		s.older, s.newer, s.turned = s.newer, map[id]sighting{}, now
	}
}

func (s *seen) note(entry *wire.Message) {
	if key, ok := idOf(entry); ok {
		s.add(key, entry.Position)
	}
}

// recall reads the ids of the window from a stream, whose next message has an offset.
func (s *seen) recall(ctx context.Context, from stream.Stream, offset uint64, now time.Time) error {
	state, err := from.State(ctx)
	if err != nil {
		return err
	}
	first, err := from.FirstAfter(ctx, now.Add(-DuplicateWindow))
	if err != nil {
		return err
	}
	note := func(entry wire.Message) error {
		s.note(&entry)
		return nil
	}
	if offset > 0 {
		return from.Stubs().ReadMatching(ctx, first, state.Last, packSubject(from.Name, true), note)
	}
	_, err = from.Stubs().Read(ctx, first, state.Last, note) // NATS may have stored the documents itself.
	return err
}

// recognize fills in the outcome of an arrival if all its documents are stored.
func (s *seen) recognize(a *arrival, now time.Time) bool {
	var last uint64
	for i := range a.messages {
		key, hasID := idOf(&a.messages[i])
		entry, isStored := s.find(key, now)
		if !hasID || !isStored {
			return false
		}
		last = max(last, entry)
	}
	a.last, a.duplicates = last, len(a.messages)
	return true
}
