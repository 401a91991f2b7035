// Package proptest holds what the property tests share.
package proptest

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Share returns all of some cases in the long form of the tests, which .ci/run runs, and otherwise a fifth.
func Share[N int | uint64](cases N) N {
	if os.Getenv("EXMLQLD_TEST_CLUSTER") == "" {
		return max(cases/5, 1)
	}
	return cases
}

// Check tests a property on a fixed series of cases, so that every run agrees.
// It takes the first Share of them.
// The flags -rapid.checks and -rapid.seed choose more cases, or other ones.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	if !testing.Short() { // Under -short, rapid takes a fifth.
		cases = Share(cases)
	}
	setDefault(t, "rapid.checks", strconv.Itoa(cases))
	setDefault(t, "rapid.seed", "1")
	setDefault(t, "rapid.nofailfile", "true")
	rapid.Check(t, property)
}

// setDefault sets a flag for one test, unless the command line has set it.
func setDefault(t *testing.T, name, value string) {
	for _, arg := range os.Args {
		if strings.HasPrefix(strings.TrimLeft(arg, "-"), name) {
			return
		}
	}
	if err := flag.Set(name, value); err != nil {
		t.Fatal(err)
	}
}

// Dice make random choices that shrink towards the first or smallest one.
type Dice struct{ t *rapid.T }

// Draw runs a generator as one draw, which keeps its choices out of the log.
func Draw[V any](t *rapid.T, label string, generate func(Dice) V) V {
	return rapid.Custom(func(t *rapid.T) V { return generate(Dice{t}) }).Draw(t, label)
}

var coin = rapid.Bool()

// roll returns a number below n. It tosses coins, since rapid's own integers
// favour the ends of their range.
func (d Dice) roll(n int) int {
	tossed, outcomes := 0, 1
	for ; outcomes < 4*n && outcomes != n || outcomes == 1; outcomes *= 2 {
		tossed *= 2
		if coin.Draw(d.t, "") {
			tossed++
		}
	}
	return tossed * n / outcomes
}

// Between returns a number from low to high, both included.
func (d Dice) Between(low, high int) int { return low + d.roll(high-low+1) }

// OneIn is true once in n times.
func (d Dice) OneIn(n int) bool { return d.roll(n) == n-1 }

// More is false once in n times. A loop that it ends shrinks towards no turns.
func (d Dice) More(n int) bool { return d.roll(n) != 0 }

// Pick returns one of the choices.
func Pick[V any](d Dice, choices ...V) V { return choices[d.roll(len(choices))] }
