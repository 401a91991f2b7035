package site

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

var seeds = flag.Uint64("seeds", max(proptest.Share[uint64](5), 2), "how many random histories TestEqualsCentral runs")

const bySite = `WHERE <a k=$k/> #A, LET $site = header(#A, "Exmlql-Site"), <b k=$k/> #B, LET $site = header(#B, "Exmlql-Site"),
	#A ; #B WITHIN 1s CONSTRUCT <here site=$site k=$k/>`

var queries = []string{
	`WHERE <a k=$k v=$v/> #A, <b k=$k v=$v/> #B, #A ; #B WITHIN 1s CONSTRUCT <pair k=$k v=$v/>`,
	`WHERE <a k=$k v=$v/> #A, $v > 17, <b k=$k/> #B, #A ; NOT #B WITHIN 300ms CONSTRUCT <lone k=$k/>`,
	`WHERE <c v=$v/> #C, #C* EVERY 700ms CONSTRUCT <sum n={count(#C)} v={sum($v)}/>`,
	`WHERE <c k=$k/> #C, #C{9} WITHIN 1s BY $k MERGE`,
	`WHERE <b k=$k v="3"/> #B, <c k=$k v=$v/> #C, $v < 2, #B AND #C WITHIN 1s RECENT FORWARD #C`,
	`WHERE <a v=$v/>, $v >= 19`,
	`WHERE <a v=$v/> IN "xml.even", $v > 15, $v < 19`,
	`WHERE <b k=$k v=$v/>, $k + $v = 3 CONSTRUCT <three k=$k/>`,
	bySite,
}

// TestEqualsCentral moves the sources about, changes subscriptions, cuts links briefly and crashes sites.
func TestEqualsCentral(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds, in one goroutine")
	}
	var results, moves, returns int
	for seed := uint64(4); seed < 4+*seeds; seed++ { // 8 replaces a subscription at the very time of a result
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, 0, int(seed%2), int(seed%3), 3)
			w.nodes[2].skew, w.nodes[3].skew = 40*time.Millisecond, -30*time.Millisecond
			w.stir()
			w.run(5*time.Second, nil)
			results += w.checkAgainstCentral()
			for _, n := range w.nodes {
				moves, returns = moves+n.count(journal.Depart), returns+n.count(journal.Return)
				if len(n.asides)+n.count(journal.SiteTimeout) > 0 {
					t.Errorf("%s went on without a site, or set something aside: %v", n.Name(), n.asides)
				}
			}
		})
	}
	if t.Logf("%d results, %d departures, %d returns", results, moves, returns); moves == 0 || returns == 0 {
		t.Error("too little happened to tell")
	}
}

func TestShadowsThatAreGivenUpChangeNoResult(t *testing.T) {
	fixed := 0
	for seed := range *seeds {
		w := newWorldWith(t, seed, Settings{Timeout: timeout, Friction: 0.2, ShadowBytes: 300 << (seed % 3)}, []int{0, int(seed % 2), 2})
		w.stir()
		w.run(5*time.Second, nil)
		w.checkAgainstCentral()
		for _, n := range w.nodes {
			for _, h := range n.Homes.List {
				if strings.Contains(h.Text, "WITHIN") && !h.HasDetector {
					fixed++
				}
			}
		}
	}
	if fixed == 0 {
		t.Error("no shadow was given up")
	}
}

func (n *node) count(kind journal.Kind) (count int) {
	for _, m := range n.log {
		if entry, _ := journal.Decode(m); entry.Kind == kind {
			count++
		}
	}
	return count
}

func (w *world) any() *node { return w.nodes[w.random.IntN(len(w.nodes))] }

// respell edits a subscription of a site in a way that changes no result.
func (w *world) respell(n *node) {
	if h := n.Homes.find(func(h *home) bool { return !h.IsEnding }); h != nil {
		w.edit(n, h.Name, "// again\n"+h.Text)
	}
}

func (w *world) edit(n *node, name, text string) {
	w.give(n, CommandMessage(journal.Record{Kind: journal.PutSubscription, Name: name, Key: journal.KeepsState, Body: []byte(text)}))
}

func TestAnEditReachesADetectorElsewhere(t *testing.T) {
	const query = `WHERE <a k=$k/> #A, <b k=$k/> #B, #A ; #B LAST 1 CONSTRUCT <%s k=$k/>`
	w := newWorld(t, 1, 0)
	centre, branch := w.nodes[0], w.nodes[1]
	w.put(centre, "q", fmt.Sprintf(query, "old"))
	w.run(time.Second, nil)
	w.publish(branch, "xml.in", `<a k="kept"/>`)
	w.run(20*time.Second, func() {
		for range 5 {
			w.publish(branch, "xml.in", `<a k="other"/>`)
		}
	})
	if host := centre.hostOf("q"); host != branch.Name() {
		t.Fatalf("the detector is at %s", host)
	}
	w.edit(centre, "q", fmt.Sprintf(query, "new"))
	w.run(time.Second, nil)
	w.publish(branch, "xml.in", `<b k="kept"/>`)
	w.run(time.Second, nil)
	if w.checkAgainstCentral() != 1 || string(centre.results[0].XML) != `<new k="kept"/>` {
		t.Errorf("the results are %v", centre.results)
	}
}

func (w *world) stir() {
	for range 5 {
		w.put(w.any(), fmt.Sprint("q", w.random.IntN(3)), queries[w.random.IntN(len(queries))])
	}
	for phase := range 4 {
		busy, cut := w.any(), w.any()
		load := func() {
			for range 2 + 2*phase {
				from := busy
				if w.random.IntN(10) == 0 {
					from = w.any()
				}
				subject := []string{"xml.even", "xml.odd", fmt.Sprint("xml.", phase)}[w.random.IntN(3)]
				w.publish(from, subject, `<r><%c k="%d" v="%d"/></r>`, 'a'+w.random.IntN(3), w.random.IntN(8), w.random.IntN(20))
			}
			switch w.random.IntN(120) {
			case 0:
				w.put(w.any(), fmt.Sprint("q", w.random.IntN(3)), queries[w.random.IntN(len(queries))])
			case 1:
				w.remove(w.any(), fmt.Sprint("q", w.random.IntN(3)))
			case 2, 3, 4, 5, 6, 7:
				w.crash(w.any())
			case 8, 9, 10:
				w.respell(w.any())
			}
		}
		w.run(time.Duration(2+w.random.IntN(3))*time.Second, load)
		cut.isCut = true
		w.run(timeout/2, load)
		cut.isCut = false
	}
}

func TestLongCut(t *testing.T) {
	w := newWorld(t, 1, 0, 1)
	centre, branch := w.nodes[0], w.nodes[2]
	const ordered = `WHERE <a n=$n/> #A, <b n=$n/> #B, #A ; #B WITHIN 1h CONSTRUCT <pair n=$n/> SET t[$n] = <x/>`
	w.put(centre, "ordered", ordered)
	w.put(centre, "moving", `WHERE <a n=$n/> #A, <b n=$n/> #B, #A ; #B WITHIN 1h CONSTRUCT <pair n=$n/>`)
	w.put(centre, "each", `WHERE <a/>`)
	w.put(branch, "local", ordered)
	w.run(2*time.Second, nil)
	sent := 0
	load := func() {
		sent++
		w.publish(branch, "xml.in", `<r><a n="%d"/><b n="%[1]d"/></r>`, sent)
	}
	w.run(time.Second, load)
	branch.isCut = true
	w.publish(centre, "xml.in", `<a n="centre"/>`)
	w.run(timeout+time.Second, load)
	i := slices.IndexFunc(centre.results, func(r core.Result) bool { return strings.Contains(string(r.XML), "centre") })
	if i < 0 || !slices.Equal(centre.results[i].Incomplete, []string{"s2"}) || centre.results[0].Incomplete != nil {
		t.Fatalf("the centre should go on after the timeout, and say without whom: %d, %+v", i, centre.results[max(i, 0)])
	}
	if got := len(branch.results); got < sent-10 {
		t.Errorf("cut off, the branch has detected %d of %d", got, sent)
	}
	w.crash(branch)
	branch.isCut = false
	w.run(2*time.Second, load)
	w.run(2*time.Second, nil)

	fates := map[string]int{}
	for _, r := range centre.results {
		fates[r.Subscription]++
	}
	for _, a := range centre.asides {
		if a.Reason == core.Late && strings.Contains(string(a.XML), "<b") {
			fates[a.Subscription]++
			fates["late"]++
		}
	}
	if fates["ordered"] != sent || fates["moving"] != sent || fates["each"] != sent+1 || fates["late"] == 0 || len(branch.results) != sent {
		t.Errorf("of %d documents, each should be used or set aside once: %v, and %d at the branch", sent, fates, len(branch.results))
	}
	if last := centre.results[len(centre.results)-1]; last.Incomplete != nil || centre.count(journal.SiteTimeout) != 1 || centre.count(journal.SiteBack) != 1 {
		t.Errorf("the log should tell of one absence, which is over: %+v", last)
	}
}

func TestClockSkew(t *testing.T) {
	for name, test := range map[string]struct {
		skew         time.Duration
		pairs, late  int
		isIncomplete bool
	}{
		"a little behind, its b comes before the a": {skew: -timeout / 2},
		"a little ahead, its b waits":               {skew: timeout / 4, pairs: 1},
		"behind by more than the timeout":           {skew: -2 * timeout, late: 1, isIncomplete: true},
		"far ahead, it is refused":                  {skew: 24 * time.Hour, isIncomplete: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 0)
			centre, branch := w.nodes[0], w.nodes[1]
			branch.skew = test.skew
			w.run(5*timeout, nil)
			w.publish(branch, "xml.in", `<other/>`)
			w.put(centre, "pairs", queries[0])
			w.put(centre, "each", `WHERE <a/>`)
			w.run(3*timeout, nil)
			w.publish(centre, "xml.in", `<a k="1" v="1"/>`)
			w.run(100*time.Millisecond, nil)
			w.publish(branch, "xml.in", `<b k="1" v="1"/>`)
			w.run(3*timeout, nil)
			got := bySubscription(centre.results)
			if len(got["pairs"]) != test.pairs || len(centre.asides) != test.late || len(got["each"]) != 1 || (centre.results[0].Incomplete != nil) != test.isIncomplete {
				t.Errorf("the centre gave %+v, and set aside %v", centre.results, centre.asides)
			}
		})
	}
}

func TestRouting(t *testing.T) {
	w := newWorld(t, 1, 0, 0)
	centre, warm, other := w.nodes[0], w.nodes[1], w.nodes[2]
	asked := func(n *node, want ...string) {
		t.Helper()
		if w.run(time.Second, nil); !slices.Equal(slices.Sorted(maps.Keys(centre.linkWith(n).Asked)), want) {
			t.Fatalf("%s is asked for %v, want %v", n.Name(), centre.linkWith(n).Asked, want)
		}
	}
	w.put(centre, "hot", `WHERE <t v=$v/>, $v > 25`)
	asked(warm)
	w.publish(warm, "xml.t", `<t v="30"/>`)
	w.publish(other, "xml.h", `<h v="30"/>`)
	asked(warm, "<t>, @v > 25")
	asked(other)
	if len(centre.results) != 1 {
		t.Fatal("the first document of its kind was lost")
	}
	w.put(centre, "mild", `WHERE <t v=$x/>, 10 < $x, $x <= 25`)
	asked(warm, "<t>, @v > 10")
	w.put(other, "all", `WHERE <t/>`)
	asked(warm, "<t>")
	before := warm.linkWith(centre).Out.Documents
	w.publish(warm, "xml.t", `<t v="31"/>`)
	w.run(time.Second, nil)
	if crossed := warm.linkWith(centre).Out.Documents - before; crossed != 1 || len(other.results) != 1 {
		t.Errorf("a document crossed the link %d times, and gave %d results beyond", crossed, len(other.results))
	}
	w.remove(other, "all")
	w.remove(centre, "mild")
	asked(warm, "<t>, @v > 25")
	w.checkAgainstCentral()
}

func TestReplicasKeepDocumentsAtTheirSites(t *testing.T) {
	w := newWorld(t, 1, 0, 1)
	w.put(w.nodes[1], "q", bySite)
	w.run(time.Second, nil)
	w.addSite(w.nodes[2])
	load := func() { w.publish(w.any(), "xml.in", `<%c k="%d"/>`, 'a'+w.random.IntN(2), w.random.IntN(3)) }
	crossed := func() (count uint64) {
		for _, n := range w.nodes[1:] {
			count += n.upstream().In.Documents + n.upstream().Out.Documents
		}
		return count
	}
	w.run(time.Second, nil)
	w.run(3*time.Second, load)
	before := crossed()
	w.run(5*time.Second, load)
	w.run(2*time.Second, nil)
	if results := w.checkAgainstCentral(); crossed() != before || results < 20 {
		t.Errorf("%d documents crossed links for %d results", crossed()-before, results)
	}
	w.remove(w.nodes[1], "q")
	w.run(2*time.Second, nil)
	if slices.ContainsFunc(w.nodes, func(n *node) bool { return len(n.Detectors) > 0 }) {
		t.Error("a replica has outlived its subscription")
	}
}

func TestResultsFromElsewhereAreChained(t *testing.T) {
	w := newWorld(t, 1, 0)
	centre := w.nodes[0]
	w.put(centre, "q", queries[2])
	load := func() { w.publish(w.nodes[1], "xml.in", `<c v="1">%100s</c>`, "") }
	w.run(4*time.Second, load)
	w.put(centre, "reader", `WHERE <sum n=$n/> IN "exmlql.out.q" CONSTRUCT <read n=$n/>`)
	w.put(centre, "q", `WHERE <read/> IN "exmlql.out.reader"`) // it is refused, as a cycle
	w.run(4*time.Second, load)
	w.run(2*time.Second, nil)
	if w.checkAgainstCentral(); centre.hostOf("q") != "s1" || len(bySubscription(centre.results)["reader"]) == 0 {
		t.Errorf("q runs at %s, and the results are %v", centre.hostOf("q"), bySubscription(centre.results))
	}
}

func TestForgetting(t *testing.T) {
	w := newWorld(t, 1, 0)
	centre, branch := w.nodes[0], w.nodes[1]
	w.put(centre, "q", `WHERE <a/>`)
	w.give(centre, ForgetMessage("s1"))
	w.run(time.Second, nil)
	frame := &Frame{From: "s1", Upward: true, Records: branch.owed[branch.upstream().ID]}
	if err := centre.Admit(frame); err == nil || !strings.Contains(err.Error(), `"exmlqld site forget s0" at s1`) {
		t.Fatalf("a forgotten site should be told what to do: %v", err)
	}
	w.give(branch, ForgetMessage("s0"))
	w.run(time.Second, nil)
	w.publish(branch, "xml.in", `<a/>`)
	if w.run(time.Second, nil); len(centre.results) != 1 {
		t.Errorf("after joining anew there are %d results", len(centre.results))
	}
	for _, name := range []string{"s0", "s1"} {
		twin := &Frame{From: name, Upward: true, Records: []Record{{1, control{Hello: 1}.encode()}}}
		if centre.Admit(twin) == nil {
			t.Errorf("a second %s was let in", name)
		}
	}
}

func TestDetectorAtForgottenSiteStartsAnew(t *testing.T) {
	for name, parents := range map[string][]int{"next to its home": {0}, "further away": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, parents...)
			home, gone := w.nodes[0], w.nodes[len(parents)]
			w.put(home, "q", queries[0])
			w.run(8*time.Second, func() { w.publish(gone, "xml.in", `<a k="0" v="0">%900s</a>`, "") })
			if home.hostOf("q") != gone.Name() {
				t.Fatalf("the detector is at %s", home.hostOf("q"))
			}
			gone.isCut = true
			w.run(2*timeout, nil)
			w.give(gone.parent, ForgetMessage(gone.Name()))
			w.run(time.Second, nil)
			w.publish(home, "xml.in", `<r><a k="1" v="1"/><b k="1" v="1"/></r>`)
			w.run(2*time.Second, nil)
			if len(home.results) != 1 || len(home.asides) != 1 || home.asides[0].Reason != journal.Lost || home.hostOf("q") != gone.parent.Name() {
				t.Errorf("at %s it has given %v, and set aside %v", home.hostOf("q"), home.results, home.asides)
			}
		})
	}
}

func TestFixedSiteKeepsOnlyItsOwnDetectors(t *testing.T) {
	w := newWorld(t, 1, 0, 1)
	home, fixed, source := w.nodes[0], w.nodes[1], w.nodes[2]
	w.give(fixed, Settings{Name: fixed.Name(), HasUpstream: true, Timeout: timeout, Friction: -1}.Message())
	w.put(home, "q", queries[2])
	w.put(fixed, "q", queries[0])
	w.run(8*time.Second, func() {
		w.publish(source, "xml.in", `<a k="0" v="0">%900s</a>`, "")
		w.publish(source, "xml.in", `<c v="1">%900s</c>`, "")
	})
	if home.hostOf("q") != source.Name() || fixed.hostOf("q") != fixed.Name() {
		t.Errorf("the detectors are at %s and %s", home.hostOf("q"), fixed.hostOf("q"))
	}
}

func TestCrossedOffersDoNotSwapDetectors(t *testing.T) {
	w := newWorld(t, 1, 0)
	for _, n := range w.nodes {
		w.put(n, "q", queries[0])
	}
	w.run(time.Second, nil)
	for _, n := range w.nodes {
		n.offer(n.Detectors[0], n.Links[0])
	}
	w.run(2*time.Second, nil)
	w.publish(w.nodes[0], "xml.in", `<r><a k="1" v="1"/><b k="1" v="1"/></r>`)
	w.run(time.Second, nil)
	if here, there := w.nodes[0].hostOf("q"), w.nodes[1].hostOf("q"); here != there || w.checkAgainstCentral() != 2 {
		t.Errorf("the detectors should meet and detect, and are at %s and %s", here, there)
	}
}

// TestLostDataIsNoticed takes each end of a link back to an earlier state, as a power cut can.
func TestLostDataIsNoticed(t *testing.T) {
	for loser := range 2 {
		w := newWorld(t, 1, 0)
		centre, branch := w.nodes[0], w.nodes[1]
		load := func() { w.publish(branch, "xml.in", `<a n="%d"/>`, w.random.Int()) }
		w.put(centre, "q", `WHERE <a/>`)
		w.run(time.Second, load)
		earlier, err := Restore(w.nodes[loser].Snapshot())
		w.check(err)
		w.run(200*time.Millisecond, load)
		w.nodes[loser].Site = earlier
		clear(w.nodes[loser].owed)
		w.expected = "disagree on what has crossed their link"
		w.run(2*timeout, load)
		if !w.wasExpected || !slices.Contains(centre.Order.Missing, "s1") {
			t.Fatalf("s%d has lost data, and the centre goes on as if nothing had happened", loser)
		}
		w.give(centre, ForgetMessage("s1"))
		w.give(branch, ForgetMessage("s0"))
		w.run(time.Second, nil)
		before := len(centre.results)
		load()
		if w.run(time.Second, nil); len(centre.results) != before+1 {
			t.Errorf("after joining anew, a document gave %d results", len(centre.results)-before)
		}
	}
}

func TestFilters(t *testing.T) {
	for query, want := range map[string]string{
		`WHERE <t><v>$v</><unit>C</></> IN "xml.*", $v > -2.5`: `<t> IN "xml.*", unit = "C", v > -2.5`,
		`WHERE <t a="x" b=$b>$v</>, $v = 3, 7 >= $b`:           `<t>, 3 <= . <= 3, @a = "x", @b <= 7`,
		`WHERE <t><flag/></>`:                                  `<t>, flag`,
		`WHERE <t a=$x b=$x/>`:                                 `<t>, @a, @b, and the rest of block 1 of q`,
		`WHERE <t a=$a>!<v/></>, $a > 0.12345678901234567891`:  `<t>, @a, and the rest of block 1 of q`,
		`WHERE <t><v>$v</>?</>, $v > 1`:                        `<t>, and the rest of block 1 of q`,
		`WHERE <a|b/>`:                                         `<$>, and the rest of block 1 of q`,
	} {
		s, err := compile("q", query)
		if err != nil {
			t.Fatal(err)
		}
		filters, _ := decompose(s)
		if got := describe(filters[0]); got != want {
			t.Errorf("%s\ngives %s\nwant  %s", query, got, want)
		}
		compiled, _ := compileFilter(filters[0])
		if again, _ := decompose(compiled); again[0].String() != filters[0].String() {
			t.Errorf("%s runs as %s", query, compiled.Text)
		}
	}
}

func FuzzFrame(f *testing.F) {
	hello := Record{1, control{Hello: 1}.encode()}
	for _, record := range [][]byte{
		mark{Clock: 5, Missing: []string{"x"}}.encode(),
		encodeDocument(&journal.Travelling{Origin: "x", Subject: "xml.a", XML: []byte("<a/>")}),
		control{Offer: &Charter{ID: "x/q/1", Name: "q", Text: queries[0]}}.encode(),
		[]byte("\x03\x21" + `{"want":{"add":[{"rest":"9 ?"}]}}` + "\x00"),
	} {
		f.Add((&Frame{From: "x", Upward: true, Records: []Record{hello, {2, record}}}).Encode())
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		s := New()
		for _, msg := range []wire.Message{Settings{Name: "s", Timeout: timeout}.Message(), FrameMessage(frame), {Subject: "xml.a", Data: []byte("<a/>")}, TickMessage()} {
			_ = s.Apply(wire.Message{Position: wire.Position{Time: time.Unix(1, 0)}, Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
		}
		if _, err := Restore(s.Snapshot()); err != nil {
			t.Fatal(err)
		}
	})
}

// A site that joins brings documents from before the detector's last move.
func TestLateDocumentReachesMovedDetector(t *testing.T) {
	w := newWorld(t, 1, 0)
	home, host := w.nodes[0], w.nodes[1]
	w.put(home, "q", queries[0])
	newcomer := w.addSite(host)
	newcomer.isCut = true
	w.publish(newcomer, "xml.in", `<a k="1" v="1"/>`)
	w.run(4*time.Second, func() { w.publish(host, "xml.in", `<a k="0" v="0">%900s</a>`, "") })
	newcomer.isCut = false
	w.run(2*time.Second, nil)
	if home.hostOf("q") != host.Name() || len(home.asides) != 1 || home.asides[0].Reason != core.Late {
		t.Errorf("at %s it has set aside %v", home.hostOf("q"), home.asides)
	}
}

func TestLongListsCrossInParts(t *testing.T) {
	w := newWorld(t, 1)
	centre := w.nodes[0]
	for i := range 40 {
		w.put(centre, fmt.Sprint("q", i), fmt.Sprintf(`WHERE <a n=$n/>, $n + 1 = %d CONSTRUCT <r>%s</>`, i, strings.Repeat("x", 20_000)))
	}
	branch := w.addSite(centre)
	for i := range 40 {
		w.publish(branch, "xml.in", `<r><a/><n%020000d/></r>`, i)
	}
	w.run(time.Second, nil)
	w.addSite(centre)
	w.publish(branch, "xml.in", `<a n="38"/>`)
	w.run(time.Second, nil)
	w.put(centre, "cover", `WHERE <a n=$n/>`)
	w.run(time.Second, nil)
	if wants := branch.upstream().Wants; len(wants) != 1 || len(centre.results) != 1 {
		t.Errorf("%d filters are left, and there are %d results", len(wants), len(centre.results))
	}
	for _, o := range centre.outputs {
		if len(o.Data) > 3*mostListBytes {
			t.Fatalf("a record has %d bytes", len(o.Data))
		}
	}
}

func TestTwinsAreNoticed(t *testing.T) {
	w := newWorld(t, 1, 0, 0, 1, 2)
	top, twin := w.nodes[0], &Frame{From: "s3", Upward: true, Records: []Record{{1, control{Hello: 1}.encode()}}}
	w.give(w.nodes[4], FrameMessage(twin.Encode()))
	w.nodes[3].isCut = true // so nothing for the twin goes to it
	if w.run(time.Second, nil); !slices.Equal(top.Twins, []string{"s3"}) {
		t.Errorf("the top knows of the twins %q", top.Twins)
	}
	w.give(w.nodes[4], ForgetMessage("s3"))
	if w.run(time.Second, nil); len(top.Twins) > 0 {
		t.Errorf("the top still knows of the twins %q", top.Twins)
	}
}
