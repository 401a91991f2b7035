package stream

import (
	"context"
	"errors"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Pick hands over the entries of a packed stream that have some numbers, which are in order. It fetches each pack
// once, and passes over the entries that are gone.
func (s Stream) Pick(ctx context.Context, numbers []uint64, visit func(wire.Message)) error {
	var entries []wire.Message
	fetcher := Fetcher{Conn: s.Conn}
	for len(numbers) > 0 {
		message, p, err := s.locate(ctx, numbers[0])
		if errors.Is(err, ErrNoMessage) {
			return nil
		} else if err != nil {
			return err
		}
		entries = p.entries(entries[:0], message)
		for ; len(numbers) > 0 && numbers[0] <= p.last(); numbers = numbers[1:] {
			if numbers[0] < p.first() || numbers[0]-p.first() >= uint64(len(entries)) {
				continue
			}
			entry := entries[numbers[0]-p.first()]
			switch err := s.complete(ctx, &fetcher, &entry); {
			case err == nil:
				visit(entry)
			case !errors.Is(err, ErrNoMessage):
				return err
			}
		}
	}
	return nil
}
