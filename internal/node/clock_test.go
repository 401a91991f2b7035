package node

import (
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/rs/zerolog"
)

// beforeAJump returns now as it would have been read before the wall clock was set forward. No function of package time
// moves one reading without the other, so this changes the seconds where a Time keeps them.
func beforeAJump(t *testing.T, jump time.Duration) time.Time {
	const secondsShift = 30
	now := time.Now()
	before := now
	*(*uint64)(unsafe.Pointer(&before)) -= uint64(jump/time.Second) << secondsShift
	if now.Sub(before) != 0 || now.Round(0).Sub(before.Round(0)) != jump {
		t.Fatal("a Time is laid out otherwise")
	}
	return before
}

func TestAJumpOfTheWallClockIsReportedAndNotFollowed(t *testing.T) {
	var output strings.Builder
	began := beforeAJump(t, time.Hour)
	watch := clockWatch{clock: clock{began}, first: began, metrics: NewMetrics(), logger: zerolog.New(&output)}
	if passed := watch.clock.now().Sub(began.Round(0)); passed < 0 || passed > time.Hour/2 {
		t.Errorf("the server's clock has moved by %v", passed)
	}
	watch.check(began.Round(0))
	watch.check(began.Round(0))
	if strings.Count(output.String(), "the wall clock jumped") != 1 || !strings.Contains(output.String(), `"by":"1h0m0`) {
		t.Errorf("it logs %s", &output)
	}
}
