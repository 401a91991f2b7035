package sitenet

import (
	"testing"
	"time"
)

func TestOnlyALastingBacklogHoldsPublishersUp(t *testing.T) {
	s := &shipper{node: &Node{}}
	s.node.config.Timeout, s.node.config.MaxBytes = time.Hour, 1<<20
	longAgo := time.Now().Add(-time.Hour)
	want := func(isBehind bool, when string) {
		t.Helper()
		if s.node.Room(1).IsBehind != isBehind {
			t.Errorf("IsBehind is not %v %s", isBehind, when)
		}
	}
	s.noteDelivery(longAgo, true)
	s.noteDelivery(longAgo, true)
	want(false, "just after a cut")
	s.behindSince = longAgo
	s.noteDelivery(longAgo, true)
	want(true, "with a backlog that lasts")
	s.noteDelivery(longAgo, false)
	want(false, "once that has gone")
}
