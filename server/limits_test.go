package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

func TestAnEvictionCausesNoAbsence(t *testing.T) {
	onShapes(t, allShapes, Options{Limits: core.Limits{Stored: 20}}, func(r *rig) {
		r.subscribe("intruder", `WHERE <badge id=$id/> #Badge, <door id=$id/> #Door, NOT #Badge FOR 1h ; #Door CONSTRUCT <intruder id=$id/>`)
		r.publishMany(`<badge id="%d"/>`, 0, 200)
		r.restart()
		r.publishMany(`<door id="%d"/>`, 0, 100)
		r.settle()
		if s := r.subscription("intruder"); s.Results > 0 || s.Blocks[1].Matches != 100 {
			r.t.Errorf("the counters are %+v", s)
		}
	})
}

func TestAGreedyRuleHoldsUpNoOther(t *testing.T) {
	onShapes(t, allShapes, Options{Limits: core.Limits{OutputBytes: 2 << 20}}, func(r *rig) {
		r.subscribe("greedy", `WHERE <order><line sku=$s/></> ELEMENT_AS $o SPLIT <pick sku=$s>$o</>`)
		r.subscribe("echo", echoQuery)
		var lines strings.Builder
		for n := range 9000 {
			fmt.Fprintf(&lines, `<line sku="%060d"/>`, n)
		}
		r.publish(`<order>%s</order>`, lines.String())
		r.publish(`<a n="1"/>`)
		r.next(r.watch(client.WatchOptions{Subscription: "echo", FromStart: true}))
		_, err := r.api.DeleteSubscription(r.context(), "greedy")
		r.must(err)
		stored := r.stored()
		if len(stored) > 20 || !slices.ContainsFunc(stored, func(m wire.Message) bool { return strings.Contains(m.Header.Get(wire.Error), "bytes in all") }) {
			r.t.Errorf("%d messages are stored, or none names the limit", len(stored))
		}
	})
}
