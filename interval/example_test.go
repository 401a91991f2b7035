package interval_test

import (
	"fmt"
	"time"

	"github.com/exmlql/exmlqld/interval"
)

func Example() {
	nine := interval.FromTime(time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC))
	work := interval.Interval{Start: nine, Finish: nine.Add(time.Hour)}
	outage := interval.Interval{Start: nine.Add(50 * time.Minute), Finish: nine.Add(70 * time.Minute)}

	for r := interval.Before; r <= interval.FinishedBy; r++ {
		if r.Holds(work, outage) {
			fmt.Println("the work", r, "the outage")
		}
	}
	both := work.Union(outage)
	fmt.Println(both, both.Within(time.Hour))
	// Output:
	// the work overlaps the outage
	// [2026-03-01T09:00:00Z, 2026-03-01T10:10:00Z] false
}
