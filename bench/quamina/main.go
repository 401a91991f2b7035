// Quamina runs the filters of the benchmark on Quamina, with the same events as JSON.
// It is a module of its own, which keeps Quamina out of the product's dependencies.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"quamina.net/go/quamina"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
)

type task struct {
	matcher           *quamina.Quamina
	next              func() ([]byte, int)
	results, expected int
	failure           error
}

func (t *task) Step() {
	event, results := t.next()
	matches, err := t.matcher.MatchesForEvent(event)
	t.results, t.expected, t.failure = t.results+len(matches), t.expected+results, errors.Join(t.failure, err)
}

func (t *task) Verify() error { return errors.Join(t.failure, race.Counted(t.results, t.expected)) }

// prepare gives each pattern a second equality in place of the range, as Quamina has no ranges.
func prepare(n int, score *race.Score) *task {
	t := &task{next: workload.JSONOrders(1, n)}
	t.matcher, t.failure = quamina.New()
	score.AddTime, score.Bytes = race.Cost(n, func() {
		for i := range n {
			pattern := fmt.Sprintf(`{"order":{"customer":{"id":["c%07d"]},"channel":["web"]}}`, i)
			t.failure = errors.Join(t.failure, t.matcher.AddPattern(i, pattern))
		}
	})
	return t
}

func main() {
	n, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err == nil {
		err = race.Serve(func(score *race.Score) race.Task { return prepare(n, score) })
	}
	if err != nil {
		log.Fatal(err)
	}
}
