package site

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/journal"
)

// stop keeps a site down for a time, after which its server records the outage.
func (w *world) stop(n *node, downtime, grace time.Duration, each func()) {
	n.isDown = true
	w.run(downtime, each)
	n.isDown = false
	w.give(n, CommandMessage(journal.OutageRecord(time.Time{}, grace)))
}

// stopAny records a brief outage at some site, and goes on through its grace.
func (w *world) stopAny(load func()) {
	w.stop(w.any(), timeout/8, timeout/4, nil)
	w.run(timeout/2, load)
}

const unpaid = `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 500ms CONSTRUCT <unpaid id=$i/>`

func TestAnOutageHoldsDeadlinesAtOtherSites(t *testing.T) {
	for _, host := range []string{"s0", "s1"} {
		t.Run("with the detector at "+host, func(t *testing.T) {
			w := newWorld(t, 1, 0, 0)
			office, shop, bank := w.nodes[0], w.nodes[1], w.nodes[2]
			w.put(office, "q", unpaid)
			w.publish(bank, "xml.in", `<pay id="0"/>`)
			w.run(10*time.Second, func() {
				if host == shop.Name() {
					w.publish(shop, "xml.in", `<r><order id="0"/><pay id="0"/></r>`)
				}
			})
			if office.hostOf("q") != host {
				t.Fatalf("the detector is at %s", office.hostOf("q"))
			}
			w.publish(shop, "xml.in", `<r><order id="1"/><order id="2"/></r>`)
			w.stop(bank, timeout*3/4, time.Second, sync.OnceFunc(func() { w.publish(shop, "xml.in", `<order id="3"/>`) }))
			w.run(time.Second/2, nil)
			w.publish(bank, "xml.in", `<r><pay id="1"/><pay id="3"/></r>`)
			w.run(3*time.Second, nil)
			if w.checkAgainstCentral() != 1 || string(office.results[0].XML) != `<unpaid id="2"/>` || !slices.Equal(office.results[0].Incomplete, []string{"outage"}) {
				t.Errorf("the results are %+v", office.results)
			}
		})
	}
}

func TestASiteThatGoesOnRefusingHoldsOthersOnlyForAWhile(t *testing.T) {
	w := newWorld(t, 1, 0)
	office, bank := w.nodes[0], w.nodes[1]
	w.put(office, "q", unpaid)
	w.run(time.Second, nil)
	w.publish(office, "xml.in", `<order id="1"/>`)
	refuse := func() { w.give(bank, CommandMessage(journal.OutageRecord(time.Time{}, time.Second))) }
	if w.run(foreignPatience-time.Second, refuse); len(office.results) > 0 {
		t.Fatal("the deadline has not waited")
	}
	if w.run(3*time.Second, refuse); len(office.results) != 1 || len(office.results[0].Incomplete) != 1 {
		t.Errorf("the results are %+v", office.results)
	}
}
