package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// recovery is where a run begins.
type recovery struct {
	// position is the last log entry that the engine's state includes, and logEnd the last that there was.
	position stream.Position
	logEnd   uint64
	resume   resumePoint
	// kept are the snapshots to fall back on, oldest first.
	kept   []manifest
	losses *losses
	// division is nil while one engine does all the work.
	division *division
}

// mayBeUnhandled reports whether an entry was in the log at the start, and no run is known to have got past it.
func (r *recovery) mayBeUnhandled(sequence uint64) bool {
	return r.resume.cause <= sequence && sequence <= r.logEnd
}

// recoverer works out a recovery from the three streams, any of which may have lost its end.
type recoverer struct {
	recovery
	*Server
	snapshots snapshotStore
	logState  stream.State
}

// recoverState makes the processor and the writer, as they were at the best snapshot.
func (s *Server) recoverState(ctx context.Context) (*recovery, error) {
	r := &recoverer{Server: s, snapshots: newSnapshotStore(s.link)}
	r.losses = &losses{logger: s.logger, count: s.metrics.losses}
	s.writer = newWriter(s)
	s.processor = newProcessor(s, r.losses)
	if err := r.recover(ctx); err != nil {
		return nil, fmt.Errorf("recovering: %w", err)
	}
	r.logEnd = max(r.logEnd, r.position.Sequence) // Another node may have just stored the snapshot.
	s.processor.position, s.processor.outbox.resume = r.position, r.resume
	return &r.recovery, nil
}

func (r *recoverer) recover(ctx context.Context) (err error) {
	if r.logState, err = r.log.State(ctx); err != nil {
		return err
	}
	r.logEnd = r.logState.Last
	if r.writer.tail, err = readOutTail(ctx, r.writer.out); err != nil {
		return err
	}
	if r.division, err = readDivision(ctx, r.snapshots.Stream); err != nil {
		return err
	} else if r.division != nil { // Each partition keeps its own place in the results.
		r.writer.tail = outTail{reach: math.MaxUint64}
	}
	if err := r.findResumePoint(ctx, r.writer.tail); err != nil {
		return err
	}
	sound, ahead, err := r.sortSnapshots(ctx)
	if err != nil {
		return err
	}
	if len(sound) > 0 && sound[0].Log.Sequence >= r.resume.cause {
		r.resume = resumePoint{cause: sound[0].Log.Sequence + 1}
	}
	if tail := r.writer.tail; tail.last.Cause == 0 && tail.sequence > 0 && (len(sound) == 0 || tail.sequence > sound[0].Out) {
		r.logger.Warn().Msg("the stored results have been purged; those since the last snapshot are sent again, with the same identities")
	}
	return r.restoreEngine(ctx, sound, ahead)
}

// findResumePoint goes on after the last stored message, unless the log has lost the entry that caused it.
func (r *recoverer) findResumePoint(ctx context.Context, tail outTail) error {
	if tail.last.Cause == 0 {
		return nil
	}
	cause, err := r.log.Get(ctx, tail.last.Cause)
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return err
	}
	if tail.last.Cause <= r.logEnd && !journal.TimeOf(cause).After(tail.clock) {
		r.resume = resumePoint{cause: tail.last.Cause, last: tail.last}
		return nil
	}
	r.resume.cause, err = r.log.FirstAfter(ctx, tail.clock)
	r.losses.report("the stored results are ahead of the log: entries %d to %d were lost after they had been handled", r.resume.cause, tail.last.Cause)
	return err
}

// sortSnapshots tells those that agree with the other streams from those that are ahead of one. Each list has the best
// first. That is the newest, except among those that are ahead only of the results: the oldest sends the most again.
func (r *recoverer) sortSnapshots(ctx context.Context) (sound, ahead []manifest, err error) {
	manifests, damaged, err := r.snapshots.manifests(ctx)
	if err != nil {
		return nil, nil, err
	}
	for range damaged {
		r.reportDamage(errors.New("its manifest cannot be read"))
	}
	for i, m := range manifests {
		held, err := r.log.Holds(ctx, m.Log)
		switch {
		case err != nil:
			return nil, nil, err
		case held && m.Out <= r.writer.tail.reach:
			sound = append(sound, m)
			continue
		case i > 0: // it is part of the same loss, or of one that was reported before
		case held:
			r.losses.report("a snapshot is ahead of the stored results, which end at %d and once reached %d; they are sent again as far as the log allows",
				r.writer.tail.reach, m.Out)
		default:
			r.losses.report("a snapshot is ahead of the log, which has lost its end, up to entry %d at least", m.Log.Sequence)
		}
		if held && m.Log.Sequence+1 >= r.logState.First {
			ahead = slices.Insert(ahead, 0, m)
		} else {
			ahead = append(ahead, m)
		}
	}
	return sound, ahead, nil
}

// restoreEngine takes the best that there is: a sound snapshot, the whole log, or a snapshot that is ahead.
func (r *recoverer) restoreEngine(ctx context.Context, sound, ahead []manifest) error {
	if i, err := r.restoreFirst(ctx, sound); err != nil {
		return err
	} else if i >= 0 {
		r.position, r.kept = sound[i].Log, []manifest{sound[i]}
		if i+1 < len(sound) {
			r.kept = []manifest{sound[i+1], sound[i]}
		}
		return nil
	}
	if logIsWhole := r.logState.First <= 1; !logIsWhole || r.logEnd == 0 {
		if i, err := r.restoreFirst(ctx, ahead); err != nil {
			return err
		} else if i >= 0 {
			next, err := r.log.FirstAfter(ctx, ahead[i].Log.Time)
			r.position = stream.Position{Sequence: min(next-1, ahead[i].Log.Sequence)}
			return err
		}
		if !logIsWhole && !r.options.AcceptLoss {
			return fmt.Errorf("no snapshot can be used, and the log begins only at entry %d; restore a backup, "+
				"or start with --accept-loss and add the subscriptions and tables again", r.logState.First)
		}
	}
	r.processor.machine = journal.NewMachine(r.processor.engineConfig())
	return nil
}

// restoreFirst restores the first snapshot that is not damaged, and returns its index or -1.
func (r *recoverer) restoreFirst(ctx context.Context, manifests []manifest) (int, error) {
	for i, m := range manifests {
		data, err := r.snapshots.load(ctx, m)
		if err == nil {
			r.processor.machine, err = journal.RestoreMachine(data, r.processor.engineConfig())
		}
		if err == nil {
			return i, nil
		}
		if err = fmt.Errorf("the snapshot at log entry %d: %w", m.Log.Sequence, err); !errors.Is(err, core.ErrDamagedSnapshot) {
			return -1, err
		}
		r.reportDamage(err)
	}
	return -1, nil
}

const damageMessage = "a snapshot is damaged; falling back on the one before, or on the log"

func (r *recoverer) reportDamage(err error) {
	r.metrics.damagedSnapshots.Inc()
	r.logger.Error().Err(err).Msg(damageMessage)
}
