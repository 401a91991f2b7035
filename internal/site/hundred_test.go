package site

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/site/placement"
)

// TestHundredSites runs whole sites, with their own meters, where the simulation of package placement has only rates.
func TestHundredSites(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	random, parents := rand.New(rand.NewPCG(1, 2)), make([]int, 99)
	for i := range parents {
		parents[i] = random.IntN(i/3 + 1)
	}
	w := newWorldWith(t, 1, Settings{Timeout: 2 * time.Minute, Friction: placement.DefaultFriction}, parents)
	homes := make([]*node, 4)
	for i := range homes {
		homes[i] = w.any()
		w.put(homes[i], fmt.Sprint("q", i), fmt.Sprintf(`WHERE <a%d k=$k/> #A, <b%[1]d k=$k/> #B, #A ; #B WITHIN 2s CONSTRUCT <pair k=$k/>`, i))
	}
	for phase := range 2 {
		sources, trails := make([]*node, len(homes)), make([][]string, len(homes))
		for i := range sources {
			sources[i], trails[i] = w.any(), []string{homes[i].hostOf(fmt.Sprint("q", i))}
		}
		w.run(150*time.Second, func() {
			for i, source := range sources {
				w.publish(source, "xml.in", `<a%d k="%d">%*s</a%[1]d>`, i, w.random.IntN(50), 300+1500*phase, "")
				if w.random.IntN(8) == 0 {
					w.publish(w.any(), "xml.in", `<b%d k="%d"/>`, i, w.random.IntN(50))
				}
				if host := homes[i].hostOf(fmt.Sprint("q", i)); host != trails[i][len(trails[i])-1] {
					trails[i] = append(trails[i], host)
				}
			}
		})
		for i, trail := range trails {
			t.Log(trail)
			if trail[len(trail)-1] != sources[i].Name() || len(sortedSet(slices.Clone(trail))) < len(trail) {
				t.Errorf("q%d should go straight to its source at %s, and went by %v", i, sources[i].Name(), trail)
			}
		}
	}
	w.run(40*time.Second, nil)
	if w.checkAgainstCentral() == 0 {
		t.Error("there were no results to compare")
	}
}
