package node

import (
	"math"
	"testing"
	"time"
)

func TestWhatShareOfDocumentsIsRouted(t *testing.T) {
	const documents, cheap = 100_000, 3 * time.Microsecond
	for name, test := range map[string]struct {
		bytes     int
		cost      time.Duration
		isPressed bool
		want      float64
	}{
		"cheap":                  {500, cheap, false, 1},
		"cheap, in a hurry":      {500, cheap, true, 1},
		"middling":               {500, 25 * time.Microsecond, false, 1},
		"middling, in a hurry":   {500, 25 * time.Microsecond, true, 0.5},
		"large, and as costly":   {50_000, 500 * time.Microsecond, false, 1},
		"small, and very costly": {500, 50 * time.Millisecond, false, 0.001},
	} {
		var q routingQuota
		routed := 0.0
		for range documents {
			if q.allows(test.bytes, test.isPressed) {
				q.charge(test.cost)
				routed++
			}
		}
		if math.Abs(routed/documents/test.want-1) > 0.05 {
			t.Errorf("%s: %v of %d are routed", name, routed, documents)
		}
	}
}

func TestAPauseOfTheMachineCostsNoRoutes(t *testing.T) {
	var q routingQuota
	for i := range 100_000 {
		if !q.allows(500, true) {
			t.Fatalf("document %d is not routed", i)
		}
		if q.charge(3 * time.Microsecond); i%2000 == 0 {
			q.charge(10 * time.Millisecond)
		}
	}
}
