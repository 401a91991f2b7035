package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// measureCores times the command on one core and on two, in turn, by the wall clock. A virtual machine's second core is
// not always a whole one, so each round also has a separate replay on each core at once.
func measureCores(t *table) error {
	return eachCase([]replayCase{sequencesCase, equalCase}, func(name string, c *command) error {
		var rates, gains, shares, gainsApart []float64
		for range 3 * replayRounds {
			one, errOne := c.time(0)
			two, errTwo := c.time(0, 1)
			wereApart := roundTrip() > longestWithinCache
			separate, err := c.separateRate()
			if err := errors.Join(errOne, errTwo, err); err != nil {
				return err
			}
			rate := c.perSecond(two.wall)
			rates, gains, shares = append(rates, rate), append(gains, rate/c.perSecond(one.wall)), append(shares, rate/separate)
			if wereApart {
				gainsApart = append(gainsApart, gains[len(gains)-1])
			}
		}
		notes := fmt.Sprintf("%.2f times one core, and %.2f times two separate replays; its rounds gave %.2f to %.2f times one core",
			median(gains), median(shares), slices.Min(gains), slices.Max(gains))
		if len(gainsApart) > 0 {
			notes += fmt.Sprintf("; the cores were far apart in %d of %d, which gave %.2f", len(gainsApart), len(gains), median(gainsApart))
		}
		t.plain("`replay`, "+name+", two cores", median(rates), notes)
		return nil
	})
}

// On an AMD EPYC a round trip takes about 100 ns between cores that share a cache, and about 400 ns between others.
const longestWithinCache = 250 * time.Nanosecond

// roundTrip is how long a word of memory takes to another core and back. A virtual machine's host may change that at any time.
func roundTrip() time.Duration {
	if runtime.NumCPU() < 2 {
		return 0
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const bursts, trips = 9, 500
	var ball atomic.Int64
	hit := func(turn int64) {
		for ball.Load() != turn { //nolint:revive // To yield would cost more than the trip.
		}
		ball.Store(turn + 1)
	}
	go func() {
		for trip := range int64(bursts * trips) {
			hit(2*trip + 1)
		}
	}()
	var means []float64
	for burst := range int64(bursts) {
		began := time.Now()
		for trip := range int64(trips) {
			hit(2 * (burst*trips + trip))
		}
		means = append(means, float64(time.Since(began))/trips)
	}
	return time.Duration(median(means))
}

// separateRate adds up the rates of two replays that run at once, on a core each.
func (c *command) separateRate() (float64, error) {
	var took [2]spent
	var errs [2]error
	var running sync.WaitGroup
	for core := range took {
		running.Go(func() { took[core], errs[core] = c.time(core) })
	}
	running.Wait()
	return c.perSecond(took[0].wall) + c.perSecond(took[1].wall), errors.Join(errs[:]...)
}
