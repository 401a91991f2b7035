package eventgraph_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// A warmStart warms the first query from one document of the history, and swaps it in before another.
type warmStart struct {
	scenario
	from, swap int
	// The live engine has an older version with state of its own, or the same one. It may have counted more steps or fewer.
	older                   *query
	liveAhead, scratchAhead int
}

func TestWarmStartIsAsIfItHadBeenThere(t *testing.T) {
	var cases, differing int
	proptest.Check(t, 400, func(t *rapid.T) {
		w := proptest.Draw(t, "start", generateWarmStart)
		for _, q := range append([]*query{w.older}, w.queries...) {
			if _, ok := evaluate(q, w.history); !ok {
				t.Skip("the results multiply")
			}
		}
		want := w.play(t, w.from, nil)
		got := w.play(t, w.swap, w.warmUp(t))
		for _, q := range w.queries {
			if !slices.Equal(got[q.name], want[q.name]) {
				t.Fatalf("%s differs, warmed from %d and swapped at %d\n%s", q.name, w.from, w.swap, firstDifference(got[q.name], want[q.name]))
			}
		}
		if cases++; !slices.Equal(w.play(t, w.swap, nil)["first"], want["first"]) {
			differing++
		}
	})
	t.Logf("a cold start differs in %d of %d cases", differing, cases)
	if !t.Failed() && 5*differing < cases {
		t.Error("too few cases need their state")
	}
}

func generateWarmStart(d proptest.Dice) warmStart {
	w := warmStart{scenario: generateScenario(d, d.OneIn(4)), older: generateQuery(d, "first", false)}
	w.swap = d.Between(len(w.history)/3, len(w.history)-1)
	w.from = d.Between(0, w.swap/2)
	w.liveAhead, w.scratchAhead = proptest.Pick(d, 0, 3, 50), proptest.Pick(d, 0, 3, 50)
	return w
}

func (w warmStart) timeBefore(document int) time.Time {
	if document == 0 {
		return seconds(origin)
	}
	return seconds(w.history[document-1].finish)
}

func (w warmStart) publish(e *core.Engine, from, to int) {
	for i, doc := range w.history[from:to] {
		e.Publish(core.Document{
			Subject: "xml.in", XML: []byte(doc.String()), Sequence: uint64(from + i + 1),
			Start: seconds(doc.start), Finish: seconds(doc.finish),
		})
	}
}

func engineAt(now time.Time, steps int, config core.Config) *core.Engine {
	e := core.New(config)
	e.Advance(now)
	for range steps {
		e.Publish(core.Document{XML: []byte("<noise/>"), Finish: now})
	}
	return e
}

func (w warmStart) warmUp(t *rapid.T) []byte {
	compiled, err := new(exmlql.Compiler).ParseOne("first", w.queries[0].String())
	if err != nil {
		t.Fatal(err)
	}
	scratch := engineAt(w.timeBefore(w.from), w.scratchAhead, core.Config{})
	run, err := warm.Begin(scratch, compiled)
	if err != nil {
		t.Fatal(err)
	}
	w.publish(scratch, w.from, w.swap)
	exported, err := run.Export()
	if err != nil {
		t.Fatal(err)
	}
	return exported
}

// play adds the first query before a document, cold if nothing is exported. It returns the results from the swap on.
func (w warmStart) play(t *rapid.T, addAt int, exported []byte) map[string][]string {
	got := map[string][]string{}
	config := recording(got)
	e := engineAt(seconds(origin), w.liveAhead, config)
	for _, q := range append([]*query{w.older}, w.queries[1:]...) {
		if err := e.Subscribe(q.name, q.String()); err != nil {
			t.Fatal(err)
		}
	}
	w.publish(e, 0, addAt)
	var err error
	if exported != nil {
		clear(got)
		if err = warm.Adopt(e, exported); len(got) > 0 {
			t.Fatalf("adopting sent %v", got)
		}
	} else {
		e.Remove("first")
		err = e.Subscribe("first", w.queries[0].String())
	}
	if err != nil {
		t.Fatal(err)
	}
	w.publish(e, addAt, w.swap)
	clear(got)
	for i := w.swap; i < len(w.history); i++ {
		if exported != nil {
			e = disturb(t, e, config, w.history[i])
		}
		w.publish(e, i, i+1)
		got["first"] = append(got["first"], afterDocument(i))
	}
	e.Advance(seconds(endOfTime))
	return got
}

// Where nothing is used up, what came before a subscription's reach cannot matter.
func TestReachIsFarEnough(t *testing.T) {
	shortened := 0
	proptest.Check(t, 600, func(t *rapid.T) {
		w := proptest.Draw(t, "start", func(d proptest.Dice) warmStart {
			w := warmStart{scenario: generateScenario(d, false)}
			w.queries, w.older, w.swap = w.queries[:1], w.queries[0], d.Between(len(w.history)/2, len(w.history)-1)
			w.older.oncePer = 0
			return w
		})
		if !useNothingUp(w.older.top) {
			return
		}
		compiled, err := new(exmlql.Compiler).ParseOne("first", w.older.String())
		if _, ok := evaluate(w.older, w.history); !ok || err != nil {
			return
		}
		reach := warm.ReachOf(compiled)
		for w.from = w.swap; w.from > 0 && w.timeBefore(w.swap).Sub(w.timeBefore(w.from)) <= reach.Length; {
			w.from--
		}
		if reach.Unbounded != "" || w.from == 0 {
			return
		}
		shortened++
		if got, want := w.play(t, w.swap, w.warmUp(t))["first"], w.play(t, 0, nil)["first"]; !slices.Equal(got, want) {
			t.Fatalf("with the reach %v, from %d to %d\n%s", reach.Length, w.from, w.swap, firstDifference(got, want))
		}
	})
	// With -short, rapid runs a fifth of the cases.
	if !t.Failed() && shortened < 25 {
		t.Errorf("only %d cases left out some of the history", shortened)
	}
}

// useNothingUp makes each node GLOBE. It reports false for a{n} and sessions, which go by what they have taken before.
func useNothingUp(n *node) bool {
	if n.operator != leaf {
		n.context = "GLOBE"
	}
	return n.operator != repeated && n.operator != session && !slices.ContainsFunc(n.children(), func(child *node) bool { return !useNothingUp(child) })
}
