package node

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

const sinkPrefix = wire.StatePrefix + "sink."

// A SinkCursor says how far a sink has come. It is in the state stream, so a backup has it. The keeper
// keeps the results after it, whatever their age, and for a sink that stores members also their documents.
type SinkCursor struct {
	Name string `json:"-"`
	// Instance tells this sink from one of the same name in another system.
	Instance string        `json:"instance"`
	After    wire.Position `json:"after"`
	Filters  []string      `json:"filters"`
	Members  bool          `json:"members,omitempty"`
	// Released is when the keeper stops waiting for a sink that is no longer in the file.
	Released time.Time `json:"released,omitzero"`
	// ReusedFrom is the first log sequence that may have meant something else, before a backup was restored.
	ReusedFrom uint64 `json:"reused_from,omitempty"`
}

// ReadSinkCursor fails with stream.ErrNoMessage if there is none. It also returns the cursor's own sequence.
func ReadSinkCursor(ctx context.Context, link *durable.Link, name string) (SinkCursor, uint64, error) {
	c := SinkCursor{Name: name}
	stored, err := link.Stream(wire.StateStream).LastValue(ctx, sinkPrefix+name, &c)
	return c, stored.Sequence, err
}

// SinkCursors returns those of all sinks that there have been.
func SinkCursors(ctx context.Context, link *durable.Link) (all []SinkCursor, err error) {
	subjects, err := link.Stream(wire.StateStream).Subjects(ctx)
	slices.Sort(subjects)
	for _, subject := range subjects {
		if name, isOfSink := strings.CutPrefix(subject, sinkPrefix); isOfSink {
			c, _, err := ReadSinkCursor(ctx, link, name)
			if err == nil {
				all = append(all, c)
			} else if !errors.Is(err, stream.ErrNoMessage) {
				return nil, err
			}
		}
	}
	return all, err
}

// Save stores the cursor, and now and then removes its earlier versions.
func (c SinkCursor) Save(ctx context.Context, link *durable.Link, options ...jetstream.PublishOpt) error {
	const versions = 64
	ctx, cancel := link.Attempt(ctx)
	defer cancel()
	sequence, err := link.Put(ctx, stream.ValueMessage(sinkPrefix+c.Name, c), options...)
	if err != nil || rand.IntN(versions) > 0 {
		return err
	}
	return link.Stream(wire.StateStream).TrimSubjects(ctx, sinkPrefix+c.Name, sequence)
}

// NoteRestore tells the sinks of a backup that has just been restored from where log sequences are used again.
func NoteRestore(ctx context.Context, link *durable.Link) error {
	cursors, err := SinkCursors(ctx, link)
	if err != nil || len(cursors) == 0 {
		return err
	}
	log, err := link.Stream(wire.LogStream).State(ctx)
	for i := 0; i < len(cursors) && err == nil; i++ {
		cursors[i].ReusedFrom = cmp.Or(cursors[i].ReusedFrom, log.Last+1)
		err = cursors[i].Save(ctx, link)
	}
	return err
}

// sinks returns the cursors that the keeper waits for.
func (k *keeper) sinks(ctx context.Context) ([]SinkCursor, error) {
	cursors, err := SinkCursors(ctx, k.link)
	return slices.DeleteFunc(cursors, func(c SinkCursor) bool { return !c.Released.IsZero() && !c.Released.After(time.Now()) }), err
}
