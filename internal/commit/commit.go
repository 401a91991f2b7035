// Package commit stores what partitions send, exactly once, whichever nodes own them.
//
// Each batch of a partition's messages ends in a commit. NATS stores the batch only if the partition's last commit
// is the one that the writer knows of. So whoever stores a commit owns the partition, and a former owner can store no more.
package commit

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
	"github.com/exmlql/exmlqld/internal/wire"
)

// readTimeout is short, as a request to a leader that has died gets no answer, and its successor may be there.
const readTimeout = 2 * time.Second

// Commit says where a new owner of a partition goes on.
type Commit struct {
	// Claim is new for each time that a node takes the partition, and Number counts the commits since then.
	Node   string `json:"node"`
	Claim  string `json:"claim"`
	Number uint64 `json:"number"`
	// Snapshot is the first chunk of the one to go on from, or 0 for the seed. It needs the log after Needs.
	Snapshot uint64 `json:"snapshot"`
	Needs    uint64 `json:"needs"`
	// Cursors say, by lane, how much is stored beyond the snapshot.
	Cursors map[int]partition.Cursor `json:"cursors"`

	// Sequence is its place in the out stream, or 0 if it has none.
	Sequence uint64 `json:"-"`
}

func subject(number int) string { return wire.CommitPrefix + strconv.Itoa(number) }

// Read returns a partition's last commit, or the zero value.
func Read(ctx context.Context, out stream.Stream, number int) (c Commit, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if c.Sequence, err = journal.LastValue(ctx, out, subject(number), &c); errors.Is(err, stream.ErrNoMessage) {
		err = nil
	}
	return c, err
}

// following returns the next commit, which has c's Sequence until it is stored.
func (c Commit) following() Commit {
	cursors := map[int]partition.Cursor{}
	maps.Copy(cursors, c.Cursors)
	c.Number, c.Cursors = c.Number+1, cursors
	return c
}

// guarded returns c as a message that is stored only if the partition's last commit is at a sequence.
func (c Commit) guarded(number int, after uint64) *nats.Msg {
	msg := journal.ValueMessage(subject(number), c)
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(after, 10))
	return msg
}
