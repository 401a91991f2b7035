package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
	"github.com/exmlql/exmlqld/internal/wire"
)

const (
	// commitMessages leaves room for the commit in NATS's largest atomic batch.
	commitMessages = 999
	// attemptTimeout is short, as a request to a leader that has died gets no answer, and its successor may be there.
	attemptTimeout = 2 * time.Second
	// batchHeaderBytes is room for the headers that make a message part of a batch.
	batchHeaderBytes = 80
)

var errFenced = errors.New("another node has taken the partition")

// A commit ends each atomic batch of a partition's messages, and says where a new owner goes on.
//
// NATS stores the batch only if the partition's last commit is the one that the writer knows of. So
// whoever stores a commit owns the partition, and a former owner can store no more.
type commit struct {
	// Claim is new for each time that a node takes the partition, and Number counts the commits since then.
	Node   string `json:"node"`
	Claim  string `json:"claim"`
	Number uint64 `json:"number"`
	// Snapshot is the first chunk of the one to go on from, or 0 for the seed. It needs the log after Needs.
	Snapshot uint64 `json:"snapshot"`
	Needs    uint64 `json:"needs"`
	// Cursors say, by lane, how much is stored beyond the snapshot.
	Cursors map[int]partition.Cursor `json:"cursors"`
}

func commitSubject(number int) string { return wire.CommitPrefix + strconv.Itoa(number) }

// readCommit returns a partition's last commit, with the sequence 0 if there is none.
func readCommit(ctx context.Context, out stream.Stream, number int) (c commit, sequence uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if sequence, err = readLast(ctx, out, commitSubject(number), &c); errors.Is(err, stream.ErrNoMessage) {
		err = nil
	}
	return c, sequence, err
}

// committer stores what a partition sends. It is for one goroutine.
type committer struct {
	*Server
	number int
	// last is the partition's last commit, and sequence its place in the out stream.
	last      commit
	sequence  uint64
	formatter formatter
	stalled   atomic.Bool
}

// claim takes the partition from whichever node had it, on the strength of the last commit.
func (c *committer) claim(ctx context.Context, last commit, sequence uint64) error {
	c.last, c.sequence = last, sequence
	last.Node, last.Claim, last.Number = c.node.name, rand.Text(), 0
	return c.store(ctx, nil, last)
}

// storeMessages stores them in as few batches as NATS allows.
func (c *committer) storeMessages(ctx context.Context, messages []partition.Message) error {
	for len(messages) > 0 {
		next, bytes := c.following(), 0
		var outputs []output
		for ; len(messages) > 0 && len(outputs) < commitMessages && bytes < batchBytes; messages = messages[1:] {
			m := &messages[0]
			outputs = append(outputs, output{id: m.ID, clock: m.Clock, result: m.Result, aside: m.Aside})
			if next.Cursors[m.Lane], bytes = m.After, bytes+len(m.Result.XML); m.Aside != nil {
				bytes += len(m.Aside.XML)
			}
		}
		if err := c.store(ctx, outputs, next); err != nil {
			return err
		}
		c.metrics.countStored(outputs)
	}
	return nil
}

func (c *committer) following() commit {
	next := c.last
	next.Number, next.Cursors = next.Number+1, map[int]partition.Cursor{}
	maps.Copy(next.Cursors, c.last.Cursors)
	return next
}

// store tries until the batch is stored, or another node has the partition. All tries
// have the same guard, so at most one of them is stored, however late it arrives.
func (c *committer) store(ctx context.Context, outputs []output, next commit) error {
	defer c.stalled.Store(false)
	for pause := minRetryPause; ; pause = min(2*pause, maxRetryPause/4) {
		sequence, err := c.publish(ctx, outputs, next, min(attemptTimeout+100*pause, ackTimeout)/2)
		if err != nil {
			if sequence, err = c.findOut(ctx, next, err); err != nil {
				return err
			}
		}
		if sequence > 0 {
			c.last, c.sequence = next, sequence
			return nil
		}
		if _, err := receive(ctx, time.After(pause)); err != nil {
			return err
		}
	}
}

// findOut returns the sequence of a commit that was not acknowledged, or 0 if it is to be sent again.
func (c *committer) findOut(ctx context.Context, sent commit, cause error) (uint64, error) {
	for began := time.Now(); ; {
		last, sequence, err := readCommit(ctx, c.writer.out, c.number)
		switch {
		case err != nil:
		case sequence > c.sequence && last.Claim == sent.Claim && last.Number == sent.Number:
			return sequence, nil
		case sequence > c.sequence:
			return 0, errFenced
		case sequence == 0: // The stream was full, and has dropped it.
			c.sequence = 0
			return 0, nil
		default:
			c.logger.Debug().Err(cause).Int("partition", c.number).Msg("sending a batch of results again")
			return 0, nil
		}
		if time.Since(began) > ackTimeout && !c.stalled.Swap(true) {
			c.logger.Warn().Err(err).Int("partition", c.number).Msg("results cannot be stored; trying again until they can")
		}
		if _, err := receive(ctx, time.After(reconnectWait/2)); err != nil {
			return 0, err
		}
	}
}

func (c *committer) publish(ctx context.Context, outputs []output, next commit, patience time.Duration) (sequence uint64, err error) {
	id, room := rand.Text(), int(min(c.link.conn.MaxPayload(), c.options.MaxOutBytes))-batchHeaderBytes
	for i := range outputs {
		msg := c.formatter.format(&outputs[i], room)
		c.formatter.set("Nats-Batch-Id", id)
		c.formatter.set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if err := c.link.conn.PublishMsg(msg); err != nil {
			return 0, err
		}
	}
	msg := recordMessage(commitSubject(c.number), next)
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(c.sequence, 10))
	if len(outputs) > 0 {
		msg.Header.Set("Nats-Batch-Id", id)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(len(outputs)+1))
		msg.Header.Set("Nats-Batch-Commit", "1")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := c.link.conn.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return 0, err
	}
	return acknowledged(answer)
}

func acknowledged(answer *nats.Msg) (sequence uint64, err error) {
	var ack struct {
		jetstream.PubAck
		Error *jetstream.APIError `json:"error"`
	}
	switch {
	case json.Unmarshal(answer.Data, &ack) != nil || ack.Stream != wire.OutStream:
		return 0, fmt.Errorf("%.80q is no acknowledgement", answer.Data)
	case ack.Error != nil:
		return 0, ack.Error
	}
	return ack.Sequence, nil
}

// check notices the loss of an idle partition, and renews a commit that a full stream has dropped.
func (c *committer) check(ctx context.Context) error {
	switch _, sequence, err := readCommit(ctx, c.writer.out, c.number); {
	case err != nil: // The next check will tell.
	case sequence > c.sequence:
		return errFenced
	case sequence == 0:
		c.sequence = 0
		return c.store(ctx, nil, c.following())
	}
	return nil
}
