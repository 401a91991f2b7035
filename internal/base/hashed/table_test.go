package hashed

import (
	"math/rand/v2"
	"testing"
)

func TestAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var table Table[*int]
	want := map[uint64]*int{}
	for round := range 200_000 {
		// Few shards and few home slots make long runs, which wrap around.
		hash := r.Uint64N(2)<<56 | r.Uint64N(20)<<20 | (r.Uint64N(16)-8)&0xfffff
		if table.Get(hash) != want[hash] {
			t.Fatalf("round %d: wrong value under %x", round, hash)
		}
		if isGrowing := round/10_000%2 == 0; isGrowing && r.IntN(4) > 0 {
			want[hash] = new(int)
			table.Set(hash, want[hash])
		} else if want[hash] != nil {
			delete(want, hash)
			table.Delete(hash)
		}
	}
	if size := len(table.shards[0].slots); len(want) > 0 || size > 4*minSlots {
		t.Errorf("%d slots are left for %d values", size, len(want))
	}
}
