package commit

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

// moveSince follows a new Needs. A mark waits until the hindmost lane has passed it.
func (c *Commit) moveSince(now mark) {
	if now.Cause <= c.Needs {
		c.Since, c.NextSince = now.Out, mark{}
	} else if c.NextSince.Cause <= c.Needs {
		c.Since, c.NextSince = max(c.Since, c.NextSince.Out), now
	}
}

// Stored says which of a partition's messages are stored, however its subscriptions are arranged in lanes.
type Stored struct {
	// Through is the last cause of any.
	Through uint64
	// IsWhole is false if the out stream has lost some, which then count as not stored.
	IsWhole bool
	// All up to the cause needs are stored, and of the later ones those in later.
	needs uint64
	later map[wire.Identity]struct{}
}

// Omit leaves the stored ones out of messages.
func (s *Stored) Omit(messages []partition.Message) []partition.Message {
	return slices.DeleteFunc(messages, func(m partition.Message) bool {
		_, isStored := s.later[m.ID]
		return isStored || m.ID.Cause <= s.needs
	})
}

// FallBack gives up the last snapshot for an older state, which needs the log after keeps. Any
// later owner then falls back too, until there is a new snapshot. It returns what not to send again.
func (w *Writer) FallBack(ctx context.Context, keeps uint64) (*Stored, error) {
	next := w.last.following()
	next.IsDamaged, next.Keeps = true, keeps
	if err := w.store(ctx, batch{commit: next}); err != nil {
		return nil, err
	}
	s := &Stored{Through: next.Needs, needs: next.Needs, later: map[wire.Identity]struct{}{}}
	missing, err := w.Out.Read(ctx, next.Since+1, w.last.Sequence, func(message stream.Message) error {
		if id, ok := wire.ParseIdentity(message.Header.Get(nats.MsgIdHdr)); ok && int(id.Partition) == w.Partition && id.Cause > s.needs {
			s.later[id], s.Through = struct{}{}, max(s.Through, id.Cause)
		}
		return nil
	})
	s.IsWhole = missing == 0
	return s, err
}
