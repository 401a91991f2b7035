package site

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

// TestRecovers changes subscriptions and pushes detectors about, through long cuts, crashes and sites that are given up.
// Afterwards each subscription must have one detector that works, and nothing may be left of the others.
func TestRecovers(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, 0, int(seed%2), int(seed%3), 3)
			for range 8 {
				victim := w.nodes[1+w.random.IntN(len(w.nodes)-1)]
				victim.isCut = !victim.isCut
				w.run(time.Duration(1+w.random.IntN(6))*timeout/4, w.meddle)
				if w.random.IntN(4) == 0 {
					w.give(victim, ForgetMessage(victim.upstream().Name))
					w.give(victim.parent, ForgetMessage(victim.Name()))
				}
			}
			for _, n := range w.nodes {
				n.isCut = false
			}
			w.run(3*timeout, nil)
			for _, n := range w.nodes {
				n.results = nil
			}
			w.publish(w.any(), "xml.in", `<r><a k="last" v="1"/><b k="last" v="1"/></r>`)
			w.run(timeout, nil)
			w.checkDetectors()
		})
	}
}

const nested = `WHERE <a k=$k/> #A, <b k=$k/> #B, <c k=$k/> #C, (#A ; #B WITHIN 1s) | #C CONSTRUCT <pair k=$k/>`

func (w *world) meddle() {
	n, name := w.any(), fmt.Sprint("q", w.random.IntN(2))
	w.publish(w.any(), "xml.in", `<%c k="%d" v="1"/>`, 'a'+w.random.IntN(2), w.random.IntN(8))
	switch chance := w.random.IntN(40); {
	case chance < 3:
		w.put(n, name, []string{queries[0], nested, bySite}[chance])
	case chance < 4:
		w.remove(n, name)
	case chance < 5:
		w.crash(n)
	case chance < 25 && len(n.Detectors) > 0 && len(n.Links) > 0 && len(n.Order.Missing) == 0:
		d, l := n.Detectors[w.random.IntN(len(n.Detectors))], n.Links[w.random.IntN(len(n.Links))]
		if !n.isLoose(d) || d.Taker != "" || l.Hello == 0 || d.From > n.reached(d) {
			return
		}
		if parts := d.piece.Parts(); len(parts) > 0 && chance < 15 {
			n.cut(d, parts[0], l)
		} else if n.isFree(d) {
			n.offer(d, l)
		}
		w.give(n, TickMessage())
		n.takeSnapshot() // a replay would not make this offer
	}
}

func (w *world) checkDetectors() {
	running, wanted := map[string][]string{}, map[string][]string{}
	for _, n := range w.nodes {
		for _, d := range n.Detectors {
			if running[d.ID] = append(running[d.ID], n.Name()); d.piece == nil || d.Taker != "" {
				w.Errorf("%s at %s is stuck on its way from %q to %q", d.ID, n.Name(), d.Giver, d.Taker)
			}
			for _, p := range d.Parts {
				wanted[p.ID] = append(wanted[p.ID], p.Host)
			}
		}
		for _, h := range n.Homes.List {
			for _, other := range w.nodes {
				if h.IsReplicated || other.Name() == h.Host {
					wanted[h.ID] = append(wanted[h.ID], other.Name())
				}
			}
			results := slices.DeleteFunc(slices.Clone(n.results), func(r core.Result) bool {
				return r.Subscription != h.Name || !strings.Contains(string(r.XML), "last") || r.Incomplete != nil
			})
			if len(results) != 1 {
				w.Errorf("%s at %s gives %d results", h.ID, h.Host, len(results))
			}
		}
	}
	if fmt.Sprint(running) != fmt.Sprint(wanted) {
		w.Errorf("the detectors are at\n%v\nand should be at\n%v", running, wanted)
	}
}
