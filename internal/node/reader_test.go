package node

import (
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
)

func TestTheReaderWaitsOnlyWhileNoCoreAndNoPriorityIsShortOfWork(t *testing.T) {
	const behind, current = 1, 2
	lane := func(priority int, sequence uint64) apitype.Lane {
		return apitype.Lane{Priority: priority, Sequence: sequence}
	}
	for name, test := range map[string]struct {
		lanes []apitype.Lane
		want  time.Duration
	}{
		"no lanes":                        {nil, 0},
		"one lane, which is behind":       {[]apitype.Lane{lane(0, behind)}, patienceWithAll},
		"all priorities behind":           {[]apitype.Lane{lane(0, behind), lane(1, behind)}, patienceWithAll},
		"a lane behind for each core":     {[]apitype.Lane{lane(0, behind), lane(0, current), lane(0, behind)}, patienceWithSome},
		"one behind, and a core to spare": {[]apitype.Lane{lane(0, behind), lane(0, current), lane(0, current)}, 0},
		"a high priority is current":      {[]apitype.Lane{lane(0, behind), lane(0, behind), lane(1, current)}, 0},
		"a low priority is current":       {[]apitype.Lane{lane(0, behind), lane(0, behind), lane(-1, current)}, patienceWithSome},
	} {
		if got := patienceWith(test.lanes, func(sequence uint64) bool { return sequence == behind }, 2); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
