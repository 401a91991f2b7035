package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// TestSitesApart runs all at once, whatever -parallel says, as they mostly wait.
func TestSitesApart(t *testing.T) {
	if os.Getenv("EXMLQLD_TEST_CLUSTER") == "" {
		t.Skip("set EXMLQLD_TEST_CLUSTER to run sites through moves, cuts and kills")
	}
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"InParts":          sitesInParts,
		"ByASibling":       func(t *testing.T) { sitesInATriangle(t, false) },
		"ByTheGrandparent": func(t *testing.T) { sitesInATriangle(t, true) },
		"AddMany":          sitesAddMany,
	} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func piecesAre(want ...string) func(client.Site) bool {
	return func(s client.Site) bool {
		var pieces []string
		for _, d := range s.Detectors {
			pieces = append(pieces, strings.TrimSpace(d.Part+" "+d.Site))
		}
		slices.Sort(pieces)
		return slices.Equal(pieces, want)
	}
}

// sitesInParts has the sources of (A ; B) AND (C ; D) at two sites, and the subscription at a third.
func sitesInParts(t *testing.T) {
	office := startSite(t, "office", nil, patient, uncompressed(t))
	plant, store := startSite(t, "plant", office, patient), startSite(t, "store", office, patient)
	office.await("all have joined", nil, hasLinks(2))
	const query = `WHERE <a k=$k/> #A, <b k=$k/> #B, <c j=$j/> #C, <d j=$j/> #D,
		(#A ; #B WITHIN 2s) AND (#C ; #D WITHIN 2s) WITHIN 1h CONSTRUCT <r k=$k j=$j/>`
	sent, padding := 0, 100
	// Of 200 documents, one completes a pair.
	load := func(first, second *siteProcess, n int) {
		for i, site := range []*siteProcess{first, second} {
			site.publish(n, func(place int) string {
				key := (sent + place) / 2
				if place%2 == 1 && key%100 != 0 {
					key = -key
				}
				return fmt.Sprintf(`<%c %c="%d">%0*d</%[1]c>`, 'a'+2*i+place%2, 'k'-i, key, padding, 0)
			})
		}
		sent += n
	}
	traffic := func() int64 {
		awaitMerged(office, plant, store)
		before := plant.cable.bytes.Load() + store.cable.bytes.Load()
		load(plant, store, 5000)
		awaitMerged(office, plant, store)
		return plant.cable.bytes.Load() + store.cable.bytes.Load() - before
	}
	trickle := func() { load(plant, store, 20) }
	trickle()
	// What crosses for a detector that stays whole is what crosses for one that cannot move.
	office.subscribe("q", query+` SET t["k"] = <x/>`)
	whole := traffic()
	if _, err := office.api.DeleteSubscription(t.Context(), "q"); err != nil {
		t.Fatal(err)
	}
	office.subscribe("q", query)
	began := time.Now()
	office.await("the parts move to their sources", trickle, piecesAre("#A #B plant", "#C #D store", "office"))
	settled := time.Since(began)
	cut := traffic()
	t.Logf("%d bytes crossed for 10,000 documents, and %d in parts, after %v: %.1f%%", whole, cut, settled, 100*float64(cut)/float64(whole))
	if cut*20 > whole {
		t.Fail()
	}

	plant.publish(1, func(int) string { return `<r><a k="kept"/><b k="kept"/></r>` })
	awaitMerged(office, plant, store)
	server := "--server=" + office.conn.ConnectedUrl()
	if listed, err := briefCommand(t, "sub", "pending", server, "q", "k=kept").CombinedOutput(); !strings.Contains(string(listed), "kept") {
		t.Errorf("sub pending says %s: %v", listed, err)
	}
	s, err := office.api.Subscription(t.Context(), "q")
	if err != nil || !s.Away || s.Blocks[0].Matches != s.Blocks[3].Matches+1 || s.Blocks[0].Matches < 2500 {
		t.Errorf("it counts %+v: %v", s, err)
	}

	plant.cable.cut(true)
	load(plant, store, 400)
	plant.killAndStart()
	office.killAndStart()
	load(plant, store, 400)
	plant.cable.cut(false)
	padding = 10_000 // to outweigh the past sooner
	together := func() { load(plant, plant, 20) }
	sentBack := store.cable.cutAfter(`{"start"`)
	office.await("a part is sent back", together, func(client.Site) bool { return sentBack() })
	store.killAndStart()
	store.cable.cut(false)
	office.await("the parts recombine where their sources are", together, piecesAre("plant"))
	load(plant, plant, 200)
	if office.checkAgainstCentral(office, plant, store) < 50 {
		t.Error("there were too few results to compare")
	}
}

// sitesInATriangle cuts each link of a tree of three for longer than the timeout, in turn. One falls silent, and one breaks.
func sitesInATriangle(t *testing.T, isChain bool) {
	const timeout = 4 * time.Second
	flag := fmt.Sprint("--site-timeout=", timeout)
	top := startSite(t, "top", nil, flag)
	middle := startSite(t, "middle", top, flag)
	parent, standby := top, middle
	if isChain {
		parent, standby = middle, top
	}
	last := startSite(t, "last", parent, flag, "--standby", standby.downstream)
	sites := []*siteProcess{top, middle, last}
	awaitMerged(sites...)
	parent.await("all have joined", nil, hasLinks(2))
	for _, site := range sites {
		site.subscribe("pairs", `WHERE <a n=$n/> #A, <b n=$n/> #B, #A ; #B WITHIN 1h CONSTRUCT <pair n=$n/>`)
	}
	sent := 0
	load := func() {
		sent++
		sites[sent%3].publish(1, func(int) string { return fmt.Sprintf(`<a n="%d">%3000s</a>`, sent, "") })
		sites[sent/3%3].publish(1, func(int) string { return fmt.Sprintf(`<b n="%d"/>`, sent) })
	}
	outlast := func(site *siteProcess, mend func()) {
		until := time.Now().Add(timeout + timeout/4)
		takesDetour := func(s client.Site) bool {
			return slices.ContainsFunc(s.Links, func(l client.SiteLink) bool { return l.Upstream && l.Via != "" })
		}
		site.await(site.name+" goes on by a detour", load, func(s client.Site) bool { return takesDetour(s) && s.Merged.After(until) })
		mend()
		site.await(site.name+" is back on its own link", load, func(s client.Site) bool { return !takesDetour(s) })
	}
	last.cable.jam.Lock()
	outlast(last, last.cable.jam.Unlock)
	middle.cable.cut(true)
	outlast(middle, func() { middle.cable.cut(false) })
	for _, site := range sites {
		if results := site.checkAgainstCentral(sites...); results != sent {
			t.Errorf("%s has %d results of %d", site.name, results, sent)
		}
		if slices.ContainsFunc(site.out(), func(m wire.Message) bool { return m.Header.Get(wire.Incomplete) != "" }) {
			t.Errorf("%s has an incomplete result", site.name)
		}
	}
}

func sitesAddMany(t *testing.T) {
	const count = 1000
	centre := startSite(t, "centre", nil, patient)
	branch := startSite(t, "branch", centre, patient)
	centre.await("the branch has joined", nil, hasLinks(1))
	branch.publish(1, func(int) string { return "<r><a/><b/></r>" })
	all := func(yield func(name, text string) bool) {
		for i := range count {
			if !yield(fmt.Sprint("q", i), fmt.Sprintf(`WHERE <a v="%d"/> #A, <b/> #B, #A ; #B WITHIN 1m CONSTRUCT <r/>`, i)) {
				return
			}
		}
	}
	// On a busy machine the API may give up before they are in force.
	servertest.Eventually(t, "all are added", func() (isDone bool) {
		isDone = true
		for _, err := range centre.api.PutSubscriptions(t.Context(), all) {
			isDone = isDone && err == nil
		}
		return isDone
	})
	branch.publish(1, func(int) string { return `<r><a v="0"/><a v="999"/><b/></r>` })
	if results := centre.checkAgainstCentral(centre, branch); results != 2 {
		t.Errorf("there are %d results", results)
	}
}
