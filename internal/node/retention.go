package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// SubjectRetention says how long the results and asides on some subjects are kept, in place of Config.Retention.
type SubjectRetention map[string]time.Duration

// of takes the narrowest filter that matches. Where none is, the longest time counts.
func (r SubjectRetention) of(subject string, otherwise time.Duration) time.Duration {
	var longest time.Duration
	for filter, kept := range r {
		hasNarrower := false
		for other := range r {
			hasNarrower = hasNarrower || covers(filter, other) && !covers(other, filter) && covers(other, subject)
		}
		if covers(filter, subject) && !hasNarrower {
			longest = max(longest, kept)
		}
	}
	return cmp.Or(longest, otherwise)
}

// covers lets a subscription's own subject stand also for those that its TO makes.
func covers(wide, narrow string) bool {
	return wire.Covers(wide, narrow) || wire.Covers(wide+".>", narrow)
}

// longestForResults is the age at which the out stream is trimmed as a whole.
func (c *Config) longestForResults() time.Duration {
	return slices.Max(append(slices.Collect(maps.Values(c.SubjectRetention)), c.Retention))
}

// expireSubjects removes the results whose subjects are kept for less than the longest, unless someone waits for them.
func (k *keeper) expireSubjects(ctx context.Context) error {
	kept := k.config.SubjectRetention
	shortest := slices.Min(append(slices.Collect(maps.Values(kept)), k.config.Retention))
	if len(kept) == 0 || time.Since(k.expiredSubjects) < min(shortest/16, time.Minute) {
		return nil
	}
	k.expiredSubjects = time.Now()
	out := k.link.Stream(wire.OutStream)
	needs, err := k.needs(ctx)
	if err != nil {
		return err
	}
	waiters, err := k.waiters(ctx)
	if err != nil {
		return err
	}
	subjects, err := out.Subjects(ctx)
	if err != nil {
		return err
	}
	firstKept := map[time.Duration]uint64{k.config.longestForResults(): 0}
	for _, subject := range subjects {
		age := kept.of(subject, k.config.Retention)
		if _, isKnown := firstKept[age]; !isKnown {
			if firstKept[age], err = out.FirstAfter(ctx, k.clock.now().Add(-age)); err != nil {
				return err
			}
		}
	}
	// The last message that a snapshot knows of stays, to show that the stream has not lost its end.
	cut := func(subject string) uint64 { return min(firstKept[kept.of(subject, k.config.Retention)], needs.Output) }
	for filter, below := range purges(subjects, waiters, cut) {
		if err := out.TrimSubjects(ctx, filter, below); err != nil {
			return err
		}
	}
	return nil
}
