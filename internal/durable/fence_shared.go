package durable

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// Shared is the fence of a stream that other processes may write to, across a network that may lose or delay anything.
//
// It uses NATS's fast batches, of which NATS stores a message only if it has stored all before it. Their numbers
// travel in the reply subject, so the outputs need no header that another stream would act on if it were sent one.
//
// A batch begins and ends with a commit, and the guard is the sequence of the last commit. The first is stored only if
// the guard still holds, and names the batch. Whoever finds a batch without its end closes it, before reading what it has stored.
type Shared struct {
	// Commits is the subject of the machine's commits.
	Commits string
	acks    acknowledgements
}

type commit struct {
	// Begins is the id of the batch that follows, if any.
	Begins string `json:"begins,omitempty"`
}

// closeTimeout is how long NATS has for an answer about a batch that is being closed.
const closeTimeout = AttemptTimeout / 4

func (s *Shared) guard(ctx context.Context, out stream.Stream, _ stream.State) (uint64, error) {
	for isSilent := false; ; {
		var c commit
		last, err := out.LastValue(ctx, s.Commits, &c)
		if errors.Is(err, stream.ErrNoMessage) {
			return 0, nil
		} else if err != nil || c.Begins == "" {
			return last.Sequence, err
		}
		err = s.close(ctx, out, c.Begins, last.Sequence, isSilent)
		isSilent = errors.Is(err, context.DeadlineExceeded)
		isOvertaken := IsRefusal(err, natsserver.JSStreamWrongLastSequenceErrF)
		if err != nil && !isSilent && !isOvertaken && !errors.Is(err, errBrokenOff) {
			return 0, err
		}
	}
}

// close sends a commit as a whole batch, under the id of one that has no end. If that is still open, NATS breaks it off.
// Once it has, it stores the commit, which makes the replicas forget the batch too.
//
// NATS is silent about a batch whose end it is waiting to store, and stays so if it has failed to. Such a batch takes
// no more, so after a silence a plain commit follows.
func (s *Shared) close(ctx context.Context, out stream.Stream, id string, guard uint64, wasSilent bool) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	count := 1
	if wasSilent {
		count++
	}
	_, err := s.acks.send(ctx, out, count, func(i int, replies string) *nats.Msg {
		msg := s.guarded(commit{}, guard)
		if msg.Reply = replies + "end"; i == 0 {
			msg.Reply = placeInBatch(replies, id, 0, 1)
		}
		return msg
	})
	return err
}

func (s *Shared) store(ctx context.Context, b batch) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	id, count := rand.Text()[:13], b.size+2
	return s.acks.send(ctx, b.to, count, func(i int, replies string) (msg *nats.Msg) {
		switch i {
		case 0:
			msg = s.guarded(commit{Begins: id}, b.guard)
		case count - 1:
			msg = stream.Msg(stream.ValueMessage(s.Commits, commit{}))
		default:
			msg = b.message(i - 1)
		}
		msg.Reply = placeInBatch(replies, id, i, count)
		return msg
	})
}

func (s *Shared) guarded(c commit, guard uint64) *nats.Msg {
	msg := stream.Msg(stream.ValueMessage(s.Commits, c))
	setNumber(msg, jetstream.ExpectedLastSubjSeqHeader, guard)
	return msg
}

// placeInBatch returns the reply subject of a message in a fast batch. It asks for few acknowledgements, and for no gaps.
func placeInBatch(replies, id string, index, count int) string {
	operation := natsserver.FastBatchOpAppend
	switch index {
	case count - 1:
		operation = natsserver.FastBatchOpCommit
	case 0:
		operation = natsserver.FastBatchOpStart
	}
	return replies + id + ".500." + natsserver.FastBatchGapFail + "." + strconv.Itoa(index+1) + "." + strconv.Itoa(operation) + natsserver.FastBatchSuffix
}
