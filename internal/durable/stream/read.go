package stream

import (
	"context"
	"errors"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// ErrEnough ends a Read early, and with no error.
var ErrEnough = errors.New("enough has been read")

// Read hands over the messages from first through last, which the stream must have reached, and counts those that are gone.
func (s Stream) Read(ctx context.Context, first, last uint64, visit func(wire.Message) error) (missing uint64, err error) {
	return (&follower{stream: s}).read(ctx, first, last, visit)
}

// ReadHeaders is Read without the messages' data.
func (s Stream) ReadHeaders(ctx context.Context, first, last uint64, visit func(wire.Message) error) (missing uint64, err error) {
	return (&follower{stream: s, bodiless: true}).read(ctx, first, last, visit)
}

// ReadMatching is Read for the messages whose subject passes a filter. The others are not even sent.
func (s Stream) ReadMatching(ctx context.Context, first, last uint64, filter string, visit func(wire.Message) error) error {
	newest, err := s.LastOn(ctx, filter)
	if errors.Is(err, ErrNoMessage) {
		return nil
	} else if err == nil {
		_, err = (&follower{stream: s, filter: filter}).read(ctx, first, min(last, newest.Sequence), visit)
	}
	return err
}

func (f *follower) read(ctx context.Context, first, last uint64, visit func(wire.Message) error) (missing uint64, err error) {
	if first = max(first, 1); first > last {
		return 0, nil
	}
	ctx, end := context.WithCancelCause(ctx)
	r := &rangeReader{last: last, visit: visit, ctx: ctx, end: end}
	f.at, f.handler = wire.Position{Sequence: first - 1}, r
	end(f.run(ctx))
	if err = context.Cause(ctx); errors.Is(err, ErrEnough) {
		err = nil
	}
	return r.missing, err
}

type rangeReader struct {
	last, missing uint64
	visit         func(wire.Message) error
	ctx           context.Context
	end           context.CancelCauseFunc
}

func (r *rangeReader) Message(message wire.Message) {
	if r.ctx.Err() != nil {
		return
	}
	if message.Sequence > r.last {
		r.end(ErrEnough)
	} else if err := r.visit(message); err != nil {
		r.end(err)
	} else if message.Sequence == r.last {
		r.end(ErrEnough)
	}
}

func (r *rangeReader) Gap(first, last uint64) {
	if r.ctx.Err() != nil {
		return
	}
	if r.missing += min(last, r.last) - first + 1; last >= r.last {
		r.end(ErrEnough)
	}
}

func (*rangeReader) Trouble(error) {}
