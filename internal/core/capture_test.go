package core_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

func TestACaptureIsOfItsMoment(t *testing.T) {
	const timed = `WHERE <a id=$id at=$s/> #A AT $s, <b id=$id at=$t/> #B AT $t, `
	h := start(t, core.Limits{},
		"absent", editBlocks+`#A ; NOT #B FOR 20s`,
		"shared1", editBlocks+`#A ; #B WITHIN 30s`, "shared2", editBlocks+`#A ; #B WITHIN 30s`, "shared3", editBlocks+`#A ; #B WITHIN 30s`,
		"twins", `WHERE <a id=$id n=$n/> #A, <b id=$id/> #B, <a n=$n/> #X, #A ; #X* ; #B WITHIN 5s CONSTRUCT <r n={count(#X)}/>`,
		"table", `WHERE <a id=$id/> SET t[$id] = <e/> FOR 10s`,
		"count", `WHERE <a n=$n/> #A, #A* OVER 9s CONSTRUCT <r n={sum($n)}/>`,
		"timed", timed+`#A ; NOT #B FOR 20s LATE 2s`)
	random := rand.New(rand.NewPCG(1, 1))
	stir := func() {
		for range 1500 {
			h.publish(fmt.Sprintf(`<%c id="%d" n="%d" m="1" note="" at="%d"/>`, "aab"[random.IntN(3)], random.IntN(2000), random.IntN(999), h.Now().Unix()-random.Int64N(6)))
			h.wait(10 * time.Millisecond)
		}
		h.results, h.asides = nil, nil
	}
	for round := range 4 {
		stir()
		want, c := h.AppendSnapshot(nil), h.Capture()
		var during, after bytes.Buffer
		var writing sync.WaitGroup
		if round%2 == 0 {
			writing.Go(func() { _, _ = c.WriteTo(&during) })
		}
		stir()
		h.Remove(fmt.Sprint("shared", round))
		writing.Wait()
		_, err := c.WriteTo(&after)
		c.Close()
		if err != nil || !bytes.Equal(after.Bytes(), want) || round%2 == 0 && !bytes.Equal(during.Bytes(), want) {
			t.Fatalf("round %d: %d and %d bytes differ from the %d of its moment: %v", round, during.Len(), after.Len(), len(want), err)
		}
	}
}

func TestAdvancingInStepsChangesNothing(t *testing.T) {
	run := func(n int) (results []core.Result, steps int) {
		h := start(t, core.Limits{}, "q", editBlocks+`#A ; NOT #B FOR 5s CONSTRUCT <x id=$id/>`, "lapses", editBlocks+`#A ; #B WITHIN 5s`,
			"chained", `WHERE <x/> IN "exmlql.out.q" #X, #X* EVERY 2s CONSTRUCT <n>{count(#X)}</>`)
		for range 3 {
			h.publish("<r>" + repeat(100, `<a id="%d" n="" note=""/>`) + "</r>")
			h.wait(time.Second)
		}
		for !h.AdvanceSome(second(60), n) {
			steps++
		}
		return h.results, steps
	}
	want, _ := run(math.MaxInt)
	if got, steps := run(7); len(want) != 302 || steps < 600/7 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d steps give %d results, and one gives %d", steps, len(got), len(want))
	}
}

func TestADocumentThatMovesItsClockPastManyTimersLosesNone(t *testing.T) {
	h := start(t, core.Limits{Results: 2000}, "q", `WHERE <a id=$id at=$s/> #A AT $s, <b id=$id at=$t/> #B AT $t, #A ; NOT #B FOR 1m LATE 0s CONSTRUCT <x/>`)
	h.publish("<r>" + repeat(5000, `<a id="%d" at="2026-03-01T08:00:00Z"/>`) + "</r>")
	h.publish(`<b id="x" at="2026-03-01T09:00:00Z"/>`)
	h.wait(time.Second)
	h.expect(slices.Repeat([]string{"<x/>"}, 5000)...)
}

// withOpenOrders returns an engine in which n orders wait, all with one deadline.
func withOpenOrders(b *testing.B, n int, query string) *core.Engine {
	e := core.New(core.Config{Limits: core.Limits{Stored: n, StoredBytes: math.MaxInt}, OnResult: func(core.Result) {}})
	if err := e.Subscribe("unpaid", query); err != nil {
		b.Fatal(err)
	}
	for id := range n {
		e.Publish(core.Document{Subject: "xml.in", XML: fmt.Appendf(nil, `<order id="%d" at="%d"/>`, id, epoch.Unix()), Finish: epoch, Sequence: uint64(id + 1)})
	}
	return e
}

var unpaidOn = map[string]string{
	"arrival":  orderAndPayment + `#O ; NOT #P FOR 1h CONSTRUCT <unpaid id=$id/>`,
	"document": `WHERE <order id=$id at=$s/> #O AT $s, <payment id=$id at=$t/> #P AT $t, #O ; NOT #P FOR 1h LATE 0s CONSTRUCT <unpaid id=$id/>`,
}

func BenchmarkMillionTimers(b *testing.B) {
	const timers = 1_000_000
	for clock, query := range unpaidOn {
		b.Run(clock, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				e := withOpenOrders(b, timers, query)
				b.StartTimer()
				e.Advance(epoch.Add(2 * time.Hour))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/timers, "ns/timer")
		})
	}
}

func BenchmarkCaptureOfFiveMillion(b *testing.B) {
	for clock, query := range unpaidOn {
		b.Run(clock, func(b *testing.B) {
			e := withOpenOrders(b, 5_000_000, query)
			var pause time.Duration
			var before, during runtime.MemStats
			for b.Loop() {
				runtime.GC()
				runtime.ReadMemStats(&before)
				began := time.Now()
				c := e.Capture()
				pause = max(pause, time.Since(began))
				_, _ = c.WriteTo(io.Discard)
				runtime.ReadMemStats(&during)
				c.Close()
			}
			b.ReportMetric(pause.Seconds()*1000, "ms-paused")
			b.ReportMetric(100*float64(during.TotalAlloc-before.TotalAlloc)/float64(before.HeapAlloc), "%-allocated")
		})
	}
}
