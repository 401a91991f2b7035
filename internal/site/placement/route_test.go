package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// A reading is a document with a number at each of two paths.
type reading struct {
	Advertisement
	values map[string]float64
}

// passes is an independent reading of what a filter means.
func (r reading) passes(f Filter) bool {
	for _, t := range f.Tests {
		v := r.values[t.Path]
		if t.Equals != "" && t.Equals != fmt.Sprint(v) ||
			t.Low != nil && (v < t.Low.Value || t.Low.Open && v == t.Low.Value) ||
			t.High != nil && (v > t.High.Value || t.High.Open && v == t.High.Value) {
			return false
		}
	}
	return f.couldMatch(r.Advertisement)
}

func randomFilter(random *rand.Rand) Filter {
	bound := func() *Bound {
		return []*Bound{nil, {float64(random.IntN(5)), true}, {float64(random.IntN(5)), false}}[random.IntN(3)]
	}
	f := Filter{Subject: []string{"", "", "x.>", "*.a", "x.a"}[random.IntN(5)], Element: []string{"", "t", "t", "t", "u"}[random.IntN(5)]}
	for _, path := range []string{"@v", "@w"}[:1+random.IntN(2)] {
		t := Test{Path: path, Low: bound(), High: bound()}
		if random.IntN(5) == 0 {
			t = Test{Path: path, Equals: strconv.Itoa(random.IntN(5))}
		}
		f.Tests = append(f.Tests, t)
	}
	return f
}

func TestForwardPassesJustWhatIsWanted(t *testing.T) {
	random, advertised := rand.New(rand.NewPCG(1, 2)), []Advertisement{{"x.a", "t"}, {"x.b", "t"}, {"y.a", "v"}}
	for range 300 {
		var wanted []Filter
		for range 1 + random.IntN(12) {
			wanted = append(wanted, randomFilter(random))
		}
		sent := Forward(wanted, advertised)
		for i := range 3 * 11 * 11 {
			r := reading{advertised[i%3], map[string]float64{"@v": float64(i/3%11-1) / 2, "@w": float64(i/33-1) / 2}}
			if slices.ContainsFunc(sent, r.passes) != slices.ContainsFunc(wanted, r.passes) {
				t.Fatalf("%v and %v differ on %v", wanted, sent, r)
			}
		}
		for i, f := range sent {
			if f.Element == "u" || slices.ContainsFunc(slices.Delete(slices.Clone(sent), i, i+1), f.Covers) {
				t.Fatalf("%v is needless, or covers another of %v", f, sent)
			}
		}
		slices.Reverse(wanted)
		if again := Forward(wanted, advertised); fmt.Sprint(again) != fmt.Sprint(sent) {
			t.Fatalf("in another order, %v becomes %v", sent, again)
		}
	}
}

func TestRangesMergeOnlyIfTheyTouch(t *testing.T) {
	between := func(low, high Bound) Filter {
		return Filter{Element: "t", Tests: []Test{{Path: "v", Low: &low, High: &high}}}
	}
	wanted := []Filter{between(Bound{1, false}, Bound{2, true}), between(Bound{2, false}, Bound{3, true}), between(Bound{3, true}, Bound{4, false})}
	if got := fmt.Sprint(Forward(wanted, []Advertisement{{}})); got != "[<t>, 1 <= v < 3 <t>, 3 < v <= 4]" {
		t.Error(got)
	}
}
