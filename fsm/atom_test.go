package fsm

import (
	"math"
	"testing"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

func TestARangeIsIndexedBeforeAThreshold(t *testing.T) {
	a, b, inf := new(place), new(place), math.Inf(1)
	above := func(at *place, n int64) bound { return bound{at, false, constant{plan.NoParam, value.OfInt(n)}} }
	below := func(at *place, n int64) bound { return bound{at, true, constant{plan.NoParam, value.OfInt(n)}} }
	for name, c := range map[string]struct {
		bounds    []bound
		at        *place
		low, high float64
	}{
		"a threshold, then a range": {[]bound{above(a, 0), above(b, 5), below(b, 6)}, b, 5, 6},
		"two ranges":                {[]bound{above(a, 0), above(b, 5), below(b, 6), below(a, 9)}, a, 0, 9},
		"two thresholds":            {[]bound{above(a, 0), below(b, 6), above(a, 2)}, a, 2, inf},
		"text, then a threshold":    {[]bound{{a, false, constant{plan.NoParam, value.Normalized("x")}}, below(b, 6)}, b, -inf, 6},
	} {
		var f filing
		if at := f.narrow(c.bounds, nil); at != c.at || f.low != c.low || f.high != c.high {
			t.Errorf("%s: from %v to %v; the right place: %v", name, f.low, f.high, at == c.at)
		}
	}
}
