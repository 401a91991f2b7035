package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

const intruder = `WHERE <badge id=$id/> #Badge, <door id=$id/> #Door, NOT #Badge FOR 1h ; #Door CONSTRUCT <intruder id=$id/>`

func TestEvictionsCauseNoDetection(t *testing.T) {
	const blocks = `WHERE <a id=$id n=$n/> #A, <b id=$id/> #B, `
	const timed = `WHERE <a id=$id at=$s/> #A AT $s, <b id=$id at=$t/> #B AT $t, `
	for name, c := range map[string]struct {
		query string
		// The documents of first are evicted in part, and those of then would show it.
		first, then string
	}{
		"absence before":     {blocks + `NOT #A FOR 1h ; #B`, "a", "b"},
		"count before":       {blocks + `#A* FOR 1h ; #B CONSTRUCT <r id=$id n={count(#A)}/>`, "a", "b"},
		"sliding count":      {`WHERE <a id=$id/> #A, #A* OVER 1h BY $id CONSTRUCT <r id=$id n={count(#A)}/>`, "a", "a"},
		"sum of a period":    {`WHERE <a id=$id n=$n/> #A, #A* EVERY 1h BY $id CONSTRUCT <r id=$id n={sum($n)}/>`, "a", "a"},
		"cumulative":         {blocks + `#A ; #B WITHIN 1h CUMULATIVE CONSTRUCT <r id=$id n={sum($n)}/>`, "a", "ab"},
		"once per":           {`WHERE <a id=$id/> BY $id ONCE PER 1h CONSTRUCT <r id=$id/>`, "a", "a"},
		"part of an absence": {blocks + `<c id=$id/> #C, NOT (#A ; #B WITHIN 5m) FOR 1h ; #C CONSTRUCT <r id=$id/>`, "a", "bc"},
		"part of a spoiler":  {blocks + `<c id=$id/> #C, #C ; NOT (#A ; #B) FOR 1h WITHIN 1h CONSTRUCT <r id=$id/>`, "a", "cb"},
		"part of a silence":  {blocks + `NOT (#A ; #B WITHIN 5m) FOR 1h`, "aba", "b"},
		"waiting":            {timed + `NOT #A FOR 1h ; #B LATE 1m CONSTRUCT <r id=$id/>`, "a", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(limits core.Limits) (results map[string]int) {
				// The second shares what it can.
				h := start(t, limits, "p", c.query, "q", c.query, "r", c.query)
				for i, names := range []string{c.first, c.then} {
					for id := range 30 {
						for _, name := range names {
							h.publish(fmt.Sprintf(`<%c id="%d" n="1" at="%d"/>`, name, (id+i*20)%30, h.Now().Unix()))
						}
					}
					h.wait(time.Second)
					h.restart()
				}
				h.wait(3 * time.Hour)
				results = map[string]int{}
				for _, r := range h.results {
					results[fmt.Sprint(r.Subscription, r.Finish, string(r.XML))]++
				}
				return results
			}
			right := run(core.Limits{})
			for result, count := range run(core.Limits{Stored: 12}) {
				if count > right[result] {
					t.Errorf("false: %s", result)
				}
			}
		})
	}
}

func TestOnlyWhatIsInDoubtIsSetAside(t *testing.T) {
	h := start(t, core.Limits{Stored: 1}, "q", intruder)
	h.publish(`<badge id="1"/>`, `<badge id="2"/>`)
	h.expectAside(core.Evicted, "q", "oldest 1")
	h.wait(time.Hour)
	h.publish(`<door id="1"/>`, `<door id="2"/>`, `<door id="3"/>`)
	h.expectAside(core.Evicted, "q", "may be false", `id="1"`)
	h.expect(`<intruder id="3"/>`)
	h.wait(1)
	h.publish(`<door id="1"/>`)
	h.expect(`<intruder id="1"/>`)
}

func TestDoubtsAreBounded(t *testing.T) {
	h := start(t, core.Limits{Stored: 10}, "q", intruder)
	h.publish("<r>" + repeat(70_000, `<badge id="%d"/>`) + "</r>")
	h.expectAside(core.Evicted, "q", "oldest 69990")
	h.restart()
	h.publish(`<door id="1"/>`, `<door id="stranger"/>`)
	h.expectAside(core.Evicted, "q", `id="1"`)
	h.expectAside(core.Evicted, "q", `id="stranger"`)
	h.wait(time.Hour + 1)
	h.publish(`<door id="stranger"/>`)
	h.expect(`<intruder id="stranger"/>`)
}

func TestAnEvictedTableEntryIsNotTakenForAbsent(t *testing.T) {
	const keeper = `WHERE <seen id=$id/> SET known[$id] = <device id=$id/> FOR 1h`
	for name, c := range map[string]struct{ query, evicted, stranger string }{
		"not":      {`WHERE <login id=$id/>, NOT <device id=$id/> IN TABLE known CONSTRUCT <new id=$id/>`, `<login id="1.0"/>`, `<login id="9"/>`},
		"optional": {`WHERE <login id=$id/>, <device id=$id/>? IN TABLE known CONSTRUCT <new id=$id/>`, `<login id="1"/>`, `<login id="9"/>`},
		"subquery": {`WHERE <login id=$id/> CONSTRUCT <new id=$id>{WHERE <device id=$id/> IN TABLE known CONSTRUCT <old/>}</>`, `<login id="1"/>`, `<login id="9"/>`},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, core.Limits{Stored: 1}, "keeper", keeper, "q", c.query)
			h.publish(`<seen id="1"/>`, `<seen id="2"/>`)
			h.expectAside(core.Evicted, "keeper", "oldest 1")
			h.restart()
			h.publish(c.evicted, c.stranger)
			h.expectAside(core.Evicted, "q", "table known")
			h.expect(`<new id="9"/>`)
			h.wait(time.Hour + 1)
			h.publish(`<login id="1"/>`)
			h.expect(`<new id="1"/>`)
		})
	}
	t.Run("a lost spoiler", func(t *testing.T) {
		h := start(t, core.Limits{Stored: 1}, "keeper", keeper,
			"q", `WHERE <order id=$id/> #O, <pay id=$id/> #P, <device id=$id/> IN TABLE known, #O ; NOT #P WITHIN 1m CONSTRUCT <unpaid id=$id/>`)
		h.publish(`<seen id="1"/>`, `<seen id="2"/>`)
		h.expectAside(core.Evicted, "keeper", "oldest 1")
		h.publish(`<order id="1"/>`, `<pay id="1"/>`)
		h.wait(2 * time.Minute)
		h.expectAside(core.Evicted, "q", "may be false")
		h.publish(`<order id="3"/>`)
		h.wait(2 * time.Minute)
		h.expect(`<unpaid id="3"/>`)
	})
}
