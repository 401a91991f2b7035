package node

import (
	"context"
	"errors"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

const (
	// A lane fetches the documents of up to mostAhead entries at once, and stops at about mostAheadBytes.
	mostAhead, mostAheadBytes = 4096, 16 << 20
)

// A step is an entry, or the end of some that are missing.
type step struct {
	journal.Entry
	isGap bool
}

// endsRun reports whether a lane may want other documents after a step than before.
func (s *step) endsRun() bool { return s.isGap || s.Kind != journal.Document && s.Kind != journal.Tick }

// fetchAhead has a lane wait for the documents that it wants, from its next entry up to a command.
func (o *owner) fetchAhead(ctx context.Context, l *partition.Lane, s *source) {
	steps, appetite := o.gather(ctx, s), l.Appetite()
	run := steps
	for i := range steps {
		if steps[i].endsRun() {
			run = steps[:i]
			break
		}
	}
	s.next, s.hasNext, s.ahead, s.isWaiting = journal.Entry{}, false, nil, true
	o.helpers.Go(func() {
		if !appetite.All {
			o.askHomes(ctx, run, appetite)
		}
		err := o.roster.link.Patiently(ctx, "reading documents", func(ctx context.Context) error { return o.fetchWanted(ctx, run, appetite) })
		if err == nil {
			steps = joinGaps(steps)
			err = o.do(ctx, func() { s.ahead, s.isWaiting = steps, false })
		}
		if err != nil {
			o.fail(err)
		}
	})
}

// gather returns a lane's next entry, and those after it that are at hand.
func (o *owner) gather(ctx context.Context, s *source) []step {
	last, _ := o.roster.reader.feed.Extent()
	steps := make([]step, 0, 2+max(len(s.ahead), int(min(last-min(last, s.next.Sequence), mostAhead))))
	steps = append(append(steps, step{Entry: s.next}), s.ahead...)
	for n := len(steps); n < min(cap(steps), mostAhead) && !steps[n-1].endsRun(); n++ {
		next, ok := &steps[:n+1][n], false
		if ok, next.isGap = o.read(ctx, s, steps[n-1].Position, &next.Entry); !ok {
			break
		}
		steps = steps[:n+1]
	}
	return steps
}

// fetchWanted reads from the document logs what the homes have not sent. A document that is gone becomes a gap.
func (o *owner) fetchWanted(ctx context.Context, run []step, appetite partition.Appetite) error {
	fetcher := stream.Fetcher{Conn: o.roster.link.Conn, ReadsAhead: len(run) > 1}
	for i, bytes := 0, 0; i < len(run) && bytes < mostAheadBytes; i++ {
		s := &run[i]
		if s.isGap || s.Stub() == nil || !appetite.Wants(s.Route) {
			continue
		}
		document := s.Stored()
		switch err := fetcher.Complete(ctx, &document); {
		case err == nil:
			o.complete(s, document)
			bytes += len(document.Data)
		case errors.Is(err, stream.ErrNoMessage):
			s.isGap = true
		default:
			return err
		}
	}
	return nil
}

func (o *owner) complete(s *step, document wire.Message) {
	route := s.Route
	s.Entry, _ = journal.Decode(document) // It fails only for a record.
	s.Route = route
	o.roster.config.Metrics.read.Inc()
}

// joinGaps keeps the last of several in a row, so that one loss is reported for them.
func joinGaps(steps []step) []step {
	kept := 0
	for i := range steps {
		if steps[i].isGap && i+1 < len(steps) && steps[i+1].isGap {
			continue
		}
		if kept < i {
			steps[kept] = steps[i]
		}
		kept++
	}
	return steps[:kept]
}
