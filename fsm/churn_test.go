package fsm_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
)

// Hashed edges go by the addresses of branches, and remember those of leaves. Both are used again once collected.
func TestEdgesOutliveWhatTheyPointedAt(t *testing.T) {
	const values = 8
	r := rand.New(rand.NewPCG(1, 1))
	var got []string
	e := core.New(core.Config{OnResult: func(r core.Result) { got = append(got, r.Subscription) }})
	live := map[string]bool{}
	name := func(a, b, n int) string { return fmt.Sprintf("s%d-%d-%d", a, b, n) }
	for step := range 20_000 {
		a, b, n := r.IntN(values), r.IntN(values), r.IntN(3)
		// The index fills and empties in turn.
		if live[name(a, b, n)] = step/2000%2 == 0 && r.IntN(4) > 0; !live[name(a, b, n)] {
			e.Remove(name(a, b, n))
		} else if err := e.Subscribe(name(a, b, n), fmt.Sprintf(`WHERE <o a="%d" b="%d" n=$n/>, $n >= %d`, a, b, n)); err != nil {
			t.Fatal(err)
		}
		if step%1000 == 0 {
			runtime.GC()
		}
		a, b, n, got = r.IntN(values), r.IntN(values), r.IntN(3), nil
		e.Publish(core.Document{Subject: "xml.in", XML: fmt.Appendf(nil, `<o a="%d" b="%d" n="%d"/>`, a, b, n)})
		var want []string
		for least := range n + 1 {
			if live[name(a, b, least)] {
				want = append(want, name(a, b, least))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("step %d: results from %v, want %v", step, got, want)
		}
	}
}
