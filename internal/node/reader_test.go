package node

import (
	"testing"

	"github.com/exmlql/exmlqld/internal/base/apitype"
)

func TestTheReaderWaitsOnlyWhileNoCoreAndNoPriorityIsShortOfWork(t *testing.T) {
	const behind, current = 1, 2
	lane := func(priority int, sequence uint64) apitype.Lane {
		return apitype.Lane{Priority: priority, Sequence: sequence}
	}
	for name, test := range map[string]struct {
		lanes []apitype.Lane
		want  bool
	}{
		"no lanes":                        {nil, false},
		"one lane, which is behind":       {[]apitype.Lane{lane(0, behind)}, true},
		"all priorities behind":           {[]apitype.Lane{lane(0, behind), lane(1, behind)}, true},
		"a lane behind for each core":     {[]apitype.Lane{lane(0, behind), lane(0, current), lane(0, behind)}, true},
		"one behind, and a core to spare": {[]apitype.Lane{lane(0, behind), lane(0, current), lane(0, current)}, false},
		"a high priority is current":      {[]apitype.Lane{lane(0, behind), lane(0, behind), lane(1, current)}, false},
		"a low priority is current":       {[]apitype.Lane{lane(0, behind), lane(0, behind), lane(-1, current)}, true},
	} {
		if got := hasWorkEnough(test.lanes, func(sequence uint64) bool { return sequence == behind }, 2); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
