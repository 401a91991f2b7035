package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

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
	first := shown(message)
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

// newestDocuments returns a page of those in the log, newest first. It looks among the last entries only.
func (c *console) newestDocuments(ctx context.Context) (found []stored, err error) {
	const mostEntries = 1 << 16
	log, err := c.server.Stream(wire.LogStream)
	if err != nil {
		return nil, err
	}
	state, err := log.State(ctx)
	for last, span := state.Last, uint64(pageSize); err == nil && last >= max(state.First, 1) && len(found) < pageSize && span <= mostEntries; span *= 4 {
		first := max(last-min(last, span)+1, state.First)
		var older []stored
		_, err = log.Read(ctx, first, last, func(entry wire.Message) error {
			if !strings.HasPrefix(entry.Subject, wire.Root) || entry.Subject == siteDocuments {
				older = append(older[max(len(older)+1-pageSize, 0):], shown(entry))
			}
			return nil
		})
		slices.Reverse(older)
		found, last = append(found, older...), first-1
	}
	return found[:min(len(found), pageSize)], err
}

func shown(message wire.Message) stored {
	size := len(message.Data)
	message.Data = bytes.Clone(message.Data[:min(size, maxShownBytes)])
	return stored{message, size}
}
