package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// Reporter is told what a recovery finds wrong.
type Reporter interface {
	// Damage is a snapshot that cannot be used.
	Damage(error)
	// Loss is stored data that is gone.
	Loss(format string, args ...any)
}

// Recovery says where a machine's streams are, any of which may have lost its end.
type Recovery struct {
	Input stream.Stream
	// Output has no name if the machine sends nothing.
	Output stream.Stream
	// Origin is where the machine's outputs began to have their present identities. All before it are stored.
	Origin Manifest
	// AcceptLoss allows a start with no state from an input that has been trimmed.
	AcceptLoss bool
	Report     Reporter
	// Restore makes the machine from a snapshot. For a damaged one, its error matches core.ErrDamagedSnapshot.
	Restore func(snapshot []byte, m Manifest) error
}

// Start is where a recovered machine goes on.
type Start struct {
	// Manifest is that of the snapshot restored. If it has no chunks there is none, and the machine must be new.
	Manifest
	// IsRewound says that the input has lost what the snapshot rests on. The machine keeps its state, and goes on after RewoundTo.
	IsRewound bool
	RewoundTo uint64
	// IsFallback says that there are later snapshots, which could not be used. A new one is then due.
	IsFallback bool
	// Settled is an input entry up to which all outputs have been stored, even if they have since been removed.
	Settled uint64
}

// verdict says how a snapshot stands to the other streams.
type verdict int

const (
	sound verdict = iota
	aheadOfOutput
	aheadOfInput
)

type recoverer struct {
	Recovery
	series *Series
	input  stream.State
	// reach is the output stream's last message. NATS remembers a sequence whose message it has lost from a damaged file.
	reach uint64
}

// Recover takes the best that there is: the newest snapshot that agrees with the streams, or else the whole
// input, or else a snapshot that is ahead of one of them.
func (s *Series) Recover(ctx context.Context, recovery Recovery) (start Start, err error) {
	r := &recoverer{Recovery: recovery, series: s}
	manifests, last, err := s.list(ctx)
	if err == nil {
		_, err = r.Input.Confirm(ctx, func() (bool, error) {
			if err := r.measure(ctx); err != nil || len(manifests) == 0 {
				return true, err
			}
			v, err := r.judge(ctx, manifests[0])
			return v == sound, err
		})
	}
	if err != nil {
		return start, err
	}
	sorted, err := r.sort(ctx, manifests)
	if err != nil {
		return start, err
	}
	if start, err = r.restore(ctx, sorted); err != nil {
		return start, err
	}
	s.last, s.fallback = last, start.Manifest
	s.discardUnfinished(ctx)
	s.useless = slices.DeleteFunc(manifests, func(m Manifest) bool { return m.sequence <= start.sequence })
	start.IsFallback = len(s.useless) > 0 || start.IsRewound
	start.Since = max(start.Since, r.Origin.Since)
	for _, m := range sorted[sound] {
		start.Settled = max(start.Settled, m.Log.Sequence)
	}
	isHeld, err := r.Input.Holds(ctx, r.Origin.Log)
	if isHeld {
		start.Settled = max(start.Settled, r.Origin.Log.Sequence)
	}
	return start, err
}

func (r *recoverer) measure(ctx context.Context) (err error) {
	if r.input, err = r.Input.State(ctx); err != nil || r.Output.Name == "" {
		return err
	}
	last, err := r.Output.End(ctx)
	r.reach = last.Sequence
	return err
}

// sort returns the snapshots by verdict, the best first. That is the newest, except among those
// that are ahead only of the outputs, where the oldest sends the most again.
func (r *recoverer) sort(ctx context.Context, manifests []Manifest) (sorted [3][]Manifest, err error) {
	for i, m := range manifests {
		if len(m.Chunks) == 0 {
			r.Report.Damage(errors.New("its manifest cannot be read"))
			continue
		}
		v, err := r.judge(ctx, m)
		switch {
		case err != nil:
			return sorted, err
		case i > 0: // It is part of the same loss, or of one that was reported before.
		case v == aheadOfOutput:
			r.Report.Loss("a snapshot is ahead of %s, which has lost its end; that is sent again as far as %s allows", r.Output.Name, r.Input.Name)
		case v == aheadOfInput:
			r.Report.Loss("a snapshot is ahead of %s, which has lost its end, up to entry %d at least", r.Input.Name, max(m.Log.Sequence, m.Foremost.Sequence))
		}
		if m.Log.Sequence+1 >= r.input.First && v == aheadOfOutput {
			sorted[v] = slices.Insert(sorted[v], 0, m)
		} else {
			sorted[v] = append(sorted[v], m)
		}
	}
	return sorted, nil
}

func (r *recoverer) judge(ctx context.Context, m Manifest) (verdict, error) {
	for _, entry := range []wire.Position{m.Log, m.Foremost} {
		if isHeld, err := r.Input.Holds(ctx, entry); !isHeld {
			return aheadOfInput, err
		}
	}
	if r.Output.Name == "" {
		return sound, nil
	}
	if isHeld, err := r.Output.Holds(ctx, wire.Position{Sequence: m.Out, Time: m.OutTime}); !isHeld || m.Out > r.reach {
		return aheadOfOutput, err
	}
	return sound, nil
}

func (r *recoverer) restore(ctx context.Context, sorted [3][]Manifest) (start Start, err error) {
	if start.Manifest, err = r.restoreFirst(ctx, sorted[sound]); err != nil || len(start.Chunks) > 0 {
		return start, err
	}
	isWhole := r.input.First <= 1
	if isWhole && r.input.Last > 0 {
		return start, nil
	}
	if start.Manifest, err = r.restoreFirst(ctx, sorted[aheadOfOutput]); err != nil || len(start.Chunks) > 0 {
		start.Since = 0
		return start, err
	}
	if start.Manifest, err = r.restoreFirst(ctx, sorted[aheadOfInput]); err != nil {
		return start, err
	}
	if len(start.Chunks) > 0 {
		next, err := r.Input.FirstAfter(ctx, cmp.Or(start.Foremost.Time, start.Log.Time))
		start.IsRewound, start.RewoundTo = true, min(next-1, max(start.Log.Sequence, start.Foremost.Sequence))
		return start, err
	}
	if !isWhole && !r.AcceptLoss {
		return start, fmt.Errorf("no snapshot can be used, and %s begins only at entry %d; restore a backup, "+
			"or start with --accept-loss and add the subscriptions and tables again", r.Input.Name, r.input.First)
	}
	return start, nil
}

// restoreFirst restores the first snapshot that is not damaged, and returns its manifest.
func (r *recoverer) restoreFirst(ctx context.Context, manifests []Manifest) (Manifest, error) {
	for _, m := range manifests {
		data, err := r.series.Load(ctx, m)
		if err == nil {
			err = r.Restore(data, m)
		}
		if err == nil {
			return m, nil
		}
		err = fmt.Errorf("the snapshot at entry %d: %w", m.Log.Sequence, err)
		if !errors.Is(err, core.ErrDamagedSnapshot) {
			return Manifest{}, err
		}
		if _, gone := r.series.state.Get(ctx, m.sequence); gone != nil { // Another node has just replaced it.
			return Manifest{}, gone
		}
		r.Report.Damage(err)
	}
	return Manifest{}, nil
}
