package eventgraph_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// Few of the usual random composites are long chains under GLOBE.
func TestSharedPrefixesAgainstSlowEvaluator(t *testing.T) {
	proptest.Check(t, 300, func(t *rapid.T) {
		proptest.Draw(t, "scenario", func(d proptest.Dice) scenario {
			g := queryGenerator{d, &query{name: "chain", onDocumentTime: d.OneIn(4)}}
			g.top = g.node(d.Between(0, 1), 4, false)
			for range d.Between(2, 4) {
				next := g.node(proptest.Pick(d, 0, 0, 1), 4, false)
				g.top = &node{operator: proptest.Pick(d, ";", "->"), operands: []*node{g.top, next}, isBare: true}
			}
			g.top.context, g.top.window = "GLOBE", proptest.Pick(d, 4, 6, 9, 30)
			return scenario{queries: []*query{g.finish()}, history: generateHistory(d)}
		}).checkAgainstSlowEvaluator(t)
	})
}

// nineSteps is a chain over <s n="1"/> to <s n="9"/>.
func nineSteps() string {
	var blocks, names []string
	for n := 1; n <= 9; n++ {
		blocks, names = append(blocks, fmt.Sprintf(`<s n="%d"/> #S%d`, n, n)), append(names, fmt.Sprint("#S", n))
	}
	return fmt.Sprintf("WHERE %s, %s WITHIN 1h GLOBE CONSTRUCT <done/>", strings.Join(blocks, ", "), strings.Join(names, " ; "))
}

type stepper struct {
	*core.Engine
	results int
	asides  map[core.Reason]int
}

func newStepper(t *testing.T, limits core.Limits, queries ...string) *stepper {
	s := &stepper{asides: map[core.Reason]int{}}
	s.Engine = core.New(core.Config{Limits: limits, OnResult: func(core.Result) { s.results++ }, OnAside: func(a core.Aside) { s.asides[a.Reason]++ }})
	for i, query := range queries {
		if err := s.Subscribe(fmt.Sprint("q", i), query); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// send publishes each of the steps from first to last some number of times.
func (s *stepper) send(first, last, times int) {
	for n := first; n <= last; n++ {
		for range times {
			s.Publish(core.Document{Subject: "xml.in", XML: fmt.Appendf(nil, `<s n="%d"/>`, n), Finish: seconds(origin)})
		}
	}
}

func TestAChainStoresEachEventOnce(t *testing.T) {
	// The two have the first eight steps in common, which must not be detected for sharing's sake.
	s := newStepper(t, core.Limits{}, nineSteps(), strings.Replace(nineSteps(), `n="9"`, `n="10"`, 1))
	s.send(1, 8, 3)
	if stored := s.Stats().Stored; stored != 2*8*3 {
		t.Errorf("%d are stored", stored)
	}
	s.send(9, 9, 1)
	if s.results != 3*3*3*3*3*3*3*3 || len(s.asides) > 0 {
		t.Errorf("%d results, and set aside %v", s.results, s.asides)
	}
}

func TestSpellingOutStopsAtTheLimit(t *testing.T) {
	s := newStepper(t, core.Limits{}, nineSteps())
	s.send(1, 8, 50)
	s.send(9, 9, 1)
	if s.results != 0 || s.asides[core.OverLimit] != 1 {
		t.Errorf("%d results, and set aside %v", s.results, s.asides)
	}
}

func TestLinksThatAnEvictionCutOffCostLittle(t *testing.T) {
	s := newStepper(t, core.Limits{Stored: 7 * 50}, nineSteps())
	s.send(1, 1, 1)
	s.send(2, 8, 50)
	s.send(9, 9, 1)
	if s.results != 0 || s.asides[core.Evicted] == 0 || s.asides[core.OverLimit] != 0 || s.Stats().Stored != 0 {
		t.Errorf("%d results, %d stored, and set aside %v", s.results, s.Stats().Stored, s.asides)
	}
}
