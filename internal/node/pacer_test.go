package node

import (
	"math"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
)

func TestHowMuchOfTheTimeTheReaderWaitsOnTwoCores(t *testing.T) {
	const behind, near, idle = 1, 8000, 10_000
	lane := func(priority int, sequence uint64) apitype.Lane {
		return apitype.Lane{Priority: priority, Sequence: sequence}
	}
	for name, test := range map[string]struct {
		lanes []apitype.Lane
		want  float64
	}{
		"no lanes":                        {nil, 0},
		"one lane, which is behind":       {[]apitype.Lane{lane(0, behind)}, 1},
		"all priorities behind":           {[]apitype.Lane{lane(0, behind), lane(1, behind)}, 1},
		"two behind, and one at work":     {[]apitype.Lane{lane(0, behind), lane(0, near), lane(0, behind)}, 1},
		"two behind, and one idle":        {[]apitype.Lane{lane(0, behind), lane(0, idle), lane(0, behind)}, 0.25},
		"one behind, and a core to spare": {[]apitype.Lane{lane(0, behind), lane(0, near), lane(0, near)}, 0},
		"a high priority is not behind":   {[]apitype.Lane{lane(0, behind), lane(0, behind), lane(1, near)}, 0},
	} {
		const milliseconds = 10_000
		var p pacer
		b, waited := backlog{test.lanes, idle, func(sequence uint64) bool { return sequence == behind }}, 0.0
		for now := range int64(milliseconds) {
			if p.shouldWait(b, 2, time.UnixMilli(now)) {
				waited++
			}
		}
		if math.Abs(waited/milliseconds-test.want) > 0.01 {
			t.Errorf("%s: it waits for %v ms of %d", name, waited, milliseconds)
		}
	}
}
