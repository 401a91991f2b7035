package server

import (
	"context"
	"errors"
	"sync"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
)

// suspects are the entries that may have killed a node's last run.
// Its partitions take turns with them, so that a death is blamed on the right one.
type suspects struct {
	through uint64
	turn    sync.Mutex
}

// suspectAfterCrash comes before any partition runs.
func (n *node) suspectAfterCrash(logEnd uint64) {
	if n.server.crashes.crashed {
		n.suspects.through = logEnd
	}
}

func (o *owner) apply(l *partition.Lane, entry *journal.Entry) (awaited []partition.Handover, err error) {
	suspects := &o.node.suspects
	if entry.Sequence > suspects.through || !l.CanSetAside(entry) {
		return l.Apply(entry)
	}
	suspects.turn.Lock()
	o.crashes.handling(entry.Position)
	awaited, err = l.Apply(entry)
	o.crashes.handling(stream.Position{}) // This is not deferred, as a panic must leave the mark.
	suspects.turn.Unlock()
	return awaited, err
}

// setAsideFatal puts this node's record of crashes into the partition, whose snapshot then tells any later owner.
func (o *owner) setAsideFatal(ctx context.Context) error {
	for _, at := range o.crashes.history.SetAside {
		if at.Sequence <= o.partition.Hindmost().Sequence {
			continue
		}
		message, err := o.log.Get(ctx, at.Sequence)
		if errors.Is(err, stream.ErrNoMessage) || err == nil && !at.Equal(message.Position) { // It is of another log.
			continue
		} else if err != nil {
			return err
		}
		entry, err := journal.Decode(message)
		if err != nil {
			return err
		}
		cause := fatalCause(entry.Kind)
		if entry.Kind == journal.WarmCommit {
			cause += ", so " + entry.Name + " starts empty"
		}
		if o.partition.SetAside(at.Sequence, cause) {
			o.pace.wanted = true
			o.logger.Error().Uint64("sequence", at.Sequence).Msg("set aside: " + cause)
		}
	}
	return nil
}
