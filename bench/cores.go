package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// measureCores times the command on one core and on two, in turn, by the wall clock. A virtual machine's second core is
// not always a whole one, so each round also has a separate replay on each core at once.
func measureCores(t *table) error {
	return eachCase([]replayCase{sequencesCase, equalCase}, func(name string, c *command) error {
		var rates, gains, shares []float64
		for range 3 * replayRounds {
			one, errOne := c.time(0)
			two, errTwo := c.time(0, 1)
			separate, err := c.separateRate()
			if err := errors.Join(errOne, errTwo, err); err != nil {
				return err
			}
			rate := c.perSecond(two.wall)
			rates, gains, shares = append(rates, rate), append(gains, rate/c.perSecond(one.wall)), append(shares, rate/separate)
		}
		t.plain("`replay`, "+name+", two cores", median(rates),
			fmt.Sprintf("%.2f times one core, and %.2f times two separate replays; its rounds gave %.2f to %.2f times one core",
				median(gains), median(shares), slices.Min(gains), slices.Max(gains)))
		return nil
	})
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
