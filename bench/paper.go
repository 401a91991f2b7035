package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/internal/core"
)

// The two experiments of the paper that defines EXML-QL. Its 500 events are ten groups
// of 50 equal ones. Groups 0 and 2 begin a sequence, 1 and 3 end it, and the rest match nothing.
const groups, groupSize = 10, 50

func paperEvent(group int) []byte {
	return fmt.Appendf(nil, `<event%d><source>s%d</source><reading unit="C">21.5</reading></event%[1]d>`, group, group/2)
}

// paperEngine has n sequences, half on each pair of groups, whose first blocks all differ.
func paperEngine(n int, output string, results *int) (*core.Engine, error) {
	e := core.New(core.Config{OnResult: func(core.Result) { *results++ }})
	for i := range n {
		query := fmt.Sprintf(`WHERE <event%d><source>$s</><reading>$r</></> #A, <event%d><source>$s</></> #B, $r < %d, #A ; #B %s`,
			i%2*2, i%2*2+1, 100+i, output)
		if err := e.Subscribe(workload.Name(i), query); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func paperOrder(shuffled bool) []int {
	order := make([]int, groups*groupSize)
	for i := range order {
		order[i] = i / groupSize
	}
	if shuffled {
		rand.New(rand.NewPCG(seed, 2)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	return order
}

// playPaper publishes the events, checks the results after each, and returns the results so far after every hundred.
func playPaper(n int, output string, order []int) (counts []string, spent time.Duration, err error) {
	var results, expected int
	var open [2]int
	e, err := paperEngine(n, output, &results)
	if err != nil {
		return nil, 0, err
	}
	began := race.ProcessorTime()
	for i, group := range order {
		e.Publish(core.Document{XML: paperEvent(group), Finish: origin.Add(time.Duration(i) * time.Second)})
		switch {
		case group == 0 || group == 2:
			open[group/2]++
		case group < 4 && open[group/2] > 0:
			open[group/2], expected = open[group/2]-1, expected+n/2
		}
		if err = errors.Join(err, race.Counted(results, expected)); (i+1)%100 == 0 {
			counts = append(counts, fmt.Sprintf("%.0f%%", 100*float64(results)/float64(n*groupSize)))
		}
	}
	return counts, race.ProcessorTime() - began, err
}

func repeatPaper(t *table) error {
	const events = groups * groupSize
	for _, order := range []string{"grouped", "shuffled"} {
		counts, spent, err := playPaper(500, "CONSTRUCT <pair source=$s reading=$r/>", paperOrder(order == "shuffled"))
		if err != nil {
			return err
		}
		t.plain("paper: match rate, 500 sequences, "+order, events/spent.Seconds(), "of all possible pairs, after each 100 events: "+strings.Join(counts, ", "))
	}
	for _, n := range []int{500, 1000, 2000, 5000, 10_000} {
		_, spent, err := playPaper(n, "FORWARD #B", paperOrder(false))
		if err != nil {
			return err
		}
		t.plain(fmt.Sprintf("paper: matching time, %s sequences", grouped(n)), events/spent.Seconds(),
			fmt.Sprintf("%d ms for 500 events and %s results", spent.Milliseconds(), grouped(n*groupSize)))
	}
	return nil
}
