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

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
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

	// Keeps is the Needs of the snapshot to fall back on.
	Keeps uint64 `json:"keeps"`
	// IsDamaged says that an owner has fallen back. The cursors then mean nothing, and Stored says what was sent.
	IsDamaged bool `json:"damaged,omitempty"`
	// Since is a place in the out stream up to which no message has a cause after Needs. NextSince will be one.
	Since     uint64 `json:"since"`
	NextSince mark   `json:"next_since,omitzero"`

	// Sequence is its place in the out stream, or 0 if it has none.
	Sequence uint64 `json:"-"`
}

// A mark says that the partition's messages up to Out in the out stream have no cause after Cause.
type mark struct {
	Out   uint64 `json:"out"`
	Cause uint64 `json:"cause"`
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
