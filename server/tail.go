package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/stream"
)

// outTail is the end of the out stream.
type outTail struct {
	// sequence is the last that was used, and reach that of the last message, if there is one.
	// NATS remembers a sequence whose message has been removed, or lost from a damaged file.
	sequence, reach uint64
	// last is the identity of the last message, and clock the arrival clock at its cause. They are zero if there is none.
	last  wire.Identity
	clock time.Time
}

// readOutTail finds the end of the out stream. On the way it removes messages with no identity, which
// get there when a client names a subject of the stream as the one to acknowledge it on.
func readOutTail(ctx context.Context, out stream.Stream) (outTail, error) {
	for {
		state, err := out.State(ctx)
		if err != nil || state.Messages == 0 {
			return outTail{sequence: state.Last, reach: state.Last}, err
		}
		message, err := out.Last(ctx, state.Last)
		if errors.Is(err, stream.ErrNoMessage) {
			return outTail{sequence: state.Last, reach: state.Last}, nil
		} else if err != nil {
			return outTail{}, err
		}
		if id, ok := wire.ParseIdentity(message.Header.Get(nats.MsgIdHdr)); ok {
			clock, _ := time.Parse(time.RFC3339Nano, cmp.Or(message.Header.Get(wire.Clock), message.Header.Get(wire.Finish)))
			return outTail{state.Last, message.Sequence, id, clock}, nil
		}
		if message.Header.Get(wire.Format) != "" { // the commit of a partition
			return outTail{sequence: state.Last, reach: message.Sequence}, nil
		}
		if err := out.Remove(ctx, message.Sequence); err != nil {
			return outTail{}, err
		}
	}
}
