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

// lookedFor is a page, and one more to tell that there is another.
const lookedFor = pageSize + 1

// A selection is of the messages between two sequences that match one of some filters. A before of zero is the end.
type selection struct {
	filters       []string
	after, before uint64
	// subscription, unless it is empty, must be in a message's header.
	subscription string
}

// newest returns the last lookedFor messages of a selection, newest first, and the state of the stream that it has looked through.
func (c *console) newest(ctx context.Context, wanted selection) (found []stored, state stream.State, err error) {
	out, err := c.server.Stream(wire.OutStream)
	if err != nil {
		return nil, state, err
	}
	state, err = out.State(ctx)
	if err != nil {
		return nil, state, err
	}
	low, high := min(wanted.after, state.Last)+1, min(state.Last, wanted.before-1)
	for _, filter := range wanted.filters {
		s := search{stream: out, filter: filter}
		if wanted.subscription == "" {
			err = s.between(ctx, low, high)
		} else {
			err = s.sift(ctx, low, high, wanted.subscription)
		}
		if err != nil {
			return nil, state, err
		}
		found = append(found, s.found...)
		slices.SortFunc(found, func(a, b stored) int { return cmp.Compare(b.Sequence, a.Sequence) })
		if len(found) >= lookedFor {
			found, low = found[:lookedFor], found[lookedFor-1].Sequence
		}
	}
	return found, state, nil
}

// search reads a stream backwards, which NATS cannot do by subject. It halves the range, later half
// first, so the number of requests follows the page and only the logarithm of the stream's length.
type search struct {
	stream Stream
	filter string
	found  []stored
}

func (s *search) between(ctx context.Context, low, high uint64) error {
	if low > high || len(s.found) == lookedFor {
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
	if len(s.found) < lookedFor {
		s.found = append(s.found, first)
	}
	return nil
}

// sift is for asides, whose subjects do not name their subscriptions. It reads ever longer stretches, from the end.
func (s *search) sift(ctx context.Context, low, high uint64, subscription string) error {
	oldest, err := s.stream.Next(ctx, low, s.filter)
	if errors.Is(err, stream.ErrNoMessage) {
		return nil
	}
	for span := uint64(1024); err == nil && high >= oldest.Sequence && len(s.found) < lookedFor; span *= 4 {
		first := max(high-min(high, span)+1, oldest.Sequence)
		var older []stored
		err = s.stream.ReadMatching(ctx, first, high, s.filter, func(m wire.Message) error {
			if m.Header.Get(wire.Subscription) == subscription {
				older = append(older[max(len(older)+1-lookedFor, 0):], shown(m))
			}
			return nil
		})
		s.found, high = append(s.found, older...), first-1
	}
	return err
}

func isDocument(entry wire.Message) bool {
	return !strings.HasPrefix(entry.Subject, wire.Root) || entry.Subject == siteDocuments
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
			if isDocument(entry) {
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
