package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

// cursorFormat is that of the header wire.Cursor: a lane, and its cursor after the message.
const cursorFormat = "%d:%d:%d"

// Sole spares a server that is alone the atomic batches, which an unreplicated stream stages in a file and flushes.
//
// Its writers take turns. Each message is stored only directly after the one before, and says how far it takes
// its lane. So a crash leaves at most the beginning of one batch at the end of the stream, for Mend to commit.
type Sole struct {
	mu sync.Mutex
	// isWhole says that the stream ends in a commit, at end.
	isWhole bool
	end     uint64
}

func (s *Sole) store(ctx context.Context, w *Writer, b batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mend(ctx, w.Out); err != nil {
		return err
	}
	err := w.persist(ctx, b, func(ctx context.Context, b batch, commit *nats.Msg, isRetry bool) error {
		return s.sendChain(ctx, w.Out, b, commit, isRetry)
	})
	s.isWhole, s.end = err == nil, w.last.Sequence
	return err
}

func (s *Sole) sendChain(ctx context.Context, out stream.Stream, b batch, commit *nats.Msg, isRetry bool) error {
	first := 0
	if isRetry {
		loose, end, err := looseEnd(ctx, out)
		if s.end = end; err != nil {
			return err
		} else if len(loose) > 0 {
			first = 1 + slices.IndexFunc(b.messages, func(m partition.Message) bool { return m.ID == loose[0].ID })
		}
	}
	header, value := jetstream.ExpectedLastSeqHeader, strconv.FormatUint(s.end, 10)
	for i := first; i < len(b.messages); i++ {
		m, msg := &b.messages[i], b.format(i)
		msg.Header.Set(header, value)
		msg.Header.Set(wire.Cursor, fmt.Sprintf(cursorFormat, m.Lane, m.After.Cause, m.After.Count))
		if err := out.Conn.PublishMsg(msg); err != nil {
			return err
		}
		header, value = jetstream.ExpectedLastMsgIDHeader, msg.Header.Get(nats.MsgIdHdr)
	}
	commit.Header.Set(header, value)
	return nil
}

// Mend commits a batch that was cut short. It must come before a claim,
// also in a cluster, which may have grown from such a stream.
func (s *Sole) Mend(ctx context.Context, out stream.Stream) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mend(ctx, out)
}

func (s *Sole) mend(ctx context.Context, out stream.Stream) error {
	for !s.isWhole {
		loose, end, err := looseEnd(ctx, out)
		if err == nil && len(loose) > 0 {
			end, err = commitLoose(ctx, out, loose, end)
		}
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
			continue // The stream has moved meanwhile.
		} else if err != nil {
			return err
		}
		s.isWhole, s.end = true, end
	}
	return nil
}

func commitLoose(ctx context.Context, out stream.Stream, loose []partition.Message, end uint64) (uint64, error) {
	number := int(loose[0].ID.Partition)
	last, err := Read(ctx, out, number)
	if err != nil || last.Sequence == 0 { // With no commit, the owner goes back to its snapshot.
		return end, err
	}
	next := last.following()
	for _, m := range slices.Backward(loose) {
		next.Cursors[m.Lane] = m.After
	}
	msg := next.guarded(number, last.Sequence)
	msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(end, 10))
	return request(ctx, out, msg, readTimeout)
}

// looseEnd returns the identities and cursors of the messages that no commit follows, newest first, and the stream's last sequence.
func looseEnd(ctx context.Context, out stream.Stream) (loose []partition.Message, end uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallTime)
	defer cancel()
	state, err := out.State(ctx)
	for through := state.Last; err == nil && state.Messages > 0 && through >= state.First; {
		var message stream.Message
		if message, err = out.Last(ctx, through); errors.Is(err, stream.ErrNoMessage) {
			return loose, state.Last, nil
		}
		id, isOurs := wire.ParseIdentity(message.Header.Get(nats.MsgIdHdr))
		m := partition.Message{ID: id}
		if _, none := fmt.Sscanf(message.Header.Get(wire.Cursor), cursorFormat, &m.Lane, &m.After.Cause, &m.After.Count); isOurs && none == nil {
			loose = append(loose, m)
		} else if isOurs || message.Header.Get(wire.Format) != "" { // Anything else is a stray acknowledgement.
			break
		}
		through = message.Sequence - 1
	}
	return loose, state.Last, err
}
