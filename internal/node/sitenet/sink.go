package sitenet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/site"
)

const (
	numberHeader = "Exmlql-Number"
	retryPause   = 100 * time.Millisecond
)

// A sink stores a site's outputs for one stream. They are in the order of their numbers, which stand in for causes.
type sink = durable.Writer[site.Output]

// numbered is the durable.Outputs of a site.
type numbered struct{}

func stampOf(number uint64) durable.Stamp {
	return durable.Stamp{ID: wire.Identity{Cause: number}, Watermark: number}
}

func numberOf(header wire.Header) uint64 {
	number, _ := strconv.ParseUint(header.Get(numberHeader), 10, 64)
	return number
}

func (numbered) Stamp(o *site.Output) durable.Stamp { return stampOf(o.Number) }
func (numbered) Size(o *site.Output) int            { return len(o.Data) }
func (numbered) Stored([]site.Output)               {}

func (numbered) Format(o *site.Output) *nats.Msg {
	o.Header.Set(numberHeader, strconv.FormatUint(o.Number, 10))
	return stream.Msg(o.Message)
}

func (numbered) Parse(header wire.Header) (durable.Stamp, bool) {
	number := numberOf(header)
	return stampOf(number), number > 0
}

// openSink needs only the stream's last output, which is never trimmed.
func (n *Node) openSink(ctx context.Context, name string) (*sink, error) {
	link := n.config.Link
	s := &sink{Link: link, Stream: link.Stream(name).Raw(), Outputs: numbered{}, Fence: &durable.Sole{}, Logger: link.Logger}
	end, err := s.Stream.End(ctx)
	since := end.Sequence
	for isFound := false; err == nil && !isFound; { // past any stray acknowledgements
		var last wire.Message
		last, err = s.Stream.Last(ctx, since)
		since, isFound = max(last.Sequence, 1)-1, numberOf(last.Header) > 0
	}
	if err == nil || errors.Is(err, stream.ErrNoMessage) {
		_, err = s.Resume(ctx, durable.Start{Manifest: durable.Manifest{Since: since}})
	}
	return s, err
}

// store puts outputs in the log and in the streams of the links. Those for a link that has been forgotten go nowhere.
func (n *Node) store(ctx context.Context, outputs []site.Output) error {
	if err := n.keepDebts(ctx); err != nil {
		return err
	}
	byLink := map[uint64][]site.Output{}
	for _, o := range outputs {
		if d := n.debts[o.Link]; d != nil {
			o.Subject, o.Header = d.subject(), wire.Header{}
		}
		byLink[o.Link] = append(byLink[o.Link], o)
	}
	for id, d := range n.debts {
		if err := d.Write(ctx, byLink[id]); err != nil {
			return err
		}
	}
	if len(byLink[0]) > 0 {
		if err := task.Await(ctx, func() bool { return !n.config.IsLogFull() }); err != nil {
			return err
		}
	}
	for _, o := range byLink[0] {
		n.config.Logged(len(o.Data) + entryOverhead)
	}
	err := n.log.Write(ctx, byLink[0])
	if errors.Is(err, nats.ErrMaxPayload) {
		return fmt.Errorf("%w; give all sites the same limits on size", err)
	}
	return err
}
