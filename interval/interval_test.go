package interval

import (
	"math"
	"testing"
	"time"
)

func TestFromTime(t *testing.T) {
	for text, want := range map[string]Time{
		"1970-01-01T00:00:00Z":           0,
		"1970-01-01T01:00:01.5+01:00":    1_500_000_000,
		"1969-12-31T23:59:59.999999999Z": -1,
		"1678-01-01T00:00:00Z":           -9214560000e9,
		"2261-12-31T23:59:59Z":           9214646399e9,
		"0001-01-01T00:00:00Z":           Earliest,
		"1677-09-21T00:12:43.1Z":         Earliest,
		"2262-04-11T23:47:16.9Z":         Latest,
		"9999-12-31T23:59:59Z":           Latest,
	} {
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			t.Fatal(err)
		}
		got := FromTime(parsed)
		if got != want {
			t.Errorf("FromTime(%s) = %d, want %d", text, got, want)
		}
		if got != Earliest && got != Latest && !got.UTC().Equal(parsed) {
			t.Errorf("%s comes back as %s", text, got)
		}
	}
}

func TestAddStopsAtTheEndsOfTime(t *testing.T) {
	for _, c := range []struct {
		from Time
		d    time.Duration
		want Time
	}{
		{5, 3, 8}, {5, -8, -3}, {Latest, 0, Latest}, {Latest, -1, Latest - 1},
		{Latest, 1, Latest}, {1, math.MaxInt64, Latest}, {Earliest, -1, Earliest}, {-1, math.MinInt64, Earliest},
	} {
		if got := c.from.Add(c.d); got != c.want {
			t.Errorf("%d + %d = %d, want %d", c.from, c.d, got, c.want)
		}
	}
}

func TestWithinIncludesItsLimit(t *testing.T) {
	a := Interval{10, 20}
	if !a.Within(10) || a.Within(9) || !a.Within(math.MaxInt64) || !At(7).Within(0) {
		t.Error("Within must hold exactly when the length is at most d")
	}
	if (Interval{Earliest, Latest}).Within(time.Hour) {
		t.Error("all of time is within an hour")
	}
}

// eachPair calls f with all pairs of intervals over five times, which covers every arrangement of their ends.
func eachPair(f func(a, b Interval)) {
	var all []Interval
	for start := range Time(5) {
		for finish := start; finish < 5; finish++ {
			all = append(all, Interval{start, finish})
		}
	}
	for _, a := range all {
		for _, b := range all {
			f(a, b)
		}
	}
}

func TestUnionAndIntersects(t *testing.T) {
	holds := func(a Interval, t Time) bool { return a.Start <= t && t <= a.Finish }
	eachPair(func(a, b Interval) {
		shared, union := false, Interval{Latest, Earliest}
		for at := range Time(5) {
			shared = shared || holds(a, at) && holds(b, at)
			if holds(a, at) || holds(b, at) {
				union = Interval{min(union.Start, at), at}
			}
		}
		if a.Intersects(b) != shared || a.Union(b) != union {
			t.Errorf("%d and %d: Intersects = %t, Union = %d", a, b, a.Intersects(b), a.Union(b))
		}
	})
}

func TestRelations(t *testing.T) {
	b := Interval{3, 6}
	for name, a := range map[string]Interval{
		"before": {1, 2}, "meets": {1, 3}, "overlaps": {1, 4}, "starts": {3, 4}, "during": {4, 5},
		"finishes": {4, 6}, "equals": {3, 6}, "after": {7, 8}, "met_by": {6, 8}, "overlapped_by": {5, 8},
		"started_by": {3, 8}, "includes": {1, 8}, "finished_by": {1, 6},
	} {
		r, ok := RelationNamed(name)
		if !ok || r.String() != name || !r.Holds(a, b) {
			t.Errorf("%s: found %t, prints as %s, holds %t", name, ok, r, r.Holds(a, b))
		}
	}
	if _, ok := RelationNamed("contains"); ok {
		t.Error("contains is not a relation")
	}
	if unknown := FinishedBy + 1; unknown.String() != "unknown" {
		t.Errorf("a relation past the last prints as %s", unknown)
	}
}

func TestExactlyOneRelationHoldsUnlessThereIsAnInstant(t *testing.T) {
	eachPair(func(a, b Interval) {
		var holding []Relation
		for r := Before; r <= FinishedBy+20; r++ {
			if r.Holds(a, b) {
				holding = append(holding, r)
			}
		}
		if len(holding) == 0 || len(holding) > 1 && !a.IsInstant() && !b.IsInstant() {
			t.Errorf("%d and %d stand in the relations %v", a, b, holding)
		}
	})
}
