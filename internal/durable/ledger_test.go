package durable

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// stamp is that of an output whose cause was stored at that many seconds.
func stamp(subscription string, cause uint64, ordinal uint32, watermark uint64) Stamp {
	return Stamp{ID: wire.Identity{Subscription: subscription, Cause: cause, Ordinal: ordinal}, Clock: time.Unix(int64(cause), 0), Watermark: watermark}
}

// Lanes send their outputs in any interleaving. A ledger that has read some must have just those.
func TestLedgerHasWhatWasStored(t *testing.T) {
	for seed := range uint64(20) {
		random, next, last := rand.New(rand.NewPCG(seed, 1)), []uint64{1, 1, 1}, uint64(1000)
		var all []Stamp
		for slices.Min(next) <= last {
			lane := min(random.IntN(5), 2) // One runs far ahead.
			for ordinal := range uint32(random.IntN(3)) {
				watermark := slices.Min(next) * uint64(random.IntN(2)) // Only the end of a batch has one.
				all = append(all, stamp(fmt.Sprint(lane), next[lane], ordinal, watermark))
			}
			next[lane]++
		}
		var ledger Ledger
		stored := random.IntN(len(all))
		for _, s := range all[:stored] {
			ledger.Add(s)
		}
		for i, s := range all {
			if ledger.Has(s) != (i < stored) {
				t.Fatalf("seed %d: of %d stored, it is wrong about output %d, %+v", seed, stored, i, s)
			}
		}
	}
}

func TestLedgerTellsNewEntriesFromLostOnes(t *testing.T) {
	ledger := Ledger{settled: 2}
	for cause := range uint64(9) {
		ledger.Add(stamp("a", cause+1, 0, cause+1))
	}
	for _, cause := range []uint64{6, 9} {
		again := stamp("a", cause, 0, cause)
		again.Clock = time.Unix(100, 0)
		if ledger.Has(again) {
			t.Errorf("a later entry %d is taken for the one that was lost", cause)
		}
	}
	ledger.ForgetFrom(5)
	if !ledger.Has(stamp("b", 2, 0, 2)) || !ledger.Has(stamp("a", 4, 0, 4)) || ledger.Has(stamp("a", 5, 0, 5)) || ledger.Watermark() != 5 {
		t.Errorf("after a loss from entry 5 on it is %+v", ledger)
	}
}

func TestLedgerKnowsWhoGotPastAnEntry(t *testing.T) {
	var ledger Ledger
	ledger.Add(stamp("", 2, math.MaxUint32, 2))
	ledger.Add(stamp("slow", 4, 0, 4))
	ledger.Add(stamp("quick", 9, 0, 4))
	for entry, want := range map[uint64]string{2: "false []", 3: "true [quick slow]", 5: "false [quick]", 9: "false []"} {
		all, some := ledger.GotPast(entry)
		if got := fmt.Sprint(all, slices.Sorted(slices.Values(some))); got != want {
			t.Errorf("entry %d: got %s, want %s", entry, got, want)
		}
	}
}
