package eventgraph_test

import (
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

func TestPredicatesBoundWhatIsStored(t *testing.T) {
	const forEver = -1
	for conditions, lasts := range map[string]int{
		"finish(#B) - finish(#A) <= 60, #A ; #B":                           60,
		"start(#A) + 1m + 30s > finish(#B), #A -> #B RECENT":               90,
		"abs(finish(#A) - finish(#B)) < 20, #A AND #B":                     20,
		"during(#B, span(start(#A), finish(#A) + 40)), #A ; #B":            40,
		"includes(span(start(#A), finish(#A) + 40), #B), #A ; #B":          40,
		"<c/> #C, finish(#C) <= finish(#A) + 60, #A ; #B ; #C GLOBE":       60,
		"<c/> #C, finish(#C) <= finish(#A) + 60, #A ; #B ; #C":             forEver, // It can still use up a #B.
		"<c/> #C, finish(#B) <= finish(#A) + 60, #A ; (#B ; #C)":           forEver,
		"start(#B) - finish(#A) <= 60, #A ; #B":                            forEver, // #B may be of any length.
		"finish(#B) - finish(#A) >= 60, #A ; #B":                           forEver,
		"finish(#B) - finish(#A) <= 60 OR subject(#A) = 'xml.in', #A ; #B": forEver,
	} {
		t.Run(conditions, func(t *testing.T) {
			compiled, err := new(exmlql.Compiler).ParseOne("s", "WHERE <a/> #A, <b/> #B, "+conditions)
			e := core.New(core.Config{})
			if err != nil || e.Add(compiled) != nil {
				t.Fatal(err)
			}
			e.Publish(core.Document{XML: []byte("<a/>"), Finish: seconds(origin)})
			storedAfter := func(n int) int {
				e.Advance(seconds(origin + n))
				status, _ := e.Status("s")
				return status.Stored
			}
			if lasts == forEver {
				if storedAfter(endOfTime) != 1 {
					t.Error("it has dropped what can still matter")
				}
				return
			}
			if at, after := storedAfter(lasts), storedAfter(lasts+1); at != 1 || after != 0 {
				t.Errorf("it stores %d at its last moment, and then %d", at, after)
			}
			if reach := warm.ReachOf(compiled); reach.Length < time.Duration(lasts)*time.Second {
				t.Errorf("its reach is %+v", reach)
			}
			if stores := explain.Describe(compiled).Nodes[0].Stores[0]; !strings.Contains(stores, "by its predicates at most") {
				t.Errorf("it is explained as %q", stores)
			}
			for _, warning := range compiled.Warnings() {
				if strings.Contains(warning.Message, "no window") {
					t.Error(warning)
				}
			}
		})
	}
}
