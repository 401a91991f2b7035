package state

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/interval"
)

func TestAnAgendaKeepsItsOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		a, stragglers := agenda{}, 2+random.IntN(30)
		if seed%2 == 0 { // Its numbers soon wrap around.
			a.queue = &queue{base: math.MaxInt32 - 100}
		}
		var want []*Entry
		for step := range 4000 {
			if isGrowing := step/500%2 == 0; len(want) == 0 || random.IntN(3) > 0 == isGrowing {
				e := &Entry{Due: interval.Time(step / 3), order: uint64(step)}
				if random.IntN(stragglers) == 0 {
					e.Due -= interval.Time(random.IntN(100))
				}
				a.push(e, Lapse)
				at, _ := slices.BinarySearchFunc(want, e, func(a, b *Entry) int { return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.order, b.order)) })
				want = slices.Insert(want, at, e)
			} else {
				at := random.IntN(len(want)) * random.IntN(2)
				a.remove(want[at])
				want = slices.Delete(want, at, at+1)
			}
			if len(a.entries()) != len(want) || len(want) > 0 && a.top() != want[0] || len(want) == 0 && a.top() != nil {
				t.Fatalf("seed %d, step %d: the agenda has %d entries from %+v, want %d", seed, step, len(a.entries()), a.top(), len(want))
			}
			if a.queue != nil && len(a.queue.items) > 2*len(want)+2*smallHeap {
				t.Fatalf("seed %d, step %d: the queue has %d places for %d entries", seed, step, len(a.queue.items), len(want))
			}
		}
	}
}
