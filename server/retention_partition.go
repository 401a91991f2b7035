package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/commit"
	"github.com/exmlql/exmlqld/internal/stream"
)

// coordinates reports whether the keeper's work is this node's at present. Another may have done it meanwhile.
func (k *keeper) coordinates(ctx context.Context) (bool, error) {
	switch {
	case !k.isDivided() || k.isAlone():
		return true, nil
	case !k.node.isCoordinator():
		k.isCoordinating = false
	case !k.isCoordinating:
		manifests, _, err := k.snapshots.manifests(ctx)
		if err != nil {
			return false, err
		}
		k.kept, k.isCoordinating = manifests[:min(len(manifests), keptSnapshots)], true
		slices.Reverse(k.kept)
	}
	return k.isCoordinating, nil
}

// needs is where the streams must begin for every partition to be taken over, even if its last snapshot is damaged.
type needs struct{ log, out uint64 }

func readNeeds(ctx context.Context, out stream.Stream, partitions int) (needs, error) {
	n := needs{log: math.MaxUint64, out: math.MaxUint64}
	for number := range partitions {
		c, err := commit.Read(ctx, out, number)
		if err != nil {
			return needs{}, err
		}
		n = needs{min(n.log, c.Keeps), min(n.out, c.Sequence, c.Since+1)}
	}
	return n, nil
}

func (k *keeper) trimDividedLog(ctx context.Context, first, keepFrom uint64) error {
	n, err := readNeeds(ctx, k.writer.out, k.node.division.Load().Partitions)
	if keepFrom = min(keepFrom, n.log); err != nil || keepFrom <= first {
		return err
	}
	if err := k.log.TrimBelow(ctx, keepFrom); err != nil {
		return err
	}
	if keepFrom > k.node.division.Load().Seed.Log.Sequence {
		err = k.snapshots.under(seedPrefix).trimBelow(ctx, math.MaxInt64)
	}
	return errors.Join(err, k.trimHandovers(ctx, keepFrom))
}

// trimHandovers removes the state that was handed over at entries which the log no longer has.
func (k *keeper) trimHandovers(ctx context.Context, first uint64) error {
	for {
		message, err := k.snapshots.Next(ctx, 1, handoverPrefix+">")
		if errors.Is(err, stream.ErrNoMessage) {
			return nil
		} else if err != nil {
			return err
		}
		token, _, _ := strings.Cut(strings.TrimPrefix(message.Subject, handoverPrefix), ".")
		switch sequence, bad := strconv.ParseUint(token, 10, 64); {
		case bad != nil || message.Header.Get(checksumHeader) == "":
			err = k.snapshots.Remove(ctx, message.Sequence)
		case sequence >= first:
			return nil
		default:
			err = k.snapshots.TrimSubjects(ctx, fmt.Sprintf("%s%d.>", handoverPrefix, sequence), math.MaxInt64)
		}
		if err != nil {
			return err
		}
	}
}

func (k *keeper) trimDividedOut(ctx context.Context, first, keepFrom uint64) error {
	n, err := readNeeds(ctx, k.writer.out, k.node.division.Load().Partitions)
	if keepFrom = min(keepFrom, n.out); err != nil || keepFrom <= first {
		return err
	}
	return k.writer.out.TrimBelow(ctx, keepFrom)
}
