package partition

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Documents that no lane has got to are as if they were ticks, through any changes of lanes and owners.
func TestFatalDocumentsArePassedOver(t *testing.T) {
	for seed := range *runs / 3 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			s := &system{T: t, random: random, log: randomLog(random, 200), gifts: map[Handover][]byte{}, stored: map[string]string{}}
			without, fatal := slices.Clone(s.log), []uint64{}
			_, snapshot, _ := runAlone(s.log, 0)
			for index := range 2 {
				s.seed(core.Share{Index: index, Count: 2}, snapshot, 0)
			}
			s.runThrough(60)
			var warmer journal.Warmer
			for i, entry := range s.log {
				// The state of a warm start has had the documents since it began, and a retry counts even if it is passed over.
				if warmer.Follow(&entry); i >= 60 && i%5 == 0 && entry.Kind == journal.Document && !entry.IsRetry() && !warmer.IsOpen() {
					without[i], fatal = decode(entry.Position, journal.Record{Kind: journal.Tick}.Message()), append(fatal, entry.Sequence)
				}
			}
			for _, o := range s.owners {
				for _, sequence := range fatal {
					if !o.SetAside(sequence, "fatal", nil) || o.SetAside(sequence, "fatal", nil) {
						t.Fatalf("entry %d is not set aside just once", sequence)
					}
				}
				o.snapshot = o.Snapshot()
			}
			s.runThrough(len(s.log))
			want, _, _ := runAlone(without, 0)
			for _, sequence := range slices.Repeat(fatal, len(s.owners)) {
				want = append(want, fmt.Sprintln(sequence, "", journal.Crashed, "fatal"))
			}
			s.compare(slices.Sorted(maps.Values(s.stored)), slices.Sorted(slices.Values(want)))
		})
	}
}
