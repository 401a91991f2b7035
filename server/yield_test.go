package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
)

func TestManyTimersYield(t *testing.T) {
	t.Parallel()
	const orders = 30_000
	r := startRig(t, Options{})
	// The timers send nothing, so that only their own work can hold the engine.
	r.subscribe("unpaid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P FOR 1s HAVING $i < 0`)
	var batch strings.Builder
	for id := range orders {
		fmt.Fprintf(&batch, `<order id="%d"/>`, id)
	}
	r.publish("<batch>%s</batch>", batch.String())
	r.settle()
	hasYielded := false
	for stored := orders; stored > 0; {
		r.onEngine(func(e *core.Engine) { stored = e.Stats().Stored })
		hasYielded = hasYielded || stored > 0 && stored < orders
	}
	if !hasYielded {
		t.Error("no call got its turn among the timers")
	}
}
