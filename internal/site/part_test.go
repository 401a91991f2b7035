package site

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
	"github.com/exmlql/exmlqld/internal/testkit/composites"
)

const twoPairs = `WHERE <a k=$k/> #A, <b k=$k/> #B, <c j=$j/> #C, <d j=$j/> #D, (#A ; #B WITHIN 2s) AND (#C ; #D WITHIN 2s) WITHIN 1h CONSTRUCT <r k=$k j=$j/>`

// pairs publishes the documents of twoPairs, of which one in 200 completes a pair.
func (w *world) pairs(first, second *node) func() {
	return func() {
		for range 4 {
			n := w.random.IntN(1e6)
			m := n + min(w.random.IntN(100), 1)*1e6
			w.publish(first, "xml.in", `<a k="%d">%40s</a>`, n, "")
			w.publish(first, "xml.in", `<b k="%d">%40s</b>`, m, "")
			w.publish(second, "xml.in", `<c j="%d">%40s</c>`, n, "")
			w.publish(second, "xml.in", `<d j="%d">%40s</d>`, m, "")
		}
	}
}

func (w *world) pieces(name string) (where []string) {
	for _, n := range w.nodes {
		for _, d := range n.Detectors {
			if d.Name == name && d.piece != nil {
				where = append(where, d.title()+" at "+n.Name())
			}
		}
	}
	return where
}

// traffic returns the bytes that cross all links while some documents are published.
func (w *world) traffic(d time.Duration, load func()) (bytes uint64) {
	sum := func() (all uint64) {
		for _, n := range w.nodes[1:] {
			all += n.upstream().In.Bytes + n.upstream().Out.Bytes
		}
		return all
	}
	before := sum()
	w.run(d, load)
	return sum() - before
}

func newCalmWorld(t *testing.T, parents ...int) *world {
	return newWorldWith(t, 1, Settings{Timeout: 5 * time.Second, Friction: placement.DefaultFriction}, parents)
}

func TestOpposedSourcesCutADetector(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds, in one goroutine")
	}
	t.Parallel()
	w := newCalmWorld(t, 0, 0)
	office, plant, store := w.nodes[0], w.nodes[1], w.nodes[2]
	are := func(want ...string) {
		t.Helper()
		if got := w.pieces("q"); !slices.Equal(got, want) {
			t.Fatalf("the pieces are %q, after %v", got, office.History)
		}
	}
	w.put(office, "q", twoPairs)
	w.run(time.Second, nil)
	whole := w.traffic(time.Second, w.pairs(plant, store))
	w.run(6*time.Second, w.pairs(plant, store))
	are("q at s0", "q (#A #B) at s1", "q (#C #D) at s2")
	if cut := w.traffic(10*time.Second, w.pairs(plant, store)) / 10; cut*20 > whole {
		t.Errorf("%d bytes a second cross the links, and %d did before", cut, whole)
	}
	w.run(30*time.Second, w.pairs(plant, plant))
	are("q at s1")
	w.run(3*time.Second, nil)
	if results := w.checkAgainstCentral(); results < 10 {
		t.Errorf("there are %d results", results)
	}
}

func TestAPartAtAForgottenSiteStartsAnew(t *testing.T) {
	w := newCalmWorld(t, 0, 0)
	office, plant, store := w.nodes[0], w.nodes[1], w.nodes[2]
	w.put(office, "q", twoPairs)
	w.run(7*time.Second, w.pairs(plant, store))
	plant.isCut = true
	w.give(office, ForgetMessage(plant.Name()))
	w.give(plant, ForgetMessage(office.Name()))
	w.run(time.Second, nil)
	before := len(office.results)
	w.publish(office, "xml.in", `<r><a k="x"/><b k="x"/><c j="x"/><d j="x"/></r>`)
	w.run(2*time.Second, nil)
	if len(office.results) == before || len(office.asides) != 1 || office.asides[0].Reason != journal.Lost || len(plant.Detectors) > 0 {
		t.Errorf("the pieces are %q, with %d new results and the asides %v", w.pieces("q"), len(office.results)-before, office.asides)
	}
}

func TestALateFeedIsSetAside(t *testing.T) {
	w := newCalmWorld(t, 0, 0)
	office, plant, store := w.nodes[0], w.nodes[1], w.nodes[2]
	w.put(office, "q", twoPairs)
	w.run(7*time.Second, w.pairs(plant, store))
	w.run(time.Second, nil)
	plant.isCut = true
	w.publish(plant, "xml.in", `<r><a k="x"/><b k="x">%*s</b></r>`, 3*mostFeedBytes, "")
	w.run(7*time.Second, nil)
	plant.isCut = false
	w.run(3*time.Second, nil)
	if len(office.asides) != 1 || office.asides[0].Reason != core.Late || !strings.Contains(string(office.asides[0].XML), `k="x"`) {
		t.Errorf("%d were set aside", len(office.asides))
	}
}

// TestPartsEqualCentral cuts random composites anywhere, and pushes the parts about through short cuts, crashes and edits.
func TestPartsEqualCentral(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds, in one goroutine")
	}
	t.Parallel()
	var results, cuts int
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, 0, int(seed%2), int(seed%3))
			w.nodes[2].skew, w.nodes[3].skew = 40*time.Millisecond, -30*time.Millisecond
			text := ""
			for i := range 4 {
				if i != 1 { // Two are equal.
					text = composites.Random(w.random, 300*time.Millisecond)
				}
				w.put(w.nodes[max(i-1, 0)], fmt.Sprint("q", i), text)
			}
			for range 3 {
				sources, victim := []*node{w.any(), w.any(), w.any()}, w.any()
				load := func() {
					for i, source := range sources {
						if w.random.IntN(8) == 0 {
							w.publish(w.any(), "xml.in", "%s", composites.Document(w.random, composites.Elements))
						} else if w.random.IntN(3) == 0 {
							w.publish(source, "xml.in", "%s", composites.Document(w.random, composites.Elements[2*i:][:2]))
						}
					}
					cuts += w.meddleWithParts()
				}
				w.run(3*time.Second, load)
				victim.isCut = true
				w.run(timeout/2, load)
				victim.isCut = false
				w.run(timeout/2, load)
				w.stopAny(load)
			}
			w.run(8*time.Second, nil)
			results += w.checkAgainstCentral()
		})
	}
	if t.Logf("%d results, %d cuts", results, cuts); results == 0 || cuts == 0 {
		t.Error("too little happened to tell")
	}
}

// meddleWithParts returns the number of cuts that it has made.
func (w *world) meddleWithParts() (cuts int) {
	n, chance := w.any(), w.random.IntN(100)
	if chance < 3 {
		w.crash(n)
	} else if chance < 4 {
		w.respell(n)
	}
	if chance < 70 || len(n.Detectors) == 0 || len(n.Order.Missing) > 0 {
		return 0
	}
	d, l := n.Detectors[w.random.IntN(len(n.Detectors))], n.Links[w.random.IntN(len(n.Links))]
	if !n.isLoose(d) || d.Taker != "" || d.From > n.reached(d) {
		return 0
	}
	switch parts := d.piece.Parts(); {
	case chance < 85 && len(parts) > 0:
		n.cut(d, parts[w.random.IntN(len(parts))], l)
		cuts++
	case chance < 87:
		n.recall(d.ID, nil)
	case n.isFree(d):
		n.offer(d, l)
	}
	w.give(n, TickMessage())
	n.takeSnapshot() // a replay would not meddle
	return cuts
}

func TestManySubscriptionsAreRoutedTogether(t *testing.T) {
	w := newWorld(t, 1, 0)
	centre, branch := w.nodes[0], w.nodes[1]
	w.publish(branch, "xml.in", `<a/>`)
	w.run(time.Second, nil)
	for i := range 300 {
		w.put(centre, fmt.Sprint("q", i), fmt.Sprintf(`WHERE <a v="%d"/>`, i))
	}
	w.crash(centre)
	w.crash(centre)
	w.run(time.Second, nil)
	w.publish(branch, "xml.in", `<a v="299"/>`)
	w.run(time.Second, nil)
	if changes := centre.linkWith(branch).Asking; changes > 10 || len(centre.results) != 1 {
		t.Errorf("the filters took %d records, and there are %d results", changes, len(centre.results))
	}
}

func TestEqualPartsAreOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds, in one goroutine")
	}
	t.Parallel()
	w := newCalmWorld(t, 0, 0)
	office, plant, store := w.nodes[0], w.nodes[1], w.nodes[2]
	w.put(office, "q", twoPairs)
	w.run(5*time.Second, w.pairs(plant, store))
	w.publish(plant, "xml.in", "<r/>")
	w.put(office, "later", strings.NewReplacer("$k", "$key", " AND ", " -> ").Replace(twoPairs))
	w.run(9*time.Second, w.pairs(plant, store))
	for range 2 {
		w.crash(plant)
		w.run(time.Second, w.pairs(plant, store))
	}
	if d := plant.Status().Detectors; len(d) != 2 || !slices.Equal(d[0].SharedWith, []string{"q"}) {
		t.Fatalf("the plant runs %+v", d)
	}
	before := plant.upstream().Out.Bytes
	w.publish(plant, "xml.in", `<r><a k="%01000d"/><b k="%01000[1]d"/></r>`, 1)
	w.run(time.Second, nil)
	if crossed := plant.upstream().Out.Bytes - before; crossed > 3800 {
		t.Errorf("%d bytes have crossed for a document of 2000 and a match of 1000", crossed)
	}
	w.remove(office, "q")
	w.run(3*time.Second, w.pairs(plant, store))
	w.run(3*time.Second, nil)
	if w.checkAgainstCentral(); len(bySubscription(office.results)["later"]) == 0 {
		t.Error("there were no results to compare")
	}
}

// A link that takes a detour may be sent a frame by each way, and the older may come last.
func TestFramesThatComeAgainByAnotherWayAreDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, 0, 0)
	hub, cut := w.nodes[0], w.nodes[2]
	for _, n := range w.nodes {
		w.put(n, "q", queries[0])
	}
	var stuck [][]wire.Message
	w.run(3*timeout, func() {
		w.publish(w.any(), "xml.in", `<%c k="%d" v="1"/>`, 'a'+w.random.IntN(2), w.random.IntN(3))
		if w.random.IntN(20) == 0 {
			stuck = append(stuck, []wire.Message{w.owedFrame(cut, cut.upstream()), w.owedFrame(hub, hub.linkWith(cut))})
		}
		if i := w.random.IntN(40); i < len(stuck) {
			w.give(hub, stuck[i][0])
			w.give(cut, stuck[i][1])
		}
	})
	w.run(2*timeout, nil)
	if w.checkAgainstCentral() == 0 || slices.ContainsFunc(hub.results, func(r core.Result) bool { return r.Incomplete != nil }) {
		t.Error("the results are missing or incomplete")
	}
}

// owedFrame returns all that a site has yet to deliver over a link, or a tick if that is nothing.
func (w *world) owedFrame(from *node, l *link) wire.Message {
	if len(from.owed[l.ID]) == 0 {
		return TickMessage()
	}
	return FrameMessage((&Frame{From: from.Name(), Upward: l.IsUpstream, Clock: from.Now, Records: from.owed[l.ID]}).Encode())
}
