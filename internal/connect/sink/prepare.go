package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node"
)

// releaseGrace gives the nodes whose files still have a sink the time to say so.
const releaseGrace = 15 * time.Minute

// Prepare comes before any source starts. It gives each new sink its cursor, so that none misses a result
// while it waits for its far side or for a node. Nothing is kept any longer for a sink that has left the file.
func Prepare(ctx context.Context, link *durable.Link, connectors []connect.Connector) error {
	var names []string
	for _, connector := range connectors {
		if k, isSink := connector.(*sink); isSink {
			names = append(names, k.name)
			if _, err := k.cursor(ctx, link); err != nil {
				return err
			}
		}
	}
	cursors, err := node.SinkCursors(ctx, link)
	for _, c := range cursors {
		if slices.Contains(names, c.Name) || !c.Released.IsZero() {
			continue
		}
		if c.Released = time.Now(); link.IsShared {
			c.Released = c.Released.Add(releaseGrace)
		}
		link.Logger.Info().Str("sink", c.Name).Msg("a sink is not among this server's connectors, so its unread results will be kept no longer than others")
		err = cmp.Or(err, c.Save(ctx, link))
	}
	return err
}

// cursor returns the stored one, and makes it if there is none.
func (k *sink) cursor(ctx context.Context, link *durable.Link) (node.SinkCursor, error) {
	c, _, err := node.ReadSinkCursor(ctx, link, k.name)
	if !errors.Is(err, stream.ErrNoMessage) {
		return c, err
	}
	c.Instance, c.Filters, c.Members = rand.Text(), k.filters(), k.members
	if !k.fromOldest {
		if c.After, err = link.Stream(wire.OutStream).End(ctx); err != nil {
			return c, err
		}
	}
	refusal := c.Save(ctx, link, jetstream.WithExpectLastSequencePerSubject(0)) // Another node may be quicker.
	if c, _, err = node.ReadSinkCursor(ctx, link, k.name); err != nil {
		return c, cmp.Or(refusal, err)
	}
	return c, link.Flush(wire.StateStream)
}
