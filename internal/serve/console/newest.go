package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// maxShownBytes is how much of a stored message the console keeps.
const maxShownBytes = 16 << 10

// stored is the start of a message, with its whole size.
type stored struct {
	wire.Message
	size int
}

// newest returns the last pageSize messages after a sequence that match one of some filters, newest
// first, and the sequence through which it has looked.
func (c *console) newest(ctx context.Context, name string, after uint64, filters ...string) (found []stored, last uint64, err error) {
	from, err := c.server.Stream(name)
	if err != nil {
		return nil, 0, err
	}
	state, err := from.State(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, filter := range filters {
		s := search{stream: from, filter: filter}
		if err := s.between(ctx, min(after, state.Last)+1, state.Last); err != nil {
			return nil, 0, err
		}
		found = append(found, s.found...)
	}
	slices.SortFunc(found, func(a, b stored) int { return cmp.Compare(b.Sequence, a.Sequence) })
	return found[:min(len(found), pageSize)], state.Last, nil
}

// search reads a stream backwards, which NATS cannot do by subject. It halves the range, later half
// first, so the number of requests follows the page and only the logarithm of the stream's length.
type search struct {
	stream Stream
	filter string
	found  []stored
}

func (s *search) between(ctx context.Context, low, high uint64) error {
	if low > high || len(s.found) == pageSize {
		return nil
	}
	message, err := s.stream.Next(ctx, low, s.filter)
	if errors.Is(err, stream.ErrNoMessage) || err == nil && message.Sequence > high {
		return nil
	} else if err != nil {
		return err
	}
	first := stored{message, len(message.Data)}
	first.Data = bytes.Clone(first.Data[:min(first.size, maxShownBytes)])
	middle := first.Sequence + (high-first.Sequence)/2
	if err := s.between(ctx, middle+1, high); err != nil {
		return err
	}
	if err := s.between(ctx, first.Sequence+1, middle); err != nil {
		return err
	}
	if len(s.found) < pageSize {
		s.found = append(s.found, first)
	}
	return nil
}
