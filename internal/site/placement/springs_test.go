package placement

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestDrawnGroupIsTheBestOfAll(t *testing.T) {
	random, names := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c", "d", "e"}
	subset := func(bits int) (group []string) {
		for i, name := range names {
			if bits>>i&1 == 1 {
				group = append(group, name)
			}
		}
		return group
	}
	link := func() string { return []string{"", "x", "x", "x", "y"}[random.IntN(5)] }
	for range 500 {
		s := Springs{Friction: 2 * random.Float64()}
		for _, name := range names {
			s.Detectors = append(s.Detectors, Detector{Name: name, Home: link(), Results: 300 * random.Float64()})
		}
		for range 8 {
			s.Flows = append(s.Flows, Flow{
				From: link(), Rate: 2000 * random.Float64(), Readers: subset(random.IntN(32) & random.IntN(32)),
				Kept: random.IntN(6) == 0, Onward: []string{link()}[:random.IntN(4)/3],
			})
		}
		drawn := s.pull(s.drawnBy("x"), "x")
		for bits := range 32 {
			if other := s.pull(subset(bits), "x"); other.Net() > drawn.Net()+1e-6 {
				t.Fatalf("%+v is stronger than %+v", other, drawn)
			}
		}
	}
}

func TestRelax(t *testing.T) {
	a, both := []string{"a"}, []string{"a", "b"}
	for name, test := range map[string]struct {
		flows            []Flow
		stored, friction float64
		want             string
	}{
		"selectivity pulls toward the source": {flows: []Flow{{From: "x", Rate: 900, Readers: a}, {From: "y", Rate: 500, Readers: a}}, friction: 1, want: "[a] x"},
		"friction holds against a small gain": {flows: []Flow{{From: "x", Rate: 900, Readers: a}, {From: "y", Rate: 800, Readers: a}}, friction: 1},
		"without friction any gain will do":   {flows: []Flow{{From: "x", Rate: 900, Readers: a}, {From: "y", Rate: 800, Readers: a}}, want: "[a] x"},
		"state is costly to move":             {flows: []Flow{{From: "x", Rate: 900, Readers: a}}, stored: 1e5, friction: 1},
		"what passes on saves nothing":        {flows: []Flow{{From: "x", Rate: 900, Readers: a, Onward: []string{"y"}}}},
		"sharers move as one":                 {flows: []Flow{{From: "x", Rate: 900, Readers: both}}, friction: 1, want: "[a b] x"},
		"storage holds it to a sharer":        {flows: []Flow{{From: "x", Rate: 50, Readers: a}, {From: "x", Rate: 900, Readers: a, Kept: true}}},
		"until selectivity is stronger":       {flows: []Flow{{From: "x", Rate: 200, Readers: a}, {From: "x", Rate: 900, Readers: a, Kept: true}}, want: "[a] x"},
	} {
		var got string
		s := Springs{Links: []string{"x", "y"}, Detectors: []Detector{{Name: "a", Stored: test.stored}, {Name: "b"}}, Flows: test.flows, Friction: test.friction}
		for _, move := range s.Relax() {
			got += fmt.Sprint(move.Detectors, " ", move.Toward)
		}
		if got != test.want {
			t.Errorf("%s: the moves are %q, want %q", name, got, test.want)
		}
	}
}
