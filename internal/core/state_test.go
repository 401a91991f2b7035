package core_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

func heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestNothingIsLeftAfterAWindowOfSilence(t *testing.T) {
	const blocks = `WHERE <o id=$id/> #O, <p id=$id/> #P, `
	for query, keys := range map[string]int{
		blocks + `#O ; #P WITHIN 1m CONSTRUCT <r id=$id/>`:                                 1_000_000,
		blocks + `#O ; NOT #P WITHIN 1m CONSTRUCT <r id=$id/>`:                             100_000,
		blocks + `NOT #O FOR 1m ; #P CONSTRUCT <r id=$id/>`:                                100_000,
		blocks + `#O TRIGGER #P EXCLUSIVE FOR 1m`:                                          100_000,
		`WHERE <o id=$id/> #O, #O* OVER 1m BY $id CONSTRUCT <r n={count(#O)}/>`:            100_000,
		`WHERE <o id=$id/> #O, #O* EVERY 1m BY $id CONSTRUCT <r n={count(#O)}/>`:           100_000,
		`WHERE <o id=$id/> #O, NOT #O FOR 1m BY $id`:                                       100_000,
		`WHERE <o id=$id/> #O BY $id ONCE PER 1m`:                                          100_000,
		`WHERE <o id=$id/> #O, NOT <s id=$id/> IN TABLE t SET t[$id] = <s id=$id/> FOR 1m`: 50_000,
	} {
		t.Run(query, func(t *testing.T) {
			subscriptions := min(3, 1_000_000/keys)
			if keys = proptest.Share(keys); testing.Short() {
				keys /= 4
			}
			e := core.New(core.Config{})
			// Several of one shape, so that the later ones are woken by key.
			for i := range subscriptions {
				if err := e.Subscribe(fmt.Sprint("q", i), query); err != nil {
					t.Fatal(err)
				}
			}
			before := heap()
			var document []byte
			for id := range keys {
				document = append(strconv.AppendInt(append(document[:0], `<o id="`...), int64(id), 10), `"/>`...)
				e.Publish(core.Document{XML: document, Finish: epoch.Add(time.Duration(id))})
			}
			if stored := e.Stats().Stored; stored < keys {
				t.Fatalf("only %d are stored", stored)
			}
			for next, ok := e.NextTimer(); ok; next, ok = e.NextTimer() {
				e.Advance(next.Add(time.Second))
			}
			if stats, grown := e.Stats(), heap()-before; stats.Stored != 0 || stats.StoredBytes != 0 || grown > 1<<20 {
				t.Errorf("the heap has grown by %d bytes, with %+v", grown, stats)
			}
			runtime.KeepAlive(e)
		})
	}
}

func TestRemovedSubscriptionsLeaveNothing(t *testing.T) {
	h := start(t, core.Limits{})
	cycle := func(round int) {
		const count = 5000
		for i := range count {
			h.subscribe(fmt.Sprint("q", i), fmt.Sprintf(`WHERE <o id=$id c="%d-%d"><t>$t</></> #O, <p id=$id/> #P, $t > %d, #O ; #P`, round, i, i))
			h.publish(fmt.Sprintf(`<o id="1" c="%d-%d"><t>9999</t></o>`, round, i))
		}
		for i := range count {
			h.Remove(fmt.Sprint("q", i))
		}
	}
	cycle(0)
	before := heap()
	for round := range 4 {
		cycle(round + 1)
	}
	if stats, grown := h.Stats(), heap()-before; stats.Stored+stats.Subscriptions != 0 || grown > 256<<10 {
		t.Errorf("the heap has grown by %d bytes, with %+v", grown, stats)
	}
	h.publish(`<p id="1"/>`)
	h.expect()
}

// The first two are woken by each payment, and the others only by those whose keys they hold.
func TestSubscriptionsThatTakeTurnsWithOneAccountKeepTheirMatchesApart(t *testing.T) {
	const subscriptions, query = 5, `WHERE <o id=$id for="%d"/> #O, <p id=$id/> #P, #O ; #P CONSTRUCT <r>%[1]d $id</>`
	h := start(t, core.Limits{})
	for n := range subscriptions {
		h.subscribe(fmt.Sprint("s", n), fmt.Sprintf(query, n))
	}
	for id := range subscriptions * subscriptions {
		first, second := id/subscriptions, id%subscriptions
		h.publish(fmt.Sprintf(`<o id="a%d" for="%d"/>`, id, first), fmt.Sprintf(`<p id="a%d"/>`, id))
		h.publish(fmt.Sprintf(`<o id="b%d" for="%d"/>`, id, second), fmt.Sprintf(`<p id="a%d"/>`, id))
		if stored := h.status(fmt.Sprint("s", second)).Stored; stored != 1 || h.Stats().Stored != 1 {
			t.Fatalf("s%d stores %d of %d", second, stored, h.Stats().Stored)
		}
		h.publish(fmt.Sprintf(`<p id="b%d"/>`, id))
		h.expect(fmt.Sprintf("<r>%d a%d</r>", first, id), fmt.Sprintf("<r>%d b%d</r>", second, id))
	}
}

func TestSubscriptionsThatStayKeepLittleOfThoseThatCameAndWent(t *testing.T) {
	const rounds, eachRound, mostBytes = 1000, 28, 4 << 10
	h := start(t, core.Limits{})
	before := heap()
	for n := range rounds * eachRound {
		name := fmt.Sprint("s", n)
		h.subscribe(name, fmt.Sprintf(`WHERE <o id=$id for="%d"/> #O, <p id=$id/> #P, #O ; #P`, n))
		if n%eachRound > 0 {
			h.Remove(name)
		}
	}
	if each := (heap() - before) / rounds; each > mostBytes || h.Stats().Subscriptions != rounds {
		t.Errorf("each of %d takes %d bytes", h.Stats().Subscriptions, each)
	}
}

func TestReplacingASubscription(t *testing.T) {
	const query = `WHERE <o id=$id/> #O, <p id=$id/> #P, #O ; #P CONSTRUCT <paid id=$id/>`
	h := start(t, core.Limits{}, "q", query)
	h.publish(`<o id="1"/>`, `<o id="2"/>`)
	h.subscribe("q", query)
	h.publish(`<p id="1"/>`)
	h.expect(`<paid id="1"/>`)
	h.subscribe("q", strings.Replace(query, "#O ; #P", "#O ; #P RECENT", 1))
	h.publish(`<p id="2"/>`)
	h.expect()
}

func TestCountersAreEachSubscriptionsOwn(t *testing.T) {
	const query = `WHERE <o id=$id t=$t/> #O, <p id=$id/> #P, $t > 5, #O ; #P CONSTRUCT <paid/>`
	h := start(t, core.Limits{}, "a", query, "b", query)
	h.publish(`<o id="1" t="6"/>`, `<o id="2" t="six"/>`, `<p id="9"/>`)
	h.subscribe("c", query)
	h.publish(`<o id="3" t="7"/>`, `<p id="1"/>`, `<p id="3"/>`)
	for range 2 {
		for name, want := range map[string]string{"b": `[{#O 2} {#P 3}] 2 1 "six" is not a number`, "c": `[{#O 1} {#P 2}] 1 0 `} {
			s := h.status(name)
			if got := fmt.Sprint(s.Blocks, " ", s.Results, " ", s.Faults, " ", s.FaultSample); got != want {
				t.Errorf("%s has %s, want %s", name, got, want)
			}
		}
		h.restart()
	}
}

func TestEntriesOutliveTheirSubscription(t *testing.T) {
	h := start(t, core.Limits{}, "brief", `WHERE <a k=$k/> SET t[$k] = <e/> FOR 1m`, "lasting", `WHERE <b k=$k/> SET t[$k] = <e/>`)
	h.publish(`<a k="1"/>`, `<b k="2"/>`, `<a k="3"/>`, `<b k="3"/>`)
	h.Remove("brief")
	h.Remove("lasting")
	h.restart()
	for _, want := range [][]string{{"1", "2", "3"}, {"2", "3"}} {
		if h.wait(time.Minute); !slices.Equal(h.Keys("t", "", 9), want) {
			t.Errorf("at %v the keys are %q", h.Now(), h.Keys("t", "", 9))
		}
	}
	if stats := h.Stats(); stats.Stored != 0 || stats.StoredBytes != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestDamagedSnapshots(t *testing.T) {
	h := start(t, core.Limits{}, "q", `WHERE <o id=$id/> #O, <p id=$id/> #P, #O ; NOT #P FOR 1m FORWARD #O SET t[$id] = <e/> FOR 1h`)
	h.publish(`<o id="1"/>`)
	h.wait(time.Hour)
	h.publish(`<o id="2"/>`)
	snapshot := h.AppendSnapshot(nil)
	body := snapshot[:len(snapshot)-crc32.Size]
	sealed := func(body []byte) []byte {
		sum := crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))
		return append(slices.Clip(body), byte(sum>>24), byte(sum>>16), byte(sum>>8), byte(sum))
	}
	for at := range body {
		flipped := slices.Clone(snapshot)
		flipped[at] ^= 4
		for _, damaged := range [][]byte{flipped, snapshot[:at], sealed(body[:at])} {
			if _, err := core.Restore(damaged, h.config); !errors.Is(err, core.ErrDamagedSnapshot) {
				t.Fatalf("damage at byte %d gives %v", at, err)
			}
		}
	}
	newer := slices.Clone(body)
	newer[len("EXMLQLSNAP")]++
	if _, err := core.Restore(sealed(newer), h.config); !errors.Is(err, core.ErrNewerSnapshot) {
		t.Errorf("a newer format gives %v", err)
	}
}

func TestPairingsThatFailAreNotKeptUntilTheDocumentEnds(t *testing.T) {
	const many = 700
	before, grown := heap(), 0
	e := core.New(core.Config{OnResult: func(r core.Result) {
		if string(r.XML) == fmt.Sprintf("<r>%d</r>", many-1) {
			grown = heap() - before
		}
	}})
	if err := e.Subscribe("q", `WHERE <a k=$k/> #A, <b k=$j/> #B, #A ; #B GLOBE, $k - $j = 0 CONSTRUCT <r>$k</>`); err != nil {
		t.Fatal(err)
	}
	e.Publish(core.Document{XML: []byte("<r>" + repeat(many, `<a k="%d"/>`) + repeat(many, `<b k="%d"/>`) + "</r>")})
	if results := e.Stats().Results; results != many || grown > 32<<20 {
		t.Errorf("%d results, and the heap had grown by %d bytes at the last", results, grown)
	}
}
